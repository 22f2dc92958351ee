/* Renders a Result as text, JSON or HTML. */
#pragma once

#include "context/result.h"

typedef enum {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_WARNING,
    STYLE_HINT,
    STYLE_PICTURE, /* a line of a PICTURE_TEXT */
    STYLE_SIXEL,   /* a whole PICTURE_SIXEL */
} LineStyle;

typedef struct {
    LineStyle style;
    const char *text; /* sanitised, except for pictures */
} StyledLine;

typedef struct {
    size_t count;
    StyledLine *items;
} StyledLines;

/* Sentences wrap at `width` columns; tables may be wider. */
StyledLines render_text(Pool *pool, const Result *result, size_t width);

/* Renders `result` as a one-line JSON object, without a newline. */
const char *render_json(Pool *pool, const Result *result);

/* The lines for `explain`, joined by newlines; empty if there are none. */
const char *result_get_explanation(const Result *result);

/* Appends <tag>text</tag> and a newline. `tag` may include attributes. */
void html_add_element(StringBuffer *page, const char *tag, const char *text);

/* Appends the items of the text rendering of `result`, except hints. */
void html_add_result(StringBuffer *page, const Result *result);

/* Embeds `svg` as an <img> data URI, which isolates its scripts and ids from the page. */
void html_add_figure(StringBuffer *page, const char *svg, const char *title, const char *caption);
