#include "ui/printer.h"

#include "report/common/render.h"
#include "ui/progress.h"
#include "ui/signals.h"
#include "ui/terminal.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void print_line(StyledLine line, const FrontEnd *front_end)
{
    static const char *const styles[] = {[STYLE_HEADING] = "1",
                                         [STYLE_WARNING] = "1;35",
                                         [STYLE_HINT] = "36",
                                         [STYLE_SIXEL] = nullptr};
    if (line.style == STYLE_HINT && !front_end->interactive)
        return;
    if (front_end->graphics != GRAPHICS_PLAIN && styles[line.style])
        printf("\033[%sm%s\033[0m\n", styles[line.style], line.text);
    else
        puts(line.text);
}

static void print_result(void *context, const Result *result)
{
    Printer *printer = context;
    const FrontEnd *front_end = &printer->session->front_end;
    SCOPED_POOL(pool);
    progress_suspend();
    if (printer->json) {
        puts(render_json(pool, result));
    } else {
        const StyledLines lines = render_text(pool, result, front_end->width);
        for (size_t i = 0; i < lines.count; i++)
            print_line(lines.items[i], front_end);
    }
    if ((fflush(stdout) != 0 || ferror(stdout)) && !printer->write_errno)
        printer->write_errno = errno ? errno : EIO;
    progress_resume();
}

void printer_set_session(void *context, Session *session)
{
    Printer *printer = context;
    printer->session = session;
    signals_set_monitor(session ? &session->workspace.monitor : nullptr);
    progress_set_monitor(session ? &session->workspace.monitor : nullptr);
}

void printer_update_size(FrontEnd *front_end)
{
    const TerminalSize size = terminal_get_size();
    front_end->width = size.columns;
    front_end->cell_width = size.cell_width;
    front_end->cell_height = size.cell_height;
    front_end->height = size.rows > 3 ? size.rows - 3 : 1;
}

FrontEnd printer_create_front_end(Printer *printer)
{
    FrontEnd front_end = {
        .context = printer,
        .graphics = terminal_has_colour() && !printer->json ? GRAPHICS_COLOUR : GRAPHICS_PLAIN,
        .show_result = print_result,
        .switch_session = printer_set_session,
    };
    printer_update_size(&front_end);
    return front_end;
}

void print_error(const Error *error)
{
    SCOPED_POOL(pool);
    progress_suspend();
    fprintf(stderr, "nextrun: %s\n", text_sanitize(pool, error->message));
    progress_resume();
}

bool printer_close(const Printer *printer)
{
    const int close_errno = fclose(stdout) == 0 ? 0 : errno;
    const int write_errno = printer->write_errno ? printer->write_errno : close_errno;
    /* EPIPE means the reader closed the pipe; do not report it */
    if (write_errno && write_errno != EPIPE)
        fprintf(stderr, "nextrun: cannot write the output: %s\n", strerror(write_errno));
    return !write_errno;
}
