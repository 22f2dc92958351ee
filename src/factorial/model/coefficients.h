/* The coefficients that are reported, as linear functions of the parameters u.
 *
 * In coded units they are u itself, except that a mixture is in Scheffe's form: a linear term for
 * every component, no general mean, and x_i x_j (x_i - x_j) in the place of x_i^2 x_j. */
#pragma once

#include "factorial/model/linear_model.h"

typedef struct {
    ModelTerm term;
    uint8_t levels[MAX_TERM_ORDER]; /* one per factor of the term; 0 for a numeric one */
    bool is_difference;             /* x_i x_j (x_i - x_j), for the term x_i^2 x_j */
} Coefficient;

typedef struct {
    size_t count;
    const Coefficient *items;
    const Matrix *weights; /* count x parameter_count */
} Coefficients;

/* As many as `model` has parameters. */
Coefficients model_list_coded_coefficients(Pool *pool, const LinearModel *model);

/* The same polynomial in natural units. The first terms are those of the coded coefficients; if the
 * model is not hierarchical, the expansion appends more. */
Coefficients model_list_natural_coefficients(Pool *pool, const LinearModel *model);

/* The weights T of the coded coefficients. The criterion A is trace(T S T'). */
Matrix *model_compute_coefficient_map(Pool *pool, const LinearModel *model);

/* Returns the u whose coded coefficients are `values`. */
const double *model_solve_parameters(Pool *pool, const LinearModel *model, const double *values);
