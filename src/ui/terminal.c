#include "ui/terminal.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static bool is_env_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

void terminal_set_locale(void)
{
    const bool has_locale = is_env_set("LC_ALL") || is_env_set("LC_CTYPE") || is_env_set("LANG");
    if (!has_locale || !setlocale(LC_CTYPE, ""))
        setlocale(LC_CTYPE, "C.UTF-8");
}

bool terminal_supports_cursor(void)
{
    const char *name = getenv("TERM");
    return isatty(STDOUT_FILENO) && name && *name && strcmp(name, "dumb") != 0;
}

bool terminal_has_colour(void)
{
    return terminal_supports_cursor() && !is_env_set("NO_COLOR");
}

TerminalSize terminal_get_size(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || !size.ws_col || !size.ws_row)
        return (TerminalSize){.columns = 80, .rows = 24};
    return (TerminalSize){size.ws_col, size.ws_row, (size_t)size.ws_xpixel / size.ws_col,
                          (size_t)size.ws_ypixel / size.ws_row};
}
