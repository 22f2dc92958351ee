#include "factorial/design/classical.h"

#include "factorial/design/difference_schemes.h"
#include "factorial/design/orthogonal.h"

#include <math.h>

constexpr size_t DEFAULT_CENTER_COUNT = 3;
constexpr size_t MAX_COMPOSITE_FACTORS = 17; /* the most that 256 runs hold at resolution V */

/* Coded points with a coordinate per factor of the design. */
typedef struct {
    Pool *pool;
    size_t width, count;
    double *points;
} PointTable;

static double *add_point(PointTable *table)
{
    const size_t index = table->count++;
    if (!(index & (index + 1)))
        table->points = RESIZE(table->pool, double, table->points, (2 * index + 1) * table->width);
    return memset(table->points + index * table->width, 0, table->width * sizeof(double));
}

static void add_centers(PointTable *table, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_point(table);
}

/* Adds the smallest two-level fraction of resolution V. */
static bool add_cube(PointTable *table, Error *error)
{
    uint8_t levels[MAX_FACTORS];
    memset(levels, 2, sizeof levels);
    const LinearModel *model =
        linear_model_new(table->pool, levels, table->width, nullptr, 0, error);
    OrthogonalDesign cube;
    if (!model || !(model = model_extend_to_order(table->pool, model, 2, error)) ||
        !orthogonal_find_design(table->pool, model, (OrthogonalRequest){}, nullptr, &cube, error))
        return false;
    for (size_t r = 0; r < cube.runs.count; r++) {
        double *point = add_point(table);
        for (size_t f = 0; f < table->width; f++)
            point[f] = 2.0 * model_get_run(model, cube.runs, r)[f] - 1;
    }
    return true;
}

/* Sets *first_block_size to the number of cube points and their centre points. */
static bool build_central_composite(PointTable *table, ClassicalRequest request,
                                    ClassicalDesign *design, size_t *first_block_size, Error *error)
{
    if (table->width < 2 || table->width > MAX_COMPOSITE_FACTORS)
        return FAIL(error, "a central composite design takes 2 to %zu continuous factors, not %zu",
                    MAX_COMPOSITE_FACTORS, table->width);
    if (!add_cube(table, error))
        return false;
    design->axial_distance =
        request.axial_distance > 0 ? request.axial_distance : pow((double)table->count, 0.25);
    const size_t cube_center_count = request.is_blocked ? (request.center_count + 1) / 2 : 0;
    add_centers(table, cube_center_count);
    *first_block_size = table->count;
    for (size_t i = 0; i < 2 * table->width; i++)
        add_point(table)[i / 2] = i % 2 ? design->axial_distance : -design->axial_distance;
    add_centers(table, request.center_count - cube_center_count);
    return true;
}

static void add_subcube(PointTable *table, const size_t *factors, size_t count)
{
    for (size_t signs = 0; signs < (size_t)1 << count; signs++) {
        double *point = add_point(table);
        for (size_t i = 0; i < count; i++)
            point[factors[i] % table->width] = signs >> (count - 1 - i) & 1 ? 1 : -1;
    }
}

/* Box and Behnken (1960) vary all pairs of up to 5 factors, and cyclic triples of 6 or 7. */
static bool build_box_behnken(PointTable *table, ClassicalRequest request, Error *error)
{
    const size_t k = table->width;
    if (k < 3 || k > 7)
        return FAIL(error, "a Box-Behnken design takes 3 to 7 continuous factors, not %zu", k);
    for (size_t a = 0; a < k; a++) {
        if (k > 5)
            add_subcube(table, (const size_t[]){a, a + 1, a + 3}, 3);
        for (size_t b = a + 1; k <= 5 && b < k; b++)
            add_subcube(table, (const size_t[]){a, b}, 2);
    }
    add_centers(table, request.center_count);
    return true;
}

/* A conference matrix and its foldover (Xiao, Lin and Bai 2012). A categorical factor takes one
 * level for its zero and the other for the mirrored zero (Jones and Nachtsheim 2013). */
