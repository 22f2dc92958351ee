#include "support/suite.h"

#include "io/file/file.h"
#include "io/study_file/study_file.h"
#include "io/table/table.h"
#include "session/output.h"
#include "session/session.h"
#include "session/storage.h"

#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static bool answer;
static size_t question_count;

static void discard_result(void *context, const Result *result)
{
    (void)context, (void)result;
}

static bool answer_question(void *context, const char *question)
{
    (void)context, (void)question;
    question_count++;
    return answer;
}

/* Creates a session with XDG_STATE_HOME inside the test's directory. */
static Session *create_isolated_session(bool interactive)
{
    char working_directory[4096];
    ck_assert(getcwd(working_directory, sizeof working_directory));
    setenv("XDG_STATE_HOME", pool_format(pool, "%s/state", working_directory), 1);
    return session_create((FrontEnd){.interactive = interactive,
                                     .show_result = discard_result,
                                     .confirm = interactive ? answer_question : nullptr},
                          1);
}

static void run_in_new_session(const char *line)
{
    Session *session = create_isolated_session(false);
    SUCCEEDS(session_run(session, line, &error));
    session_free(session);
}

static void write_text(const char *path, const char *text)
{
    SUCCEEDS(file_write(path, text, strlen(text), &error));
}

static bool has_content(const char *path, const char *text)
{
    const char *bytes = file_read(pool, path, 1 << 20, nullptr, &error);
    return bytes && strcmp(bytes, text) == 0;
}

static size_t count_file_observations(const char *path)
{
    Study study;
    SUCCEEDS(study_read(pool, path, &study, nullptr, &error));
    return study.gp.data->count;
}

static size_t count_files(const char *pattern)
{
    glob_t matches;
    const size_t count = glob(pattern, 0, nullptr, &matches) == 0 ? matches.gl_pathc : 0;
    globfree(&matches);
    return count;
}

static int wait_for_signal(pid_t child)
{
    int status;
    ck_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
    return WTERMSIG(status);
}

TEST(storage, writing_keeps_permissions_and_links)
{
    ck_assert(mkdir("real", 0700) == 0 && symlink("real/file", "link") == 0);
    write_text("link", "first");
    ck_assert(chmod("real/file", 0640) == 0);
    write_text("link", "second");
    struct stat link, file;
    ck_assert(lstat("link", &link) == 0 && S_ISLNK(link.st_mode));
    ck_assert(stat("real/file", &file) == 0 && (file.st_mode & 0777) == 0640);
    ck_assert(has_content("real/file", "second"));
    ck_assert(!file_read(pool, "link", 5, nullptr, &error) && strstr(error.message, "limit"));
    ck_assert(mkfifo("pipe", 0600) == 0 && !file_write("pipe", "x", 1, &error));
}

/* RLIMIT_FSIZE makes the kernel terminate the process with SIGXFSZ during the write. */
TEST(storage, study_is_intact_after_a_kill_during_save)
{
    run_in_new_session("load theoph; save s.json");
    for (rlim_t written = 1; written < 100000; written *= 9) {
        const pid_t child = fork();
        if (child == 0) {
            setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
            Session *session = create_isolated_session(false);
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){written, written});
            signal(SIGXFSZ, SIG_DFL);
            (void)session_run(session, "load medfly25; save s.json overwrite=yes", &error);
            _exit(0);
        }
        ck_assert(wait_for_signal(child) == SIGXFSZ);
        ck_assert(count_file_observations("s.json") == 132);
    }
}

TEST(storage, write_failure_preserves_the_old_study)
{
    run_in_new_session("load theoph; save s.json");
    Session *session = create_isolated_session(false);
    struct rlimit original_limit;
    getrlimit(RLIMIT_FSIZE, &original_limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){20000, original_limit.rlim_max});
    const bool saved = session_run(session, "load medfly25; save s.json overwrite=yes", &error);
    setrlimit(RLIMIT_FSIZE, &original_limit);
    ck_assert(!saved && strstr(error.message, "cannot write s.json"));
    ck_assert(count_file_observations("s.json") == 132 && count_files(".nextrun*") == 0);
    session_free(session);
}

TEST(storage, overwriting_a_data_file_requires_confirmation)
{
    Session *session = create_isolated_session(true);
    write_text("mine.csv", "subject,time,value\nX,0,1\n");
    ck_assert(!session_run(session, "load theoph; export data mine.csv", &error));
    ck_assert(question_count == 1 && has_content("mine.csv", "subject,time,value\nX,0,1\n"));
    answer = true;
    SUCCEEDS(session_run(session, "export data mine.csv; export data mine.csv", &error));
    ck_assert(question_count == 2 && !has_content("mine.csv", "subject,time,value\nX,0,1\n"));
    session_free(session);
}

