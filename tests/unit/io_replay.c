/* Seeded random sessions. After any command sequence, opening the study file and replaying the
 * script must each reproduce the study and its subsequent results. REPLAY_SESSION_COUNT=N sets the
 * session count. */
#include "support/suite.h"

#include "base/random.h"
#include "io/file/file.h"
#include "io/study_file/study_file.h"
#include "session/session.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    COMMANDS_PER_SESSION = 16
};

/* Test directive, not a command: writes values into the last column of sheet.csv. */
static const char fill_directive[] = "fill";

static const char *const gp_setup_commands[] = {
    "load own.csv",
    "load orthodont; set kernel=matern32",
    "grid 0:10:2; set kernel=se variance=2 length=3 noise=0.1 mean=20",
    "load own.csv; grid 0:9:1; set kernel=se transform=log",
    "grid 0:10:2; set kernel=se; simulate subjects=4 visits=2",
    "set kernel=se; simulate sleepstudy subjects=4",
};

static const char *const gp_steps[] = {
    "design subjects=2 visits=2",
    "design subjects=3 visits=2 seconds=0.001",
    "design subjects=2 visits=2 method=paper pause=yes; step; resume",
    "design subjects=1 visits=1 enrolled=all replace=yes",
    "design subjects=2 visits=2 criterion=kl",
    "export design sheet.csv overwrite=yes",
    "export design sheet.csv overwrite=yes; fill",
    "design subjects=3 visits=2; export design sheet.csv overwrite=yes; fill",
    "evaluate 8,10x2 keep=yes",
    "observe 8:21.5,10:NA \"a b@8:19,10:22\"",
    "observe simulated",
    "correct 007@5:24 reason=typo",
    "correct 007@0 time=1",
    "exclude Zoë@9",
    "exclude 1",
    "observe own.csv",
    "plan",
    "discard",
    "set gap=2",
    "set dropout=0.3",
    "set noise=0.5",
    "set noise=auto",
    "grid points=6",
    "undo",
    "undo; redo",
    "seed 77",
};

static const char *const factorial_setup_commands[] = {
    "model factorial; load own.csv response=y",
    "model factorial; factors A:2 \"b b\":\"x y,=z,3\" C:2",
    "model factorial; factors A:2 B:2 C:2 D:2; simulate",
    "model factorial; simulate wool",
};

static const char *const factorial_steps[] = {
    "design runs=6",
    "design runs=8 blocks=2",
    "design runs=7 seconds=0.001 criterion=A",
    "design runs=6 pause=yes; resume",
    "design runs=5 replace=yes",
    "orthogonal",
    "foldover",
    "export design sheet.csv overwrite=yes",
    "export design sheet.csv overwrite=yes; fill",
    "design runs=6; export design sheet.csv overwrite=yes; fill",
    "observe simulated",
    "observe own.csv missing=ND",
    "observe sheet.csv",
    "correct run=2 y=24 reason=typo",
    "correct run=3 A=1",
    "exclude run=1",
    "exclude run=1 restore=yes",
    "plan",
    "discard",
    "terms 2fi",
    "terms main",
    "prior sd=2",
    "prior order=1 sd=0.5",
    "forbid A=1 C=0",
    "set noise=0.5",
    "set criterion=I",
    "evaluate own.csv",
    "undo",
    "undo; redo",
    "seed 77",
};

static void discard_result(void *context, const Result *result)
{
    (void)context, (void)result;
}

static Session *create_silent_session(uint64_t seed)
{
    return session_create((FrontEnd){.show_result = discard_result}, seed);
}

static void write_text(const char *path, const char *text)
{
    SUCCEEDS(file_write(path, text, strlen(text), &error));
}

/* Fills sheet.csv with random values, each missing with probability 0.1. */
static void fill_sheet(const gsl_rng *rng)
{
    size_t count;
    char **lines =
        text_split(pool, file_read(pool, "sheet.csv", 1 << 20, nullptr, &error), "\n", &count);
    StringBuffer filled = {.pool = pool};
    for (size_t i = 0; i + 1 < count; i++) {
        const bool is_empty = !i || random_draw_index(rng, 10) == 0;
        buffer_append_format(&filled, "%s%s\n", lines[i],
                             is_empty ? ""
                                      : format_number_exact(20 + 9 * gsl_rng_uniform(rng)).text);
    }
    write_text("sheet.csv", buffer_get_string(&filled));
}

/* Runs `step`, which may be invalid for the current study. Returns true on success. */
static bool run_step(Session *session, const char *step, const gsl_rng *rng)
{
    const char *fill_position = strstr(step, fill_directive);
    const int length = (int)(fill_position ? (size_t)(fill_position - step) : strlen(step));
    if (!session_run(session, pool_format(pool, "%.*s", length, step), &error))
        return false;
    if (fill_position)
        fill_sheet(rng);
    return !fill_position || session_run(session, "observe sheet.csv", &error);
}

