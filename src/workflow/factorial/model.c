#include "workflow/factorial/model.h"

#include "base/hash.h"
#include "factorial/analysis/effects.h"
#include "factorial/analysis/mixed_model.h"
#include "study/design_inputs.h"
#include "study/factorial_plots.h"

#include <math.h>
#include <string.h>

/* A less probable alias fits within the tail of a 95% interval. */
static constexpr double MIN_ALIAS_PROBABILITY = 0.025;

bool require_factors(const FactorialStudy *study, Error *error)
{
    return study->layout || FAIL(error, "there are no factors yet; name them, as in "
                                        "`factors A:2 B:3`, or `load` an experiment");
}

bool require_categorical(const FactorialStudy *study, const char *command, Error *error)
{
    return !factors_have_region(study->factors) ||
           FAIL(error,
                "`%s` needs categorical factors, but the study has continuous factors or a mixture",
                command);
}

bool require_observations(const FactorialStudy *study, Error *error)
{
    return study->data.runs.count ||
           FAIL(error, "there are no observations yet; `load` an experiment, or `observe` the "
                       "results of a design");
}

bool get_transformed_data(Pool *pool, const FactorialStudy *study, Observations *observations,
                          Error *error)
{
    const FactorialData *data = &study->data;
    *observations = (Observations){data->runs, data->blocks, data->values};
    if (!study->settings.logarithmic)
        return true;
    double *logs = NEW(pool, double, data->runs.count);
    for (size_t r = 0; r < data->runs.count; r++) {
        if (data->values[r] <= 0)
            return FAIL(error,
                        "observation %zu is %s, which has no logarithm; `set transform=none`",
                        r + 1, format_number_exact(data->values[r]).text);
        logs[r] = log(data->values[r]);
    }
    observations->values = logs;
    return true;
}

static uint64_t hash_fit_inputs(const FactorialStudy *study)
{
    const LinearModel *model = study->layout;
    const FactorialData *data = &study->data;
    const size_t n = data->runs.count;
    uint64_t key =
        hash_word(hash_effect_prior(&study->prior), (uint64_t)study->settings.logarithmic);
    key = hash_word(key, (uint64_t)study->settings.noise_known);
    key = hash_plot_names(hash_word(key, (uint64_t)study->settings.random_blocks), data);
    key = hash_bytes(key, &study->settings.noise, sizeof(double));
    key = model_hash_region(hash_bytes(key, model->levels, model->factor_count), model);
    key = hash_bytes(key, model->terms, model->term_count * sizeof(ModelTerm));
    if (n)
        key = hash_bytes(hash_bytes(key, data->values, n * sizeof(double)), data->runs.levels,
                         n * model->run_size);
    return data->blocks ? hash_bytes(key, data->blocks, n * sizeof *data->blocks) : key;
}

const EffectPosterior *compute_study_posterior(Pool *pool, const FactorialStudy *study,
                                               const LeastSquares *fit)
{
    const FactorialSettings *settings = &study->settings;
    const bool estimated =
        !settings->noise_known && residuals_contradict_noise(fit, settings->noise);
    return posterior_new(pool, fit, &study->prior, estimated ? NAN : settings->noise);
}

const EffectPosterior *fit_study_posterior(Pool *pool, const FactorialStudy *study,
                                           Observations observations, Monitor *monitor,
                                           Error *error)
{
    const FactorialSettings *settings = &study->settings;
    const LinearModel *model = copy_linear_model(pool, study->layout);
    const LeastSquares *fit =
        study->data.plots || (study->data.blocks && settings->random_blocks)
            ? mixed_model_fit(pool, model, observations,
                              factorial_group_observations(pool, study, observations.runs.count),
                              (NoiseAssumption){settings->noise, settings->noise_known}, monitor,
                              error)
            : least_squares_fit(pool, model, observations, monitor, error);
    return fit ? compute_study_posterior(pool, study, fit) : nullptr;
}

const EffectPosterior *factorial_get_cached_fit(Workspace *workspace, const FactorialStudy *study,
                                                Error *error)
{
    if (!require_factors(study, error))
        return nullptr;
    const uint64_t key = hash_fit_inputs(study);
    const EffectPosterior *posterior = cache_get(&workspace->fits[MODEL_FACTORIAL], key);
    if (posterior || !monitor_report_progress(&workspace->monitor, "fitting", 0, error))
        return posterior;
    Pool *pool = pool_new();
    Observations observations;
    if (!get_transformed_data(pool, study, &observations, error) ||
        !(posterior = fit_study_posterior(pool, study, observations, &workspace->monitor, error))) {
        pool_free(pool);
        return nullptr;
    }
    cache_put(&workspace->fits[MODEL_FACTORIAL], key, pool, posterior);
    return posterior;
}

