/* A factorial linear model: level counts, terms, and the real model matrix X.
 *
 * The effects u use sum-to-zero coding with each factor's last level omitted: the mean, then one
 * block per term, in which the last factor varies fastest.
 *
 * A numeric factor (continuous, or a mixture component) counts as two levels, and multiplies a
 * term's columns by its coordinate. A mixture keeps the general mean and omits the linear term of
 * its last component; see coefficients.h. */
#pragma once

#include "base/matrix.h"
#include "factorial/model/basis.h"

#include <gsl/gsl_rng.h>
#include <stdint.h>
#include <string.h>

constexpr int MAX_FACTORS = 128;
constexpr int MAX_TERM_ORDER = 12;
constexpr int MAX_DEGREE = 3; /* of one factor in a term */
constexpr int MAX_RUN_SIZE = MAX_FACTORS * (1 + sizeof(double));
constexpr int MAX_CONSTRAINTS = 64;
constexpr int MAX_PARAMETERS = 2048;
constexpr int MAX_DESIGN_RUNS = 10000;

typedef struct {
    uint8_t order;
    uint8_t factors[MAX_TERM_ORDER]; /* ascending; a power repeats its factor */
} ModelTerm;

typedef enum {
    FACTOR_CATEGORICAL,
    FACTOR_CONTINUOUS,
    FACTOR_COMPONENT,
} FactorKind;

/* In natural units. A positive `step` restricts designs to the settings low + k step. */
typedef struct {
    FactorKind kind;
    double low, high, step;
} FactorRange;

/* lower <= sum of coefficients[f] * setting[f] <= upper, in natural units. One limit may be
 * infinite. */
typedef struct {
    double coefficients[MAX_FACTORS], lower, upper;
} LinearConstraint;

typedef struct {
    const FactorRange *ranges; /* one per factor */
    size_t component_count;    /* 0, or at least 2 */
    double mixture_total;
    size_t constraint_count;
    const LinearConstraint *constraints;
} Region;

typedef struct {
    size_t factor_count;
    const uint8_t *levels;
    size_t term_count;      /* includes the general mean: term 0, of order 0 */
    const ModelTerm *terms; /* by order, products before powers, then lexicographically */
    /* term t has parameters term_offsets[t] .. term_offsets[t + 1] - 1 */
    const size_t *term_offsets;
    size_t parameter_count;
    size_t run_size;      /* bytes */
    const Region *region; /* nullptr if all factors are categorical */
} LinearModel;

static inline FactorKind model_get_factor_kind(const LinearModel *model, size_t factor)
{
    return model->region ? model->region->ranges[factor].kind : FACTOR_CATEGORICAL;
}

static inline bool model_has_mixture(const LinearModel *model)
{
    return model->region && model->region->component_count;
}

static inline size_t model_get_term_size(const LinearModel *model, size_t term)
{
    return model->term_offsets[term + 1] - model->term_offsets[term];
}

/* Whether `term` is the linear term of a mixture component. */
static inline bool model_is_blending_term(const LinearModel *model, const ModelTerm *term)
{
    return term->order == 1 && model_get_factor_kind(model, term->factors[0]) == FACTOR_COMPONENT;
}

/* One row of run_size bytes per run: a zero-based level index per factor (0 for a numeric one) and,
 * if the model has a region, an unaligned double per factor: the setting in natural units (0 for a
 * categorical one). Equal runs have equal bytes. */
typedef struct {
    size_t count;
    const uint8_t *levels;
} Runs;

static inline size_t compute_run_size(size_t factor_count, bool has_region)
{
    return factor_count * (1 + (has_region ? sizeof(double) : 0));
}

static inline const uint8_t *model_get_run(const LinearModel *model, Runs runs, size_t index)
{
    return runs.levels + index * model->run_size;
}

static inline double run_get_setting(const uint8_t *run, size_t factor_count, size_t factor)
{
    double setting;
    memcpy(&setting, run + factor_count + factor * sizeof setting, sizeof setting);
    return setting;
}

static inline void run_set_setting(uint8_t *run, size_t factor_count, size_t factor, double setting)
{
    setting += 0.0; /* -0 becomes 0 */
    run[factor] = 0;
    memcpy(run + factor_count + factor * sizeof setting, &setting, sizeof setting);
}

/* A point has one coordinate per factor: a level index, a continuous setting coded to [-1, 1], or a
 * component's proportion. These convert one setting of a numeric factor. */
double model_code_setting(const LinearModel *model, size_t factor, double setting);
double model_decode_setting(const LinearModel *model, size_t factor, double coded);

/* Decoding rescales the proportions to a sum of 1. Encoding rounds settings to 12 digits. */
void model_decode_run(const LinearModel *model, const uint8_t *run, double *point);
void model_encode_point(const LinearModel *model, const double *point, uint8_t *run);

/* For display: the level, or the nearest of SETTING_CELL_COUNT positions from low to high. */
constexpr int SETTING_CELL_COUNT = 101;
uint16_t model_get_cell(const LinearModel *model, size_t factor, double coordinate);

/* Rounds `setting` to 12 significant digits of the larger limit of `range`. */
double range_round_setting(FactorRange range, double setting);

/* Wildcard for an unspecified level. */
#define ANY_LEVEL UINT8_MAX

