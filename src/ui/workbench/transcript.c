#include "ui/workbench/transcript.h"

#include <stdlib.h>
#include <string.h>

constexpr int MAX_ENTRIES = 20000;

typedef struct TranscriptRow {
    size_t entry;
    /* byte range in the entry's text; for an image, `offset` is a row index */
    size_t offset, length;
} TranscriptRow;

static void *ensure_capacity(void *array, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity)
        return array;
    *capacity = 2 * count + 256;
    void *grown = reallocarray(array, *capacity, size);
    if (!grown)
        exit_out_of_memory();
    return grown;
}

static void remove_oldest(Transcript *transcript, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(transcript->entries[i].text);
    transcript->count -= count;
    if (transcript->count)
        memmove(transcript->entries, transcript->entries + count,
                transcript->count * sizeof(TranscriptEntry));
    transcript->reply_start = transcript->reply_start > count ? transcript->reply_start - count : 0;
    transcript->wrapped_count = transcript->row_count = 0;
    transcript->is_scrolled = false;
}

void transcript_free(Transcript *transcript)
{
    remove_oldest(transcript, transcript->count);
    free(transcript->entries);
    free(transcript->rows);
}

void transcript_append(Transcript *transcript, TranscriptEntryKind kind, TextStyle style, int rows,
                       const char *text)
{
    if (transcript->count == MAX_ENTRIES)
        remove_oldest(transcript, MAX_ENTRIES / 4);
    transcript->entries = ensure_capacity(transcript->entries, transcript->count,
                                          &transcript->capacity, sizeof(TranscriptEntry));
    char *copy = strdup(text);
    if (!copy)
        exit_out_of_memory();
    transcript->entries[transcript->count++] = (TranscriptEntry){kind, style, rows, copy};
}

void transcript_remove_last(Transcript *transcript, size_t count)
{
    for (; count && transcript->count; count--)
        free(transcript->entries[--transcript->count].text);
    while (transcript->row_count &&
           transcript->rows[transcript->row_count - 1].entry >= transcript->count)
        transcript->row_count--;
    if (transcript->wrapped_count > transcript->count)
        transcript->wrapped_count = transcript->count;
}

static void add_row(Transcript *transcript, size_t offset, size_t length)
{
    transcript->rows = ensure_capacity(transcript->rows, transcript->row_count,
                                       &transcript->row_capacity, sizeof(TranscriptRow));
    transcript->rows[transcript->row_count++] =
        (TranscriptRow){transcript->wrapped_count, offset, length};
}

static void wrap_text_entry(Transcript *transcript, const char *text)
{
    const char *rest = text;
    do {
        const size_t offset = (size_t)(rest - text);
        add_row(transcript, offset, wrap_line(&rest, (size_t)transcript->width));
    } while (*rest);
}

static void wrap_entries(Transcript *transcript, int width)
{
    if (width != transcript->width)
        transcript->wrapped_count = transcript->row_count = 0;
    transcript->width = width;
    for (; transcript->wrapped_count < transcript->count; transcript->wrapped_count++) {
        const TranscriptEntry *entry = &transcript->entries[transcript->wrapped_count];
        if (entry->kind == ENTRY_TEXT)
            wrap_text_entry(transcript, entry->text);
        else
            for (int row = 0; row < MAX(entry->rows, 1); row++)
                add_row(transcript, (size_t)row, 0);
    }
}

void transcript_start_reply(Transcript *transcript)
{
    transcript->reply_start = transcript->count;
}

int transcript_count_reply_rows(Transcript *transcript, int width)
{
    wrap_entries(transcript, width);
    size_t first = transcript->row_count;
    while (first && transcript->rows[first - 1].entry >= transcript->reply_start)
        first--;
    return (int)(transcript->row_count - first);
}

static int get_max_top(const Transcript *transcript)
{
    return MAX((int)transcript->row_count - transcript->height, 0);
}

