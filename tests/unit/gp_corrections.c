/* Tests seeded edits of a data sheet: the study must contain exactly the latest version of each
 * visit. */
#include "support/test_session.h"

#include "base/random.h"
#include "io/file/file.h"

#include <string.h>

constexpr size_t SUBJECT_COUNT = 4;
constexpr size_t VISIT_COUNT = 3;
constexpr size_t ROW_COUNT = SUBJECT_COUNT * VISIT_COUNT;
constexpr size_t VERSION_COUNT = 6;

typedef struct {
    double times[ROW_COUNT], values[ROW_COUNT];
} SheetVersion;

static void write_sheet(const SheetVersion *sheet)
{
    StringBuffer text = {.pool = pool};
    buffer_append_format(&text, "subject,time,value\n");
    for (size_t row = 0; row < ROW_COUNT; row++)
        buffer_append_format(&text, "%zu,%s,%s\n", row / VISIT_COUNT + 1,
                             format_number_exact(sheet->times[row]).text,
                             format_number_exact(sheet->values[row]).text);
    SUCCEEDS(file_write("sheet.csv", text.bytes, text.length, &error));
}

static void assert_study_equals(const Session *session, const SheetVersion *expected)
{
    const GpStudy *study = &session_get_study(session)->gp;
    ck_assert_uint_eq(study->stage_count, 1);
    ck_assert_uint_eq(study->data->count, ROW_COUNT);
    ck_assert_mem_eq(study->data->times, expected->times, sizeof expected->times);
    ck_assert_mem_eq(study->data->values, expected->values, sizeof expected->values);
}

TEST(gp_corrections, match_the_latest_sheet_version)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        const gsl_rng *rng = random_new_stream(pool, seed, 0, 0);
        Session *session = create_test_session(seed);
        run_test_command(session,
                         "grid 0:30:5; set kernel=se variance=4 length=9 noise=1 c=1 mean=0;"
                         "evaluate 5,15,25x4 keep=yes; plan");
        SheetVersion versions[VERSION_COUNT];
        bool is_changed[ROW_COUNT] = {};
        for (size_t row = 0; row < ROW_COUNT; row++) {
            versions[0].times[row] = 5 + 10 * (double)(row % VISIT_COUNT);
            versions[0].values[row] = gsl_rng_uniform(rng);
        }
        write_sheet(&versions[0]);
        run_test_command(session, "observe sheet.csv");
        for (size_t v = 1; v < VERSION_COUNT; v++) {
            versions[v] = versions[v - 1];
            for (size_t edit = 0; edit < 3; edit++) {
                const size_t row = random_draw_index(rng, ROW_COUNT),
                             kind = random_draw_index(rng, 3);
                if (kind != 0)
                    versions[v].times[row] = versions[0].times[row] + 4 * gsl_rng_uniform(rng) - 2;
                if (kind != 1)
                    versions[v].values[row] = gsl_rng_uniform(rng);
                is_changed[row] = true;
            }
            size_t expected_count = 0;
            for (size_t row = 0; row < ROW_COUNT; row++)
                expected_count += is_changed[row];
            write_sheet(&versions[v]);
            const json_t *reply = run_test_command(session, "observe sheet.csv");
            ck_assert_double_eq(get_json_number(reply, "corrected"), (double)expected_count);
            assert_study_equals(session, &versions[v]);

            run_test_command(session, "save s.json overwrite=yes; open s.json");
            write_sheet(&versions[random_draw_index(rng, v)]);
            ck_assert_ptr_null(try_test_command(session, "observe sheet.csv"));
            ck_assert_ptr_nonnull(strstr(error.message, "since corrected"));
            assert_study_equals(session, &versions[v]);
        }
    }
}
