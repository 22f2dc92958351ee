#include "factorial/model/linear_model.h"

#include "base/random.h"
#include "factorial/model/region_moments.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

size_t term_count_repeats(const ModelTerm *term)
{
    size_t count = 0;
    for (size_t i = 1; i < term->order; i++)
        count += term->factors[i] == term->factors[i - 1];
    return count;
}

size_t term_get_degree(const ModelTerm *term, size_t factor)
{
    size_t degree = 0;
    for (size_t i = 0; i < term->order; i++)
        degree += term->factors[i] == factor;
    return degree;
}

size_t model_count_term_factors(const LinearModel *model, const ModelTerm *term, FactorKind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < term->order; i++)
        count += model_get_factor_kind(model, term->factors[i]) == kind;
    return count;
}

size_t model_get_last_component(const LinearModel *model)
{
    size_t factor = model->factor_count - 1;
    while (model_get_factor_kind(model, factor) != FACTOR_COMPONENT)
        factor--;
    return factor;
}

static int compare_terms(const void *left, const void *right)
{
    const ModelTerm *a = left, *b = right;
    if (a->order != b->order)
        return a->order - b->order;
    const int repeats = (int)term_count_repeats(a) - (int)term_count_repeats(b);
    return repeats ? repeats : memcmp(a->factors, b->factors, a->order);
}

static bool check_factors(const uint8_t *levels, size_t count, Error *error)
{
    if (count < 1 || count > MAX_FACTORS)
        return FAIL(error, "a model takes 1 to %d factors, not %zu", MAX_FACTORS, count);
    for (size_t f = 0; f < count; f++)
        if (levels[f] < 2 || levels[f] > MAX_LEVELS)
            return FAIL(error, "a factor takes 2 to %d levels, not %d", MAX_LEVELS, levels[f]);
    return true;
}

static bool check_terms(const LinearModel *model, const ModelTerm *terms, size_t count,
                        Error *error)
{
    for (const ModelTerm *term = terms; term < terms + count; term++) {
        if (term->order > MAX_TERM_ORDER)
            return FAIL(error, "an interaction takes at most %d factors", MAX_TERM_ORDER);
        for (size_t i = 0; i < term->order; i++)
            if (term->factors[i] >= model->factor_count ||
                (i && term->factors[i] < term->factors[i - 1]) ||
                term_get_degree(term, term->factors[i]) >
                    (model_get_factor_kind(model, term->factors[i]) == FACTOR_CATEGORICAL
                         ? 1
                         : MAX_DEGREE))
                return FAIL(error, "a term must list different factors of the model, in order");
    }
    return true;
}

size_t term_count_parameters(const uint8_t *levels, const ModelTerm *term)
{
    size_t size = 1;
    for (size_t i = 0; i < term->order; i++)
        size *= levels[term->factors[i]] - 1U;
    return size;
}

static const Region *copy_region(Pool *pool, const Region *region, size_t factor_count)
{
    Region *copy = COPY(pool, Region, region, 1);
    copy->ranges = COPY(pool, FactorRange, region->ranges, factor_count);
    copy->constraints = COPY(pool, LinearConstraint, region->constraints, region->constraint_count);
    return copy;
}

/* Whether `term` is redundant beside the `count` sorted `terms`, as the proportions sum to 1. */
static bool is_implied_by_mixture(const LinearModel *model, const ModelTerm *term,
                                  const ModelTerm *terms, size_t count)
{
    if (!model_has_mixture(model) || !term->order)
        return false;
    if (model_count_term_factors(model, term, FACTOR_COMPONENT))
        return term->order == 1 && term->factors[0] == model_get_last_component(model);
    for (size_t f = 0; f < model->factor_count; f++) {
        ModelTerm product = *term;
        if (model_get_factor_kind(model, f) == FACTOR_COMPONENT &&
            !(term_add_factor(&product, f) &&
              bsearch(&product, terms, count, sizeof product, compare_terms)))
            return false;
    }
    return true;
}

