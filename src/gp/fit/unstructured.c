/* Estimates an unstructured covariance under an inverse-Wishart prior centred on the smooth one
 * (Yang, Zhu, Choi and Cox 2016). Cross-validation selects the prior's degrees of freedom. */
#include "base/parallel.h"
#include "gp/fit/fit_internal.h"

#include <math.h>

constexpr int FOLD_COUNT = 5;
constexpr int MIN_ITERATIONS = 4;
constexpr int MAX_FOLD_ITERATIONS = 12; /* per prior_dof, with a warm start */
constexpr int MAX_ITERATIONS = 60;

/* Ratio between successive prior_dof candidates. */
static const double DOF_RATIO = 2.5;

/* EM stops when an iteration gains less log likelihood than this. */
static const double EM_TOLERANCE = 1;

/* Runs EM from `current.curves`. With N subjects and G the log likelihood gradient, the expected
 * scatter of the curves is N K + 2 K G K. nullptr if a covariance is singular. */
static const Matrix *run_em(Pool *pool, const FitSample *sample, Covariances current,
                            const Matrix *prior_mean, double prior_dof, size_t max_iterations)
{
    const double subjects = (double)sample->data->subject_count;
    double previous = -INFINITY;
    bool converged = false;
    for (size_t iteration = 1; current.curves && !converged && iteration <= max_iterations;
         iteration++) {
        SCOPED_POOL(scratch);
        Likelihood likelihood;
        Matrix *next = nullptr;
        if (likelihood_evaluate(scratch, sample, current, &likelihood)) {
            const double value = likelihood.population.log_likelihood;
            converged = iteration >= MIN_ITERATIONS && value < previous + EM_TOLERANCE;
            previous = value;
            const Matrix *gradient =
                likelihood_compute_gradient(scratch, sample, &likelihood).curves;
            next = matrix_copy(pool, current.curves);
            matrix_multiply("NN", 2, current.curves,
                            matrix_new_product(scratch, "NN", gradient, current.curves), subjects,
                            next);
            matrix_add(next, prior_dof, prior_mean);
            gsl_matrix_scale(next, 1 / (subjects + prior_dof));
        }
        current.curves = next;
    }
    return current.curves;
}

static double compute_log_likelihood(const FitSample *sample, Covariances current)
{
    SCOPED_POOL(pool);
    Likelihood likelihood;
    return current.curves && likelihood_evaluate(pool, sample, current, &likelihood)
               ? likelihood.population.log_likelihood
               : -INFINITY;
}

/* The training subjects of one fold, and their estimated covariances. */
typedef struct {
    Pool *pool;
    FitSample training;
    Covariances covariances;
    double held_out; /* the log likelihood of the fold given the rest */
} CovarianceFold;

typedef struct {
    const FitSample *sample;
    const Matrix *prior_mean;
    double prior_dof;
    CovarianceFold folds[FOLD_COUNT];
} CrossValidation;

static void validate_fold(void *context, size_t index)
{
    CrossValidation *validation = context;
    CovarianceFold *fold = &validation->folds[index];
    if (isfinite(validation->prior_dof))
        fold->covariances.curves =
            run_em(fold->pool, &fold->training, fold->covariances, validation->prior_mean,
                   validation->prior_dof, MAX_FOLD_ITERATIONS);
    fold->held_out = compute_log_likelihood(validation->sample, fold->covariances) -
                     compute_log_likelihood(&fold->training, fold->covariances);
}

static double cross_validate(CrossValidation *validation, double prior_dof)
{
    validation->prior_dof = prior_dof;
    parallel_for(FOLD_COUNT, validate_fold, validation);
    double sum = 0;
    for (size_t f = 0; f < FOLD_COUNT; f++)
        sum += validation->folds[f].held_out;
    return sum;
}

/* Decreases prior_dof while the held-out log likelihood increases; returns the best. */
static double select_prior_dof(const GpFitContext *context, const FitSample *sample,
                               Covariances average)
{
    const GpData *data = sample->data;
    CrossValidation validation = {.sample = sample, .prior_mean = average.curves};
    size_t *selected = NEW(context->scratch, size_t, data->subject_count);
    for (size_t f = 0; f < FOLD_COUNT; f++) {
        size_t count = 0;
        for (size_t i = 0; i < data->subject_count; i++)
            if (i % FOLD_COUNT != f)
                selected[count++] = i;
        Pool *pool = pool_new_child(context->scratch);
        const GpData *training = gp_data_select_subjects(pool, data, selected, count);
        validation.folds[f] = (CovarianceFold){
            pool, sample_new(pool, sample->scaling, training, sample->knots), average, 0};
    }
    const double baseline = cross_validate(&validation, INFINITY);
    double best = baseline, chosen = INFINITY;
    double prior_dof = 4 * (double)data->subject_count;
    while (prior_dof > 2 && !monitor_is_cancelled(context->monitor)) {
        const double held_out = cross_validate(&validation, prior_dof);
        if (!(held_out > best))
            break;
        best = held_out;
        chosen = prior_dof;
        prior_dof /= DOF_RATIO;
    }
    context->fit->report.unstructured_gain = (best - baseline) / (double)data->subject_count;
    return chosen;
}

typedef struct {
    GpFit *fit;
    const FitSample *sample;
    const Matrix *mean;
    double prior_dof;
    Pool *pools[MAX_FIT_COMPONENTS + 1];
} UnstructuredJob;

/* A component whose covariance cannot be factorised gets no correction. */
static void fit_component_correction(void *context, size_t index)
{
    UnstructuredJob *job = context;
    SCOPED_POOL(scratch);
    MixtureComponent *component = &job->fit->components[index];
    Covariances current = evaluate_fit_component(scratch, job->fit, component, job->sample->knots);
    current.mean = job->mean;
    const Matrix *estimate =
        run_em(scratch, job->sample, current, current.curves, job->prior_dof, MAX_ITERATIONS);
    Matrix *factor = matrix_copy(job->pools[index], current.curves);
    if (estimate && cholesky_factorize(factor)) {
        Matrix *correction = matrix_copy(job->pools[index], estimate);
        matrix_add(correction, -1, current.curves);
        cholesky_whiten(factor, correction);
        gsl_matrix_transpose(correction);
        cholesky_whiten(factor, correction);
        component->factor = factor;
        component->correction = correction;
    }
}

void add_unstructured_covariance(const GpFitContext *context, const FitSample *sample,
                                 const Matrix *mean)
{
    GpFit *fit = context->fit;
    const double subjects = (double)sample->data->subject_count;
    if (subjects < FOLD_COUNT)
        return;
    Covariances average = average_fit_components(context->scratch, fit, sample->knots);
    average.mean = mean;
    UnstructuredJob job = {.fit = fit, .sample = sample, .mean = mean};
    /* The prior mean was fitted to held-out subjects too; offset that bias by one DOF_RATIO. */
    job.prior_dof = select_prior_dof(context, sample, average) / DOF_RATIO;
    if (!isfinite(job.prior_dof) || monitor_is_cancelled(context->monitor))
        return;
    const size_t count = fit->component_count + (fit->component_count > 1);
    for (size_t m = 0; m < count; m++)
        job.pools[m] = pool_new_child(context->pool);
    parallel_for(count, fit_component_correction, &job);
    fit->anchors = (Times){sample->knots.count,
                           COPY(context->pool, double, sample->knots.items, sample->knots.count)};
    fit->report.unstructured_weight = subjects / (subjects + job.prior_dof);
}
