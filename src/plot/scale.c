#include "plot/scale.h"

#include "plot/canvas.h"

#include <math.h>

constexpr int MAX_ROWS_PER_TICK = 8;
constexpr int MAX_ROW_TICKS = 10;

AxisScale scale_new(Axis axis)
{
    AxisScale scale = {.axis = axis, .low = INFINITY, .high = -INFINITY};
    if (axis.from_zero)
        scale_include_value(&scale, 0);
    return scale;
}

bool scale_can_plot(const AxisScale *scale, double value)
{
    return isfinite(value) && (value > 0 || !scale->axis.logarithmic);
}

void scale_include_value(AxisScale *scale, double value)
{
    if (!scale_can_plot(scale, value))
        return;
    scale->low = fmin(scale->low, value);
    scale->high = fmax(scale->high, value);
    scale->fractional |= value != floor(value);
}

static double apply_axis_transform(const AxisScale *scale, double value)
{
    return scale->axis.logarithmic ? log10(value) : value;
}

static double invert_axis_transform(const AxisScale *scale, double value)
{
    return scale->axis.logarithmic ? pow(10, value) : value;
}

void scale_finalize_range(AxisScale *scale, double margin)
{
    if (scale->axis.category_count) {
        scale->low = fmin(scale->low, -0.5);
        scale->high = fmax(scale->high, (double)scale->axis.category_count - 0.5);
        return;
    }
    if (scale->low > scale->high)
        scale->low = scale->high = 1;
    const double low = apply_axis_transform(scale, scale->low),
                 high = apply_axis_transform(scale, scale->high);
    const double size = fmax(fabs(low), fabs(high));
    double padding =
        fmax(margin * (high - low), (scale->axis.min_relative_range * size - (high - low)) / 2);
    const double rounding = scale->axis.min_relative_range ? 1e-7 : 1e-13;
    if (high - low <= rounding * size) /* degenerate range */
        padding = size > 0 && scale->fractional ? 0.1 * size : fmax(1, 1e-12 * size);
    if (!scale->axis.from_zero || scale->low != 0)
        scale->low = invert_axis_transform(scale, low - padding);
    scale->high = invert_axis_transform(scale, high + padding);
}

double scale_normalize_value(const AxisScale *scale, double value)
{
    const double low = apply_axis_transform(scale, scale->low);
    const double position = (apply_axis_transform(scale, value) - low) /
                            (apply_axis_transform(scale, scale->high) - low);
    return scale->axis.reversed ? 1 - position : position;
}

static void add_tick(Pool *pool, Ticks *ticks, double value, const char *name)
{
    const char *label = name ? name : pool_format(pool, "%.*g", ticks->digits, value + 0.0);
    ticks->items = RESIZE(pool, Tick, ticks->items, ticks->count + 1);
    ticks->items[ticks->count++] = (Tick){value, label};
    ticks->max_label_width = MAX(ticks->max_label_width, text_get_width(label));
}

static Ticks build_category_ticks(Pool *pool, const Axis *axis, size_t max_ticks)
{
    Ticks ticks = {};
    for (size_t i = 0; i < axis->category_count;
         i += (axis->category_count + max_ticks - 1) / max_ticks)
        add_tick(pool, &ticks, (double)i, axis->categories[i]);
    return ticks;
}

/* Returns element `n` of the sequence ... 0.5, 1, 2, 5, 10 ..., where element 0 is 1. */
static double get_nice_number(int n)
{
    static const double mantissas[] = {1, 2, 5};
    const int decade = (int)floor(n / 3.0);
    return mantissas[n - 3 * decade] * pow(10, decade);
}

/* Aligns multiples of `step` with the third dot of every `stride`-th row. Returns false if that
 * clips the range or gives fewer than two ticks. */
static bool try_fit_rows(AxisScale *scale, int rows, double step, int stride)
{
    const double row = step / stride, dot = row / DOTS_PER_CELL_Y;
    const double lowest = floor(scale->low / row + 0.5), highest = ceil(scale->high / row - 0.25);
    const double spare_rows = rows - 1 - (highest - lowest);
    const double first =
        scale->low >= 0 && scale->axis.from_zero ? 0 : lowest - floor(spare_rows / 2);
    if (spare_rows < 0 || floor((first + rows - 1) / stride) <= ceil(first / stride))
        return false;
    scale->low = first * row - 2 * dot;
    scale->high = (first + rows - 1) * row + dot;
    scale->step = step;
    return true;
}

