#include "report/factorial/plot_surface.h"

#include "factorial/model/region.h"
#include "plot/contour.h"
#include "workflow/factorial/forbid.h"

#include <gsl/gsl_sort_double.h>
#include <math.h>

constexpr size_t GRID_SIZE = 61;
constexpr size_t PROFILE_SIZE = 101;
constexpr size_t MAX_PROFILES = 12;
constexpr size_t FRACTION_SAMPLE_SIZE = 4000;
constexpr double TRIANGLE_HEIGHT = 0.8660254037844386;

/* The point at plot coordinates (x, y) is origin + x axes[0] + y axes[1]. */
typedef struct {
    double origin[MAX_FACTORS], axes[2][MAX_FACTORS];
} Plane;

static const char *get_quantity_label(Call *call, SurfaceQuantity quantity)
{
    return quantity == QUANTITY_MEAN
               ? factorial_get_response_name(call->scratch, &call->study->factorial)
           : quantity == QUANTITY_VARIANCE ? "prediction variance / noise"
                                           : "desirability";
}

/* Returns text such as "At temp=175 catalyst=B. ", for the factors that `is_varied` omits. */
static const char *describe_held_settings(Call *call, const double *point, const bool *is_varied)
{
    StringBuffer text = {.pool = call->scratch};
    for (size_t f = 0; f < call->study->factorial.factors.count; f++)
        if (!is_varied[f])
            buffer_append_item(
                &text, " ", format_coordinate(call->scratch, &call->study->factorial, f, point[f]));
    return text.length ? pool_format(call->scratch, "At %s. ", text.bytes) : "";
}

/* Completes view->factors: three components for a ternary plot, else two numeric factors. */
static bool select_contour_factors(const LinearModel *model, SurfaceView *view, Error *error)
{
    size_t component_count = 0;
    for (size_t i = 0; i < view->factor_count; i++)
        component_count += model_get_factor_kind(model, view->factors[i]) == FACTOR_COMPONENT;
    const bool is_ternary =
        model->region->component_count > 2 && component_count == view->factor_count;
    for (size_t f = 0; f < model->factor_count && view->factor_count < 2U + is_ternary; f++) {
        const FactorKind kind = model_get_factor_kind(model, f);
        bool is_eligible = view->fixed[f] == ANY_LEVEL &&
                           (kind == FACTOR_COMPONENT ? is_ternary || !component_count
                                                     : kind == FACTOR_CONTINUOUS && !is_ternary);
        for (size_t i = 0; i < view->factor_count; i++)
            is_eligible &= view->factors[i] != f;
        if (is_eligible) {
            view->factors[view->factor_count++] = f;
            component_count += kind == FACTOR_COMPONENT;
        }
    }
    bool is_valid = view->factor_count == 2U + is_ternary && (is_ternary || component_count < 2);
    for (size_t i = 0; i < view->factor_count; i++)
        is_valid &= model_get_factor_kind(model, view->factors[i]) != FACTOR_CATEGORICAL;
    return is_valid || FAIL(error, "a contour plot needs two continuous factors, three components, "
                                   "or one of each; `plot profile` draws a single factor");
}

/* Plot coordinates are the two settings, in natural units. */
static void build_rectangle(const FactorialStudy *study, SurfaceView view, const double *point,
                            Plane *plane, ContourGrid *grid, Figure *figure)
{
    const LinearModel *model = study->layout;
    memcpy(plane->origin, point, model->factor_count * sizeof *point);
    for (size_t i = 0; i < 2; i++) {
        const size_t factor = view.factors[i];
        const FactorRange range = model->region->ranges[factor];
        const double slope = (model_code_setting(model, factor, range.high) -
                              model_code_setting(model, factor, range.low)) /
                             (range.high - range.low);
        compute_factor_direction(model, point, factor, plane->axes[i]);
        for (size_t f = 0; f < model->factor_count; f++) {
            plane->axes[i][f] *= slope;
            plane->origin[f] -=
                plane->axes[i][f] * model_decode_setting(model, factor, point[factor]);
        }
        memcpy(i ? grid->y : grid->x, (const double[]){range.low, range.high}, sizeof grid->x);
        *(i ? &figure->y : &figure->x) = (Axis){.label = study->factors.items[factor].name};
    }
}

/* The triangle in which the three components are above their lower bounds, with corners at (0, 0),
 * (1, 0) and the top. Returns its side, as a proportion. */