const EffectPosterior *call_get_posterior(Call *call)
{
    return factorial_get_cached_fit(call->workspace, &call->study->factorial, call->error);
}

const EffectPosterior *call_get_data_posterior(Call *call)
{
    return require_observations(&call->study->factorial, call->error) ? call_get_posterior(call)
                                                                      : nullptr;
}

bool promote_to_quadratic(Pool *pool, FactorialStudy *study)
{
    if (!study->layout->region || study->terms != TERMS_MAIN || study->has_chosen_terms ||
        study->prior.kind == PRIOR_COVARIANCE)
        return false;
    SCOPED_POOL(scratch);
    const FactorialData *data = &study->data;
    const LinearModel *model =
        factors_build_model(scratch, study->factors, TERMS_QUADRATIC, nullptr, 0, nullptr);
    if (!model || model->parameter_count >= data->runs.count)
        return false;
    const LeastSquares *fit = least_squares_fit(
        scratch, model, (Observations){data->runs, data->blocks, data->values}, nullptr, nullptr);
    if (fit->cholesky.rank < model->parameter_count || !fit->residual.df)
        return false;
    if (data->plots) {
        const Strata strata =
            summarize_design_strata(scratch, model, data->runs,
                                    factorial_group_observations(scratch, study, data->runs.count));
        const StratumAnalysis analysis = strata_analyze(scratch, &strata);
        if (!analysis.residual_df[STRATUM_RUN] || !analysis.residual_df[STRATUM_PLOT])
            return false;
    }
    study->terms = TERMS_QUADRATIC;
    study->layout = copy_linear_model(pool, model);
    return true;
}

double back_transform(const FactorialStudy *study, double value)
{
    return study->settings.logarithmic ? exp(value) : value;
}

FactorialAnalysis prepare_analysis(Call *call, const EffectPosterior *posterior, double level)
{
    const FactorialData *data = &call->study->factorial.data;
    const Observations runs = {data->runs, data->blocks, nullptr};
    return (FactorialAnalysis){posterior, find_omitted_aliases(call->scratch, posterior->fit, runs),
                               level, .quantile = noise_compute_quantile(posterior->noise, level)};
}

FactorialAnalysis prepare_predictions(Call *call, const EffectPosterior *posterior, double level)
{
    FactorialAnalysis analysis = prepare_analysis(call, posterior, level);
    analysis.mixture = build_alias_mixture(call->scratch, posterior, analysis.aliases);
    return analysis;
}

double compute_margin(const FactorialAnalysis *analysis, PosteriorEstimate estimate)
{
    return estimate.sd *
           (estimate.df > 0
                ? noise_compute_quantile((NoiseEstimate){.df = estimate.df}, analysis->level)
                : analysis->quantile);
}

/* The half-width of the interval of a new run whose mean is `estimate`. */
static double compute_prediction_margin(const FactorialAnalysis *analysis,
                                        PosteriorEstimate estimate)
{
    const MixedFit *mixed = analysis->posterior->fit->mixed;
    const NoiseEstimate noise =
        mixed ? mixed_get_total_variance(mixed) : analysis->posterior->noise;
    const double variance = estimate.sd * estimate.sd, total = variance + noise.variance;
    /* The two variances are estimated from the same mean squares, so their relative errors add. */
    if (estimate.df > 0)
        estimate.df =
            pow(total / (variance / sqrt(estimate.df) + noise.variance / sqrt(noise.df)), 2);
    estimate.sd = sqrt(total);
    return compute_margin(analysis, estimate);
}

Prediction predict_run(const FactorialStudy *study, const FactorialAnalysis *analysis,
                       const uint8_t *run)
{
    const EffectPosterior *posterior = analysis->posterior;

    const PosteriorEstimate estimate = estimate_marginal_mean(posterior, run);
    const bool is_complete = !memchr(run, ANY_LEVEL, study->factors.count);
    const double margin = compute_margin(analysis, estimate);
    const double prediction_margin =
        is_complete ? compute_prediction_margin(analysis, estimate) : NAN;
    const AliasShift shift =
        compute_alias_shift(&analysis->mixture, posterior->mean, run, MIN_ALIAS_PROBABILITY);
    const double lower = estimate.mean + shift.lower, upper = estimate.mean + shift.upper;
    return (Prediction){
        {back_transform(study, estimate.mean), estimate.sd, back_transform(study, lower - margin),
         back_transform(study, upper + margin), back_transform(study, lower - prediction_margin),
         back_transform(study, upper + prediction_margin)}};
}
