/* Tests that a study's runs, terms and constraints follow their factors to a new factor list. */
#include "study/factorial_study.h"
#include "support/suite.h"

#include <string.h>

static const Factor old_factors[] = {{"A", 2, .labels = (const char *const[]){"low", "high"}},
                                     {"B", 3, .labels = (const char *const[]){"1", "2", "3"}}};

/* The data, a lost run and the design have the runs A=low B=3 and A=high B=1. */
static FactorialStudy build_study(void)
{
    static const uint8_t levels[] = {0, 2, 1, 0};
    static const RunRecord lost_run = {.levels = levels};
    static const FactorialDesign design = {.runs = {2, levels}};
    ForbiddenCombination *rule = memset(NEW(pool, ForbiddenCombination, 1), 0xff, sizeof *rule);
    rule->levels[1] = 1 << 1;
    const Factors factors = {2, .items = old_factors};
    return (FactorialStudy){
        .factors = factors,
        .terms = TERMS_LIST,
        .layout = factors_build_model(pool, factors, TERMS_LIST, &(ModelTerm){1, {}}, 1, &error),
        .data = {.runs = design.runs, .lost_run_count = 1, .lost_runs = &lost_run},
        .design = &design,
        .forbidden_count = 1,
        .forbidden = rule,
    };
}

TEST(analysis, runs_keep_their_labels_when_factors_and_levels_are_reordered)
{
    FactorialStudy study = build_study();
    const Factor items[] = {{"B", 4, .labels = (const char *const[]){"3", "4", "1", "2"}},
                            {"A", 2, .labels = (const char *const[]){"high", "low"}}};
    const Factors factors = {2, .items = items};
    ck_assert_str_eq(factorial_set_factors(pool, &study, factors, true), "");
    const uint8_t expected[] = {0, 1, 2, 0};
    ck_assert_mem_eq(study.data.runs.levels, expected, sizeof expected);
    ck_assert_mem_eq(study.design->runs.levels, expected, sizeof expected);
    ck_assert_str_eq(format_run(pool, factors, study.data.lost_runs[0].levels), "B=3 A=low");
    ck_assert_str_eq(format_forbidden(pool, factors, study.forbidden), "B = 2");
    ck_assert_uint_eq(study.layout->term_count, 2);
    ck_assert_str_eq(format_term(pool, factors, &study.layout->terms[1]), "A");
}

TEST(analysis, removing_a_level_drops_the_runs_and_reports_the_loss)
{
    FactorialStudy study = build_study();
    const Factor items[] = {old_factors[0], {"B", 2, .labels = (const char *const[]){"1", "3"}}};
    ck_assert_str_eq(factorial_set_factors(pool, &study, (Factors){2, .items = items}, true),
                     "forbidden combinations; the observations");
    ck_assert_uint_eq(study.data.runs.count, 0);
    ck_assert_uint_eq(study.forbidden_count, 0);
    ck_assert_ptr_null(study.design);
}