static double build_triangle(const FactorialStudy *study, SurfaceView view, const double *point,
                             Plane *plane, ContourGrid *grid, Figure *figure)
{
    const LinearModel *model = study->layout;
    const size_t *components = view.factors;
    memcpy(plane->origin, point, model->factor_count * sizeof *point);
    double side = 0;
    for (size_t i = 0; i < 3; i++) {
        plane->origin[components[i]] =
            model_code_setting(model, components[i], model->region->ranges[components[i]].low);
        side += point[components[i]] - plane->origin[components[i]];
    }
    const char **labels = NEW(figure->pool, const char *, 4);
    for (size_t i = 0; i < 3; i++)
        labels[i] = format_coordinate(figure->pool, study, components[i],
                                      plane->origin[components[i]] + side);
    plane->origin[components[0]] += side;
    plane->axes[0][components[0]] = -(plane->axes[0][components[1]] = side);
    plane->axes[1][components[2]] = side / TRIANGLE_HEIGHT;
    plane->axes[1][components[0]] = plane->axes[1][components[1]] = -side / TRIANGLE_HEIGHT / 2;
    grid->x[1] = 1;
    grid->y[1] = TRIANGLE_HEIGHT;
    static const double corners_x[] = {0, 1, 0.5, 0}, corners_y[] = {0, 0, TRIANGLE_HEIGHT, 0};
    static const double labels_x[] = {-0.2, 1.02, 0.52, 1.2};
    figure_add_layer(figure, (Layer){LAYER_LINE, nullptr, COLOUR_FAINT, .count = 4, .x = corners_x,
                                     .y = corners_y});
    for (size_t i = 0; i < 4; i++) /* a line of one vertex draws only its label */
        figure_add_layer(figure,
                         (Layer){LAYER_LINE, nullptr, COLOUR_FAINT, .count = 1, .x = labels_x + i,
                                 .y = corners_y + i, .point_labels = labels + i});
    figure->x = figure->y = (Axis){.is_hidden = true};
    return side;
}

/* The region's bounds and constraints, in plot coordinates. */
static void add_half_planes(Pool *pool, const LinearModel *model, const Plane *plane,
                            ContourGrid *grid)
{
    constexpr double TOLERANCE = 1e-7;
    const size_t width = model->factor_count;
    const CodedRegion region = region_compute_coded(pool, model);
    HalfPlane *planes = NEW(pool, HalfPlane, 2 * width + region.row_count), *next = planes;
    for (size_t f = 0; f < width; f++) {
        const double a = plane->axes[0][f], b = plane->axes[1][f];
        if (a == 0 && b == 0)
            continue;
        *next++ = (HalfPlane){a, b, region.high[f] - plane->origin[f] + TOLERANCE};
        *next++ = (HalfPlane){-a, -b, plane->origin[f] - region.low[f] + TOLERANCE};
    }
    for (size_t row = 0; row < region.row_count; row++, next++) {
        next->limit = region.limits[row] + TOLERANCE;
        for (size_t f = 0; f < width; f++) {
            const double coefficient = region.coefficients[row * width + f];
            next->a += coefficient * plane->axes[0][f];
            next->b += coefficient * plane->axes[1][f];
            next->limit -= coefficient * plane->origin[f];
        }
    }
    grid->planes = planes;
    grid->plane_count = (size_t)(next - planes);
}

static void project_point(const Plane *plane, SurfaceView view, const double *point, double *x,
                          double *y)
{
    const size_t first = view.factors[view.factor_count - 2],
                 second = view.factors[view.factor_count - 1];
    *y = (point[second] - plane->origin[second]) / plane->axes[1][second];
    *x = (point[first] - plane->origin[first] - *y * plane->axes[1][first]) / plane->axes[0][first];
}

/* Marks the optimum, if it is in the plane. */
static void mark_optimum(Figure *figure, const LinearModel *model, const Plane *plane,
                         SurfaceView view, const double *optimum)
{
    double *position = NEW(figure->pool, double, 2);
    project_point(plane, view, optimum, &position[0], &position[1]);
    for (size_t f = 0; f < model->factor_count; f++)
        if (fabs(plane->origin[f] + position[0] * plane->axes[0][f] +
                 position[1] * plane->axes[1][f] - optimum[f]) > 1e-6)
            return;
    figure_add_layer(
        figure, (Layer){LAYER_POINTS, "best", 1, .count = 1, .x = position, .y = position + 1});
}