static bool build_definitive_screening(PointTable *table, const LinearModel *model,
                                       ClassicalRequest request, Error *error)
{
    const size_t k = table->width;
    for (size_t f = 0; f < k; f++)
        if (model->levels[f] > 2)
            return FAIL(error, "a definitive screening design takes categorical factors of 2 "
                               "levels only; use `design` without type=");
    size_t order = MAX(k, 4);
    while (order < MAX_SCHEME_ORDER && (!conference_matrix_is_available(order) ||
                                        2 * order + request.center_count < request.run_count))
        order++;
    if (order >= MAX_SCHEME_ORDER)
        return FAIL(error, "runs=%zu is too many for a definitive screening design",
                    request.run_count);
    const int8_t *conference = conference_matrix_new(table->pool, order);
    for (size_t r = 0; r < 2 * order + request.center_count; r++) {
        double *point = add_point(table);
        for (size_t f = 0; f < k; f++) {
            const double entry = r < 2 * order ? conference[r / 2 * order + f] : 0;
            const bool is_categorical = model_get_factor_kind(model, f) == FACTOR_CATEGORICAL;
            point[f] = (r % 2 ? -1 : 1) * (entry == 0 && is_categorical ? 1 : entry);
            point[f] = is_categorical ? point[f] > 0 : point[f];
        }
    }
    return true;
}

/* Rounds to the factor's step, or else an axial setting to 4 digits of the range. */
static double round_coordinate(const LinearModel *model, size_t factor, double coded)
{
    const FactorRange range = model->region->ranges[factor];
    const double width = range.high - range.low;
    const double setting = model_decode_setting(model, factor, coded);
    if (range.step > 0) {
        const double index = rint((setting - range.low) / range.step);
        const double last_index = coded <= 1 ? floor(width / range.step + 1e-9) : INFINITY;
        return model_code_setting(model, factor, range.low + fmin(index, last_index) * range.step);
    }
    const double unit = pow(10, floor(log10(width)) - 4);
    return coded == rint(coded) ? coded
                                : model_code_setting(model, factor, unit * rint(setting / unit));
}

/* Returns whether a step moved a setting. */
static bool encode_rounded_point(const LinearModel *model, double *point, uint8_t *run)
{
    bool is_rounded = false;
    for (size_t f = 0; f < model->factor_count; f++) {
        if (model_get_factor_kind(model, f) == FACTOR_CATEGORICAL)
            continue;
        const double rounded = round_coordinate(model, f, point[f]);
        is_rounded |= model->region->ranges[f].step > 0 && fabs(rounded - point[f]) > 1e-9;
        point[f] = rounded;
    }
    model_encode_point(model, point, run);
    return is_rounded;
}

/* Writes combination `cell` of the categorical levels to `point`. */
static void set_categorical_levels(const LinearModel *model, size_t cell, double *point)
{
    for (size_t f = model->factor_count; f-- > 0;)
        if (model_get_factor_kind(model, f) == FACTOR_CATEGORICAL) {
            point[f] = (double)(cell % model->levels[f]);
            cell /= model->levels[f];
        }
}

/* Repeats each point of `table` for `cell_count` combinations of the factors that it omits. */
static void encode_table(Pool *pool, const LinearModel *model, const PointTable *table,
                         size_t cell_count, ClassicalDesign *design)
{
    const size_t run_count = table->count * cell_count;
    uint8_t *runs = NEW(pool, uint8_t, run_count * model->run_size);
    for (size_t r = 0; r < run_count; r++) {
        double point[MAX_FACTORS];
        const double *source = table->points + r / cell_count * table->width;
        set_categorical_levels(model, r % cell_count, point);
        for (size_t f = 0; f < model->factor_count; f++)
            if (table->width == model->factor_count ||
                model_get_factor_kind(model, f) != FACTOR_CATEGORICAL)
                point[f] = *source++;
        design->is_rounded |= encode_rounded_point(model, point, runs + r * model->run_size);
    }
    design->runs = (Runs){run_count, runs};
}