void transcript_scroll(Transcript *transcript, int rows, int columns)
{
    transcript->column_offset = MAX(transcript->column_offset + columns, 0);
    transcript->top = MAX(MIN(transcript->top + rows, get_max_top(transcript)), 0);
    transcript->is_scrolled = true;
}

void transcript_reset_scroll(Transcript *transcript)
{
    transcript->is_scrolled = false;
    transcript->column_offset = 0;
}

bool transcript_has_rows_below(const Transcript *transcript)
{
    return transcript->top < get_max_top(transcript);
}

/* Draws `row` of a text entry, with backquoted commands in bold. */
static void draw_text_row(CanvasRegion line, int x, const TranscriptEntry *entry, TranscriptRow row)
{
    const char *cursor = entry->text, *start = cursor + row.offset, *end = start + row.length;
    for (bool quoted = false; cursor < end; quoted = !quoted) {
        const char *close = quoted ? strchr(cursor + 1, '`') : nullptr;
        const char *next = close ? close + 1 : strchrnul(cursor + quoted, '`');
        TextStyle style = entry->style;
        style.bold |= close != nullptr;
        const char *from = cursor > start ? cursor : start, *to = next < end ? next : end;
        if (from < to)
            x = region_draw_format(line, x, 0, style, "%.*s", (int)(to - from), from);
        cursor = next;
    }
}

static void draw_row(const Transcript *transcript, CanvasRegion line, TranscriptRow row)
{
    const TranscriptEntry *entry = &transcript->entries[row.entry];
    const int x = -transcript->column_offset;
    if (entry->kind == ENTRY_PICTURE)
        region_draw_ansi_line(line, x, 0, entry->text);
    else if (entry->kind == ENTRY_TEXT)
        draw_text_row(line, x, entry, row);
    else if (entry->kind == ENTRY_WIDE &&
             region_draw_text(line, x, 0, entry->style, entry->text) > line.width)
        region_draw_text(line, line.width - 1, 0, THEME_REVERSE, ">");
    else if (entry->kind == ENTRY_SIXEL && (int)row.offset == entry->rows / 2)
        region_draw_text(line, 2, 0, THEME_DIM, "(a plot)");
}

SixelPlacement transcript_draw(Transcript *transcript, CanvasRegion region, ScrollAnchor anchor)
{
    const int reply_rows = transcript_count_reply_rows(transcript, region.width);
    const int count = (int)transcript->row_count;
    transcript->height = region.height;
    /* A reply that is one row too long drops its first row, the echoed command. */
    const bool too_long = reply_rows > region.height + (anchor != ANCHOR_PAGE);
    if (transcript->is_scrolled)
        transcript->top = MIN(transcript->top, get_max_top(transcript));
    else if (anchor == ANCHOR_PAGE || (too_long && anchor == ANCHOR_REPLY))
        transcript->top = count - reply_rows;
    else
        transcript->top = get_max_top(transcript);
    const int top = transcript->top;
    const int visible_rows =
        transcript_has_rows_below(transcript) ? region.height - 1 : count - top;
    const bool is_clipped = too_long && anchor == ANCHOR_END && !transcript->is_scrolled;
    if (is_clipped)
        region_draw_format(region, 0, 0, THEME_DIM, "%s %d lines above: PgUp",
                           select_glyph("…", "..."), reply_rows - visible_rows + 1);

    SixelPlacement image = {};
    for (int y = is_clipped; y < visible_rows; y++) {
        const TranscriptRow row = transcript->rows[top + y];
        const TranscriptEntry *entry = &transcript->entries[row.entry];
        draw_row(transcript, region_get_subregion(region, 0, y, region.width, 1), row);
        if (entry->kind == ENTRY_SIXEL && !row.offset && y + entry->rows <= visible_rows)
            image = (SixelPlacement){entry->text, y};
    }
    if (transcript_has_rows_below(transcript))
        region_draw_format(region, 0, visible_rows, THEME_REVERSE, " %d more lines: Enter or PgDn ",
                           count - top - visible_rows);
    return image;
}