const LinearModel *linear_model_new_in_region(Pool *pool, const uint8_t *levels,
                                              size_t factor_count, const Region *region,
                                              const ModelTerm *terms, size_t term_count,
                                              Error *error)
{
    LinearModel model = {.factor_count = factor_count,
                         .run_size = compute_run_size(factor_count, region != nullptr),
                         .region = region};
    if (!check_factors(levels, factor_count, error) ||
        (term_count && !check_terms(&model, terms, term_count, error)))
        return nullptr;
    ModelTerm *sorted = NEW(pool, ModelTerm, term_count + 1 + (region ? region->component_count : 0));
    size_t total = 1, count = 0;
    for (size_t t = 0; t < term_count; t++, total++) {
        sorted[total].order = terms[t].order;
        memcpy(sorted[total].factors, terms[t].factors, terms[t].order);
    }
    for (size_t f = 0; f < factor_count; f++)
        if (model_get_factor_kind(&model, f) == FACTOR_COMPONENT)
            term_add_factor(&sorted[total++], f);
    qsort(sorted, total, sizeof *sorted, compare_terms);

    size_t *offsets = NEW(pool, size_t, total + 1);
    for (size_t t = 0; t < total; t++) {
        if ((count && compare_terms(&sorted[t], &sorted[count - 1]) == 0) ||
            is_implied_by_mixture(&model, &sorted[t], sorted + t, total - t))
            continue;
        sorted[count] = sorted[t];
        offsets[count + 1] = offsets[count] + term_count_parameters(levels, &sorted[t]);
        if (offsets[++count] > MAX_PARAMETERS) {
            error_set(error, "these terms have more than %d parameters; use fewer interactions",
                      MAX_PARAMETERS);
            return nullptr;
        }
    }
    model.levels = COPY(pool, uint8_t, levels, factor_count);
    model.term_count = count;
    model.terms = sorted;
    model.term_offsets = offsets;
    model.parameter_count = offsets[count];
    model.region = region ? copy_region(pool, region, factor_count) : nullptr;
    return COPY(pool, LinearModel, &model, 1);
}

const LinearModel *linear_model_new(Pool *pool, const uint8_t *levels, size_t factor_count,
                                    const ModelTerm *terms, size_t term_count, Error *error)
{
    return linear_model_new_in_region(pool, levels, factor_count, nullptr, terms, term_count,
                                      error);
}

const LinearModel *model_replace_terms(Pool *pool, const LinearModel *model, const ModelTerm *terms,
                                       size_t term_count, Error *error)
{
    return linear_model_new_in_region(pool, model->levels, model->factor_count, model->region,
                                      terms, term_count, error);
}

static bool is_redundant_power(const LinearModel *model, const ModelTerm *term)
{
    const size_t degree = model_count_term_factors(model, term, FACTOR_COMPONENT);
    for (size_t i = 1; i < term->order; i++)
        if (term->factors[i] == term->factors[i - 1] &&
            model_get_factor_kind(model, term->factors[i]) == FACTOR_COMPONENT &&
            !(degree == 3 && i == 1))
            return true;
    return false;
}

static const LinearModel *extend_model(Pool *pool, const LinearModel *model, size_t order,
                                       bool has_powers, Error *error)
{
    SCOPED_POOL(scratch);
    /* Listing stops above the limit, which linear_model_new then reports. A mixture makes at most
     * three quarters of the listed terms redundant. */
    const size_t capacity = (model_has_mixture(model) ? 4 : 1) * MAX_PARAMETERS + 1;
    ModelTerm *terms = NEW(scratch, ModelTerm, capacity + model->term_count);
    size_t count = 1, kept = 0;
    for (size_t t = 0; t < count && terms[t].order < order; t++) {
        const size_t last = t ? terms[t].factors[terms[t].order - 1] : 0;
        const bool repeats =
            !t || (has_powers && model_get_factor_kind(model, last) != FACTOR_CATEGORICAL);
        for (size_t f = last + !repeats; f < model->factor_count && count < capacity; f++) {
            terms[count] = terms[t];
            term_multiply(&terms[count++], f);
        }
    }
    for (size_t t = 0; t < count; t++)
        if (!is_redundant_power(model, &terms[t]))
            terms[kept++] = terms[t];
    for (size_t t = 0; t < model->term_count; t++)
        terms[kept++] = model->terms[t];
    return model_replace_terms(pool, model, terms, kept, error);
}

const LinearModel *model_extend_to_order(Pool *pool, const LinearModel *model, size_t order,
                                         Error *error)
{
    return extend_model(pool, model, order, false, error);
}

const LinearModel *model_extend_to_degree(Pool *pool, const LinearModel *model, size_t degree,
                                          Error *error)
{
    return extend_model(pool, model, degree, true, error);
}

bool model_is_polynomial(const LinearModel *model)
{
    for (size_t t = 1; model->region && t < model->term_count; t++)
        if (term_count_repeats(&model->terms[t]))
            return true;
    return model_has_mixture(model);
}

/* Replaces the `size` values of `block` by their Kronecker product with a factor's contrasts.
 * Adding 0 turns a product of -0 into 0, which is what users see of X. */
static void multiply_by_contrast(double *block, size_t size, size_t width, const double *contrasts)
{
    for (size_t i = size; i-- > 0;) {
        const double value = block[i];
        for (size_t j = 0; j < width; j++)
            block[i * width + j] = value * contrasts[j] + 0.0;
    }
}

