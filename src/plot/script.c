#include "plot/script.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Replaces control characters in `text` with spaces. Inserts a zero-width space in "&#" and "]]>",
 * which gnuplot copies into SVG as markup, and in "\U+", which version 6 reads as a code point. */
static const char *sanitize_label(Pool *pool, const char *text)
{
    StringBuffer clean = {.pool = pool};
    for (const char *cursor = text; *cursor; cursor++) {
        buffer_append_bytes(&clean,
                            (unsigned char)*cursor < ' ' || *cursor == '\177' ? " " : cursor, 1);
        if (strncmp(cursor, "&#", 2) == 0 || strncmp(cursor, "]]>", 3) == 0 ||
            strncmp(cursor, "\\U+", 3) == 0)
            buffer_append_format(&clean, "\u200b");
    }
    return buffer_get_string(&clean);
}

const char *script_quote_string(Pool *pool, const char *text)
{
    const char *clean = sanitize_label(pool, text);
    if (!strpbrk(clean, "\"\\`@$"))
        return pool_format(pool, "\"%s\"", clean);
    /* Escape every byte, since an octal escape that starts with 0 would consume a following
     * digit. */
    StringBuffer quoted = {.pool = pool};
    for (const char *cursor = clean; *cursor; cursor++)
        buffer_append_format(&quoted, "\\%03o", (unsigned char)*cursor);
    return pool_format(pool, "\"%s\"", buffer_get_string(&quoted));
}

/* Appends `values` as a data row; if any is not finite, appends an empty line, which breaks the
 * curve. */
static void add_row(StringBuffer *script, const double *values, size_t count)
{
    bool finite = true;
    for (size_t i = 0; i < count; i++)
        finite &= isfinite(values[i]) != 0;
    for (size_t i = 0; finite && i < count; i++) {
        char number[32];
        const int length = snprintf(number, sizeof number, " %.15g", values[i]);
        buffer_append_bytes(script, number + !i, (size_t)length - !i);
    }
    buffer_append_bytes(script, "\n", 1);
}

/* Clamps `value` to the range of `scale`, for interval ends that are infinite or outside a
 * logarithmic axis. */
static double clamp_to_scale(const AxisScale *scale, double value)
{
    return isnan(value) ? value : fmin(fmax(value, scale->low), scale->high);
}

static void add_point(StringBuffer *script, const FigureExtent *extent, const Layer *layer,
                      size_t columns, size_t i)
{
    const AxisScale *value_scale = layer->horizontal ? &extent->x : &extent->y;
    const double x = layer->x[i], y = layer->y ? layer->y[i] : NAN;
    const double low = layer->low ? clamp_to_scale(value_scale, layer->low[i]) : NAN;
    const double high = layer->high ? clamp_to_scale(value_scale, layer->high[i]) : NAN;
    if (layer->kind == LAYER_BAND) {
        add_row(script, (double[]){x, low, high}, 3);
    } else if (layer->kind == LAYER_INTERVAL) {
        const double middle = layer->horizontal ? x : y;
        add_row(script, (double[]){x, y, isnan(low) ? middle : low, isnan(high) ? middle : high},
                4);
    } else if (layer->kind == LAYER_BARS) {
        const BoundingBox box = get_bar_box(extent, layer, i);
        add_row(script, (double[]){x, y, box.left, box.right, box.bottom, box.top}, 6);
    } else if (layer->kind == LAYER_HEAT) {
        const BoundingBox box = get_heat_cell_box(layer, columns, i);
        add_row(script, (double[]){x, y, box.left, box.right, box.bottom, box.top, layer->z[i]}, 7);
    } else {
        add_row(script, (double[]){x, y}, 2);
    }
}

void script_append_data(StringBuffer *script, const Figure *figure, const FigureExtent *extent)
{
    for (size_t n = 0; n < figure->layer_count; n++) {
        const Layer *layer = &figure->layers[n];
        const size_t columns = layer->kind == LAYER_HEAT ? count_heat_columns(layer) : 1;
        buffer_append_format(script, "$layer%zu << END\n", n);
        for (size_t i = 0; i < layer->count; i++)
            add_point(script, extent, layer, columns, i);
        buffer_append_format(script, "END\n");
    }
}

void script_append_range(StringBuffer *script, const char *name, const AxisScale *scale)
{
    const bool reversed = scale->axis.reversed;
    if (scale->axis.logarithmic)
        buffer_append_format(script, "set logscale %s\n", name);
    buffer_append_format(script, "set %srange [%s:%s]\n", name,
                         format_number_exact(reversed ? scale->high : scale->low).text,
                         format_number_exact(reversed ? scale->low : scale->high).text);
}
