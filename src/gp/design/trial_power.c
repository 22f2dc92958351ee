#include "gp/design/trial_power.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

constexpr size_t QUANTILE_COUNT = 32;

/* The chi-squared quantiles converge between these degrees of freedom; above, they are nearly
 * constant. */
constexpr double MIN_PILOT_DF = 1;
constexpr double MAX_PILOT_DF = 2e4;

TrialSize trial_evaluate_size(const Trial *trial, TrialSize size)
{
    const TrialInformation *information = &trial->information;
    double control_variance = 0, max_variance = 0;
    size.df = -(double)(trial->model->arm_count + trial->covariate_count);
    size.subject_count = size.new_count = 0;
    for (size_t a = 0; a < trial->model->arm_count; a++) {
        const double variance = trial_compute_arm_variance(information, a, size.arm_sizes[a]);
        *(a ? &max_variance : &control_variance) = fmax(max_variance, variance);
        size.df += information->complete_variance / variance;
        size.subject_count += size.arm_sizes[a];
        size.new_count += size.arm_sizes[a] - information->arms[a].pilot_count;
    }
    size.sd = isnan(size.df) ? NAN : trial->sd_factor * sqrt(control_variance + max_variance);
    size.df = trial->is_z_test ? INFINITY : round(size.df * 1e6) / 1e6;
    size.power =
        size.df >= 1 ? power_compute_t(trial->test, trial->difference / size.sd, size.df) : NAN;
    return size;
}

TrialSize trial_evaluate_unit(const Trial *trial, size_t unit)
{
    TrialSize size = {};
    for (size_t a = 0; a < trial->model->arm_count; a++)
        size.arm_sizes[a] = MAX((size_t)ceil((double)unit * trial->model->ratios[a] * (1 - 1e-12)),
                                trial->information.arms[a].pilot_count);
    return trial_evaluate_size(trial, size);
}

/* Sainte-Lague apportionment. */
TrialSize trial_evaluate_total(const Trial *trial, size_t subject_count)
{
    const TrialModel *model = trial->model;
    TrialSize size = {};
    size_t *sizes = size.arm_sizes, assigned_count = 0;
    for (size_t a = 0; a < model->arm_count; a++)
        assigned_count += sizes[a] = trial->information.arms[a].pilot_count;
    for (; assigned_count < subject_count; assigned_count++) {
        size_t next = 0;
        for (size_t a = 1; a < model->arm_count; a++)
            if (((double)sizes[a] + 0.5) * model->ratios[next] <
                ((double)sizes[next] + 0.5) * model->ratios[a])
                next = a;
        sizes[next]++;
    }
    return trial_evaluate_size(trial, size);
}

static double compute_unit_power(size_t unit, const void *trial)
{
    return trial_evaluate_unit(trial, unit).power;
}

bool trial_find_size(const Trial *trial, double power, TrialSize *size)
{
    double ratio_sum = 0;
    for (size_t a = 0; a < trial->model->arm_count; a++)
        ratio_sum += trial->model->ratios[a];
    const size_t max_unit = MAX((size_t)((double)MAX_TRIAL_SUBJECTS / ratio_sum), MIN_ARM_SUBJECTS);
    const size_t unit =
        power_find_sample_size(compute_unit_power, trial, power, MIN_ARM_SUBJECTS, max_unit);
    *size = trial_evaluate_unit(trial, unit ? unit : max_unit);
    return unit > 0;
}

SdPosterior trial_compute_sd_posterior(Pool *pool, const Trial *trial,
                                       const ScheduleGroup *schedule, const TrialSize *size,
                                       const GpFit *fit, double pilot_df)
{
    const size_t component_count = gp_fit_count_components(fit);
    double *factors = NEW(pool, double, component_count * QUANTILE_COUNT),
           *weights = NEW(pool, double, component_count * QUANTILE_COUNT);
    double mean = 0, mean_square = 0; /* of the log variance */
    for (size_t m = 0; m < component_count; m++) {
        SCOPED_POOL(scratch);
        const GpPrior prior =
            gp_fit_build_prior(scratch, fit, m, trial_get_times(scratch, trial->model, schedule));
        Trial component = *trial;
        factors[m] = component_count > 1 &&
                             trial_compute_information(scratch, trial->model, schedule, &prior,
                                                       &component.information, nullptr)
                         ? trial_evaluate_size(&component, *size).sd / size->sd
                         : 1;
        weights[m] = prior.weight;
        mean += prior.weight * 2 * log(factors[m]);
        mean_square += prior.weight * pow(2 * log(factors[m]), 2);
    }
    for (size_t m = 0; m < component_count; m++)
        factors[m] /= exp(mean / 2);
    /* The log of df / chi-squared(df) has a variance of about 2 / df. */
    const double missing_variance = 2 / pilot_df - (mean_square - mean * mean);
    if (missing_variance < 2 / MAX_PILOT_DF)
        return (SdPosterior){component_count, factors, weights};
    const double df = fmax(2 / missing_variance, MIN_PILOT_DF);
    for (size_t q = QUANTILE_COUNT; q--;) {
        const double scale = sqrt(df / gsl_cdf_chisq_Pinv(((double)q + 0.5) / QUANTILE_COUNT, df));
        for (size_t m = 0; m < component_count; m++) {
            factors[q * component_count + m] = factors[m] * scale;
            weights[q * component_count + m] = weights[m] / QUANTILE_COUNT;
        }
    }
    return (SdPosterior){component_count * QUANTILE_COUNT, factors, weights};
}

double trial_compute_assurance(const Trial *trial, const TrialSize *size, SdPosterior posterior,
                               double difference_sd)
{
    const double critical = power_compute_critical_t(trial->test, size->df);
    double assurance = 0;
    for (size_t i = 0; i < posterior.count; i++) {
        const double sd = size->sd * posterior.factors[i];
        PowerTest test = trial->test;
        double total_sd = sd;
        if (difference_sd > 0) {
            /* The statistic is then total_sd / sd times a noncentral t variable. */
            total_sd = hypot(sd, difference_sd);
            const double scaled = critical * sd / total_sd;
            test = (PowerTest){isinf(size->df) ? gsl_cdf_ugaussian_Q(scaled)
                                               : gsl_cdf_tdist_Q(scaled, size->df),
                               1};
        }
        assurance +=
            posterior.weights[i] * power_compute_t(test, trial->difference / total_sd, size->df);
    }
    return fmin(assurance, 1);
}
