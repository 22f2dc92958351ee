#include "factorial/analysis/characters.h"

#include "factorial/model/fast_transform.h"
#include "factorial/model/field.h"
#include "factorial/regular/generator.h"

#include <string.h>

static double complex evaluate_character(const LinearModel *model, size_t t, size_t parameter,
                                         const uint8_t *run)
{
    const ModelTerm *term = &model->terms[t];
    uint8_t a[MAX_TERM_ORDER] = {};
    model_decode_parameter(model, t, parameter, a);
    double complex value = 1;
    for (size_t i = 0; i < term->order; i++)
        value *= field_evaluate_character(field_get(model->levels[term->factors[i]]), a[i] + 1,
                                          run[term->factors[i]]);
    return value;
}

ComplexMatrix characters_compute_phi(Pool *pool, const LinearModel *model, Runs runs)
{
    const size_t p = model->parameter_count;
    const ComplexMatrix phi = {runs.count, p, NEW(pool, double complex, runs.count * p)};
    for (size_t r = 0; r < runs.count; r++)
        for (size_t t = 0; t < model->term_count; t++)
            for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++)
                phi.cells[r * p + j] =
                    evaluate_character(model, t, j, runs.levels + r * model->factor_count);
    return phi;
}

/* The coefficient of frequency a in a factor's contrast k: the mean of contrast * conj chi_a. */
static double complex transform_contrast(const LinearModel *model, size_t factor, size_t k,
                                         uint8_t a)
{
    const FiniteField *field = field_get(model->levels[factor]);
    const FactorBasis *basis = model_get_basis(model, factor);
    double complex sum = 0;
    for (uint8_t level = 0; level < field->size; level++)
        if (basis->contrasts[level][k] != 0)
            sum += basis->contrasts[level][k] * field_evaluate_character(field, a, level);
    return conj(sum) / field->size;
}

/* For one factor, M has chi_a(l) at level l and frequency a, and its inverse has the transforms of
 * the contrasts. A term's block is the factors' product. */
static double complex compute_m_entry(const LinearModel *model, size_t t, size_t effect,
                                      size_t coefficient, bool inverse)
{
    const ModelTerm *term = &model->terms[t];
    uint8_t level[MAX_TERM_ORDER] = {}, a[MAX_TERM_ORDER] = {};
    model_decode_parameter(model, t, effect, level);
    model_decode_parameter(model, t, coefficient, a);
    double complex value = 1;
    for (size_t i = 0; i < term->order; i++) {
        const size_t factor = term->factors[i];
        value *= inverse ? transform_contrast(model, factor, level[i], a[i] + 1)
                         : field_evaluate_character(field_get(model->levels[factor]), a[i] + 1,
                                                    level[i]);
    }
    return value;
}

ComplexMatrix characters_compute_basis_change(Pool *pool, const LinearModel *model, bool inverse)
{
    const size_t p = model->parameter_count;
    const ComplexMatrix m = {p, p, NEW(pool, double complex, p * p)};
    for (size_t t = 0; t < model->term_count; t++)
        for (size_t i = model->term_offsets[t]; i < model->term_offsets[t + 1]; i++)
            for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++)
                m.cells[inverse ? j * p + i : i * p + j] = compute_m_entry(model, t, i, j, inverse);
    return m;
}

double complex *characters_convert_effects(Pool *pool, const LinearModel *model, const double *u)
{
    double complex *w = NEW(pool, double complex, model->parameter_count);
    for (size_t t = 0; t < model->term_count; t++)
        for (size_t i = model->term_offsets[t]; i < model->term_offsets[t + 1]; i++)
            for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++)
                w[j] += compute_m_entry(model, t, i, j, true) * u[i];
    return w;
}

/* The minimal H, in echelon form, such that every run is x = x_0 + rH. */
typedef struct {
    Generator generator;
    uint8_t cells[MAX_FACTORS * MAX_FACTORS], row_levels[MAX_FACTORS];
    size_t pivots[MAX_FACTORS];
} EchelonForm;

