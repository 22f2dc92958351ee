#include "plot/canvas.h"

#include <langinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static int clamp_int(int value, int lower, int upper)
{
    return value < lower ? lower : value > upper ? upper : value;
}

CanvasRegion canvas_new(Pool *pool, int width, int height)
{
    return (CanvasRegion){NEW(pool, CanvasCell, (size_t)width * (size_t)height), width, width,
                          height};
}

CanvasRegion region_get_subregion(CanvasRegion region, int x, int y, int width, int height)
{
    x = clamp_int(x, 0, region.width);
    y = clamp_int(y, 0, region.height);
    width = clamp_int(width, 0, region.width - x);
    height = clamp_int(height, 0, region.height - y);
    CanvasCell *first = width && height ? region_get_cell(region, x, y) : region.cells;
    return (CanvasRegion){first, region.stride, width, height};
}

CanvasCell *region_get_cell(CanvasRegion region, int x, int y)
{
    const bool inside = x >= 0 && y >= 0 && x < region.width && y < region.height;
    return inside ? &region.cells[y * region.stride + x] : nullptr;
}

const char *select_glyph(const char *unicode, const char *ascii)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? unicode : ascii;
}

/* Erases the text at (x, y), including the other half of a wide character. */
static void erase_text(CanvasRegion region, int x, int y)
{
    CanvasCell *cell = region_get_cell(region, x, y), *left = region_get_cell(region, x - 1, y),
               *right = region_get_cell(region, x + 1, y);
    if (cell->is_continuation && left)
        left->text[0] = '\0';
    if (right)
        right->is_continuation = false;
    cell->is_continuation = false;
    cell->text[0] = '\0';
}

static void put_character(CanvasRegion region, int x, int y, TextStyle style, const char *bytes,
                          size_t length, int columns)
{
    CanvasCell *first = region_get_cell(region, x, y),
               *last = region_get_cell(region, x + columns - 1, y);
    if (!first || !last)
        return;
    erase_text(region, x + columns - 1, y);
    erase_text(region, x, y);
    *last = (CanvasCell){
        .is_continuation = true, .background_colour = last->background_colour, .style = style};
    *first = (CanvasCell){.background_colour = first->background_colour, .style = style};
    memcpy(first->text, bytes, length);
}

static void append_combining_mark(CanvasRegion region, int x, int y, const char *bytes,
                                  size_t length)
{
    CanvasCell *cell = region_get_cell(region, x - 1, y);
    if (cell && cell->is_continuation)
        cell = region_get_cell(region, x - 2, y);
    if (cell && *cell->text && strlen(cell->text) + length < sizeof cell->text)
        strncat(cell->text, bytes, length);
}

static int put_bytes(CanvasRegion region, int x, int y, TextStyle style, const char *text,
                     size_t size)
{
    for (const char *end = text + size; text < end;) {
        wchar_t wide;
        const size_t length = mbrtowc(&wide, text, (size_t)(end - text), &(mbstate_t){});
        const bool valid = length <= MB_CUR_MAX;
        const int columns = valid ? wcwidth(wide) : -1;
        if (columns < 0)
            put_character(region, x, y, style, "?", 1, 1);
        else if (columns == 0)
            append_combining_mark(region, x, y, text, length);
        else
            put_character(region, x, y, style, text, length, columns);
        x += abs(columns);
        text += valid ? length : 1;
    }
    return x;
}

int region_draw_text(CanvasRegion region, int x, int y, TextStyle style, const char *text)
{
    return put_bytes(region, x, y, style, text, strlen(text));
}

int region_draw_format(CanvasRegion region, int x, int y, TextStyle style, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return region_draw_text(region, x, y, style, text);
}

int region_draw_repeated(CanvasRegion region, int x, int y, TextStyle style, const char *text,
                         int count)
{
    for (int i = 0; i < count; i++)
        x = region_draw_text(region, x, y, style, text);
    return x;
}

int region_draw_truncated(CanvasRegion region, int x, int y, TextStyle style, const char *text,
                          int max_width)
{
    if (max_width <= 0)
        return x;
    if (text_get_width(text) <= (size_t)max_width)
        return region_draw_text(region, x, y, style, text);
    x = put_bytes(region, x, y, style, text, text_count_fitting_bytes(text, (size_t)max_width - 1));
    return region_draw_text(region, x, y, style, select_glyph("…", "~"));
}

/* Returns the colour index after `prefix` in an SGR `sequence` from append_style_change, or 0. */
static uint8_t parse_sgr_colour(const char *sequence, size_t length, const char *prefix)
{
    const char *match = memmem(sequence, length, prefix, strlen(prefix));
    return match ? (uint8_t)strtol(match + strlen(prefix), nullptr, 10) : 0;
}

