#include "factorial/analysis/omitted_aliases.h"

#include "factorial/analysis/correlations.h"
#include "factorial/analysis/effects.h"

#include <gsl/gsl_randist.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Omitted terms join the model in batches, which keeps X'X small. */
static constexpr size_t BATCH_PARAMETERS = 256;
/* Distinct runs times parameters squared, over all batches. */
static constexpr double MAX_WORK = 4e9;
static constexpr double MIN_PROBABILITY = 0.002;
/* The fraction of a transferred effect that stays, with a random sign, to break exact ties. */
static constexpr double TIE_BREAK_FRACTION = 1e-6;

typedef struct {
    Pool *pool;
    const LeastSquares *fit;
    Observations observations;
    OmittedAliases result;
    OmittedAlias *aliases;
    size_t capacity;
    double work;
    ModelTerm terms[MAX_PARAMETERS]; /* the model's, then the batch */
    size_t term_count, parameter_count;
} AliasSearch;

/* The rows of N = (N_o N_t) span the null space of X'X for the two terms. The least squares c of
 * X_t (u + N_t' c) = 0 removes the shared contrasts from u, and N' c is the whole change. */
static const Matrix *compute_transfer(Pool *pool, const LinearModel *extended, const Matrix *gram,
                                      size_t term, size_t omitted)
{
    SCOPED_POOL(scratch);
    const size_t offset = model_get_term_size(extended, omitted),
                 size = model_get_term_size(extended, term);
    size_t *columns = NEW(scratch, size_t, offset + size);
    for (size_t j = 0; j < offset + size; j++)
        columns[j] = j < offset ? extended->term_offsets[omitted] + j
                                : extended->term_offsets[term] + j - offset;
    const Matrix *pair =
        matrix_select(scratch, gram, columns, offset + size, columns, offset + size);
    const Matrix *null = semidefinite_factorize(scratch, pair, GRAM_PIVOT_TOLERANCE).null_space;
    Matrix *transfer = matrix_new(pool, offset + size, size);
    if (null->size1) {
        const gsl_matrix_const_view own =
            gsl_matrix_const_submatrix(null, 0, offset, null->size1, size);
        const gsl_matrix_const_view own_gram =
            gsl_matrix_const_submatrix(pair, offset, offset, size, size);
        const Matrix *moments = matrix_new_product(scratch, "NN", &own.matrix, &own_gram.matrix);
        const SemidefiniteCholesky normal = semidefinite_factorize(
            scratch, matrix_new_product(scratch, "NT", moments, &own.matrix), GRAM_PIVOT_TOLERANCE);
        matrix_multiply(
            "TN", -1, null,
            matrix_new_product(scratch, "NN", semidefinite_invert(scratch, &normal), moments), 0,
            transfer);
    }
    return transfer;
}

static void add_alias(AliasSearch *search, const LinearModel *extended, const Matrix *gram,
                      size_t term, size_t omitted)
{
    if (search->result.count == search->capacity) {
        search->capacity = 2 * search->capacity + 16;
        search->aliases = RESIZE(search->pool, OmittedAlias, search->aliases, search->capacity);
    }
    const Matrix *transfer = compute_transfer(search->pool, extended, gram, term, omitted);
    const double ratio = AT(transfer, 0, 0) * get_two_level_scale(extended, term) /
                         get_two_level_scale(extended, omitted);
    search->aliases[search->result.count++] = (OmittedAlias){
        model_find_term(search->fit->model, &extended->terms[term]), extended->terms[omitted],
        transfer->size1 == 2 ? (ratio > 0) - (ratio < 0) : 0, transfer};
}

static void examine_batch(AliasSearch *search)
{
    const LinearModel *model = search->fit->model;
    if (search->term_count == model->term_count)
        return;
    SCOPED_POOL(pool);
    const LinearModel *extended =
        model_replace_terms(pool, model, search->terms, search->term_count, nullptr);
    const Matrix *gram = compute_information_matrix(pool, extended, search->observations);
    const Matrix *correlations = compute_term_correlations(pool, extended, gram);
    size_t *indices = NEW(pool, size_t, extended->term_count);
    for (size_t t = 0; t < extended->term_count; t++)
        indices[t] = model_find_term(model, &extended->terms[t]);
    for (size_t t = 1; t < extended->term_count; t++)
        for (size_t other = 1; indices[t] < model->term_count && other < extended->term_count;
             other++) {
            const double correlation = AT(correlations, t, other);
            if (indices[other] < model->term_count)
                continue;
            if (correlation >= 1) {
                add_alias(search, extended, gram, t, other);
            } else if (correlation > search->result.partial.correlation &&
                       !contains_term(&extended->terms[other], &extended->terms[t])) {
                search->result.partial.term = indices[t];
                search->result.partial.omitted = extended->terms[other];
                search->result.partial.correlation = correlation;
            }
        }
    const size_t distinct_runs = search->fit->count - search->fit->pure_error.df;
    search->work += (double)distinct_runs * pow((double)extended->parameter_count, 2);
    search->term_count = model->term_count;
    search->parameter_count = model->parameter_count;
}

