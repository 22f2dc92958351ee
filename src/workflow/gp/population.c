#include "workflow/gp/population.h"

#include "base/hash.h"
#include "gp/model/grid.h"
#include "gp/model/stack.h"
#include "gp/simulate/strategies.h"
#include "workflow/gp/model.h"

#include <math.h>

constexpr int DEFAULT_TIMES = 21;

static double replace_nan(double value, double default_value)
{
    return isnan(value) ? default_value : value;
}

/* Derived from the previous population's seed, so that each `simulate` draws new subjects. */
static uint64_t derive_seed(const Study *study)
{
    return hash_word(study->seed, study->gp.simulator ? study->gp.simulator->population.seed : 0);
}

/* Gives `population` the names of `arms`, and returns their effects, which are zero. */
static double *add_population_arms(Pool *pool, const GpArms *arms, Population *population)
{
    double *effects = NEW(pool, double, arms->count * population->times.count);
    population->arm_count = arms->count;
    population->arm_names = arms->names;
    population->arm_effects = effects;
    return effects;
}

bool set_population_difference(Call *call, Pool *pool, double difference, Population *population)
{
    if (!population->arm_count)
        return FAIL(call->error, "difference= needs arms; declare them with `arms`");
    const Times times = population->times;
    if (times.count < 2)
        return FAIL(call->error, "difference= needs at least two times; choose a longer `grid`");
    double *effects = NEW(pool, double, population->arm_count * times.count);
    for (size_t i = times.count; i < population->arm_count * times.count; i++)
        effects[i] = difference * (times.items[i % times.count] - times.items[0]) /
                     (times.items[times.count - 1] - times.items[0]);
    population->arm_effects = effects;
    result_add_note(call->result, "The true difference from %s grows linearly from 0 to %s.",
                    population->arm_names[0], format_number_brief(difference).text);
    return true;
}

GpArms build_population_arms(Pool *pool, const Population *population, const GpArms *previous,
                             const GpData *data)
{
    if (!population->arm_count)
        return (GpArms){};
    GpArms arms = gp_replace_arms(pool, &(GpArms){}, population->arm_names, population->arm_count);
    bool is_same = previous->count == arms.count;
    for (size_t arm = 0; is_same && arm < arms.count; arm++)
        is_same = gp_find_arm(previous, arms.names[arm]) == arm;
    arms.ratios = is_same ? previous->ratios : nullptr;
    return gp_assign_arms(pool, &arms, data->ids,
                          population_list_arms(pool, population, data->subject_count),
                          data->subject_count);
}

bool build_kernel_population(Call *call, Pool *pool, FitSettings process, Population *population)
{
    Times grid = gp_get_grid(call->scratch, &call->study->gp);
    if (!grid.count)
        grid = grid_build_uniform(call->scratch, 0, 1, DEFAULT_TIMES);
    if (grid.count < 2)
        return FAIL(call->error, "a curve needs at least two times; choose a longer `grid`");
    const bool is_supplied = is_covariance_supplied(&process.supplied);
    if (!is_supplied) {
        process.variance = replace_nan(process.variance, 1);
        process.length =
            replace_nan(process.length, (grid.items[grid.count - 1] - grid.items[0]) / 4);
        process.noise = replace_nan(process.noise, process.variance / 20);
    }
    process.mean = replace_nan(process.mean, 0);
    process.c = replace_nan(process.c, 1);
    const GpFit *fit = gp_fit_model(call->scratch, &gp_empty_data, &process, nullptr, call->error);
    if (!fit)
        return false;
    const GpPrior prior = gp_fit_average_priors(call->scratch, fit, grid);
    *population =
        population_build_from_prior(pool, &prior, process.transform, derive_seed(call->study));
    population_draw_mean(pool, population, process.c);
    add_population_arms(pool, &call->study->gp.arms, population);

    if (is_supplied) {
        result_add_note(
            call->result,
            "The population has the covariance that is set, about a mean curve drawn at random.");
        return true;
    }
    result_add_note(
        call->result,
        "The population is a Gaussian process with kernel=%s variance=%s "
        "length=%s noise=%s, about a mean curve drawn at random.",
        choice_get_name(call->scratch, POPULATION_KERNELS, (int)(process.kernel - KERNEL_SE)),
        format_number_brief(process.variance).text, format_number_brief(process.length).text,
        format_number_brief(process.noise).text);
    return true;
}

