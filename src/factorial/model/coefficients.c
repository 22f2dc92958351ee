#include "factorial/model/coefficients.h"

#include "base/hash.h"
#include "stats/semidefinite.h"

/* The parameter of the term with the factors of `term` and `factor`; 0 if `model` lacks it. */
static size_t find_product_parameter(const LinearModel *model, ModelTerm term, size_t factor)
{
    term_multiply(&term, factor);
    const size_t t = model_find_term(model, &term);
    return t < model->term_count ? model->term_offsets[t] : 0;
}

/* On the simplex, 2 x_i^2 x_j = x_i x_j (x_i - x_j) + x_i x_j - the sum over k of x_i x_j x_k.
 * Applies that to term `t`, if it is x_i^2 x_j with i < j and the model has the other terms. */
static bool convert_cubic_term(const LinearModel *model, size_t t, Matrix *weights)
{
    const ModelTerm *term = &model->terms[t];
    const uint8_t i = term->factors[0], j = term->factors[2];
    if (term->order != 3 || model_count_term_factors(model, term, FACTOR_COMPONENT) != 3 ||
        term->factors[1] != i || j == i)
        return false;
    size_t rows[MAX_FACTORS] = {find_product_parameter(model, (ModelTerm){1, {i}}, j)}, count = 1;
    for (size_t k = 0; k < model->factor_count; k++)
        if (k != i && k != j && model_get_factor_kind(model, k) == FACTOR_COMPONENT)
            rows[count++] = find_product_parameter(model, (ModelTerm){2, {i, j}}, k);
    for (size_t r = 0; r < count; r++)
        if (!rows[r])
            return false;
    const size_t column = model->term_offsets[t];
    for (size_t r = 0; r < count; r++)
        AT(weights, rows[r], column) = r ? -0.5 : 0.5;
    AT(weights, column, column) = 0.5;
    return true;
}

/* The general mean becomes the last component's coefficient, and moves to that factor's position
 * among the linear terms. */
static void convert_to_scheffe(const LinearModel *model, Coefficient *items, Matrix *weights)
{
    const size_t last = model_get_last_component(model);
    for (size_t t = 1; t < model->term_count; t++)
        items[model->term_offsets[t]].is_difference = convert_cubic_term(model, t, weights);
    const Coefficient omitted = {.term = {1, {(uint8_t)last}}};
    size_t c = 0;
    for (; c + 1 < model->parameter_count && items[c + 1].term.order == 1 &&
           items[c + 1].term.factors[0] < last;
         c++) {
        items[c] = items[c + 1];
        gsl_matrix_swap_rows(weights, c, c + 1);
        AT(weights, c, 0) =
            model_get_factor_kind(model, items[c].term.factors[0]) == FACTOR_COMPONENT;
    }
    items[c] = omitted;
}

Coefficients model_list_coded_coefficients(Pool *pool, const LinearModel *model)
{
    const size_t p = model->parameter_count;
    Coefficient *items = NEW(pool, Coefficient, p);
    Matrix *weights = matrix_new(pool, p, p);
    for (size_t t = 0; t < model->term_count; t++)
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++) {
            items[j].term = model->terms[t];
            model_decode_parameter(model, t, j, items[j].levels);
            AT(weights, j, j) = 1;
        }
    if (model_has_mixture(model))
        convert_to_scheffe(model, items, weights);
    return (Coefficients){p, items, weights};
}

Matrix *model_compute_coefficient_map(Pool *pool, const LinearModel *model)
{
    SCOPED_POOL(scratch);
    return matrix_copy(pool, model_list_coded_coefficients(scratch, model).weights);
}

/* Each numeric coordinate is slope * setting + intercept. Returns the multiplier of the product
 * that takes the intercept at the positions in the bit mask `dropped`, and writes its remaining
 * factors.
 */
static double expand_coefficient(const LinearModel *model, const Coefficient *coded,
                                 unsigned dropped, Coefficient *natural)
{
    double multiplier = 1;
    *natural = (Coefficient){.is_difference = coded->is_difference};
    for (size_t i = 0; i < coded->term.order; i++) {
        const size_t factor = coded->term.factors[i];
        const bool is_numeric = model_get_factor_kind(model, factor) != FACTOR_CATEGORICAL;
        if (dropped >> i & 1) {
            multiplier *= is_numeric ? model_code_setting(model, factor, 0) : 0;
            continue;
        }
        if (is_numeric)
            multiplier /=
                model_decode_setting(model, factor, 1) - model_decode_setting(model, factor, 0);
        natural->levels[natural->term.order] = coded->levels[i];
        natural->term.factors[natural->term.order++] = (uint8_t)factor;
    }
    return multiplier;
}

Coefficients model_list_natural_coefficients(Pool *pool, const LinearModel *model)
{
    SCOPED_POOL(scratch);
    const Coefficients coded = model_list_coded_coefficients(scratch, model);
    size_t capacity = coded.count;
    for (size_t c = 0; c < coded.count; c++)
        capacity += (size_t)1 << coded.items[c].term.order;
    Coefficient *items = NEW(scratch, Coefficient, capacity);
    InternTable index = {.pool = scratch};
    for (size_t c = 0; c < coded.count; c++) {
        items[c] = coded.items[c];
        intern_add(&index, &items[c], sizeof *items);
    }
    Matrix *weights = nullptr; /* the first pass only collects the terms */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t c = 0; c < coded.count; c++)
            for (unsigned dropped = 0; dropped < 1U << coded.items[c].term.order; dropped++) {
                Coefficient *natural = &items[index.count];
                const double multiplier =
                    expand_coefficient(model, &coded.items[c], dropped, natural);
                const size_t row = multiplier != 0 ? intern_add(&index, natural, sizeof *items) : 0;
                if (weights && multiplier != 0)
                    cblas_daxpy((int)coded.count, multiplier, &AT(coded.weights, c, 0), 1,
                                &AT(weights, row, 0), 1);
            }
        weights = weights ? weights : matrix_new(pool, index.count, coded.count);
    }
    return (Coefficients){index.count, COPY(pool, Coefficient, items, index.count), weights};
}

const double *model_solve_parameters(Pool *pool, const LinearModel *model, const double *values)
{
    const size_t p = model->parameter_count;
    if (!model_has_mixture(model))
        return COPY(pool, double, values, p);
    SCOPED_POOL(scratch);
    const Matrix *map = model_compute_coefficient_map(scratch, model);
    const Matrix column = matrix_wrap_array(COPY(scratch, double, values, p), p, 1);
    const SemidefiniteCholesky normal =
        semidefinite_factorize(scratch, matrix_new_product(scratch, "TN", map, map), 0);
    return semidefinite_solve(pool, &normal, matrix_new_product(scratch, "TN", map, &column)->data);
}