bool draw_contours(Call *call, Figure *figure, SurfaceView view)
{
    const FactorialStudy *study = &call->study->factorial;
    const LinearModel *model = study->layout;
    SurfaceSlice slice;
    if (!select_contour_factors(model, &view, call->error) ||
        !prepare_slice(call, view.quantity, view.fixed, &slice))
        return false;
    Plane plane = {};
    double *values = NEW(figure->pool, double, GRID_SIZE * GRID_SIZE), point[MAX_FACTORS];
    ContourGrid grid = {GRID_SIZE, .values = values};
    if (view.factor_count == 2)
        build_rectangle(study, view, slice.point, &plane, &grid, figure);
    else if (!(build_triangle(study, view, slice.point, &plane, &grid, figure) > 1e-6))
        return FAIL(call->error, "the other components leave these three no range; name others, or "
                                 "fix one as NAME=VALUE");
    add_half_planes(figure->pool, model, &plane, &grid);
    for (size_t row = 0; row < GRID_SIZE; row++) {
        if (!monitor_report_progress(call->monitor, "plotting", (double)row / GRID_SIZE,
                                     call->error))
            return false;
        for (size_t column = 0; column < GRID_SIZE; column++) {
            const double x = grid.x[0] + (grid.x[1] - grid.x[0]) * (double)column / (GRID_SIZE - 1),
                         y = grid.y[0] + (grid.y[1] - grid.y[0]) * (double)row / (GRID_SIZE - 1);
            for (size_t f = 0; f < model->factor_count; f++)
                point[f] = plane.origin[f] + x * plane.axes[0][f] + y * plane.axes[1][f];
            values[row * GRID_SIZE + column] = slice_evaluate(&slice, point);
        }
    }
    bool is_varied[MAX_FACTORS];
    for (size_t f = 0; f < model->factor_count; f++)
        is_varied[f] = plane.axes[0][f] != 0 || plane.axes[1][f] != 0;
    const char *held = describe_held_settings(call, slice.point, is_varied);
    if (!figure_add_contours(figure, &grid))
        return FAIL(call->error,
                    "the region is empty at the held settings; give others, as FACTOR=VALUE");
    if (slice.optimum)
        mark_optimum(figure, model, &plane, view, slice.optimum);
    figure->title =
        pool_format(figure->pool, "Contours of %s", get_quantity_label(call, view.quantity));
    figure->caption = pool_format(
        figure->pool, "%sEach label is right of its line. The grey outline is the region.", held);
    return true;
}

/* Draws the quantity as `factor` moves through the region. `is_alone` gives natural units and a
 * band, and otherwise the factor's range is drawn from -1 to 1. */
static void add_factor_profile(Call *call, Figure *figure, const SurfaceSlice *slice, size_t factor,
                               bool is_alone)
{
    const FactorialStudy *study = &call->study->factorial;
    const LinearModel *model = study->layout;
    const Factor *item = &study->factors.items[factor];
    const bool is_numeric = factor_is_numeric(item),
               has_band = is_alone && slice->quantity == QUANTITY_MEAN;
    const size_t size = is_numeric ? PROFILE_SIZE : item->level_count;
    double *x = NEW(figure->pool, double, 4 * size), *y = x + size, *low = y + size,
           *high = low + size;
    double direction[MAX_FACTORS], point[MAX_FACTORS];
    compute_factor_direction(model, slice->point, factor, direction);
    size_t count = 0;
    for (size_t i = 0; i < size; i++) {
        const double share = (double)i / (double)(size - 1),
                     setting = is_numeric
                                   ? item->range.low + share * (item->range.high - item->range.low)
                                   : (double)i;
        const double step = (is_numeric ? model_code_setting(model, factor, setting) : setting) -
                            slice->point[factor];
        for (size_t f = 0; f < model->factor_count; f++)
            point[f] = slice->point[f] + step * direction[f];
        if (!region_contains_point(model, point, 1e-7))
            continue;
        x[count] = is_alone ? setting : 2 * share - 1;
        if (has_band) {
            const PosteriorEstimate estimate =
                estimate_point_response(slice->set->surfaces->posterior, point);
            const double margin = compute_default_margin(slice->set->surfaces->posterior, estimate);
            low[count] = back_transform(study, estimate.mean - margin);
            high[count] = back_transform(study, estimate.mean + margin);
        }
        y[count++] = slice_evaluate(slice, point);
    }
    if (count && has_band)
        figure_add_layer(figure, (Layer){is_numeric ? LAYER_BAND : LAYER_INTERVAL, "95% interval",
                                         .count = count, .x = x, .y = y, .low = low, .high = high});
    if (count)
        figure_add_layer(figure,
                         (Layer){LAYER_LINE, is_alone ? nullptr : item->name,
                                 is_alone ? 0 : (int)figure->layer_count,
                                 .has_markers = !is_numeric, .count = count, .x = x, .y = y});
}

