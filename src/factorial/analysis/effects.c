#include "factorial/analysis/effects.h"

#include <math.h>
#include <string.h>

static size_t count_reported_levels(const LinearModel *model, const ModelTerm *term, size_t i)
{
    const size_t levels = model->levels[term->factors[i]];
    return levels == 2 ? 1 : levels;
}

static size_t count_effects(const LinearModel *model, const ModelTerm *term)
{
    size_t count = 1;
    for (size_t i = 0; i < term->order; i++)
        count *= count_reported_levels(model, term, i);
    return count;
}

Effects effects_list(Pool *pool, const LinearModel *model)
{
    size_t total = 0;
    for (size_t t = 0; t < model->term_count; t++)
        total += count_effects(model, &model->terms[t]);
    Effect *effects = NEW(pool, Effect, total), *effect = effects;
    const bool is_polynomial = model_is_polynomial(model);
    for (size_t t = 0; t < model->term_count; t++) {
        const ModelTerm *term = &model->terms[t];
        const size_t count = count_effects(model, term);
        for (size_t e = 0; e < count; e++, effect++) {
            *effect = (Effect){.term = t, .high_minus_low = t && count == 1 && !is_polynomial};
            for (size_t i = term->order, quotient = e; i-- > 0;) {
                const size_t level_count = count_reported_levels(model, term, i);
                effect->levels[i] = level_count == 1 ? 1 : (uint8_t)(quotient % level_count);
                quotient /= level_count;
            }
        }
    }
    return (Effects){total, effects};
}

/* `offsets` receives the two term offsets of the result. */
static LinearModel select_term(const LinearModel *model, size_t term, size_t *offsets)
{
    LinearModel single_term = *model;
    single_term.term_count = 1;
    single_term.terms = &model->terms[term];
    single_term.term_offsets = offsets;
    offsets[0] = 0;
    offsets[1] = single_term.parameter_count = model_get_term_size(model, term);
    return single_term;
}

size_t compute_term_row(const LinearModel *model, size_t term, const uint8_t *run, double *row)
{
    size_t offsets[2];
    const LinearModel single_term = select_term(model, term, offsets);
    model_compute_row(&single_term, run, row);
    return single_term.parameter_count;
}

/* Writes `effect` as `weights` on its term's parameters. Returns their count. */
static size_t compute_effect_weights(const LinearModel *model, const Effect *effect,
                                     double *weights)
{
    const ModelTerm *term = &model->terms[effect->term];
    double point[MAX_FACTORS];
    for (size_t i = 0; i < term->order; i++)
        point[term->factors[i]] = effect->levels[i]; /* 1 for a numeric factor */
    size_t offsets[2];
    const LinearModel single_term = select_term(model, effect->term, offsets);
    model_compute_point_row(&single_term, point, weights);
    if (effect->high_minus_low)
        weights[0] *= 2;
    return single_term.parameter_count;
}

PosteriorEstimate effect_estimate(const EffectPosterior *posterior, const Effect *effect)
{
    double weights[MAX_PARAMETERS];
    const size_t count = compute_effect_weights(posterior->model, effect, weights);
    return posterior_estimate_contrast(posterior, posterior->model->term_offsets[effect->term],
                                       weights, count);
}

double effect_compute_value(const LinearModel *model, const Effect *effect, const double *u)
{
    double weights[MAX_PARAMETERS];
    const size_t count = compute_effect_weights(model, effect, weights);
    return cblas_ddot((int)count, weights, 1, u + model->term_offsets[effect->term], 1);
}

double effect_compute_sd(const LinearModel *model, const Effect *effect, const Matrix *covariance)
{
    double weights[MAX_PARAMETERS], variance = 0;
    const size_t count = compute_effect_weights(model, effect, weights);
    const size_t first = model->term_offsets[effect->term];
    if (isinf(AT(covariance, first, first)))
        return INFINITY;
    for (size_t i = 0; i < count; i++)
        if (weights[i] != 0)
            variance += weights[i] *
                        cblas_ddot((int)count, weights, 1, &AT(covariance, first + i, first), 1);
    return sqrt(variance);
}

/* Averaging over a factor zeroes every term that contains it. */
void compute_marginal_row(const LinearModel *model, const uint8_t *run, double *row)
{
    uint8_t concrete_run[MAX_RUN_SIZE];
    memcpy(concrete_run, run, model->run_size);
    for (size_t f = 0; f < model->factor_count; f++)
        concrete_run[f] = run[f] == ANY_LEVEL ? 0 : run[f];
    model_compute_row(model, concrete_run, row);
    for (size_t t = 1; t < model->term_count; t++)
        for (size_t i = 0; i < model->terms[t].order; i++)
            if (run[model->terms[t].factors[i]] == ANY_LEVEL)
                memset(row + model->term_offsets[t], 0,
                       model_get_term_size(model, t) * sizeof *row);
}

PosteriorEstimate estimate_marginal_mean(const EffectPosterior *posterior, const uint8_t *run)
{
    double row[MAX_PARAMETERS];
    compute_marginal_row(posterior->model, run, row);
    return posterior_estimate_contrast(posterior, 0, row, posterior->model->parameter_count);
}