void region_draw_ansi_line(CanvasRegion region, int x, int y, const char *line)
{
    for (CanvasCell current_style = {}; *line;) {
        const size_t length = strcspn(line, "\033");
        for (const int end = put_bytes(region, x, y, current_style.style, line, length); x < end;
             x++)
            region_set_background(region, x, y, current_style.background_colour);
        line += length;
        const size_t sequence = strcspn(line, "m");
        current_style.style = (TextStyle){parse_sgr_colour(line, sequence, ";38;5;"),
                                          .bold = !strncmp(line, "\033[0;1", 5)};
        current_style.background_colour = parse_sgr_colour(line, sequence, ";48;5;");
        line += sequence + (line[sequence] != '\0');
    }
}

void region_set_background(CanvasRegion region, int x, int y, uint8_t colour)
{
    CanvasCell *cell = region_get_cell(region, x, y);
    if (cell)
        cell->background_colour = colour;
}

bool region_is_free(CanvasRegion region, int x, int y, int count)
{
    for (int i = 0; i < count; i++) {
        const CanvasCell *cell = region_get_cell(region, x + i, y);
        if (!cell || *cell->text || cell->is_continuation)
            return false;
    }
    return true;
}

static const uint8_t dot_bits[DOTS_PER_CELL_Y][DOTS_PER_CELL_X] = {
    {0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}};

void region_draw_dot(CanvasRegion region, int x, int y, TextStyle style)
{
    CanvasCell *cell = x < 0 || y < 0
                           ? nullptr
                           : region_get_cell(region, x / DOTS_PER_CELL_X, y / DOTS_PER_CELL_Y);
    if (!cell)
        return;
    erase_text(region, x / DOTS_PER_CELL_X, y / DOTS_PER_CELL_Y);
    /* a cell has one colour: discard the previous curve's dots */
    if (cell->style.colour != style.colour)
        cell->dots = 0;
    cell->dots |= dot_bits[y % DOTS_PER_CELL_Y][x % DOTS_PER_CELL_X];
    cell->style = style;
}

void region_draw_line(CanvasRegion region, int x0, int y0, int x1, int y1, TextStyle style)
{
    const int dx = abs(x1 - x0), dy = abs(y1 - y0), steps = dx > dy ? dx : dy;
    region_draw_dot(region, x0, y0, style);
    for (int i = 1; i <= steps; i++)
        region_draw_dot(region, (x0 * (steps - i) + x1 * i + steps / 2) / steps,
                        (y0 * (steps - i) + y1 * i + steps / 2) / steps, style);
}

/* Returns the ASCII character that best approximates the braille pattern `dots`. */
static char dots_to_ascii(unsigned dots)
{
    static const char by_rows[] = " '-'-|-|.:.|.|:|"; /* bit r: row r has a dot */
    unsigned rows = 0;
    for (unsigned row = 0; row < DOTS_PER_CELL_Y; row++)
        rows |= dots & (dot_bits[row][0] | dot_bits[row][1]) ? 1U << row : 0;
    return (char)(__builtin_popcount(dots) >= 6 ? '#' : by_rows[rows]);
}

CellGlyph cell_get_glyph(const CanvasCell *cell)
{
    CellGlyph result = {};
    if (*cell->text || cell->is_continuation)
        memcpy(result.text, cell->text, sizeof result.text);
    else if (cell->dots && *select_glyph("braille", ""))
        wcrtomb(result.text, 0x2800 + cell->dots, &(mbstate_t){});
    else
        result.text[0] = dots_to_ascii(cell->dots);
    return result;
}

static void append_style_change(StringBuffer *output, CanvasCell *current, const CanvasCell *next)
{
    if (current->style.colour == next->style.colour && current->style.bold == next->style.bold &&
        current->background_colour == next->background_colour)
        return;
    buffer_append_format(output, "\033[0%s", next->style.bold ? ";1" : "");
    if (next->style.colour)
        buffer_append_format(output, ";38;5;%d", next->style.colour);
    if (next->background_colour)
        buffer_append_format(output, ";48;5;%d", next->background_colour);
    buffer_append_format(output, "m");
    *current = *next;
}

static bool is_blank(const CanvasCell *cell)
{
    return !cell->background_colour && strcmp(cell_get_glyph(cell).text, " ") == 0;
}

const char *region_render_string(Pool *pool, CanvasRegion region, bool coloured)
{
    StringBuffer output = {.pool = pool};
    for (int y = 0; y < region.height; y++) {
        int end = region.width;
        while (end && is_blank(region_get_cell(region, end - 1, y)))
            end--;
        CanvasCell current_style = {};
        for (int x = 0; x < end; x++) {
            const CanvasCell *cell = region_get_cell(region, x, y);
            const CellGlyph result = cell_get_glyph(cell);
            if (coloured && (current_style.background_colour || !is_blank(cell)))
                append_style_change(&output, &current_style, cell);
            buffer_append_bytes(&output, result.text, strlen(result.text));
        }
        append_style_change(&output, &current_style, &(CanvasCell){});
        buffer_append_bytes(&output, "\n", y + 1 < region.height);
    }
    return buffer_get_string(&output);
}
