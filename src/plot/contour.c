#include "plot/contour.h"

#include "plot/scale.h"

#include <math.h>

constexpr size_t MAX_CONTOURS = 10;

typedef struct {
    double x, y;
} Vertex;

/* Line segments, each followed by a NaN. */
typedef struct {
    size_t count;
    double *x, *y;
} Segments;

static Vertex interpolate_vertex(Vertex from, Vertex to, double share)
{
    return (Vertex){from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)};
}

static Vertex get_grid_vertex(const ContourGrid *grid, size_t index)
{
    const size_t row = index / grid->size;
    const double last = (double)grid->size - 1;
    return (Vertex){grid->x[0] + (grid->x[1] - grid->x[0]) * (double)(index % grid->size) / last,
                    grid->y[0] + (grid->y[1] - grid->y[0]) * (double)row / last};
}

/* Positive outside `plane`. */
static double compute_excess(HalfPlane plane, Vertex vertex)
{
    return plane.a * vertex.x + plane.b * vertex.y - plane.limit;
}

static void append_vertex(Segments *segments, Vertex vertex)
{
    segments->x[segments->count] = vertex.x;
    segments->y[segments->count++] = vertex.y;
}

static void add_clipped_segment(const ContourGrid *grid, Vertex from, Vertex to, Segments *segments)
{
    for (size_t p = 0; p < grid->plane_count; p++) {
        const double a = compute_excess(grid->planes[p], from),
                     b = compute_excess(grid->planes[p], to);
        if (a > 0 && b > 0)
            return;
        if (a > 0 || b > 0)
            *(a > 0 ? &from : &to) = interpolate_vertex(from, to, a / (a - b));
    }
    append_vertex(segments, from);
    append_vertex(segments, to);
    append_vertex(segments, (Vertex){to.x, NAN});
}

/* Marching squares. */
static Segments trace_contour(Pool *pool, const ContourGrid *grid, double level)
{
    const size_t size = grid->size;
    Segments segments = {0, NEW(pool, double, 6 * size * size), NEW(pool, double, 6 * size * size)};
    for (size_t i = 0; i + size < size * size; i++) {
        const size_t corners[] = {i, i + 1, i + size + 1, i + size, i};
        Vertex crossings[4];
        size_t count = 0;
        for (size_t e = 0; (i + 1) % size && e < 4; e++) {
            const double a = grid->values[corners[e]] - level,
                         b = grid->values[corners[e + 1]] - level;
            if ((a > 0) != (b > 0))
                crossings[count++] =
                    interpolate_vertex(get_grid_vertex(grid, corners[e]),
                                       get_grid_vertex(grid, corners[e + 1]), a / (a - b));
        }
        for (size_t c = 0; c + 1 < count; c += 2)
            add_clipped_segment(grid, crossings[c], crossings[c + 1], &segments);
    }
    return segments;
}

/* Clips the grid's rectangle by each half-plane in turn (Sutherland and Hodgman). */
static void add_outline(Figure *figure, const ContourGrid *grid)
{
    Segments ring = {0, NEW(figure->pool, double, 5), NEW(figure->pool, double, 5)};
    for (size_t c = 0; c <= 4; c++)
        append_vertex(&ring, (Vertex){grid->x[(c + 1) / 2 % 2], grid->y[c / 2 % 2]});
    for (size_t p = 0; p < grid->plane_count; p++) {
        Segments clipped = {0, NEW(figure->pool, double, 2 * ring.count + 1),
                            NEW(figure->pool, double, 2 * ring.count + 1)};
        for (size_t i = 0; i + 1 < ring.count; i++) {
            const Vertex from = {ring.x[i], ring.y[i]}, to = {ring.x[i + 1], ring.y[i + 1]};
            const double a = compute_excess(grid->planes[p], from),
                         b = compute_excess(grid->planes[p], to);
            if (a <= 0)
                append_vertex(&clipped, from);
            if ((a > 0) != (b > 0))
                append_vertex(&clipped, interpolate_vertex(from, to, a / (a - b)));
        }
        if (clipped.count)
            append_vertex(&clipped, (Vertex){clipped.x[0], clipped.y[0]});
        ring = clipped;
    }
    figure_add_layer(figure, (Layer){LAYER_LINE, nullptr, COLOUR_FAINT, .count = ring.count,
                                     .x = ring.x, .y = ring.y});
}

/* As a fraction of the grid, with more weight along y, as labels are wider than high. */
static double compute_distance(const ContourGrid *grid, Vertex a, Vertex b)
{
    return hypot((a.x - b.x) / (grid->x[1] - grid->x[0]),
                 1.5 * (a.y - b.y) / (grid->y[1] - grid->y[0]));
}

/* Returns the index of the vertex of `segments` that is best for a label, and appends it to
 * `labelled`: far from the other labels, and from the grid's border. */
static size_t place_label(const ContourGrid *grid, Segments segments, Segments *labelled)
{
    constexpr double AMPLE_DISTANCE = 0.15;
    const Vertex centre = {(grid->x[0] + grid->x[1]) / 2, (grid->y[0] + grid->y[1]) / 2};
    size_t best = 0;
    double best_score = -INFINITY;
    for (size_t i = 0; i < segments.count; i += 3) {
        const Vertex vertex = {segments.x[i], segments.y[i]};
        double score = AMPLE_DISTANCE;
        for (size_t j = 0; j < labelled->count; j++)
            score = fmin(score,
                         compute_distance(grid, vertex, (Vertex){labelled->x[j], labelled->y[j]}));
        score -= 0.1 * compute_distance(grid, vertex, centre);
        if (score > best_score) {
            best_score = score;
            best = i;
        }
    }
    append_vertex(labelled, (Vertex){segments.x[best], segments.y[best]});
    return best;
}

bool figure_add_contours(Figure *figure, const ContourGrid *grid)
{
    double min = INFINITY, max = -INFINITY;
    for (size_t i = 0; i < grid->size * grid->size; i++) {
        bool is_inside = true;
        for (size_t p = 0; p < grid->plane_count; p++)
            is_inside &= compute_excess(grid->planes[p], get_grid_vertex(grid, i)) <= 0;
        min = is_inside ? fmin(min, grid->values[i]) : min;
        max = is_inside ? fmax(max, grid->values[i]) : max;
    }
    if (min > max)
        return false;
    add_outline(figure, grid);
    const AxisScale scale = {.low = min, .high = max, .fractional = true};
    const Ticks levels =
        scale_choose_ticks(figure->pool, &scale, max - min > 1e-9 * fabs(max) ? MAX_CONTOURS : 0);
    Segments labelled = {0, NEW(figure->pool, double, levels.count),
                         NEW(figure->pool, double, levels.count)};
    for (const Tick *level = levels.items; level && level < levels.items + levels.count; level++) {
        const Segments segments = trace_contour(figure->pool, grid, level->value);
        if (!segments.count || level->value <= min)
            continue;
        const char **labels = NEW(figure->pool, const char *, segments.count);
        labels[place_label(grid, segments, &labelled)] = level->label;
        figure_add_layer(figure, (Layer){LAYER_LINE, .colour = (int)labelled.count + 1,
                                         .count = segments.count, .x = segments.x, .y = segments.y,
                                         .point_labels = labels});
    }
    return true;
}