void model_compute_point_row(const LinearModel *model, const double *point, double *row)
{
    for (size_t t = 0; t < model->term_count; t++) {
        const ModelTerm *term = &model->terms[t];
        double *block = row + model->term_offsets[t];
        block[0] = 1;
        for (size_t i = 0, size = 1; i < term->order; i++) {
            const size_t factor = term->factors[i], width = model->levels[factor] - 1U;
            multiply_by_contrast(
                block, size, width,
                model_get_factor_kind(model, factor) == FACTOR_CATEGORICAL
                    ? model_get_basis(model, factor)->contrasts[(size_t)point[factor]]
                    : &point[factor]);
            size *= width;
        }
    }
}

void model_compute_row(const LinearModel *model, const uint8_t *run, double *row)
{
    if (model->region) {
        double point[MAX_FACTORS];
        model_decode_run(model, run, point);
        model_compute_point_row(model, point, row);
        return;
    }
    for (size_t t = 0; t < model->term_count; t++) {
        const ModelTerm *term = &model->terms[t];
        double *block = row + model->term_offsets[t];
        if (model_get_term_size(model, t) == 1) { /* all factors have two levels */
            int parity = 0;
            for (size_t i = 0; i < term->order; i++)
                parity ^= run[term->factors[i]];
            block[0] = basis_multiply_two_level_contrasts(parity);
            continue;
        }
        block[0] = 1;
        for (size_t i = 0, size = 1; i < term->order; i++) {
            const size_t factor = term->factors[i], width = model->levels[factor] - 1U;
            multiply_by_contrast(block, size, width,
                                 model_get_basis(model, factor)->contrasts[run[factor]]);
            size *= width;
        }
    }
}

Matrix *model_compute_matrix(Pool *pool, const LinearModel *model, Runs runs)
{
    Matrix *x = matrix_new(pool, runs.count, model->parameter_count);
    for (size_t r = 0; r < runs.count; r++)
        model_compute_row(model, model_get_run(model, runs, r), &AT(x, r, 0));
    return x;
}

void model_decode_parameter(const LinearModel *model, size_t term, size_t parameter,
                            uint8_t *levels)
{
    size_t quotient = parameter - model->term_offsets[term];
    for (size_t i = model->terms[term].order; i-- > 0;) {
        const size_t width = model->levels[model->terms[term].factors[i]] - 1U;
        levels[i] = (uint8_t)(quotient % width);
        quotient /= width;
    }
}

void model_get_parameter_slots(const LinearModel *model, size_t term, size_t parameter,
                               uint8_t *slots)
{
    uint8_t levels[MAX_TERM_ORDER];
    model_decode_parameter(model, term, parameter, levels);
    for (size_t f = 0; f < model->factor_count; f++)
        slots[f] = model->levels[f] - 1;
    for (size_t i = 0; i < model->terms[term].order; i++)
        slots[model->terms[term].factors[i]] = levels[i];
}

void model_draw_run(const LinearModel *model, const gsl_rng *rng, uint8_t *run)
{
    for (size_t f = 0; f < model->factor_count; f++)
        run[f] = (uint8_t)random_draw_index(rng, model->levels[f]);
}

double model_compute_contrast_moment(const LinearModel *model, size_t term, size_t a, size_t b)
{
    uint8_t left[MAX_TERM_ORDER] = {}, right[MAX_TERM_ORDER] = {};
    model_decode_parameter(model, term, a, left);
    model_decode_parameter(model, term, b, right);
    double moment = 1;
    for (size_t i = 0; i < model->terms[term].order; i++)
        moment *= model_get_basis(model, model->terms[term].factors[i])->moments[left[i]][right[i]];
    return moment;
}

/* The mean of x^exponent for a numeric factor's coordinate x, uniform on its range. */
static double compute_power_moment(const LinearModel *model, size_t factor, size_t exponent)
{
    const FactorRange range = model->region->ranges[factor];
    const double power = (double)exponent + 1;
    if (range.kind == FACTOR_CONTINUOUS)
        return exponent % 2 ? 0 : 1 / power;
    const double low = model_code_setting(model, factor, range.low),
                 high = model_code_setting(model, factor, range.high);
    return (pow(high, power) - pow(low, power)) / (power * (high - low));
}