void scale_fit_rows(AxisScale *scale, int rows)
{
    const double range = scale->high - scale->low;
    if (scale->axis.category_count || scale->axis.logarithmic || rows < 2 || !isfinite(range))
        return;
    AxisScale best = *scale;
    const int finest = 3 * (int)floor(log10(range / rows));
    const int min_stride = rows < 4 ? 1 : (int)fmax(2, ceil((double)rows / MAX_ROW_TICKS));
    for (int n = finest; n < finest + 9; n++)
        for (int stride = min_stride; stride <= MAX_ROWS_PER_TICK; stride++) {
            AxisScale candidate = *scale;
            if ((scale->fractional || n >= 0) &&
                try_fit_rows(&candidate, rows, get_nice_number(n), stride) &&
                (!best.step || candidate.high - candidate.low < 0.9 * (best.high - best.low)))
                best = candidate;
        }
    *scale = best;
}

static Ticks build_linear_ticks(Pool *pool, const AxisScale *scale, size_t max_ticks)
{
    const double finest = (scale->high - scale->low) / (double)(max_ticks + 1);
    int n = 3 * (int)floor(log10(scale->fractional ? finest : fmax(finest, 1)));
    double step, first, count;
    do {
        step = scale->step ? scale->step : get_nice_number(n++);
        first = ceil(scale->low / step - 1e-9);
        count = floor(scale->high / step + 1e-9) - first + 1;
    } while (!scale->step && count > (double)max_ticks);
    const double size = fmax(fabs(scale->low), fabs(scale->high));
    const double digit_count = floor(log10(size / step)) + 2;
    /* Print long numbers in full, as exponent notation would be longer. */
    Ticks ticks = {.step = step, .digits = digit_count > 6 ? (int)fmax(digit_count, 15) : 6};
    for (int i = 0; i < (int)count; i++)
        add_tick(pool, &ticks, (first + i) * step, nullptr);
    return ticks;
}

static Ticks build_log_ticks(Pool *pool, const AxisScale *scale, size_t max_ticks)
{
    for (int stride = 1;; stride = stride == 1 ? 3 : stride + 3) {
        Ticks ticks = {.digits = 6};
        const int first = stride * (int)floor(3 * floor(log10(scale->low)) / stride);
        for (int n = first; get_nice_number(n) <= scale->high * (1 + 1e-9); n += stride)
            if (get_nice_number(n) >= scale->low * (1 - 1e-9))
                add_tick(pool, &ticks, get_nice_number(n), nullptr);
        if (ticks.count <= max_ticks)
            return ticks;
    }
}

Ticks scale_choose_ticks(Pool *pool, const AxisScale *scale, size_t max_ticks)
{
    if (!max_ticks || scale->axis.is_hidden || !isfinite(scale->high - scale->low))
        return (Ticks){};
    if (scale->axis.category_count)
        return build_category_ticks(pool, &scale->axis, max_ticks);
    if (scale->axis.logarithmic && scale->high >= 10 * scale->low && max_ticks > 1)
        return build_log_ticks(pool, scale, max_ticks);
    Ticks ticks = build_linear_ticks(pool, scale, max_ticks);
    if (scale->axis.logarithmic)
        ticks.step = 0;
    return ticks;
}

Ticks scale_fit_horizontal_ticks(Pool *pool, const AxisScale *scale, size_t columns, size_t gap)
{
    for (size_t max_ticks = columns / (gap + 1);; max_ticks--) {
        const Ticks ticks = scale_choose_ticks(pool, scale, max_ticks);
        if (max_ticks <= 2 || ticks.count * (ticks.max_label_width + gap) <= columns + gap)
            return ticks;
    }
}

size_t count_heat_columns(const Layer *layer)
{
    size_t columns = 1;
    while (columns < layer->count && layer->y[columns] == layer->y[0])
        columns++;
    return columns;
}

/* Returns the midpoint between element `i` of the strided `values` and the next (if `after`) or
 * previous one. */
static double get_cell_edge(const double *values, size_t stride, size_t count, size_t i, bool after)
{
    const double centre = values[i * stride];
    if (count == 1)
        return after ? centre + 0.5 : centre - 0.5;
    const bool outer = after ? i + 1 == count : i == 0;
    const double neighbour = values[(after != outer ? i + 1 : i - 1) * stride];
    return centre + (outer ? centre - neighbour : neighbour - centre) / 2;
}

