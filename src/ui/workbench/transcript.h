/* The scrollback of commands and results, wrapped to the current width, and its viewport. */
#pragma once

#include "ui/workbench/theme.h"

typedef enum {
    ENTRY_TEXT,    /* rewrapped if the screen narrows */
    ENTRY_WIDE,    /* never wrapped; scrolls horizontally */
    ENTRY_PICTURE, /* like ENTRY_WIDE, with colour escape sequences */
    ENTRY_SIXEL,
} TranscriptEntryKind;

typedef struct {
    TranscriptEntryKind kind;
    TextStyle style;
    int rows; /* height of a sixel image */
    char *text;
} TranscriptEntry;

typedef struct {
    size_t count, capacity;
    TranscriptEntry *entries;
    size_t reply_start; /* the entry at which the latest reply starts */

    int width; /* wrap width of the first wrapped_count entries */
    size_t wrapped_count, row_count, row_capacity;
    struct TranscriptRow *rows;

    bool is_scrolled;  /* the user has scrolled, so new lines do not move the view */
    int top, height;   /* first row and height of the last drawn viewport */
    int column_offset; /* horizontal scroll offset */
} Transcript;

void transcript_free(Transcript *transcript);

/* Appends a copy of `text`, which must be printable unless it is a picture. */
void transcript_append(Transcript *transcript, TranscriptEntryKind kind, TextStyle style, int rows,
                       const char *text);

/* Removes the last `count` entries. */
void transcript_remove_last(Transcript *transcript, size_t count);

/* The next entry starts a reply. */
void transcript_start_reply(Transcript *transcript);
int transcript_count_reply_rows(Transcript *transcript, int width);

/* Positive `rows` scroll down; positive `columns` scroll right. */
void transcript_scroll(Transcript *transcript, int rows, int columns);
void transcript_reset_scroll(Transcript *transcript);
bool transcript_has_rows_below(const Transcript *transcript);

/* A fully visible sixel image, and its first row in the region. */
typedef struct {
    const char *bytes;
    int row;
} SixelPlacement;

/* The part of the transcript that stays visible until the user scrolls. */
typedef enum {
    ANCHOR_REPLY, /* the end, or the start of a reply that is too long */
    ANCHOR_END,
    ANCHOR_PAGE, /* the reply alone, from the first row */
} ScrollAnchor;

/* Returns the last fully visible sixel image; its `bytes` is nullptr if there is none. */
SixelPlacement transcript_draw(Transcript *transcript, CanvasRegion region, ScrollAnchor anchor);
