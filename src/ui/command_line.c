#include "ui/command_line.h"

#include "io/study_file/study_file.h"
#include "session/command.h"

#include <getopt.h>
#include <math.h>
#include <string.h>

const char usage_text[] = "Usage: nextrun [OPTION]... [FILE]\n"
                          "Plan the next stage of an experiment by Bayesian design.\n"
                          "\n"
                          "Opens the workbench, with FILE (data or a saved study) loaded.\n"
                          "Commands on a pipe are run as a script.\n"
                          "\n"
                          "  -c COMMANDS    run commands, separated by semicolons, and exit\n"
                          "  -f SCRIPT      run a file of commands, and exit\n"
                          "  -i             stay in the workbench after -c, -f or a pipe\n"
                          "  --plain        use a plain prompt, not the full screen\n"
                          "  --json         print one JSON object per command\n"
                          "  --seed N       seed all random choices (default 1)\n"
                          "  --threads N    use N threads (default: one per core)\n"
                          "  -h, --help     show this help\n"
                          "  --version      show the version\n"
                          "\n"
                          "Exit status: 0 on success, 1 if a command failed, 2 for bad usage.\n"
                          "\n"
                          "Try:  nextrun -c 'load chickweight; design subjects=5 visits=3'\n"
                          "      nextrun -c help\n";

constexpr int MAX_THREADS = 1024;

enum {
    OPTION_PLAIN = 256,
    OPTION_JSON,
    OPTION_SEED,
    OPTION_THREADS,
    OPTION_VERSION,
};

static const struct option long_options[] = {
    {"plain", no_argument, nullptr, OPTION_PLAIN},
    {"json", no_argument, nullptr, OPTION_JSON},
    {"seed", required_argument, nullptr, OPTION_SEED},
    {"threads", required_argument, nullptr, OPTION_THREADS},
    {"version", no_argument, nullptr, OPTION_VERSION},
    {"help", no_argument, nullptr, 'h'},
    {},
};

static bool parse_integer_option(const char *name, double min, double max, double *number,
                                 Error *error)
{
    if (text_parse_number(optarg, number) && *number == floor(*number) && *number >= min &&
        *number <= max)
        return true;
    return FAIL(error, "%s takes a whole number from %.0f to %.0f, not '%s'", name, min, max,
                optarg);
}

static bool apply_option(int option, const char *argument, CommandLineOptions *options,
                         Error *error)
{
    double number;
    switch (option) {
    case 'c':
    case 'f':
        options->actions[options->action_count++] =
            (StartupAction){option == 'c' ? STARTUP_COMMANDS : STARTUP_SCRIPT, optarg};
        return options->scripted = true;
    case 'i':
        return options->interactive = true;
    case 'h':
        return options->help = true;
    case OPTION_PLAIN:
        return options->plain = true;
    case OPTION_JSON:
        return options->json = true;
    case OPTION_VERSION:
        return options->version = true;
    case OPTION_SEED:
        if (!parse_integer_option("--seed", 0, (double)MAX_SEED, &number, error))
            return false;
        options->seed = (uint64_t)number;
        return true;
    case OPTION_THREADS:
        if (!parse_integer_option("--threads", 1, MAX_THREADS, &number, error))
            return false;
        options->thread_count = (size_t)number;
        return true;
    case ':':
        return FAIL(error, "%s needs a value", argument);
    default:
        if (optopt == 'h' || optopt >= OPTION_PLAIN) /* a known long option, with "=" */
            return FAIL(error, "%.*s takes no value", (int)strcspn(argument, "="), argument);
        if (optopt > 0)
            return FAIL(error, "unknown option '-%c'", optopt);
        return FAIL(error, "unknown option '%s'", argument);
    }
}

static void prepend_open_action(Pool *pool, const char *path, CommandLineOptions *options)
{
    memmove(options->actions + 1, options->actions,
            options->action_count++ * sizeof(StartupAction));
    options->actions[0] = (StartupAction){
        STARTUP_COMMANDS, pool_format(pool, "%s %s", is_study_file(path) ? "open" : "load",
                                      command_quote(pool, path))};
}

bool parse_command_line(Pool *pool, int count, char **arguments, CommandLineOptions *options,
                        Error *error)
{
    *options = (CommandLineOptions){.actions = NEW(pool, StartupAction, (size_t)count), .seed = 1};
    for (int option;
         (option = getopt_long(count, arguments, ":c:f:ih", long_options, nullptr)) >= 0;)
        if (!apply_option(option, arguments[optind - 1], options, error))
            return false;
    if (count - optind > 1)
        return FAIL(error, "only one file can be opened; to run commands, use -c 'COMMANDS'");
    if (optind < count)
        prepend_open_action(pool, arguments[optind], options);
    return true;
}