static void queue_term(AliasSearch *search, ModelTerm term)
{
    const LinearModel *model = search->fit->model;
    if (search->result.truncated || model_find_term(model, &term) < model->term_count)
        return;
    size_t size = 1;
    for (size_t i = 0; i < term.order; i++)
        size *= model->levels[term.factors[i]] - 1U;
    const size_t total = search->parameter_count + size;
    if (total > MAX_PARAMETERS || total > model->parameter_count + BATCH_PARAMETERS)
        examine_batch(search);
    search->result.truncated =
        search->work > MAX_WORK || search->parameter_count + size > MAX_PARAMETERS;
    if (search->result.truncated)
        return;
    search->terms[search->term_count++] = term;
    search->parameter_count += size;
}

static int compare_aliases(const void *left, const void *right)
{
    const OmittedAlias *a = left, *b = right;
    return a->term != b->term ? (a->term > b->term) - (a->term < b->term)
                              : memcmp(&a->omitted, &b->omitted, sizeof(ModelTerm));
}

OmittedAliases find_omitted_aliases(Pool *pool, const LeastSquares *fit, Observations observations)
{
    const LinearModel *model = fit->model;
    if (!fit->count || model_has_mixture(model))
        return (OmittedAliases){};
    AliasSearch search = {pool, fit, observations, .term_count = model->term_count,
                          .parameter_count = model->parameter_count};
    memcpy(search.terms, model->terms, model->term_count * sizeof(ModelTerm));
    const size_t width = model->factor_count;
    bool three_factor = false;
    for (const ModelTerm *term = model->terms; term < model->terms + model->term_count; term++)
        three_factor |= term->order - term_count_repeats(term) > 2;
    for (size_t a = 0; a < width; a++)
        queue_term(&search, (ModelTerm){1, {(uint8_t)a}});
    for (size_t a = 0; a < width; a++)
        for (size_t b = a + 1; b < width; b++)
            queue_term(&search, (ModelTerm){2, {(uint8_t)a, (uint8_t)b}});
    for (size_t a = 0; three_factor && a < width; a++)
        for (size_t b = a + 1; b < width; b++)
            for (size_t c = b + 1; c < width; c++)
                queue_term(&search, (ModelTerm){3, {(uint8_t)a, (uint8_t)b, (uint8_t)c}});
    examine_batch(&search);
    if (search.result.count)
        qsort(search.aliases, search.result.count, sizeof *search.aliases, compare_aliases);
    search.result.items = search.aliases;
    return search.result;
}

OmittedAliases select_term_aliases(OmittedAliases aliases, size_t term)
{
    OmittedAliases selected = {};
    for (size_t i = 0; i < aliases.count && aliases.items[i].term <= term; i++)
        if (aliases.items[i].term == term && !selected.count++)
            selected.items = &aliases.items[i];
    return selected;
}

/* Effect hierarchy and heredity: low orders, and interactions of active factors, are likelier. */
static double get_prior_weight(const ModelTerm *term, const bool *active_factors)
{
    if (term->order == 1)
        return 0.41;
    double weight = 0.33 * pow(0.2, term->order - 2);
    for (size_t i = 0; i < term->order; i++)
        weight *= active_factors[term->factors[i]] ? 1 : 0.13;
    return weight;
}

static const bool *find_significant_terms(Pool *pool, const EffectPosterior *posterior)
{
    const Effects effects = effects_list(pool, posterior->model);
    const double quantile = noise_compute_quantile(posterior->noise, 0.95);
    bool *significant = NEW(pool, bool, posterior->model->term_count);
    for (const Effect *effect = effects.items + 1; effect < effects.items + effects.count;
         effect++) {
        const PosteriorEstimate estimate = effect_estimate(posterior, effect);
        significant[effect->term] |= fabs(estimate.mean) > quantile * estimate.sd;
    }
    return significant;
}

static size_t list_components(Pool *pool, const EffectPosterior *posterior, OmittedAliases aliases,
                              AliasComponent *components)
{
    const LinearModel *model = posterior->model;
    const bool *significant = find_significant_terms(pool, posterior);
    bool active_factors[MAX_FACTORS] = {};
    for (size_t t = 1; t < model->term_count && model->terms[t].order == 1; t++)
        active_factors[model->terms[t].factors[0]] = significant[t];
    size_t count = 0;
    for (size_t t = 1; t < model->term_count; t++) {
        if (!significant[t])
            continue;
        const OmittedAliases own = select_term_aliases(aliases, t);
        double total = get_prior_weight(&model->terms[t], active_factors);
        for (size_t i = 0; i < own.count; i++)
            total += get_prior_weight(&own.items[i].omitted, active_factors);
        for (size_t i = 0; i < own.count; i++)
            components[count++] = (AliasComponent){
                &own.items[i],
                .probability = get_prior_weight(&own.items[i].omitted, active_factors) / total};
    }
    return count;
}