/* Writes x - x_0 - rH to `residual`, and returns r as a mixed-radix index. */
static size_t echelon_reduce(const EchelonForm *echelon, const uint8_t *origin, const uint8_t *run,
                             uint8_t *residual)
{
    const Generator *h = &echelon->generator;
    for (size_t f = 0; f < h->factor_count; f++) {
        const FiniteField *field = field_get(h->levels[f]);
        residual[f] = field->sum[run[f]][field->negative[origin[f]]];
    }
    size_t index = 0;
    for (size_t i = 0; i < h->row_count; i++) {
        const FiniteField *field = field_get(h->row_levels[i]);
        const uint8_t r = residual[echelon->pivots[i]], *row = h->cells + i * h->factor_count;
        for (size_t f = 0; f < h->factor_count; f++)
            if (row[f])
                residual[f] = field->sum[residual[f]][field->negative[field->product[r][row[f]]]];
        index = index * field->size + r;
    }
    return index;
}

/* Adds a row pivoted at the first nonzero entry of `residual`, if any. A factor with no finite
 * field gets a unit row. */
static bool echelon_extend(EchelonForm *echelon, const uint8_t *residual)
{
    Generator *h = &echelon->generator;
    size_t pivot = 0;
    while (pivot < h->factor_count && !residual[pivot])
        pivot++;
    if (pivot == h->factor_count)
        return false;
    const FiniteField *field = field_get(h->levels[pivot]);
    uint8_t *row = echelon->cells + h->row_count * h->factor_count;
    for (size_t f = pivot; field->prime && f < h->factor_count; f++)
        if (h->levels[f] == field->size)
            row[f] = field->product[residual[f]][field->inverse[residual[pivot]]];
    row[pivot] = 1;
    echelon->row_levels[h->row_count] = field->size;
    echelon->pivots[h->row_count++] = pivot;
    return true;
}

/* Returns the echelon form of `runs`, or nullptr if it would generate more than runs.count
 * combinations. */
static const EchelonForm *build_echelon_form(Pool *pool, const LinearModel *model, Runs runs)
{
    EchelonForm *echelon = NEW(pool, EchelonForm, 1);
    echelon->generator =
        (Generator){0, model->factor_count, model->levels, echelon->row_levels, echelon->cells};
    for (size_t r = 1; r < runs.count; r++) {
        uint8_t residual[MAX_FACTORS] = {};
        do {
            if (generator_count_runs(&echelon->generator) > runs.count)
                return nullptr;
            echelon_reduce(echelon, runs.levels, runs.levels + r * model->factor_count, residual);
        } while (echelon_extend(echelon, residual));
    }
    return echelon;
}

double complex *characters_transform_responses(Pool *pool, const LinearModel *model,
                                               Observations observations)
{
    const Runs runs = observations.runs;
    const EchelonForm *echelon = runs.count ? build_echelon_form(pool, model, runs) : nullptr;
    if (!echelon)
        return nullptr;
    const size_t size = generator_count_runs(&echelon->generator),
                 replicate_count = runs.count / size;
    double complex *table = NEW(pool, double complex, size);
    size_t *counts = NEW(pool, size_t, size);
    uint8_t entries[MAX_FACTORS] = {};
    for (size_t r = 0; r < runs.count; r++) {
        const size_t index =
            echelon_reduce(echelon, runs.levels, runs.levels + r * model->factor_count, entries);
        if (++counts[index] > replicate_count)
            return nullptr;
        table[index] += observations.values[r] / (double)replicate_count;
    }
    transform_apply_fourier(echelon->row_levels, echelon->generator.row_count, table);

    double complex *w = NEW(pool, double complex, model->parameter_count);
    for (size_t t = 0; t < model->term_count; t++)
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++) {
            get_parameter_frequency(model, t, j, entries);
            w[j] = table[generator_compute_image(&echelon->generator, entries)] *
                   conj(evaluate_character(model, t, j, runs.levels));
        }
    return w;
}
