#include "workflow/factorial/optimisation.h"

#include "factorial/analysis/mixed_model.h"
#include "factorial/analysis/specifications.h"
#include "study/factorial_responses.h"
#include "workflow/factorial/forbid.h"

#include <math.h>

static_assert(MAX_RESPONSES <= MAX_SURFACES);

static bool has_goal(const Call *call, size_t index)
{
    const FactorialStudy *study = &call->study->factorial;
    return (!call->names_response || index == study->current_response) &&
           factorial_get_response(study, index).goal.kind != GOAL_NONE;
}

bool has_goals(const Call *call)
{
    for (size_t k = 0; k < factorial_count_responses(&call->study->factorial); k++)
        if (has_goal(call, k))
            return true;
    return false;
}

static bool add_surface(Call *call, size_t index, bool uses_goal, bool minimise, SurfaceSet *set)
{
    Study *view = COPY(call->scratch, Study, call->study, 1);
    FactorialStudy *study = &view->factorial;
    factorial_select_response(call->scratch, study, index);
    Observations observations;
    const EffectPosterior *posterior =
        require_observations(study, call->error) &&
                get_transformed_data(call->scratch, study, &observations, call->error)
            ? fit_study_posterior(call->scratch, study, observations, call->monitor, call->error)
            : nullptr;
    if (!posterior ||
        (!posterior_is_proper(posterior) &&
         !FAIL(call->error, "the data cannot estimate every term; drop those that `fit` "
                            "names, add runs, or use a proper prior such as `prior auto`"))) {
        if (study->response_count)
            error_add_prefix(call->error, "response %s", study->response);
        return false;
    }
    set->calls[set->count] = *call;
    set->calls[set->count].study = view;
    set->surfaces[set->count++] = (Surface){posterior, study->settings.logarithmic,
                                            uses_goal ? study->goal : (Goal){}, minimise ? -1 : 1};
    return true;
}

const SurfaceSet *fit_surfaces(Call *call, bool uses_goals, bool minimise)
{
    const FactorialStudy *study = &call->study->factorial;
    SurfaceSet *set = NEW(call->scratch, SurfaceSet, 1);
    for (size_t k = 0; k < factorial_count_responses(study); k++)
        if ((uses_goals ? has_goal(call, k) : k == study->current_response) &&
            !add_surface(call, k, uses_goals, minimise, set))
            return nullptr;
    return set;
}

static const gsl_rng *create_stream(const Call *call)
{
    return random_new_stream(call->scratch, call->study->seed, call->study->factorial.stage_count,
                             STREAM_BEST);
}

bool optimise_surfaces(Call *call, const SurfaceSet *set, bool needs_draws, RegionOptimum *optimum)
{
    const FactorialProblem problem = get_constraint_problem(&call->study->factorial);
    const OptimumRequest request = {&problem, set->count, set->surfaces, create_stream(call),
                                    needs_draws};
    return find_region_optimum(call->scratch, request, call->monitor, optimum, call->error);
}

PosteriorEstimate estimate_point_response(const EffectPosterior *posterior, const double *point)
{
    double row[MAX_PARAMETERS];
    model_compute_point_row(posterior->model, point, row);
    return posterior_estimate_contrast(posterior, 0, row, posterior->model->parameter_count);
}

double compute_default_margin(const EffectPosterior *posterior, PosteriorEstimate estimate)
{
    const FactorialAnalysis analysis = {posterior, .level = 0.95,
                                        .quantile = noise_compute_quantile(posterior->noise, 0.95)};
    return compute_margin(&analysis, estimate);
}

/* The cosines between the residual vectors, shrunk by one prior degree of freedom of independence,
 * which keeps the matrix positive definite. A missing residual counts as 0. */
