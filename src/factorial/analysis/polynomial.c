#include "factorial/analysis/polynomial.h"

#include <math.h>

static bool is_numeric(const LinearModel *model, size_t factor)
{
    return model_get_factor_kind(model, factor) != FACTOR_CATEGORICAL;
}

void polynomial_compute_coefficients(const LinearModel *model, const double *effects,
                                     const double *point, double *coefficients)
{
    double unit_point[MAX_FACTORS], row[MAX_PARAMETERS];
    for (size_t f = 0; f < model->factor_count; f++)
        unit_point[f] = is_numeric(model, f) ? 1 : point[f];
    model_compute_point_row(model, unit_point, row);
    for (size_t t = 0; t < model->term_count; t++) {
        coefficients[t] = 0;
        for (size_t p = model->term_offsets[t]; p < model->term_offsets[t + 1]; p++)
            coefficients[t] += row[p] * effects[p];
    }
}

/* The product of the numeric coordinates of `term`, without those at two of its positions. */
static double multiply_coordinates(const LinearModel *model, const ModelTerm *term,
                                   const double *point, size_t first_skipped, size_t second_skipped)
{
    double product = 1;
    for (size_t i = 0; i < term->order; i++)
        if (i != first_skipped && i != second_skipped && is_numeric(model, term->factors[i]))
            product *= point[term->factors[i]];
    return product;
}

double polynomial_evaluate(const LinearModel *model, const double *coefficients,
                           const double *point)
{
    double sum = 0;
    for (size_t t = 0; t < model->term_count; t++)
        sum += coefficients[t] *
               multiply_coordinates(model, &model->terms[t], point, SIZE_MAX, SIZE_MAX);
    return sum;
}

void polynomial_compute_gradient(const LinearModel *model, const double *coefficients,
                                 const double *point, double *gradient)
{
    memset(gradient, 0, model->factor_count * sizeof *gradient);
    for (size_t t = 0; t < model->term_count; t++) {
        const ModelTerm *term = &model->terms[t];
        for (size_t i = 0; i < term->order; i++)
            if (is_numeric(model, term->factors[i]))
                gradient[term->factors[i]] +=
                    coefficients[t] * multiply_coordinates(model, term, point, i, i);
    }
}

void polynomial_add_hessian(const LinearModel *model, const double *coefficients,
                            const double *point, double scale, Matrix *hessian)
{
    for (size_t t = 0; t < model->term_count; t++) {
        const ModelTerm *term = &model->terms[t];
        for (size_t i = 1; i < term->order; i++)
            for (size_t j = 0; j < i; j++) {
                const size_t a = term->factors[i], b = term->factors[j];
                if (!is_numeric(model, a) || !is_numeric(model, b))
                    continue;
                const double entry =
                    scale * coefficients[t] * multiply_coordinates(model, term, point, i, j);
                AT(hessian, a, b) += entry;
                AT(hessian, b, a) += entry;
            }
    }
}

size_t polynomial_get_degree(const LinearModel *model)
{
    size_t degree = 0;
    for (const ModelTerm *term = model->terms; term < model->terms + model->term_count; term++)
        degree =
            MAX(degree, term->order - model_count_term_factors(model, term, FACTOR_CATEGORICAL));
    return degree;
}

Matrix *compute_direction_basis(Pool *pool, const LinearModel *model, const bool *is_free)
{
    Matrix *basis = matrix_new(pool, model->factor_count, model->factor_count);
    size_t components[MAX_FACTORS], component_count = 0, count = 0;
    for (size_t f = 0; f < model->factor_count; f++) {
        if (!is_numeric(model, f) || (is_free && !is_free[f]))
            continue;
        if (model_get_factor_kind(model, f) == FACTOR_CONTINUOUS) {
            AT(basis, f, count++) = 1;
            continue;
        }
        /* Helmert's contrast of this component with the earlier ones */
        const double earlier = (double)component_count, norm = sqrt(earlier * (earlier + 1));
        for (size_t c = 0; c < component_count; c++)
            AT(basis, components[c], count) = 1 / norm;
        if (component_count)
            AT(basis, f, count++) = -earlier / norm;
        components[component_count++] = f;
    }
    basis->size2 = count;
    return basis;
}
