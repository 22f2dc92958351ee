#include "ui/workbench/display.h"

#include "ui/signals.h"
#include "ui/terminal.h"

#include <curses.h>
#include <stdint.h>
#include <stdlib.h>

constexpr int XTERM_COLOURS = 256;
constexpr int FIRST_CUBE_COLOUR = 16;
constexpr int FIRST_GREY_COLOUR = 232;

static bool is_open, is_coloured;
static SixelPlacement shown_image;

static void write_sequence(const char *sequence)
{
    fputs(sequence, stdout);
    fflush(stdout);
}

static void set_bracketed_paste(bool enabled)
{
    write_sequence(enabled ? "\033[?2004h" : "\033[?2004l");
}

/* Maps `colour` in xterm's colour cube to the basic colour with the same dominant channels. */
static short map_to_basic_colour(int colour)
{
    const int cube = colour - FIRST_CUBE_COLOUR, red = cube / 36, green = cube / 6 % 6,
              blue = cube % 6;
    const int threshold = MAX(red, MAX(green, blue)) * 3 / 4;
    return (short)((red >= threshold) * COLOR_RED + (green >= threshold) * COLOR_GREEN +
                   (blue >= threshold) * COLOR_BLUE);
}

static void init_colours(void)
{
    is_coloured =
        terminal_has_colour() && has_colors() && start_color() == OK && use_default_colors() == OK;
}

bool display_open(void)
{
    SCREEN *screen = newterm(nullptr, stdout, stdin);
    if (!screen)
        return false;
    if (!display_get_key_sequence("cup")) {
        endwin();
        return false;
    }
    is_open = true;
    atexit(display_close);
    cbreak();
    noecho();
    nonl();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    typeahead(-1);
    set_escdelay(ESCAPE_TIMEOUT_MS);
    init_colours();
    display_reset();
    set_bracketed_paste(true);
    return true;
}

void display_close(void)
{
    if (!is_open)
        return;
    is_open = false;
    set_bracketed_paste(false);
    endwin();
}

void display_suspend(void)
{
    set_bracketed_paste(false);
    endwin();
    signals_suspend_process();
    refresh();
    set_bracketed_paste(true);
    display_reset();
}

void display_reset(void)
{
    const TerminalSize size = terminal_get_size();
    resize_term((int)size.rows, (int)size.columns);
    clearok(curscr, true);
    shown_image = (SixelPlacement){};
}

void display_get_size(int *width, int *height)
{
    *width = COLS;
    *height = LINES;
}

GraphicsMode display_get_graphics_mode(void)
{
    return is_coloured && COLORS >= XTERM_COLOURS ? GRAPHICS_COLOUR : GRAPHICS_PLAIN;
}

static void apply_cell_style(const CanvasCell *cell)
{
    const TextStyle style = cell->style;
    int colour = is_coloured && style.colour ? style.colour : -1;
    attr_t attributes = (style.bold ? A_BOLD : 0) | (style.reverse ? A_REVERSE : 0);
    if (display_get_graphics_mode() == GRAPHICS_PLAIN && style.colour >= FIRST_GREY_COLOUR) {
        attributes |= A_DIM;
        colour = -1;
    } else if (display_get_graphics_mode() == GRAPHICS_PLAIN && colour >= FIRST_CUBE_COLOUR) {
        colour = map_to_basic_colour(colour);
    }
    const int background = cell->background_colour && display_get_graphics_mode() != GRAPHICS_PLAIN
                               ? cell->background_colour
                               : -1;
    const int pair = colour < 0 && background < 0 ? 0 : alloc_pair(colour, background);
    attr_set(attributes, (short)MAX(pair, 0), nullptr);
}

/* Curses does not track sixel images, so a full repaint is forced when one appears, moves or
 * disappears. */
void display_show_frame(const ScreenFrame *frame)
{
    const SixelPlacement image = frame->image.bytes ? frame->image : (SixelPlacement){};
    const bool moved = image.bytes != shown_image.bytes || image.row != shown_image.row;
    erase();
    for (int y = 0; y < frame->canvas.height; y++)
        for (int x = 0; x < frame->canvas.width; x++) {
            const CanvasCell *cell = region_get_cell(frame->canvas, x, y);
            if (!*cell->text && !cell->dots && !cell->background_colour)
                continue;
            apply_cell_style(cell);
            mvaddstr(y, x, cell_get_glyph(cell).text);
        }
    curs_set(frame->cursor_x >= 0);
    move(frame->cursor_y, MAX(frame->cursor_x, 0));
    if (moved)
        clearok(curscr, true);
    refresh();
    if (moved && image.bytes) {
        printf("\0337\033[%d;1H", image.row + 1);
        fputs(image.bytes, stdout);
        write_sequence("\0338");
    }
    shown_image = image;
}

const char *display_get_key_sequence(const char *name)
{
    const char *sequence = tigetstr(name);
    return (intptr_t)sequence == -1 ? nullptr : sequence;
}

int display_read_key(void)
{
    return getch();
}