static size_t get_default_center_count(ClassicalRequest request, bool has_categorical)
{
    if (request.kind == CLASSICAL_DEFINITIVE_SCREENING)
        return has_categorical ? 2 : 1;
    return request.is_blocked ? 4 : DEFAULT_CENTER_COUNT;
}

bool build_classical_design(Pool *pool, const LinearModel *model, ClassicalRequest request,
                            ClassicalDesign *design, Error *error)
{
    static const char *const names[] = {"a central composite design", "a Box-Behnken design",
                                        "a definitive screening design"};
    *design = (ClassicalDesign){.name = names[request.kind], .axial_distance = NAN};
    if (!model->region || model_has_mixture(model))
        return FAIL(error,
                    "%s needs continuous factors, such as `factors time:80..90`, and no "
                    "mixture; use `design` without type=",
                    design->name);
    const bool is_screening = request.kind == CLASSICAL_DEFINITIVE_SCREENING;
    size_t continuous_count = 0, cell_count = 1, first_block_size = 0;
    for (size_t f = 0; f < model->factor_count; f++)
        if (model_get_factor_kind(model, f) == FACTOR_CONTINUOUS)
            continuous_count++;
        else if (!is_screening)
            cell_count = MIN(cell_count * model->levels[f], (size_t)MAX_DESIGN_RUNS);
    if (request.center_count == SIZE_MAX)
        request.center_count =
            get_default_center_count(request, continuous_count < model->factor_count);
    PointTable table = {pool, .width = is_screening ? model->factor_count : continuous_count};
    if (!(is_screening ? build_definitive_screening(&table, model, request, error)
          : request.kind == CLASSICAL_BOX_BEHNKEN
              ? build_box_behnken(&table, request, error)
              : build_central_composite(&table, request, design, &first_block_size, error)) ||
        !check_limit(table.count * cell_count, MAX_DESIGN_RUNS, "a design takes", "runs", error))
        return false;
    design->center_count = request.center_count * cell_count;
    if (request.run_count && request.run_count != table.count * cell_count)
        return FAIL(error,
                    "%s with %zu centre run%s has %zu runs here, not %zu; leave out runs=, or "
                    "change center=",
                    design->name, design->center_count, design->center_count == 1 ? "" : "s",
                    table.count * cell_count, request.run_count);
    encode_table(pool, model, &table, cell_count, design);
    uint16_t *blocks = request.is_blocked ? NEW(pool, uint16_t, design->runs.count) : nullptr;
    for (size_t r = first_block_size * cell_count; blocks && r < design->runs.count; r++)
        blocks[r] = 1;
    design->blocks = blocks;
    return true;
}

const LinearModel *model_convert_to_levels(Pool *pool, const LinearModel *model, Error *error)
{
    if (!model->region)
        return model;
    if (model_is_polynomial(model)) {
        error_set(error, "two levels of each factor cannot estimate powers or a mixture; use "
                         "`design`, or `design type=ccd`");
        return nullptr;
    }
    return linear_model_new(pool, model->levels, model->factor_count, model->terms,
                            model->term_count, error);
}

Runs convert_levels_to_settings(Pool *pool, const LinearModel *model, Runs runs, size_t block_count,
                                size_t center_count)
{
    if (!model->region)
        return runs;
    const size_t n = model->factor_count, block_size = runs.count / block_count;
    const size_t total = runs.count + block_count * center_count;
    uint8_t *converted = NEW(pool, uint8_t, total * model->run_size);
    for (size_t r = 0, source = 0; r < total; r++) {
        double point[MAX_FACTORS] = {};
        if (r % (block_size + center_count) >= block_size) {
            set_categorical_levels(model, r - source, point);
        } else {
            const uint8_t *levels = runs.levels + source++ * n;
            for (size_t f = 0; f < n; f++)
                point[f] = model_get_factor_kind(model, f) == FACTOR_CATEGORICAL
                               ? levels[f]
                               : 2.0 * levels[f] - 1;
        }
        encode_rounded_point(model, point, converted + r * model->run_size);
    }
    return (Runs){total, converted};
}
