/* Tests that unsaved observations are never discarded without a confirmation prompt or an
 * autosave. */
#include "support/suite.h"

#include "base/random.h"
#include "io/study_file/study_file.h"
#include "session/session.h"
#include "session/storage.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool answer;
static size_t question_count;

static void discard_result(void *, const Result *)
{
}

static bool answer_question(void *, const char *)
{
    question_count++;
    return answer;
}

static Session *create_interactive_session(void)
{
    char directory[4096];
    ck_assert(getcwd(directory, sizeof directory));
    setenv("XDG_STATE_HOME", pool_format(pool, "%s/state", directory), 1);
    question_count = 0;
    return session_create(
        (FrontEnd){.interactive = true, .show_result = discard_result, .confirm = answer_question},
        1);
}

#define GP_SETUP "grid 0:4:1; set kernel=se variance=1 length=2 noise=0.1; observe a@0:1,2:2"
#define FACTORIAL_SETUP "model factorial; factors A:2 B:2; observe 00:1 01:2 10:3"

static void create_study_files(void)
{
    Session *session = create_interactive_session();
    SUCCEEDS(session_run(session,
                         GP_SETUP
                         "; save gp.json overwrite=yes; export data gp.csv; undo; " FACTORIAL_SETUP
                         "; save factorial.json overwrite=yes; export data factorial.csv; quit",
                         &error));
    session_free(session);
}

static size_t count_autosaves(void)
{
    size_t count;
    autosave_list_orphans(pool, &count);
    return count;
}

TEST(unsaved, quit_asks_exactly_when_observations_would_be_lost)
{
    static const struct {
        const char *commands;
        bool asks;
    } cases[] = {
        {"open gp.json; set noise=2", false},
        {"load gp.csv; load theoph", false},
        {"open gp.json; observe b@1:7", true},
        {"open gp.json; observe b@1:7; save out.json", false},
        {"open gp.json; observe b@1:7; save /dev/null", true},
        {"open gp.json; observe b@1:7; open factorial.json", true},
        {"open gp.json; observe b@1:7; open gp.json", true},
        {"open gp.json; observe b@1:7; open gp.json; undo; save out.json", false},
        {"open gp.json; observe b@1:7; open gp.json; recover; save out.json", false},
        {"open gp.json; observe b@1:7; load theoph; save out.json", true},
        {"open gp.json; observe b@1:7; undo; set noise=2; save out.json", true},
        {"open gp.json; observe b@1:7; undo; redo; save out.json", false},
        {"open gp.json; observe b@1:7; undo; observe b@1:7,2:8; save out.json", false},
        {"open gp.json; observe b@1:7; save out.json; undo; save overwrite=yes; redo", true},
        {"open gp.json; observe b@1:7; model factorial; load reactor; save out.json", false},
        {"open gp.json; correct a@2:3", true},
        {"open gp.json; exclude a@2; open factorial.json", true},
        {"open gp.json; exclude a@0; load theoph; save out.json", true},
        {"open gp.json; exclude a@2; undo; save out.json", true},
        {"open gp.json; correct a@2:3; exclude a@0; save out.json", false},
        {"open factorial.json; correct run=2 y=9", true},
        {"open factorial.json; exclude run=2; load reactor; save out.json", true},
        {"open factorial.json; correct run=2 y=9; exclude run=1; save out.json", false},
        {"open factorial.json; observe 11:7", true},
        {"open factorial.json; observe 11:7; load factorial.csv; save out.json", true},
        {"open factorial.json; observe 11:7; factors X:3; save out.json", true},
        {"open factorial.json; observe 11:7; simulate reactor; save out.json", true},
        {"open factorial.json; observe 11:7; terms 2fi; save out.json", false},
    };
    create_study_files();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        unlink("out.json");
        Session *session = create_interactive_session();
        SUCCEEDS(session_run(session, cases[i].commands, &error));
        answer = true;
        SUCCEEDS(session_run(session, "quit", &error));
        ck_assert_msg(question_count == cases[i].asks, "%s", cases[i].commands);
        session_free(session);
        ck_assert_msg(count_autosaves() == 0, "%s", cases[i].commands);
    }
}

static bool has_value(const double *values, size_t count, double value)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] == value)
            return true;
    return false;
}

/* Returns true if `value` occurs in a saved study or an autosave. */
static bool is_value_on_disk(double value)
{
    glob_t paths;
    glob("{*.json,state/nextrun/work-*/study.json}", GLOB_BRACE, nullptr, &paths);
    bool found = false;
    for (size_t i = 0; !found && i < paths.gl_pathc; i++) {
        Study study;
        SUCCEEDS(study_read(pool, paths.gl_pathv[i], &study, nullptr, &error));
        found = has_value(study.gp.data->values, study.gp.data->count, value) ||
                has_value(study.factorial.data.values, study.factorial.data.runs.count, value);
    }
    globfree(&paths);
    return found;
}

/* Every confirmation prompt is declined, and the session may end after any command. */
TEST(unsaved, every_observed_value_stays_on_disk_in_any_order_of_commands)
{
    static const char *const commands[] = {"open gp.json",  "open factorial.json",
                                           "load gp.csv",   "load factorial.csv",
                                           "save",          "save other.json",
                                           "undo",          "undo",
                                           "redo",          "recover",
                                           "model gp",      "model factorial",
                                           "set noise=0.2", "quit"};
    constexpr size_t step_count = 25;
    create_study_files();
    size_t value_count = 0;
    for (uint64_t seed = 0; seed < 8; seed++) {
        const gsl_rng *rng = random_new_stream(pool, seed, 0, 0);
        Session *session = create_interactive_session();
        StringBuffer log = {.pool = pool};
        const size_t first_value = value_count;
        SUCCEEDS(session_run(session, seed % 2 ? "open gp.json" : "open factorial.json", &error));
        for (size_t step = 0; step < step_count && !session->quit; step++) {
            const bool is_observation = random_draw_index(rng, 3) == 0;
            const char *command = commands[random_draw_index(rng, COUNT_OF(commands))];
            if (is_observation)
                command =
                    session_get_study(session)->model == MODEL_GP
                        ? pool_format(pool, "observe s%zu@1:%zu", value_count, 100 + value_count)
                        : pool_format(pool, "observe 11:%zu", 100 + value_count);
            buffer_append_format(&log, "%s; ", command);
            value_count += session_run(session, command, &error) && is_observation;
            for (size_t i = first_value; i < value_count; i++)
                ck_assert_msg(is_value_on_disk((double)(100 + i)), "%zu after %s", 100 + i,
                              log.bytes);
        }
        session_free(session);
        for (size_t i = 0; i < value_count; i++)
            ck_assert_msg(is_value_on_disk((double)(100 + i)), "%zu after %s", 100 + i, log.bytes);
    }
    ck_assert(value_count > 30);
}