BoundingBox get_heat_cell_box(const Layer *layer, size_t columns, size_t i)
{
    const size_t rows = layer->count / columns, column = i % columns, row = i / columns;
    return (BoundingBox){get_cell_edge(layer->x, 1, columns, column, false),
                         get_cell_edge(layer->x, 1, columns, column, true),
                         get_cell_edge(layer->y, columns, rows, row, false),
                         get_cell_edge(layer->y, columns, rows, row, true)};
}

BoundingBox get_bar_box(const FigureExtent *extent, const Layer *layer, size_t i)
{
    const AxisScale *value_scale = layer->horizontal ? &extent->x : &extent->y;
    const double x = layer->x[i], y = layer->y[i], half = extent->bar_width / 2;
    const double base = value_scale->axis.logarithmic ? value_scale->low : 0;
    return layer->horizontal ? (BoundingBox){base, x, y - half, y + half}
                             : (BoundingBox){x - half, x + half, base, y};
}

/* Returns 75% of the minimum spacing between adjacent bars, within a layer or across layers. */
static double compute_bar_width(const Figure *figure)
{
    double gap = INFINITY, previous_first = NAN;
    for (const Layer *layer = figure->layers; layer < figure->layers + figure->layer_count;
         layer++) {
        if (layer->kind != LAYER_BARS || !layer->count)
            continue;
        const double *positions = layer->horizontal ? layer->y : layer->x;
        for (size_t i = 0; i < layer->count; i++) {
            const double distance = fabs(positions[i] - (i ? positions[i - 1] : previous_first));
            gap = distance > 0 ? fmin(gap, distance) : gap;
        }
        previous_first = positions[0];
    }
    return 0.75 * (isfinite(gap) ? gap : 1);
}

/* Extends the ranges to include `box`, without marking an integer axis as fractional. */
static void include_box(FigureExtent *extent, BoundingBox box)
{
    const bool x_fractional = extent->x.fractional, y_fractional = extent->y.fractional;
    scale_include_value(&extent->x, box.left);
    scale_include_value(&extent->x, box.right);
    scale_include_value(&extent->y, box.bottom);
    scale_include_value(&extent->y, box.top);
    extent->x.fractional = x_fractional;
    extent->y.fractional = y_fractional;
}

static void include_layer(FigureExtent *extent, const Layer *layer)
{
    const size_t columns = layer->kind == LAYER_HEAT ? count_heat_columns(layer) : 1;
    AxisScale *value_scale = layer->horizontal ? &extent->x : &extent->y;
    for (size_t i = 0; i < layer->count; i++) {
        if (layer->kind == LAYER_LINE && isnan(layer->y[i]))
            continue;
        scale_include_value(&extent->x, layer->x[i]);
        if (layer->kind != LAYER_BAND)
            scale_include_value(&extent->y, layer->y[i]);
        if (layer->kind == LAYER_BAND || layer->kind == LAYER_INTERVAL) {
            scale_include_value(value_scale, layer->low[i]);
            scale_include_value(value_scale, layer->high[i]);
        } else if (layer->kind == LAYER_BARS) {
            include_box(extent, get_bar_box(extent, layer, i));
        } else if (layer->kind == LAYER_HEAT) {
            include_box(extent, get_heat_cell_box(layer, columns, i));
            scale_include_value(&extent->z, layer->z[i]);
        }
    }
}

FigureExtent figure_compute_extent(const Figure *figure, double y_margin)
{
    FigureExtent extent = {.x = scale_new(figure->x),
                           .y = scale_new(figure->y),
                           .z = scale_new(figure->z),
                           .bar_width = compute_bar_width(figure)};
    bool has_point_labels = false;
    for (size_t i = 0; i < figure->layer_count; i++) {
        const Layer *layer = &figure->layers[i];
        extent.has_heat |= layer->kind == LAYER_HEAT;
        has_point_labels |= layer->point_labels != nullptr;
        if (layer->kind == LAYER_BARS)
            (layer->horizontal ? &extent.x : &extent.y)->axis.from_zero = true;
        include_layer(&extent, layer);
    }
    extent.z.fractional = true;
    scale_finalize_range(&extent.x, extent.has_heat ? 0 : has_point_labels ? 0.05 : 0.015);
    scale_finalize_range(&extent.y, extent.has_heat ? 0 : y_margin);
    scale_finalize_range(&extent.z, 0);
    return extent;
}