/* Adds the general mean to `terms`, sorts them and removes duplicates. Returns nullptr if a MAX_*
 * limit is exceeded. */
[[nodiscard]] const LinearModel *linear_model_new(Pool *pool, const uint8_t *levels,
                                                  size_t factor_count, const ModelTerm *terms,
                                                  size_t term_count, Error *error);

/* The same with numeric factors; `region` is copied, and may be nullptr. With a mixture, it adds
 * the linear terms, and removes a term z if the product of z with every component is present. */
[[nodiscard]] const LinearModel *linear_model_new_in_region(Pool *pool, const uint8_t *levels,
                                                            size_t factor_count,
                                                            const Region *region,
                                                            const ModelTerm *terms,
                                                            size_t term_count, Error *error);

/* A model with the factors and region of `model`. */
[[nodiscard]] const LinearModel *model_replace_terms(Pool *pool, const LinearModel *model,
                                                     const ModelTerm *terms, size_t term_count,
                                                     Error *error);

/* Returns `model` plus every term of a polynomial of `degree`, from 1 to MAX_DEGREE. The only
 * powers of components are x_i^2 x_j with i < j, as the others are redundant. */
[[nodiscard]] const LinearModel *model_extend_to_degree(Pool *pool, const LinearModel *model,
                                                        size_t degree, Error *error);

/* Whether `model` has a mixture or a power, so that its effects are not high minus low. */
bool model_is_polynomial(const LinearModel *model);

/* Mixes the kinds, ranges and constraints into `hash`; returns `hash` if `model` has no region. */
uint64_t model_hash_region(uint64_t hash, const LinearModel *model);

/* Returns `model` plus every term of at most `order` factors; nullptr if a limit is exceeded. */
[[nodiscard]] const LinearModel *model_extend_to_order(Pool *pool, const LinearModel *model,
                                                       size_t order, Error *error);

static inline const FactorBasis *model_get_basis(const LinearModel *model, size_t factor)
{
    return basis_get(model->levels[factor]);
}

size_t term_count_parameters(const uint8_t *levels, const ModelTerm *term);

/* Compute the row of X for `run`, or the whole matrix X for `runs`. */
void model_compute_row(const LinearModel *model, const uint8_t *run, double *row);
void model_compute_point_row(const LinearModel *model, const double *point, double *row);
Matrix *model_compute_matrix(Pool *pool, const LinearModel *model, Runs runs);

/* Returns the mean of x x' over all level combinations: X'X / N for any orthogonal design. */
Matrix *model_compute_moments(Pool *pool, const LinearModel *model);

/* The same for numeric coordinates that are independent and uniform on their ranges. */
Matrix *model_compute_box_moments(Pool *pool, const LinearModel *model);

/* The mean product of the categorical contrasts in columns `a` and `b` of `term`. */
double model_compute_contrast_moment(const LinearModel *model, size_t term, size_t a, size_t b);

/* Returns the index of `term`, or term_count if it is not in `model`. */
size_t model_find_term(const LinearModel *model, const ModelTerm *term);

/* Inserts `factor` into `term` in sorted order. Fails if it is present or the term has maximum
 * order. */
bool term_add_factor(ModelTerm *term, size_t factor);

/* Like term_add_factor, but raises the degree of a factor that is present, up to MAX_DEGREE. */
bool term_multiply(ModelTerm *term, size_t factor);

/* The exponent of `factor` in `term`; 0 if it is absent. */
size_t term_get_degree(const ModelTerm *term, size_t factor);

/* The order of `term` minus its number of distinct factors; positive for a power. */
size_t term_count_repeats(const ModelTerm *term);

/* The total degree of the factors of `kind` in `term`. */
size_t model_count_term_factors(const LinearModel *model, const ModelTerm *term, FactorKind kind);

/* The component whose linear term is omitted. `model` must have a mixture. */
size_t model_get_last_component(const LinearModel *model);

/* Whether every factor of `inner` is in `outer`, with at least the same degree. */
bool contains_term(const ModelTerm *outer, const ModelTerm *inner);

/* True if `model` is categorical and invariant under swapping factors `a` and `b`. */
bool model_are_exchangeable(const LinearModel *model, size_t a, size_t b);

/* Cells (level combinations) are indexed with the last factor varying fastest. The count is
 * SIZE_MAX on overflow. */
size_t model_count_cells(const LinearModel *model);
size_t model_encode_cell(const LinearModel *model, const uint8_t *run);
void model_decode_cell(const LinearModel *model, size_t cell, uint8_t *run);

/* Writes to `levels` the level that `parameter` refers to for each factor of `term`. */
void model_decode_parameter(const LinearModel *model, size_t term, size_t parameter,
                            uint8_t *levels);

/* Writes the cell of `parameter` in the input of basis_expand_effects: its level for each factor of
 * `term`, and the last level for the others. */
void model_get_parameter_slots(const LinearModel *model, size_t term, size_t parameter,
                               uint8_t *slots);

void model_draw_run(const LinearModel *model, const gsl_rng *rng, uint8_t *run);

/* Returns every level combination. The caller must check their number first. */
Runs build_full_factorial(Pool *pool, const LinearModel *model);

const LinearModel *copy_linear_model(Pool *pool, const LinearModel *model);
