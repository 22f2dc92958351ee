#include "factorial/analysis/canonical.h"

#include "factorial/analysis/polynomial.h"
#include "factorial/model/region.h"
#include "factorial/model/region_moments.h"

#include <gsl/gsl_eigen.h>
#include <math.h>

/* Adds `weight` times the row of X at point + step direction, without the categorical terms. */
static void add_row(const LinearModel *model, const double *point, double step,
                    const double *direction, double weight, double *sum)
{
    double moved[MAX_FACTORS], row[MAX_PARAMETERS];
    for (size_t f = 0; f < model->factor_count; f++)
        moved[f] = point[f] + step * direction[f];
    model_compute_point_row(model, moved, row);
    for (size_t t = 0; t < model->term_count; t++)
        if (!model_count_term_factors(model, &model->terms[t], FACTOR_CATEGORICAL))
            sum[model->term_offsets[t]] += weight * row[model->term_offsets[t]];
}

static PosteriorEstimate estimate_row(const CanonicalForm *form, const double *row)
{
    return posterior_estimate_contrast(form->posterior, 0, row,
                                       form->posterior->model->parameter_count);
}

CanonicalForm compute_canonical_form(Pool *pool, const EffectPosterior *posterior)
{
    const LinearModel *model = posterior->model;
    const size_t width = model->factor_count;
    double *origin = NEW(pool, double, width), *coefficients = NEW(pool, double, model->term_count);
    bool is_free[MAX_FACTORS] = {};
    if (model_has_mixture(model) || !region_contains_point(model, origin, 0))
        region_compute_centroid(model, origin);
    for (size_t t = 0; t < model->term_count; t++) {
        const ModelTerm *term = &model->terms[t];
        if (model_count_term_factors(model, term, FACTOR_CATEGORICAL))
            continue;
        coefficients[t] = posterior->mean[model->term_offsets[t]];
        for (size_t i = 0; i < term->order; i++)
            is_free[term->factors[i]] = true;
    }
    if (model_has_mixture(model))
        is_free[model_get_last_component(model)] = true;
    const Matrix *basis = compute_direction_basis(pool, model, is_free);
    const size_t dimension = basis->size2;
    if (!dimension)
        return (CanonicalForm){posterior, .origin = origin};
    Matrix *half_hessian = matrix_new(pool, width, width),
           *vectors = matrix_new(pool, dimension, dimension);
    polynomial_add_hessian(model, coefficients, origin, 0.5, half_hessian);
    Matrix *reduced =
        matrix_new_product(pool, "TN", basis, matrix_new_product(pool, "NN", half_hessian, basis));
    double *eigenvalues = NEW(pool, double, dimension), *slopes = NEW(pool, double, dimension);
    gsl_vector_view values = gsl_vector_view_array(eigenvalues, dimension);
    gsl_eigen_symmv_workspace *workspace = gsl_eigen_symmv_alloc(dimension);
    gsl_eigen_symmv(reduced, &values.vector, vectors, workspace);
    gsl_eigen_symmv_free(workspace);
    gsl_eigen_symmv_sort(&values.vector, vectors, GSL_EIGEN_SORT_VAL_DESC);
    const Matrix *axes = matrix_new_product(pool, "TT", vectors, basis);
    double gradient[MAX_FACTORS];
    polynomial_compute_gradient(model, coefficients, origin, gradient);
    for (size_t i = 0; i < dimension; i++)
        for (size_t f = 0; f < width; f++)
            slopes[i] += AT(axes, i, f) * gradient[f];
    return (CanonicalForm){posterior, dimension, origin, eigenvalues, slopes, axes};
}

PosteriorEstimate canonical_estimate_response(const CanonicalForm *form, const double *point)
{
    double row[MAX_PARAMETERS] = {};
    add_row(form->posterior->model, point, 0, point, 1, row);
    return estimate_row(form, row);
}

/* An eigenvalue is half the second difference along its axis. */
PosteriorEstimate canonical_estimate_eigenvalue(const CanonicalForm *form, size_t axis)
{
    double row[MAX_PARAMETERS] = {};
    for (int step = -1; step <= 1; step++)
        add_row(form->posterior->model, form->origin, step, &AT(form->axes, axis, 0),
                step ? 0.5 : -1, row);
    return estimate_row(form, row);
}

static void move_along_axes(const CanonicalForm *form, const double *distances, double *point)
{
    for (size_t f = 0; f < form->posterior->model->factor_count; f++) {
        point[f] = form->origin[f];
        for (size_t i = 0; i < form->dimension; i++)
            point[f] += distances[i] * AT(form->axes, i, f);
    }
}

bool find_stationary_point(const CanonicalForm *form, double *point, double *sds)
{
    const LinearModel *model = form->posterior->model;
    double distances[MAX_FACTORS], scale = 0;
    for (size_t i = 0; i < form->dimension; i++)
        scale = fmax(scale, fmax(fabs(form->eigenvalues[i]), fabs(form->slopes[i])));
    for (size_t i = 0; i < form->dimension; i++) {
        if (!(fabs(form->eigenvalues[i]) > 1e-9 * scale))
            return false;
        distances[i] = -form->slopes[i] / (2 * form->eigenvalues[i]);
    }
    move_along_axes(form, distances, point);
    /* An error e in the slope along axis i moves the point by -e / (2 eigenvalue) along it. */
    SCOPED_POOL(pool);
    Matrix *rows = matrix_new(pool, MAX(form->dimension, 1), model->parameter_count);
    for (size_t i = 0; i < form->dimension; i++)
        for (int step = -1; step <= 1; step += 2)
            add_row(model, point, step, &AT(form->axes, i, 0), step / (4 * form->eigenvalues[i]),
                    &AT(rows, i, 0));
    const Matrix *weights =
        form->dimension ? matrix_new_product(pool, "TN", form->axes, rows) : nullptr;
    for (size_t f = 0; weights && f < model->factor_count; f++)
        sds[f] = estimate_row(form, &AT(weights, f, 0)).sd;
    return weights != nullptr;
}

/* The distances are slope / (2 (multiplier - eigenvalue)), for the multiplier above every
 * eigenvalue that gives the radius. */
void find_ridge_point(const CanonicalForm *form, double sign, double radius, double *point)
{
    constexpr int BISECTION_COUNT = 80;
    const size_t top = sign > 0 ? 0 : form->dimension - 1;
    double distances[MAX_FACTORS] = {}, low = 0, high = 0;
    for (size_t i = 0; radius > 0 && i < form->dimension; i++)
        high = hypot(high, form->slopes[i] / (2 * radius));
    for (int step = 0; high > 0 && step <= BISECTION_COUNT; step++) {
        const double excess = step < BISECTION_COUNT ? (low + high) / 2 : high;
        double length = 0;
        for (size_t i = 0; i < form->dimension; i++) {
            const double gap = sign * (form->eigenvalues[top] - form->eigenvalues[i]);
            length = hypot(length, distances[i] = sign * form->slopes[i] / (2 * (excess + gap)));
        }
        *(length > radius ? &low : &high) = excess;
    }
    /* Without a slope along the top axis, that axis makes up the remaining distance. */
    double remainder = radius * radius;
    for (size_t i = 0; i < form->dimension; i++)
        remainder -= distances[i] * distances[i];
    if (remainder > 1e-9 * radius * radius)
        distances[top] =
            copysign(sqrt(remainder + distances[top] * distances[top]), distances[top]);
    move_along_axes(form, distances, point);
}
