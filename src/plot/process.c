/* Runs gnuplot as an isolated child process. */
#include "plot/script.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* The child's stdin, stdout and stderr are unlinked temporary files. Unlike pipes, they cannot fill
 * up or raise SIGPIPE, and a persistent plot window cannot block the reader. */
constexpr int STREAM_COUNT = 3;

static void close_file(void *file)
{
    fclose(file);
}

static bool open_streams(Pool *pool, const char *script, FILE **streams, Error *error)
{
    for (int i = 0; i < STREAM_COUNT; i++) {
        if (!(streams[i] = tmpfile()))
            return FAIL(error, "cannot make a temporary file for gnuplot: %s", strerror(errno));
        pool_defer(pool, close_file, streams[i]);
    }
    FILE *input = streams[STDIN_FILENO];
    if (fputs(script, input) == EOF || fseek(input, 0, SEEK_SET) != 0)
        return FAIL(error, "cannot write a temporary file for gnuplot: %s", strerror(errno));
    return true;
}

/* Omits GNUTERM: gnuplot applies it despite -d, and fails if it lacks that terminal. */
static char **copy_environment(Pool *pool)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **entries = NEW(pool, char *, count + 1), **next = entries;
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], "GNUTERM=", strlen("GNUTERM=")) != 0)
            *next++ = environ[i];
    return entries;
}

/* Starts gnuplot in its own process group, so that SIGINT does not reach open windows and one kill
 * stops all its processes. -d skips the user's init files; a named input file makes gnuplot exit at
 * the first error. */
static bool spawn_gnuplot(FILE *const *streams, pid_t *pid, Error *error)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < STREAM_COUNT; i++)
        posix_spawn_file_actions_adddup2(&actions, fileno(streams[i]), i);
    sigset_t no_signals, all_signals;
    sigemptyset(&no_signals);
    sigfillset(&all_signals);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &no_signals);
    posix_spawnattr_setsigdefault(&attributes, &all_signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    char *arguments[] = {(char[]){"gnuplot"}, (char[]){"-d"}, (char[]){"/dev/stdin"}, nullptr};
    SCOPED_POOL(pool);
    const int error_code =
        posix_spawnp(pid, "gnuplot", &actions, &attributes, arguments, copy_environment(pool));
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error_code == ENOENT)
        return FAIL(error, "plots need gnuplot, which is not installed (on Debian: apt install "
                           "gnuplot-nox); everything else works without it");
    return !error_code || FAIL(error, "cannot start gnuplot: %s", strerror(error_code));
}

static bool wait_for_child(pid_t pid, double timeout_seconds, Monitor *monitor, int *wait_status,
                           Error *error)
{
    const double start = get_monotonic_seconds();
    while (waitpid(pid, wait_status, WNOHANG) == 0) {
        const double elapsed = get_monotonic_seconds() - start;
        if (elapsed > timeout_seconds)
            error_set(error, "gnuplot timed out after %g s and was killed", timeout_seconds);
        if (elapsed > timeout_seconds ||
            !monitor_report_progress(monitor, "plotting", elapsed / timeout_seconds, error)) {
            kill(-pid, SIGKILL);
            while (waitpid(pid, wait_status, 0) < 0 && errno == EINTR)
                continue;
            return false;
        }
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, nullptr);
    }
    return true;
}

static void read_file_contents(FILE *file, StringBuffer *buffer)
{
    char block[1 << 14];
    if (fseek(file, 0, SEEK_SET) != 0)
        return;
    for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;)
        buffer_append_bytes(buffer, block, size);
}

/* Returns gnuplot's error message: the last non-empty line of `stderr_file`, without the script
 * location. */
static const char *read_last_stderr_line(Pool *pool, FILE *stderr_file)
{
    StringBuffer buffer = {.pool = pool};
    read_file_contents(stderr_file, &buffer);
    size_t count;
    char **lines = text_split(pool, buffer_get_string(&buffer), "\n", &count);
    while (count && !*lines[count - 1])
        count--;
    if (!count)
        return "its stderr is empty";
    const char *location = strstr(lines[count - 1], "\" line "), *cause = nullptr;
    return location && (cause = strstr(location, ": ")) ? cause + 2 : lines[count - 1];
}

bool gnuplot_run_script(const char *script, double timeout_seconds, Monitor *monitor,
                        StringBuffer *output, Error *error)
{
    SCOPED_POOL(pool);
    FILE *streams[STREAM_COUNT];
    pid_t pid;
    int wait_status = 0;
    if (!open_streams(pool, script, streams, error) || !spawn_gnuplot(streams, &pid, error) ||
        !wait_for_child(pid, timeout_seconds, monitor, &wait_status, error))
        return false;
    if (WIFSIGNALED(wait_status))
        return FAIL(error, "gnuplot died: %s", strsignal(WTERMSIG(wait_status)));
    if (WEXITSTATUS(wait_status))
        return FAIL(error, "gnuplot failed: %s",
                    read_last_stderr_line(pool, streams[STDERR_FILENO]));
    read_file_contents(streams[STDOUT_FILENO], output);
    return true;
}
