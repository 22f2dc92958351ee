/* A FactorialProblem prepared for a search over points, in units of the noise.
 *
 * A run's vector z is its row of X followed by one column per nuisance effect: block contrasts
 * under a flat prior, or whole-plot effects with prior precision 1 / variance_ratio. The Schur
 * complement of the nuisance block is then the precision of u under V = I + ratio ZZ'.
 *
 * Utility is log det for D, and -p log(criterion) for A and I. */
#pragma once

#include "factorial/model/columns.h"
#include "factorial/model/point_space.h"
#include "factorial/model/problem.h"

/* The change of z under a move is a combination of at most this many sparse vectors: one per power
 * of the step length, or one per contrast. */
constexpr size_t MAX_BASIS_SIZE = MAX_LEVELS - 1;

/* An entry of basis vector `basis`: `multiplier` times a product of max_order - 1 slots. */
typedef struct {
    uint16_t column, basis;
    uint16_t slots[MAX_TERM_ORDER];
    double multiplier;
} AxisEntry;

/* The basis vectors for a change of one factor, in the order of `basis`. */
typedef struct {
    size_t count;
    const AxisEntry *entries;
} Axis;

typedef struct {
    const FactorialProblem *problem;
    const PointSpace *space;
    const ModelColumns *columns;
    size_t factor_count, parameter_count, run_count;
    size_t dimension, stride; /* of z; `stride` is padded with zeros to a multiple of 4 */
    size_t group_count;       /* of blocks or whole plots; 1 without either */
    const uint16_t *groups;   /* by run */
    const size_t *group_starts;
    const Matrix *prior;
    const Matrix *weights; /* nullptr for D */
    double log_det_offset; /* D minus the utility */
    const Axis *axes;
    bool is_hard[MAX_FACTORS];
    bool is_hard_or_numeric[MAX_FACTORS];
    /* Continuous, of degree 1 or 2, and without a step or constraints. D-optimal settings of such
     * factors are near -1, 0 and 1. */
    bool is_on_grid[MAX_FACTORS];
    const bool *is_center; /* by run */
    double center[MAX_FACTORS];
} PointProblem;

/* Returns nullptr if no design satisfies `problem`, which must outlive the result. */
[[nodiscard]] const PointProblem *point_problem_new(Pool *pool, const FactorialProblem *problem,
                                                    Error *error);

/* Computes z for a run in `group`, from a point with its derived slots. */
void problem_compute_vector(const PointProblem *problem, const double *slots, size_t group,
                            double *z);

/* False if the levels of `point` are a forbidden combination. */
bool problem_is_point_allowed(const PointProblem *problem, const double *point);

/* The factors that a move of `run` alone must not change. */
static inline const bool *problem_get_fixed_factors(const PointProblem *problem, size_t run)
{
    return problem->is_center[run] ? problem->is_hard_or_numeric : problem->is_hard;
}

/* Resamples the factors of the feasible `point` that are not fixed, with steps and forbidden
 * combinations respected. Returns false, with `point` unchanged, on failure. */
bool problem_draw_point(const PointProblem *problem, const gsl_rng *rng, const bool *is_fixed,
                        double *point);

/* Writes a random feasible design: run_count rows of factor_count coordinates. */
[[nodiscard]] bool problem_draw_design(const PointProblem *problem, const gsl_rng *rng,
                                       double *points);

double problem_convert_utility(const PointProblem *problem, double utility);