static const Matrix *estimate_error_correlation(Pool *pool, const SurfaceSet *set)
{
    InternTable ids = {.pool = pool};
    for (size_t k = 0; k < set->count; k++) {
        const FactorialData *data = &set->calls[k].study->factorial.data;
        for (size_t r = 0; r < data->runs.count; r++)
            intern_add(&ids, &data->ids[r], sizeof *data->ids);
    }
    Matrix *residuals = matrix_new(pool, set->count, ids.count);
    for (size_t k = 0; k < set->count; k++) {
        const FactorialData *data = &set->calls[k].study->factorial.data;
        const LeastSquares *fit = set->surfaces[k].posterior->fit;
        const double df = (double)fit->residual.df;
        double sum = 0;
        for (size_t r = 0; r < data->runs.count; r++)
            sum += fit->residuals[r] * fit->residuals[r];
        for (size_t r = 0; sum > 0 && r < data->runs.count; r++)
            AT(residuals, k, intern_find(&ids, &data->ids[r], sizeof *data->ids)) =
                fit->residuals[r] * sqrt(df / (df + 1) / sum);
    }
    Matrix *correlation = matrix_new_product(pool, "NT", residuals, residuals);
    for (size_t k = 0; k < set->count; k++)
        AT(correlation, k, k) = 1;
    return correlation;
}

/* The distributions of the true mean and of one more run at `point`. */
static void compute_forecasts(const Surface *surface, const double *point, Forecast *mean,
                              Forecast *run)
{
    const PosteriorEstimate estimate = estimate_point_response(surface->posterior, point);
    const MixedFit *mixed = surface->posterior->fit->mixed;
    const NoiseEstimate noise = mixed ? mixed_get_total_variance(mixed) : surface->posterior->noise;
    *mean = *run = (Forecast){surface->goal, surface->is_logarithmic, estimate.mean, estimate.sd,
                              estimate.df > 0 ? estimate.df : noise.df};
    run->df = fmin(mean->df, noise.df);
    run->sd = sqrt(estimate.sd * estimate.sd + noise.variance);
}

/* The log probability that one more run meets every goal, if the errors are independent. */
static double score_goal_probability(const void *context, const double *point)
{
    const SurfaceSet *set = context;
    double sum = 0;
    for (size_t k = 0; k < set->count; k++) {
        Forecast mean, run;
        compute_forecasts(&set->surfaces[k], point, &mean, &run);
        sum += log(compute_goal_probability(run));
    }
    return sum;
}

const double *find_most_probable_point(Call *call, const SurfaceSet *set, const double *start)
{
    const FactorialProblem problem = get_constraint_problem(&call->study->factorial);
    double *point = COPY(call->scratch, double, start, problem.model->factor_count);
    maximise_by_random_search(&problem, score_goal_probability, set, create_stream(call), point);
    return point;
}

GoalProbability compute_goal_probabilities(Call *call, const SurfaceSet *set, const double *point,
                                           GoalProbability *marginals)
{
    Forecast means[MAX_RESPONSES], runs[MAX_RESPONSES];
    for (size_t k = 0; k < set->count; k++) {
        compute_forecasts(&set->surfaces[k], point, &means[k], &runs[k]);
        marginals[k] = (GoalProbability){compute_goal_probability(means[k]),
                                         compute_goal_probability(runs[k])};
    }
    const Matrix *correlation = estimate_error_correlation(call->scratch, set);
    return (GoalProbability){
        compute_joint_goal_probability(means, set->count, correlation, create_stream(call)),
        compute_joint_goal_probability(runs, set->count, correlation, create_stream(call))};
}

double get_display_setting(const LinearModel *model, size_t factor, double coordinate)
{
    const FactorRange range = model->region->ranges[factor];
    const double setting = model_decode_setting(model, factor, coordinate),
                 unit = pow(10, floor(log10(range.high - range.low)) - 3);
    return range_round_setting(range, round(setting / unit) * unit) + 0.0;
}

const char *format_coordinate(Pool *pool, const FactorialStudy *study, size_t factor,
                              double coordinate)
{
    const Factor *item = &study->factors.items[factor];
    return pool_format(
        pool, "%s=%s", item->name,
        factor_is_numeric(item)
            ? format_number_exact(get_display_setting(study->layout, factor, coordinate)).text
            : item->labels[(size_t)coordinate]);
}