/* The mean of the product of columns `a` of term `s` and `b` of term `t`. */
static double compute_column_moment(const LinearModel *model, size_t s, size_t a, size_t t,
                                    size_t b)
{
    const ModelTerm *left = &model->terms[s], *right = &model->terms[t];
    uint8_t left_levels[MAX_TERM_ORDER] = {}, right_levels[MAX_TERM_ORDER] = {};
    model_decode_parameter(model, s, a, left_levels);
    model_decode_parameter(model, t, b, right_levels);
    double moment = 1;
    for (size_t i = 0, j = 0; moment != 0 && (i < left->order || j < right->order);) {
        const bool takes_left =
            j == right->order || (i < left->order && left->factors[i] < right->factors[j]);
        const size_t factor = takes_left ? left->factors[i] : right->factors[j];
        const size_t left_degree = term_get_degree(left, factor),
                     right_degree = term_get_degree(right, factor);
        if (model_get_factor_kind(model, factor) != FACTOR_CATEGORICAL)
            moment *= compute_power_moment(model, factor, left_degree + right_degree);
        else
            moment *= left_degree == right_degree
                          ? model_get_basis(model, factor)->moments[left_levels[i]][right_levels[j]]
                          : 0;
        i += left_degree;
        j += right_degree;
    }
    return moment;
}

/* Categorical terms are orthogonal to each other. */
Matrix *model_compute_box_moments(Pool *pool, const LinearModel *model)
{
    Matrix *moments = matrix_new(pool, model->parameter_count, model->parameter_count);
    const size_t *offsets = model->term_offsets;
    for (size_t s = 0; s < model->term_count; s++)
        for (size_t a = offsets[s]; a < offsets[s + 1]; a++)
            for (size_t t = model->region ? 0 : s; t <= s; t++)
                for (size_t b = offsets[t]; b < offsets[t + 1] && b <= a; b++)
                    AT(moments, a, b) = AT(moments, b, a) =
                        compute_column_moment(model, s, a, t, b);
    return moments;
}

Matrix *model_compute_moments(Pool *pool, const LinearModel *model)
{
    return model_has_mixture(model) || (model->region && model->region->constraint_count)
               ? region_compute_moments(pool, model)
               : model_compute_box_moments(pool, model);
}

size_t model_find_term(const LinearModel *model, const ModelTerm *term)
{
    const ModelTerm *found =
        bsearch(term, model->terms, model->term_count, sizeof *term, compare_terms);
    return found ? (size_t)(found - model->terms) : model->term_count;
}

bool term_add_factor(ModelTerm *term, size_t factor)
{
    return !term_get_degree(term, factor) && term_multiply(term, factor);
}

bool term_multiply(ModelTerm *term, size_t factor)
{
    if (term->order == MAX_TERM_ORDER || term_get_degree(term, factor) == MAX_DEGREE)
        return false;
    size_t index = term->order++;
    for (; index && term->factors[index - 1] > factor; index--)
        term->factors[index] = term->factors[index - 1];
    term->factors[index] = (uint8_t)factor;
    return true;
}

bool contains_term(const ModelTerm *outer, const ModelTerm *inner)
{
    for (size_t i = 0; i < inner->order; i++)
        if (term_get_degree(outer, inner->factors[i]) < term_get_degree(inner, inner->factors[i]))
            return false;
    return true;
}

bool model_are_exchangeable(const LinearModel *model, size_t a, size_t b)
{
    if (model->region || model->levels[a] != model->levels[b])
        return false;
    for (size_t t = 0; t < model->term_count; t++) {
        const ModelTerm *term = &model->terms[t];
        const bool has_a = memchr(term->factors, (int)a, term->order);
        if (has_a == (memchr(term->factors, (int)b, term->order) != nullptr))
            continue;
        ModelTerm image = {};
        for (size_t i = 0; i < term->order; i++)
            term_add_factor(&image, term->factors[i] == a   ? b
                                    : term->factors[i] == b ? a
                                                            : term->factors[i]);
        if (model_find_term(model, &image) == model->term_count)
            return false;
    }
    return true;
}

size_t model_count_cells(const LinearModel *model)
{
    size_t count = 1;
    for (size_t f = 0; f < model->factor_count; f++)
        if (__builtin_mul_overflow(count, model->levels[f], &count))
            return SIZE_MAX;
    return count;
}

size_t model_encode_cell(const LinearModel *model, const uint8_t *run)
{
    size_t cell = 0;
    for (size_t f = 0; f < model->factor_count; f++)
        cell = cell * model->levels[f] + run[f];
    return cell;
}

void model_decode_cell(const LinearModel *model, size_t cell, uint8_t *run)
{
    for (size_t f = model->factor_count; f-- > 0;) {
        run[f] = (uint8_t)(cell % model->levels[f]);
        cell /= model->levels[f];
    }
}

Runs build_full_factorial(Pool *pool, const LinearModel *model)
{
    const size_t count = model_count_cells(model);
    uint8_t *levels = NEW(pool, uint8_t, count * model->factor_count);
    for (size_t cell = 0; cell < count; cell++)
        model_decode_cell(model, cell, levels + cell * model->factor_count);
    return (Runs){count, levels};
}

const LinearModel *copy_linear_model(Pool *pool, const LinearModel *model)
{
    return model_replace_terms(pool, model, model->terms, model->term_count, nullptr);
}