bool build_study_population(Call *call, Pool *pool, Population *population)
{
    if (call->study->gp.simulator) {
        *population = call->study->gp.simulator->population;
        population->seed = derive_seed(call->study);
        if (!population->arm_count)
            add_population_arms(pool, &call->study->gp.arms, population);
        result_add_note(call->result, "The population is the one already being simulated.");
        return true;
    }
    FitContext fitted;
    if (!call_get_fit(call, &fitted))
        return false;
    const GpPosterior *posterior =
        gp_posterior_new(call->scratch, fitted.fit, fitted.grid, nullptr, call->error);
    if (!posterior)
        return false;
    const GpArms *arms = &fitted.study->arms;
    double *weights =
        NEW(call->scratch, double, gp_count_mean_curves(&gp_fit_get_data(fitted.fit)->regressors));
    weights[0] = 1;
    const Forecast *forecasts = gp_predict_combination(call->scratch, posterior, weights);
    double *mean = NEW(call->scratch, double, fitted.grid.count);
    for (size_t t = 0; t < fitted.grid.count; t++)
        mean[t] = forecasts[t].mean;
    GpPrior prior = gp_fit_average_priors(call->scratch, fitted.fit, fitted.grid);
    prior.mu.mean = mean;
    *population =
        population_build_from_prior(pool, &prior, fitted.transform, derive_seed(call->study));
    double *effects = add_population_arms(pool, arms, population);
    for (size_t arm = 1; arm < arms->count; arm++) {
        weights[arm - 1] = 0;
        weights[arm] = 1;
        forecasts = gp_predict_combination(call->scratch, posterior, weights);
        for (size_t t = 0; t < fitted.grid.count; t++)
            effects[arm * fitted.grid.count + t] = forecasts[t].mean - mean[t];
    }
    if (arms->covariate_count)
        result_add_note(call->result, "Simulated subjects all have average covariates.");
    result_add_note(call->result,
                    "The population is made up, with the mean, covariance and noise "
                    "fitted to your %zu subject%s.",
                    fitted.study->data->subject_count,
                    get_plural_suffix(fitted.study->data->subject_count));
    return true;
}

bool build_data_population(Call *call, Pool *pool, const char *name, const GpRows *rows,
                           const GpArms *arms, Population *population)
{
    const GpData *data = gp_data_add_rows(call->scratch, &gp_empty_data, rows);
    if (!population_build_from_data(pool, gp_attach_regressors(call->scratch, arms, data, data),
                                    derive_seed(call->study), population, call->error))
        return false;
    result_add_note(call->result,
                    "The population is the %zu real subjects of %s who were measured at "
                    "all of %zu times; none comes twice until all have come.",
                    population->row_count, name, population->times.count);
    if (arms->count) {
        population->arm_names = gp_replace_arms(pool, &(GpArms){}, arms->names, arms->count).names;
        result_add_note(call->result, "One that enters another arm than its own is shifted by the "
                                      "difference of the arms' means.");
    }
    return true;
}

Times select_population_grid(const Population *population, const GpStudy *study)
{
    for (size_t t = 0; t < study->grid.count; t++)
        if (!population_has_time(population, study->grid.items[t]))
            return population->times;
    return study->grid.count ? study->grid : population->times;
}

bool check_visits_fit_grid(size_t visits, Times grid, Error *error)
{
    if (grid.count > MAX_GRID_POINTS)
        return FAIL(error, "the population has %zu times; choose at most %d of them with `grid`",
                    grid.count, MAX_GRID_POINTS);
    return visits <= grid.count ||
           FAIL(error, "%zu visits do not fit on %zu times; ask for fewer", visits, grid.count);
}
