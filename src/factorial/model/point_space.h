/* Geometry of a model's feasible points: line segments, sampling, projection and rounding. */
#pragma once

#include "factorial/model/region.h"

/* A constraint is satisfied, or active, within this distance in coded units. */
constexpr double FEASIBILITY_TOLERANCE = 1e-11;

typedef struct {
    const LinearModel *model;
    size_t factor_count;
    CodedRegion coded;
    FactorKind kinds[MAX_FACTORS];
    double steps[MAX_FACTORS]; /* in coded units; 0 for a factor without a step */
    double interior[MAX_FACTORS];
} PointSpace;

/* A sparse vector on the numeric factors. */
typedef struct {
    size_t count;
    uint8_t factors[MAX_FACTORS];
    double weights[MAX_FACTORS];
} Direction;

typedef struct {
    double low, high;
} Interval;

const PointSpace *point_space_new(Pool *pool, const LinearModel *model);

/* Returns limit - a . point for constraint `row`. */
double space_compute_slack(const PointSpace *space, size_t row, const double *point);

/* Returns the t for which point + t direction is feasible; the interval contains 0. */
Interval space_find_interval(const PointSpace *space, const double *point,
                             const Direction *direction);

/* Adds t direction to `point`, and moves a coordinate within rounding error of a bound onto it. */
void space_move_point(const PointSpace *space, double *point, const Direction *direction, double t);

/* The axis of a continuous `factor`. For a component, a transfer from a random component that is
 * not fixed; returns false if there is none. */
bool space_draw_direction(const PointSpace *space, const gsl_rng *rng, const bool *is_fixed,
                          size_t factor, Direction *direction);

/* Projects the axis of `factor` onto the face that contains `point`, moving only factors that have
 * no step and are not fixed. Returns false if the result is zero or the axis itself. */
bool space_find_face_direction(const PointSpace *space, const double *point, const bool *is_fixed,
                               size_t factor, Direction *direction);

/* Runs Gibbs sweeps over the factors of the feasible `point` that are not fixed. The stationary
 * distribution is uniform; steps are ignored. */
void space_randomize_point(const PointSpace *space, const gsl_rng *rng, const bool *is_fixed,
                           size_t sweep_count, double *point);

/* Moves the factors that are not fixed until `point` is feasible; returns false on failure. */
[[nodiscard]] bool space_repair_point(const PointSpace *space, const bool *is_fixed, double *point);

/* Rounds the factors that are not fixed to their steps, and those without one to a power of ten of
 * at most `resolution` times their range; 0 leaves those unrounded. Returns false, with `point`
 * unchanged, if no feasible rounding is found. */
[[nodiscard]] bool space_round_point(const PointSpace *space, const bool *is_fixed,
                                     double resolution, double *point);