bool draw_profiles(Call *call, Figure *figure, SurfaceView view)
{
    const Factors factors = call->study->factorial.factors;
    SurfaceSlice slice;
    if (!prepare_slice(call, view.quantity, view.fixed, &slice))
        return false;
    const bool is_alone = view.factor_count || factors.count == 1;
    bool is_varied[MAX_FACTORS] = {};
    if (is_alone) {
        const Factor *factor = &factors.items[view.factors[0]];
        add_factor_profile(call, figure, &slice, view.factors[0], true);
        for (size_t f = 0; f < factors.count; f++)
            is_varied[f] =
                f == view.factors[0] || (factor->range.kind == FACTOR_COMPONENT &&
                                         factors.items[f].range.kind == FACTOR_COMPONENT);
        figure->x = (Axis){factor->name,
                           .category_count = factor_is_numeric(factor) ? 0 : factor->level_count,
                           .categories = factor->labels};
    } else {
        for (size_t f = 0; f < MIN(factors.count, MAX_PROFILES); f++)
            add_factor_profile(call, figure, &slice, f, false);
        figure->x = (Axis){.label = "setting, from low (-1) to high (1)"};
    }
    if (!is_alone && factors.count > MAX_PROFILES)
        result_add_note(call->result,
                        "Only the first %zu factors are drawn; `plot profile FACTOR` draws any.",
                        MAX_PROFILES);
    figure->y = (Axis){get_quantity_label(call, view.quantity), .min_relative_range = 1e-6};
    figure->title = pool_format(figure->pool, "Profile of %s", figure->y.label);
    figure->caption =
        pool_format(figure->pool, "%sOne factor moves at a time%s.",
                    describe_held_settings(call, slice.point, is_varied),
                    factors.mixture_total > 0 ? "; other components make up the total" : "");
    return figure->layer_count ||
           FAIL(call->error,
                "the held settings are outside the region; give others, as FACTOR=VALUE");
}

bool draw_design_space_fraction(Call *call, Figure *figure)
{
    SurfaceSlice slice;
    if (!prepare_slice(call, QUANTITY_VARIANCE, nullptr, &slice))
        return false;
    const FactorialProblem problem = get_constraint_problem(&call->study->factorial);
    const Matrix *points = sample_allowed_points(
        figure->pool, &problem, FRACTION_SAMPLE_SIZE,
        random_new_stream(figure->pool, call->study->seed, 0, STREAM_FEASIBLE));
    const size_t count = points->size1;
    if (!count)
        return FAIL(call->error, "no combination was found that is not forbidden");
    double *x = NEW(figure->pool, double, 2 * count), *y = x + count;
    for (size_t i = 0; i < count; i++) {
        if (!monitor_report_progress(call->monitor, "plotting", (double)i / (double)count,
                                     call->error))
            return false;
        x[i] = ((double)i + 0.5) / (double)count;
        y[i] = slice_evaluate(&slice, &AT(points, i, 0));
    }
    gsl_sort(y, 1, count);
    figure_add_layer(figure, (Layer){LAYER_LINE, .count = count, .x = x, .y = y});
    figure->title = "Fraction of design space";
    figure->x = (Axis){.label = "fraction of the region"};
    figure->y = (Axis){get_quantity_label(call, QUANTITY_VARIANCE), .from_zero = true};
    figure->caption = pool_format(
        figure->pool, "The variance is at most %s in half of the region, and %s in nine tenths.",
        format_number_brief(y[count / 2]).text, format_number_brief(y[count * 9 / 10]).text);
    result_add_number(call->result, "median_variance", nullptr, y[count / 2], nullptr);
    return true;
}