AliasMixture build_alias_mixture(Pool *pool, const EffectPosterior *posterior,
                                 OmittedAliases aliases)
{
    const LinearModel *model = posterior->model, *extended = nullptr;
    if (!aliases.count)
        return (AliasMixture){.model = model, .extended_model = model};
    AliasComponent *components = NEW(pool, AliasComponent, aliases.count);
    size_t count = list_components(pool, posterior, aliases, components);
    ModelTerm *terms = NEW(pool, ModelTerm, model->term_count + count);
    memcpy(terms, model->terms, model->term_count * sizeof *terms);
    /* The least probable components are dropped until the extended model is within its limit. */
    for (double threshold = MIN_PROBABILITY; !extended; threshold *= 2) {
        size_t kept = 0;
        for (size_t i = 0; i < count; i++)
            if (components[i].probability >= threshold) {
                terms[model->term_count + kept] = components[i].alias->omitted;
                components[kept++] = components[i];
            }
        count = kept;
        extended = model_replace_terms(pool, model, terms, model->term_count + count, nullptr);
    }
    size_t *columns = NEW(pool, size_t, model->parameter_count);
    for (size_t t = 0; t < model->term_count; t++) {
        const size_t first = extended->term_offsets[model_find_term(extended, &model->terms[t])];
        for (size_t j = 0; j < model_get_term_size(model, t); j++)
            columns[model->term_offsets[t] + j] = first + j;
    }
    for (AliasComponent *component = components; component < components + count; component++) {
        component->term_column = columns[model->term_offsets[component->alias->term]];
        component->omitted_column =
            extended->term_offsets[model_find_term(extended, &component->alias->omitted)];
    }
    return (AliasMixture){model, extended, columns, count, components};
}

/* Returns the extended model's column for `row` of the component's transfer matrix. */
static size_t get_column(const AliasComponent *component, size_t row)
{
    const size_t offset = component->alias->transfer->size1 - component->alias->transfer->size2;
    return row < offset ? component->omitted_column + row : component->term_column + row - offset;
}

static double compute_change(const AliasMixture *mixture, const OmittedAlias *alias, size_t row,
                             const double *u)
{
    return cblas_ddot((int)alias->transfer->size2, &AT(alias->transfer, row, 0), 1,
                      u + mixture->model->term_offsets[alias->term], 1);
}

static bool starts_alias_set(const AliasMixture *mixture, size_t index)
{
    return !index || mixture->items[index].alias->term != mixture->items[index - 1].alias->term;
}

void draw_alias_coefficients(const AliasMixture *mixture, const double *u, const gsl_rng *rng,
                             double *coefficients)
{
    memset(coefficients, 0, mixture->extended_model->parameter_count * sizeof *coefficients);
    for (size_t j = 0; j < mixture->model->parameter_count; j++)
        coefficients[mixture->columns[j]] = u[j];
    double remainder = 0;
    for (size_t i = 0; i < mixture->count; i++) {
        const AliasComponent *component = &mixture->items[i];
        if (starts_alias_set(mixture, i))
            remainder = gsl_rng_uniform(rng);
        const bool chosen = remainder >= 0 && remainder < component->probability;
        remainder -= component->probability;
        for (size_t row = 0; chosen && row < component->alias->transfer->size1; row++)
            coefficients[get_column(component, row)] +=
                compute_change(mixture, component->alias, row, u) *
                (1 + gsl_ran_flat(rng, -TIE_BREAK_FRACTION, TIE_BREAK_FRACTION));
    }
}

AliasShift compute_alias_shift(const AliasMixture *mixture, const double *u, const uint8_t *run,
                               double min_probability)
{
    AliasShift total = {}, earlier_sets = {};
    if (!mixture->count)
        return total;
    double x[MAX_PARAMETERS];
    compute_marginal_row(mixture->extended_model, run, x);
    for (size_t i = 0; i < mixture->count; i++) {
        const AliasComponent *component = &mixture->items[i];
        if (starts_alias_set(mixture, i))
            earlier_sets = total;
        if (component->probability < min_probability)
            continue;
        double shift = 0;
        for (size_t row = 0; row < component->alias->transfer->size1; row++)
            shift +=
                x[get_column(component, row)] * compute_change(mixture, component->alias, row, u);
        total.lower = fmin(total.lower, earlier_sets.lower + shift);
        total.upper = fmax(total.upper, earlier_sets.upper + shift);
    }
    return total;
}
