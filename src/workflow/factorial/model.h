/* The posterior of the current factorial study. */
#pragma once

#include "context/call.h"
#include "factorial/analysis/omitted_aliases.h"

/* RNG stream ids of the commands, distinct from those of the search chains. */
typedef enum {
    STREAM_BEST = 1 << 30,
    STREAM_TRUTH,
    STREAM_RESPONSES,
    STREAM_STRATEGIES,
    STREAM_FEASIBLE,
} FactorialStream;

/* Fail, with advice, if the study has no factors or no observations, respectively. */
[[nodiscard]] bool require_factors(const FactorialStudy *study, Error *error);
[[nodiscard]] bool require_observations(const FactorialStudy *study, Error *error);

/* Fails, naming `command`, if the study has a numeric factor. */
[[nodiscard]] bool require_categorical(const FactorialStudy *study, const char *command,
                                       Error *error);

/* Estimates the noise if the residuals contradict its setting, unless noise_known is set. */
const EffectPosterior *compute_study_posterior(Pool *pool, const FactorialStudy *study,
                                               const LeastSquares *fit);

/* Fits `observations`: responses for the study's first runs, in its whole plots and blocks. */
[[nodiscard]] const EffectPosterior *fit_study_posterior(Pool *pool, const FactorialStudy *study,
                                                         Observations observations,
                                                         Monitor *monitor, Error *error);

/* Returns the posterior (the prior if there are no data), cached in the session while its inputs
 * are unchanged. Valid until the next call. */
[[nodiscard]] const EffectPosterior *
factorial_get_cached_fit(Workspace *workspace, const FactorialStudy *study, Error *error);

/* The posterior of the call's study; call_get_data_posterior also requires observations. */
[[nodiscard]] const EffectPosterior *call_get_posterior(Call *call);
[[nodiscard]] const EffectPosterior *call_get_data_posterior(Call *call);

/* Fills `observations` with the transformed data. Fails on a non-positive response under a log
 * transform. */
[[nodiscard]] bool get_transformed_data(Pool *pool, const FactorialStudy *study,
                                        Observations *observations, Error *error);

/* Replaces the default terms of a study with numeric factors by the quadratic model, if the data
 * estimate it with residual degrees of freedom. Returns whether it did. */
bool promote_to_quadratic(Pool *pool, FactorialStudy *study);

/* Maps `value` from the transformed scale to the response's. */
double back_transform(const FactorialStudy *study, double value);

/* The inputs that the reports of one command share. */
typedef struct {
    const EffectPosterior *posterior;
    OmittedAliases aliases;
    double level, quantile; /* intervals of probability `level` span `quantile` SDs on each side */
    AliasMixture mixture;   /* set only by prepare_predictions */
} FactorialAnalysis;

/* `posterior` must be that of the call's study. */
FactorialAnalysis prepare_analysis(Call *call, const EffectPosterior *posterior, double level);
FactorialAnalysis prepare_predictions(Call *call, const EffectPosterior *posterior, double level);

/* The half-width of the interval of `estimate`, on its own degrees of freedom if it has them. */
double compute_margin(const FactorialAnalysis *analysis, PosteriorEstimate estimate);

/* The credible interval of the mean and the prediction interval of a new run. All values but `sd`
 * are back-transformed. */
typedef union {
    struct {
        double mean, sd, lower, upper, run_lower, run_upper;
    };
    double values[6];
} Prediction;

/* Factors at ANY_LEVEL are averaged over. The intervals are widened by the range of the means under
 * the plausible members of the alias sets. */
Prediction predict_run(const FactorialStudy *study, const FactorialAnalysis *analysis,
                       const uint8_t *run);
