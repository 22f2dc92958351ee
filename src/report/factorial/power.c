#include "report/factorial/power.h"

#include "factorial/analysis/effects.h"
#include "report/factorial/plot_effects.h"

#include <math.h>

static constexpr size_t MAX_SHOWN_TERMS = 70;
static constexpr size_t MAX_CURVES = 6;
static constexpr size_t CURVE_POINT_COUNT = 81;

static const char *format_tested_term(Pool *pool, const FactorialStudy *study, size_t term)
{
    const LinearModel *model = study->layout;
    const char *name = format_term(pool, study->factors, &model->terms[term]);
    return model_is_blending_term(model, &model->terms[term])
               ? pool_format(pool, "%s - %s", name,
                             study->factors.items[model_get_last_component(model)].name)
               : name;
}

static const char *describe_assumptions(Pool *pool, const PowerBasis *basis, PowerGoal goal)
{
    return pool_format(pool, "F tests at alpha %g, with a run's sd %.4g%s.", goal.alpha, goal.sd,
                       basis->information ? ""
                                          : pool_format(pool, " and a variance ratio of %.4g",
                                                        basis->variance_ratio));
}

void report_term_power(Call *call, const PowerBasis *basis, PowerGoal goal)
{
    const FactorialStudy *study = &call->study->factorial;
    Result *result = call->result;
    const TermSensitivity *terms =
        compute_term_sensitivities(call->scratch, basis, basis->run_count);
    static const char *const columns[] = {"term", "df", "denominator_df", "detectable", "power"};
    const bool has_effect = !isnan(goal.effect);
    ResultTable *table = result_add_table(result, "terms", columns, COUNT_OF(columns) - !has_effect,
                                          MAX_SHOWN_TERMS);
    bool has_inestimable = false, has_untested = false;
    for (const TermSensitivity *term = terms; term < terms + basis->model->term_count - 1; term++) {
        cell_add_string(table, format_tested_term(call->scratch, study, term->term));
        cell_add_exact(table, (double)term->df);
        cell_add_exact(table, term->denominator_df);
        cell_add_number(table, compute_detectable_effect(*term, goal));
        if (has_effect)
            cell_add_number(table, compute_term_power(*term, goal));
        has_inestimable |= isnan(term->precision) != 0;
        has_untested |= term->denominator_df == 0;
    }
    result_add_number(result, "effect", nullptr, goal.effect, nullptr);
    result_add_number(result, "sd", nullptr, goal.sd, nullptr);
    result_add_number(result, "alpha", nullptr, goal.alpha, nullptr);
    result_add_number(result, "ratio", nullptr, basis->information ? NAN : basis->variance_ratio,
                      nullptr);
    result_add_note(
        result,
        "%s Detectable is the least effect with power %g%s. An effect is high minus low, twice the "
        "coded coefficient%s.",
        describe_assumptions(call->scratch, basis, goal), goal.power,
        has_effect ? pool_format(call->scratch, "; power is for an effect of %g", goal.effect) : "",
        has_multilevel_factor(basis->model)
            ? "; with more levels, the first two differ by it and the others lie midway"
            : "");
    if (has_inestimable)
        result_warn(result, "The runs cannot estimate some terms, so those have no test.");
    if (has_untested)
        result_warn(result, "A term with no denominator df has no test; add %s, or drop terms.",
                    basis->information ? "runs" : "whole plots or runs");
    result_explain(result,
                   "The noncentrality is b' Var(b)^-1 b, by least squares without the prior. "
                   "A term's denominator df are those left in its stratum.");
}

/* Terms with the same curve. */
typedef struct {
    TermSensitivity first;
    double detectable;
    size_t count;
    StringBuffer names;
} TermGroup;

static int compare_groups(const void *left, const void *right)
{
    const double a = ((const TermGroup *)left)->detectable,
                 b = ((const TermGroup *)right)->detectable;
    return (a > b) - (a < b);
}

/* Returns the groups of the terms that have a test, the most powerful first. */
static const TermGroup *group_terms(Pool *pool, const FactorialStudy *study,
                                    const PowerBasis *basis, PowerGoal goal, size_t *count)
{
    const TermSensitivity *terms = compute_term_sensitivities(pool, basis, basis->run_count);
    TermGroup *groups = NEW(pool, TermGroup, basis->model->term_count);
    *count = 0;
    for (const TermSensitivity *term = terms; term < terms + basis->model->term_count - 1; term++) {
        const double detectable = compute_detectable_effect(*term, goal);
        if (isnan(detectable))
            continue;
        TermGroup *group = groups;
        while (group < groups + *count &&
               !(group->first.df == term->df && group->first.stratum == term->stratum &&
                 fabs(group->detectable - detectable) < 1e-3 * detectable))
            group++;
        if (!group->count++)
            groups[(*count)++] = (TermGroup){*term, detectable, 1, {.pool = pool}};
        if (group->count <= 3)
            buffer_append_item(&group->names, ", ",
                               group->count == 3 && group->names.length > 16
                                   ? "..."
                                   : format_tested_term(pool, study, term->term));
        else if (group->count == 4 && !strstr(group->names.bytes, "..."))
            buffer_append_item(&group->names, ", ", "...");
    }
    qsort(groups, *count, sizeof *groups, compare_groups);
    return groups;
}

bool draw_term_power(Call *call, Figure *figure, const PowerBasis *basis, PowerGoal goal)
{
    Pool *pool = figure->pool;
    size_t count;
    const TermGroup *groups = group_terms(pool, &call->study->factorial, basis, goal, &count);
    if (!count)
        return FAIL(call->error, "no term has a test; add runs, or drop terms");
    const double marked = goal.effect, end = fmax(1.5 * groups[count - 1].detectable, 1.1 * marked);
    const size_t shown = MIN(count, MAX_CURVES);
    add_reference_line(figure, nullptr, 0, goal.power, end, goal.power);
    if (!isnan(marked))
        add_reference_line(figure, nullptr, marked, 0, marked, 1);
    for (size_t i = 0; i < shown; i++) {
        const TermGroup *group = &groups[shown > 1 ? i * (count - 1) / (shown - 1) : 0];
        double *x = NEW(pool, double, CURVE_POINT_COUNT), *y = NEW(pool, double, CURVE_POINT_COUNT);
        for (size_t k = 0; k < CURVE_POINT_COUNT; k++) {
            x[k] = goal.effect = end * (double)k / (CURVE_POINT_COUNT - 1);
            y[k] = compute_term_power(group->first, goal);
        }
        figure_add_layer(figure, (Layer){LAYER_LINE, group->names.bytes, (int)i,
                                         .count = CURVE_POINT_COUNT, .x = x, .y = y});
    }
    figure->title = pool_format(pool, "Power of %zu runs", basis->run_count);
    figure->caption = describe_assumptions(pool, basis, goal);
    figure->x = (Axis){"effect, high minus low", .from_zero = true};
    figure->y = (Axis){"power", .from_zero = true};
    if (shown < count)
        result_add_note(call->result, "The curves range from the most to the least powerful term; "
                                      "`power` lists them all.");
    return true;
}
