/* Tests random edit sequences on a run sheet against a table of the expected state of each run. */
#include "base/random.h"
#include "base/text.h"

#include "analysis_session.h"

#include <math.h>
#include <stdio.h>

constexpr size_t RUN_COUNT = 16;
constexpr size_t STEP_COUNT = 8;
constexpr uint64_t SEED_COUNT = 24;

typedef struct {
    int levels[3];
    double value; /* NaN while the response is missing */
} RunSheetRow;

typedef struct {
    bool has_numbers;
    gsl_rng *rng;
    RunSheetRow sheet[RUN_COUNT], expected[RUN_COUNT];
    bool is_excluded[RUN_COUNT], is_corrected[RUN_COUNT], has_corrected_level[RUN_COUNT];
} SheetHistory;

/* Writes the rows from `first_index` on, cyclically. */
static void write_sheet(const SheetHistory *history, size_t version, size_t first_index)
{
    FILE *file = fopen(pool_format(pool, "sheet%zu.csv", version), "w");
    ck_assert_ptr_nonnull(file);
    fprintf(file, "%sA,B,C,y\n", history->has_numbers ? "run," : "");
    for (size_t i = 0; i < RUN_COUNT; i++) {
        const size_t r = (first_index + i) % RUN_COUNT;
        const RunSheetRow *row = &history->sheet[r];
        if (history->has_numbers)
            fprintf(file, "%zu,", r + 1);
        fprintf(file, "%d,%d,%d,%s\n", row->levels[0], row->levels[1], row->levels[2],
                isnan(row->value) ? "" : format_number_exact(row->value).text);
    }
    ck_assert_int_eq(fclose(file), 0);
}

/* Modifies one random run, either in the run sheet or with `exclude` or `correct`. */
static void apply_random_change(Session *session, SheetHistory *history, size_t version)
{
    const size_t r = gsl_rng_uniform_int(history->rng, RUN_COUNT);
    const unsigned long action = gsl_rng_uniform_int(history->rng, 4);
    const double value = gsl_rng_uniform(history->rng);
    RunSheetRow *row = &history->sheet[r], *expected = &history->expected[r];
    const bool is_missing = isnan(expected->value),
               is_active = !is_missing && !history->is_excluded[r];
    if (action == 0 && is_active) {
        run_test_command(session, "exclude run=%zu", r + 1);
        history->is_excluded[r] = true;
    } else if (action == 1 && is_active && !history->has_corrected_level[r]) {
        expected->levels[0] = row->levels[0] = !row->levels[0];
        history->is_corrected[r] = history->has_corrected_level[r] = true;
    } else {
        if (action == 2 && !is_missing)
            run_test_command(session, "correct run=%zu y=%s", r + 1,
                             format_number_exact(value).text);
        else
            row->value = value;
        expected->value = value;
        history->is_corrected[r] |= !is_missing;
        history->is_excluded[r] = false;
    }
    write_sheet(history, version, gsl_rng_uniform_int(history->rng, RUN_COUNT));
    try_test_command(session, "observe sheet%zu.csv", version);
}

static void assert_expected_runs(Session *session, const SheetHistory *history)
{
    const json_t *runs = get_json_field(run_test_command(session, "show runs"), "runs");
    ck_assert_uint_eq(json_array_size(runs), RUN_COUNT);
    for (size_t r = 0; r < RUN_COUNT; r++) {
        const json_t *run = json_array_get(runs, r);
        const RunSheetRow *expected = &history->expected[r];
        ck_assert_str_eq(json_string_value(get_json_field(run, "status")),
                         isnan(expected->value)     ? "lost"
                         : history->is_excluded[r]  ? "excluded"
                         : history->is_corrected[r] ? "corrected"
                                                    : "observed");
        ck_assert_double_eq(get_json_number(run, "A"), expected->levels[0]);
        if (!isnan(expected->value))
            ck_assert_double_eq(get_json_number(run, "y"), expected->value);
    }
}

TEST(analysis, every_history_of_a_sheet_counts_each_run_once)
{
    for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
        SheetHistory history = {.has_numbers = seed % 2,
                                .rng = random_new_stream(pool, seed, 0, 0)};
        /* Without run numbers, rows with equal levels are distinguished only by their response
         * values. */
        for (int r = 0; r < (int)RUN_COUNT; r++)
            history.sheet[r] = history.expected[r] = (RunSheetRow){
                {r % 2, r / 2 % 2, r / 4}, r == 3 || r == 12 ? NAN : gsl_rng_uniform(history.rng)};
        write_sheet(&history, 0, 0);
        Session *session = create_factorial_session(seed);
        run_test_command(session, "load sheet0.csv");
        for (size_t version = 1; version <= STEP_COUNT; version++) {
            apply_random_change(session, &history, version);
            assert_expected_runs(session, &history);
            const size_t old_version = gsl_rng_uniform_int(history.rng, version);
            ck_assert_ptr_null(try_test_command(session, "observe sheet%zu.csv", old_version));
        }
        run_test_command(session, "save s.json overwrite=yes; export script s.nr overwrite=yes");
        static const char *const commands[] = {"open s.json", "source s.nr"};
        for (size_t i = 0; i < COUNT_OF(commands); i++) {
            Session *copy = create_factorial_session(seed);
            run_test_command(copy, "%s", commands[i]);
            assert_expected_runs(copy, &history);
        }
    }
}