TEST(storage, files_are_replaced_only_without_data_loss)
{
    static const char sheet[] = "subject,time,value\n9,0,\n",
                      curves[] = "subject,time,mean\n1,0,2\n";
    static const struct {
        OutputKind kind;
        const char *old, *new;
        bool replaced;
    } cases[] = {
        {OUTPUT_SHEET, "subject,time,value\n1,0,\n1,4,\n", sheet, true},
        {OUTPUT_SHEET, "\"subject\";\"time\";\"value\"\r\n1;0;\r\n", sheet, true},
        {OUTPUT_SHEET, "subject,time,value\n1,0,\n1,4,7\n", sheet, false},
        {OUTPUT_SHEET, "subject,time,value\n1,0,NA\n", sheet, false},
        {OUTPUT_SHEET, "subject,time,value,note\n1,0,,ill\n", sheet, false},
        {OUTPUT_SHEET, "subject,time,value\n1,0,,42\n", sheet, false},
        {OUTPUT_SHEET, "Call Ann\nsubject,time,value\n1,0,\n", sheet, false},
        {OUTPUT_SHEET, "subject,time,value\n1,0,\n# 42 g\n", sheet, false},
        {OUTPUT_SHEET, "my notes\n", sheet, false},
        {OUTPUT_DERIVED, "subject,time,mean\n1,0,3\n", curves, true},
        {OUTPUT_DERIVED, "subject,time,value\n1,0,3\n", curves, false},
        {OUTPUT_DATA, "h\n1\n", "h\n0\n1\n", true},
        {OUTPUT_DATA, "h\n1\n1\n", "h\n0\n1\n", false},
        {OUTPUT_CHECKSUMMED, "load x\n", "load y\n", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Call call = {.session = create_isolated_session(false), .scratch = pool, .error = &error};
        call.study = session_get_study(call.session);
        call.workspace = &call.session->workspace;
        write_text("file", cases[i].old);
        const bool written =
            call_write_file(&call, "file", cases[i].kind, cases[i].new, strlen(cases[i].new));
        ck_assert_msg(written == cases[i].replaced, "%s", cases[i].old);
        ck_assert(has_content("file", written ? cases[i].new : cases[i].old));
        session_free(call.session);
    }
}

static void run_and_kill_session(const char *line)
{
    const pid_t child = fork();
    if (child == 0) {
        (void)session_run(create_isolated_session(true), line, &error);
        raise(SIGKILL);
    }
    ck_assert(wait_for_signal(child) == SIGKILL);
}

TEST(storage, autosave_of_a_killed_session_is_recoverable)
{
    run_and_kill_session("load theoph; set noise=0.25");
    Session *session = create_isolated_session(true);
    ck_assert(strstr(format_recovery_notice(pool), "theoph, 132 observations"));
    glob_t matches;
    struct stat status;
    ck_assert(glob("state/nextrun/work-*/study.json", 0, nullptr, &matches) == 0);
    ck_assert(stat(matches.gl_pathv[0], &status) == 0 && (status.st_mode & 077) == 0);
    globfree(&matches);

    SUCCEEDS(session_run(session, "recover", &error));
    ck_assert(session_get_study(session)->gp.settings.fit.noise == 0.25);
    ck_assert(!format_recovery_notice(pool));
    session_free(session); /* simulates a disconnect without `quit` */
    ck_assert(format_recovery_notice(pool));

    session = create_isolated_session(true);
    SUCCEEDS(session_run(session, "recover; save s.json", &error));
    session_free(session);
    ck_assert(count_files("state/nextrun/work-*") == 0 && count_file_observations("s.json") == 132);
}

TEST(storage, autosave_persists_after_undo_and_another_recovery)
{
    run_and_kill_session("load theoph");
    Session *session = create_isolated_session(true);
    SUCCEEDS(session_run(session, "recover; undo; quit", &error));
    ck_assert(session->quit);
    session_free(session);
    ck_assert(strstr(format_recovery_notice(pool), "theoph"));

    run_and_kill_session("load cd4");
    run_and_kill_session("recover; recover");
    ck_assert(count_files("state/nextrun/work-*") == 2);
}

TEST(storage, saved_studies_and_scripts_leave_no_autosave)
{
    run_and_kill_session("load theoph; save s.json");
    run_and_kill_session("open s.json");
    run_and_kill_session("load theoph; undo");
    run_in_new_session("load theoph");
    ck_assert(!format_recovery_notice(pool));
    run_and_kill_session("open s.json; set c=2");
    ck_assert(format_recovery_notice(pool));
    run_in_new_session("recover discard");
    ck_assert(!format_recovery_notice(pool));
}

TEST(storage, concurrent_sessions_have_separate_autosaves)
{
    Session *first = create_isolated_session(true), *second = create_isolated_session(true);
    SUCCEEDS(session_run(first, "load theoph", &error));
    SUCCEEDS(session_run(second, "load cd4", &error));
    ck_assert(!format_recovery_notice(pool) && !session_run(second, "recover", &error));
    SUCCEEDS(session_run(second, "quit", &error));
    session_free(second);
    session_free(first);
    ck_assert(strstr(format_recovery_notice(pool), "theoph") &&
              count_files("state/nextrun/work-*") == 1);
}

TEST(storage, externally_modified_study_is_not_replaced)
{
    run_in_new_session("load theoph; save s.json");
    Session *session = create_isolated_session(false);
    SUCCEEDS(session_run(session, "open s.json; set c=2; save; undo; save", &error));
    run_in_new_session("open s.json; set noise=3; save");
    ck_assert(!session_run(session, "set c=4; save", &error));
    ck_assert_msg(strstr(error.message, "someone else"), "%s", error.message);
    session_free(session);
}

TEST(storage, reading_can_be_cancelled)
{
    Session *session = create_isolated_session(false);
    run_in_new_session("load theoph; save s.json");
    atomic_store(&session->workspace.monitor.cancel, true);
    Study study;
    ck_assert(!study_read(pool, "s.json", &study, &session->workspace.monitor, &error));
    ck_assert(strncmp(error.message, "cancelled", 9) == 0);
    const char *path = get_share_path(pool, "data/gp/theoph.csv");
    ck_assert(!table_read(pool, path, nullptr, &session->workspace.monitor, &error));
    ck_assert(strncmp(error.message, "cancelled", 9) == 0);
    session_free(session);
}
