/* A design with the inverse S of its information matrix and, for A and I, T = S W S. */
#pragma once

#include "factorial/continuous/point_problem.h"

/* A run is not replaced if the determinant would fall below this fraction of its value. */
constexpr double MIN_DETERMINANT_RATIO = 1e-4;

/* The products of the vectors z0 of a run and z of its replacement with S or T. */
typedef struct {
    const double *matrix;
    double *old_image, *new_image;    /* M z0, M z */
    double old_norm, cross, new_norm; /* z0' M z0, z' M z0, z' M z */
} RunProducts;

typedef struct {
    const PointProblem *problem;
    double *points;   /* run_count x factor_count */
    double *matrices; /* S, then T; `dimension` rows of `stride` each */
    size_t matrix_count;
    double utility, trace; /* `trace` is that of S W */
    bool is_regularized;   /* the design is singular, and S includes a ridge */
    double work;           /* estimated single-core nanoseconds */
    uint64_t evaluations;

    /* The trial replacement of one run. */
    size_t run;
    double *slots, *vector;
    RunProducts products[2];

    double *saved_matrices, *saved_points, *updates, *information, *inverse;
    Matrix *rows;
} PointState;

PointState *point_state_new(Pool *pool, const PointProblem *problem);

static inline double *state_get_point(const PointState *state, size_t run)
{
    return state->points + run * state->problem->factor_count;
}

/* Recomputes the matrices and the utility from the points. */
void state_refresh(PointState *state);

/* Starts a trial that equals `run`; state_set_trial moves it to `point`. */
void state_begin_trial(PointState *state, size_t run);
void state_set_trial(PointState *state, const double *point);

/* Returns the factor by which the trial improves the determinant or the trace; 0 if it is nearly
 * singular. */
double state_score_trial(const PointState *state);

/* Converts such a factor to a change in utility. */
double state_convert_score(const PointState *state, double score);

/* Replaces the run by the trial, with an update of rank 2. Returns false if it is nearly
 * singular. */
bool state_commit_trial(PointState *state);

/* Returns the change in utility from replacing `count` `runs` by `points`, or -INFINITY. Keeps the
 * replacement only if the change exceeds `min_gain`. */
double state_try_replacements(PointState *state, const size_t *runs, const double *points,
                              size_t count, double min_gain);

/* target += scale * source, for `stride` entries. */
static inline void add_scaled_vector(double *restrict target, double scale,
                                     const double *restrict source, size_t stride)
{
#pragma omp simd
    for (size_t i = 0; i < stride; i++)
        target[i] += scale * source[i];
}