/* Serialises the study without its script and initial seed. */
static const char *serialize_study_state(const Session *session)
{
    Study study = *session_get_study(session);
    study.script = nullptr;
    study.initial_seed = 0;
    return study_serialize(pool, &study).bytes;
}

static void assert_same_state(const Session *original, const Session *copy,
                              const char *restore_method, const StringBuffer *log)
{
    const char *a = serialize_study_state(original), *b = serialize_study_state(copy);
    size_t common_length = 0;
    while (a[common_length] && a[common_length] == b[common_length])
        common_length++;
    const size_t excerpt_offset = common_length > 100 ? common_length - 100 : 0;
    ck_assert_msg(a[common_length] == b[common_length],
                  "%.2000s\nwas %.200s\nbut from its %s %.200s", log->bytes, a + excerpt_offset,
                  restore_method, b + excerpt_offset);
}

typedef struct {
    const char *const *setup_commands, *const *steps;
    size_t setup_count, step_count;
    /* design command whose result depends on the entire study state */
    const char *follow_up_command;
} CommandSet;

static size_t check_random_session(const CommandSet *command_set, uint64_t seed)
{
    const gsl_rng *rng = random_new_stream(pool, seed, 0, 0);
    Session *original = create_silent_session(seed + 2), *opened = create_silent_session(1),
            *replayed = create_silent_session(1);
    StringBuffer log = {.pool = pool};
    const char *setup_command = command_set->setup_commands[seed % command_set->setup_count];
    buffer_append_format(&log, "seed %d; %s", (int)seed + 2, setup_command);
    SUCCEEDS(session_run(original, setup_command, &error));
    size_t success_count = 0;
    for (size_t i = 0; i < COMMANDS_PER_SESSION; i++) {
        const char *step = command_set->steps[random_draw_index(rng, command_set->step_count)];
        buffer_append_format(&log, "\n%s", step);
        success_count += run_step(original, step, rng);
    }
    SUCCEEDS(session_run(original, "save s.json overwrite=yes; export script s.nr", &error));
    unlink("sheet.csv");
    ck_assert_msg(session_run(replayed, "source s.nr", &error), "%s\n%s", log.bytes, error.message);
    ck_assert(rename("own.csv", "away.csv") == 0);
    ck_assert_msg(session_run(opened, "open s.json", &error), "%s\n%s", log.bytes, error.message);
    Session *const all[] = {original, opened, replayed};
    for (size_t iteration = 0; iteration < 2; iteration++) {
        assert_same_state(original, opened, "file", &log);
        assert_same_state(original, replayed, "script", &log);
        buffer_append_format(&log, "\nthen in each: %s", command_set->follow_up_command);
        for (size_t i = 0; !iteration && i < COUNT_OF(all); i++)
            (void)session_run(all[i], command_set->follow_up_command, &error);
    }
    ck_assert(rename("away.csv", "own.csv") == 0);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        session_free(all[i]);
    return success_count;
}

static void check_random_sessions(const CommandSet *command_set)
{
    const char *count_text = getenv("REPLAY_SESSION_COUNT");
    const size_t count =
        count_text ? strtoul(count_text, nullptr, 10) : 2 * command_set->setup_count;
    size_t success_count = 0;
    for (size_t seed = 0; seed < count; seed++)
        success_count += check_random_session(command_set, seed);
    ck_assert_msg(2 * success_count > count * COMMANDS_PER_SESSION, "most steps were refused");
}

TEST(replay, gp_studies_are_reproduced)
{
    write_text("own.csv",
               "id,day,y\n=1,0,20\n=1,4,22.5\n=1,8,26\n007,0,19\n007,5,23\nZoë,2,22\nZoë,9,28\n");
    check_random_sessions(&(CommandSet){gp_setup_commands, gp_steps, COUNT_OF(gp_setup_commands),
                                        COUNT_OF(gp_steps),
                                        "design subjects=2 visits=2; plan; observe simulated"});
}

TEST(replay, factorial_studies_are_reproduced)
{
    write_text("own.csv", "A,B,C,y\n0,u,0,1.5\n1,u,1,2.25\n0,v,1,4\n1,v,0,3\n0,u,1,2\n1,v,1,7\n");
    check_random_sessions(
        &(CommandSet){factorial_setup_commands, factorial_steps, COUNT_OF(factorial_setup_commands),
                      COUNT_OF(factorial_steps), "design runs=6; plan; observe simulated"});
}
