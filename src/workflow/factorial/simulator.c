#include "workflow/factorial/simulator.h"

#include "workflow/factorial/design_context.h"

#include <gsl/gsl_randist.h>
#include <math.h>

void report_unmodelled_terms(Call *call, const FactorialSimulator *simulator,
                             const LinearModel *layout)
{
    size_t omitted_count = 0;
    for (size_t t = 1; t < simulator->layout->term_count; t++)
        omitted_count +=
            model_find_term(layout, &simulator->layout->terms[t]) == layout->term_count &&
            simulator->effects[simulator->layout->term_offsets[t]] != 0;
    if (omitted_count)
        result_add_note(
            call->result,
            "The truth has %zu term%s that the model lacks, an error that no runs remove; "
            "see `terms`.",
            omitted_count, get_plural_suffix(omitted_count));
}

/* Fits the largest of the full, 2fi and main-effects models that has full rank and residual degrees
 * of freedom. */
static const LeastSquares *fit_largest_model(Call *call, Observations sample)
{
    const TermSet choices[] = {call->study->factorial.layout->region ? TERMS_QUADRATIC : TERMS_FULL,
                               TERMS_2FI, TERMS_MAIN};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        const LinearModel *layout = factors_build_model(
            call->study_pool, call->study->factorial.factors, choices[i], nullptr, 0, call->error);
        if (!layout || layout->parameter_count >= sample.runs.count)
            continue;
        const LeastSquares *fit =
            least_squares_fit(call->scratch, layout, sample, call->monitor, call->error);
        if (!fit || (fit->cholesky.rank == layout->parameter_count && fit->residual.df))
            return fit;
    }
    error_set(call->error, "these data are too few to stand in for a process: they must estimate "
                           "the main effects and the noise");
    return nullptr;
}

static bool init_from_data(Call *call, double noise, FactorialSimulator *simulator)
{
    Observations sample;
    if (!get_transformed_data(call->scratch, &call->study->factorial, &sample, call->error))
        return false;
    const LeastSquares *fit = fit_largest_model(call, sample);
    if (!fit)
        return false;
    const EffectPosterior *posterior =
        posterior_new(call->scratch, fit, &(EffectPrior){.kind = PRIOR_FLAT}, NAN);
    simulator->layout = fit->model;
    simulator->effects =
        COPY(call->study_pool, double, posterior->mean, fit->model->parameter_count);
    simulator->noise = isnan(noise) ? posterior->noise.variance : noise;
    result_add_note(call->result, "The truth is the least squares fit to %s, with %zu parameters.",
                    call->study->factorial.stages[0].source, fit->model->parameter_count);
    return true;
}

static void init_from_prior(Call *call, SimulatorOptions options, FactorialSimulator *simulator)
{
    const FactorialStudy *study = &call->study->factorial;
    const LinearModel *layout = simulator->layout = study->layout;
    const double default_noise = simulator->logarithmic ? 0.01 : 1;
    const double noise = isnan(options.noise) ? study->settings.noise : options.noise;
    simulator->noise = isnan(noise) ? default_noise : noise;
    const double sd = sqrt(simulator->noise);
    const bool use_study_prior =
        (study->prior.kind == PRIOR_SD || study->prior.kind == PRIOR_COVARIANCE) &&
        isnan(options.effect_size) && isnan(options.active_fraction);
    const EffectPrior sparse = {PRIOR_SD,
                                .sd = (isnan(options.effect_size) ? 2 : options.effect_size) * sd};
    const PriorMoments prior =
        prior_compute_moments(call->scratch, layout, use_study_prior ? &study->prior : &sparse, sd);
    const SemidefiniteCholesky reduced = semidefinite_factorize(call->scratch, prior.precision, 0);
    const gsl_rng *rng = random_new_stream(call->scratch, call->study->seed, 0, STREAM_TRUTH);
    double *u = semidefinite_draw_normal(call->study_pool, &reduced, rng, 1)->data;
    cblas_daxpy((int)layout->parameter_count, 1, prior.mean, 1, u, 1);
    if (!use_study_prior)
        sparsify_effects(layout, u, isnan(options.active_fraction) ? 0.6 : options.active_fraction,
                         rng);
    for (size_t t = 1; t < layout->term_count; t++) /* their prior is flat */
        if (model_is_blending_term(layout, &layout->terms[t]) &&
            !reduced.is_independent[layout->term_offsets[t]])
            u[layout->term_offsets[t]] = gsl_ran_gaussian(rng, 2 * sparse.sd);
    if (!reduced.is_independent[0])
        u[0] = 20 * sd;
    simulator->effects = u;
    result_add_note(call->result, use_study_prior
                                      ? "The true effects are drawn from your prior."
                                      : "The true effects are drawn at random, and some are nil.");
}

const FactorialSimulator *simulator_create(Call *call, SimulatorOptions options)
{
    const FactorialStudy *study = &call->study->factorial;
    FactorialSimulator *simulator = NEW(call->study_pool, FactorialSimulator, 1);
    simulator->logarithmic = study->settings.logarithmic;
    if (study->data.runs.count && !study->simulator)
        return init_from_data(call, options.noise, simulator) ? simulator : nullptr;
    init_from_prior(call, options, simulator);
    return simulator;
}

bool prepare_strategy_simulation(Call *call, const LinearModel *model,
                                 FactorialSimulation *simulation)
{
    const FactorialStudy *study = &call->study->factorial;
    FactorialStudy empty = {study->settings,
                            study->factors,
                            .layout = model,
                            .prior = study->prior,
                            .forbidden_count = study->forbidden_count,
                            .forbidden = study->forbidden};
    empty.settings.noise = simulation->assumed_noise = fmax(simulation->simulator->noise, 1e-100);
    empty.settings.logarithmic = simulation->simulator->logarithmic;
    if (study->prior.kind == PRIOR_FLAT) {
        empty.prior = (EffectPrior){};
        result_add_note(call->result,
                        "The automatic prior stands in for the flat one, so that early "
                        "stages have estimates.");
    }
    simulation->prior = empty.prior;
    report_unmodelled_terms(call, simulation->simulator, model);
    return build_factorial_problem(call->scratch, call->workspace, &empty, false,
                                   &simulation->problem, call->error);
}
