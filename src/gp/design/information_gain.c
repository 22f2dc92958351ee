/* With G = Cov(Y1 | Y0), C = Cov(Y1 | Y0, X^c) and r the prediction residual of Y1, the divergence
 * is
 * (log det G - log det C + trace(G^-1 C) - n + r' G^-1 (G - C) G^-1 r) / 2,
 * and its expectation is the first two terms. Whitened per subject, G = I + U U' and C = F F' + V
 * V' with F block diagonal, so the cost is linear in n. */
#include "gp/design/information_gain.h"

#include "base/parallel.h"
#include "gp/design/kl_precision.h"

#include <math.h>
#include <string.h>

constexpr double MAX_CELLS = 4e6; /* new measurements x knots */
constexpr double MAX_WORK = 2e10; /* the sum over subjects and priors of visits cubed */

/* All measurements of one subject; the first `old_count` are past data. */
typedef struct {
    size_t old_count, count;
    double *times, *values;
} SubjectHistory;

typedef struct {
    const GpPrior *priors;
    Times grid;
    const GpData *past, *unchanged, *added;
    const SubjectHistory *histories;
    InformationGain *results;
} InformationGainTask;

typedef struct {
    const GpPrior *prior;
    GpPopulation population;
    KlPrecision kl_precision;
    KlPrecisionSum sum;
    Matrix *u;                 /* U, with r appended as the last column */
    Matrix *ft_u;              /* F' u */
    Matrix *v, *whitened_v;    /* V and F^-1 V, without the factor Z^-1/2 */
    double f_trace, f_log_det; /* of F F' */
    size_t row;
} KlWorkspace;

static Matrix view_rows(const Matrix *matrix, size_t first, size_t count)
{
    return matrix_wrap_array(&AT(matrix, first, 0), count, matrix->size2);
}

/* Returns the Cholesky factor of the covariance of `visits` given mu, and writes the new rows of
 * work->u. */
static Matrix *factorize_given_mean(Pool *pool, KlWorkspace *work, const SubjectHistory *history,
                                    const Stencil *visits)
{
    const Matrix *root = work->population.root;
    const size_t n = history->count, size = root->size1;
    Matrix *factor = matrix_new(pool, n, n), *u = matrix_new(pool, n, size + 1);
    prior_compute_visit_covariance(work->prior, visits, n, factor->data);
    for (size_t i = 0; i < n; i++) {
        for (size_t j = 0; j < size; j++)
            AT(u, i, j) = stencil_interpolate(&visits[i], &AT(root, j, 0));
        AT(u, i, size) =
            history->values[i] - stencil_interpolate(&visits[i], work->population.mean);
    }
    if (!cholesky_factorize(factor))
        return nullptr;
    cholesky_whiten(factor, u);
    memcpy(&AT(work->u, work->row, 0), &AT(u, history->old_count, 0),
           (n - history->old_count) * (size + 1) * sizeof *u->data);
    return factor;
}

static size_t list_observed_points(Pool *pool, const KlWorkspace *work,
                                   const SubjectHistory *history, size_t *observed_points)
{
    const Times sorted = times_sort_unique(pool, history->times, history->count);
    Stencil *visits = NEW(pool, Stencil, sorted.count);
    for (size_t i = 0; i < sorted.count; i++)
        visits[i] = stencil_build(work->prior->knots, sorted.items[i]);
    return kl_list_observed_points(&work->kl_precision, visits, sorted.count, observed_points);
}

/* Conditions the new visits on the old ones and X^c. Writes their covariance given mu to
 * `conditional`, and their loading on the other subjects' observed points to `v`. */
static bool condition_on_unobserved(Pool *pool, KlWorkspace *work, const SubjectHistory *history,
                                    const Stencil *visits, Matrix *conditional, Matrix *v)
{
    const size_t n = history->count, old_count = history->old_count, new_count = n - old_count;
    size_t *observed_points = NEW(pool, size_t, n), *new_rows = NEW(pool, size_t, new_count);
    const size_t count = list_observed_points(pool, work, history, observed_points);
    for (size_t i = 0; i < new_count; i++)
        new_rows[i] = old_count + i;
    Matrix *factor = matrix_new(pool, n, n), *loading = matrix_new(pool, n, count);
    kl_compute_noise(&work->kl_precision, visits, n, factor->data);
    if (!cholesky_factorize(factor))
        return false;
    const Matrix *new_factor =
        matrix_select(pool, factor, new_rows, new_count, new_rows, new_count);
    matrix_multiply("NT", 1, new_factor, new_factor, 0, conditional);
    if (!count)
        return true;
    kl_compute_loading(&work->kl_precision, visits, n, observed_points, count, loading->data);
    cholesky_whiten(factor, loading);
    const Matrix old_loading = view_rows(loading, 0, old_count),
                 new_loading = view_rows(loading, old_count, new_count);
    Matrix *precision = matrix_select(pool, work->kl_precision.precision, observed_points, count,
                                      observed_points, count);
    matrix_multiply("TN", 1, &old_loading, &old_loading, 1, precision);
    if (!cholesky_factorize(precision))
        return false;
    const Matrix *covariance = cholesky_invert(pool, precision);
    const Matrix *visit_loading = matrix_new_product(pool, "NN", new_factor, &new_loading);
    const Matrix *regression = matrix_new_product(pool, "NN", visit_loading, covariance);
    matrix_multiply("NT", 1, regression, visit_loading, 1, conditional);
    matrix_multiply(
        "NT", 1, regression,
        matrix_select(pool, work->kl_precision.whitener, nullptr, v->size2, observed_points, count),
        0, v);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            AT(work->sum.sum, observed_points[i], observed_points[j]) += AT(covariance, i, j);
    return true;
}

static bool add_subject(Pool *pool, KlWorkspace *work, const SubjectHistory *history)
{
    const size_t new_count = history->count - history->old_count;
    Stencil *visits = NEW(pool, Stencil, history->count);
    size_t *new_rows = NEW(pool, size_t, new_count);
    for (size_t i = 0; i < history->count; i++)
        visits[i] = stencil_build(work->prior->knots, history->times[i]);
    for (size_t i = 0; i < new_count; i++)
        new_rows[i] = history->old_count + i;
    const Matrix *full_factor = factorize_given_mean(pool, work, history, visits);
    Matrix *conditional = matrix_new(pool, new_count, new_count),
           v = view_rows(work->v, work->row, new_count);
    if (!full_factor || !condition_on_unobserved(pool, work, history, visits, conditional, &v) ||
        !cholesky_factorize(conditional))
        return false;
    const Matrix *factor =
        matrix_select(pool, full_factor, new_rows, new_count, new_rows, new_count);
    const Matrix u = view_rows(work->u, work->row, new_count);
    Matrix whitened_v = view_rows(work->whitened_v, work->row, new_count);
    Matrix ft_u = view_rows(work->ft_u, work->row, new_count);
    gsl_matrix_memcpy(&whitened_v, &v);
    cholesky_whiten(conditional, &whitened_v);
    work->f_log_det += cholesky_get_log_det(conditional) - cholesky_get_log_det(factor);
    cholesky_whiten(factor, conditional);
    cholesky_whiten(factor, &v);
    work->f_trace += matrix_compute_inner_product(conditional, conditional);
    matrix_multiply("TN", 1, conditional, &u, 0, &ft_u);
    work->row += new_count;
    return true;
}

static double compute_log_det(Matrix *matrix)
{
    return cholesky_factorize(matrix) ? cholesky_get_log_det(matrix) : NAN;
}

/* `z` is the Z of kl_compute_shared_covariance. */
static InformationGain compute_divergences(Pool *pool, const KlWorkspace *work, Matrix *z)
{
    const size_t size = work->u->size2 - 1;
    Matrix *joint = matrix_new_product(pool, "TN", work->whitened_v, work->whitened_v);
    matrix_add(joint, 1, z);
    const double conditional_log_det =
        work->f_log_det + compute_log_det(joint) - compute_log_det(z);
    const Matrix *gram = matrix_new_product(pool, "TN", work->u, work->u);
    Matrix *factor = matrix_select(pool, gram, nullptr, size, nullptr, size); /* I + U'U */
    gsl_matrix_add_diagonal(factor, 1);
    const double expected = (compute_log_det(factor) - conditional_log_det) / 2;
    if (isnan(expected))
        return (InformationGain){NAN, NAN};

    /* ucu = u' C u */
    Matrix *ucu = matrix_new_product(pool, "TN", work->ft_u, work->ft_u);
    Matrix *vu = matrix_new_product(pool, "TN", work->v, work->u);
    cholesky_whiten(z, vu);
    matrix_multiply("TN", 1, vu, vu, 1, ucu);
    const double trace =
        work->f_trace +
        matrix_compute_inner_product(cholesky_invert(pool, z),
                                     matrix_new_product(pool, "TN", work->v, work->v)) -
        matrix_compute_inner_product(cholesky_invert(pool, factor),
                                     matrix_select(pool, ucu, nullptr, size, nullptr, size));
    /* G^-1 r = u x */
    Matrix *x = matrix_select(pool, gram, nullptr, size + 1, &size, 1), top = view_rows(x, 0, size);
    cholesky_solve(factor, &top);
    gsl_matrix_scale(x, -1);
    AT(x, size, 0) = 1;
    const double shift = AT(matrix_new_product(pool, "NN", gram, x), size, 0) -
                         matrix_compute_inner_product(x, matrix_new_product(pool, "NN", ucu, x));
    return (InformationGain){fmax(expected, 0),
                             fmax(expected + (trace - (double)work->row + shift) / 2, 0)};
}

static void add_unchanged_pattern(void *context, const GpPattern *pattern)
{
    kl_sum_add_pattern(context, pattern);
}

static InformationGain compute_gain_for_prior(Pool *pool, const InformationGainTask *task,
                                              const GpPrior *prior)
{
    const InformationGain unknown = {NAN, NAN};
    const size_t n = task->added->count, size = prior->knots.count, points = task->grid.count;
    KlWorkspace work = {prior, .u = matrix_new(pool, n, size + 1),
                        .ft_u = matrix_new(pool, n, size + 1), .v = matrix_new(pool, n, points),
                        .whitened_v = matrix_new(pool, n, points)};
    if (!gp_compute_population(pool, prior, task->past, &work.population) ||
        !kl_precision_new(pool, prior, task->grid, &work.kl_precision))
        return unknown;
    work.sum = kl_sum_new(pool, &work.kl_precision, task->unchanged->max_visit_count);
    bool succeeded =
        prior_iterate_patterns(prior, task->unchanged, add_unchanged_pattern, &work.sum);
    for (size_t i = 0; succeeded && i < task->added->subject_count; i++) {
        SCOPED_POOL(scratch);
        succeeded = add_subject(scratch, &work, &task->histories[i]);
    }
    Matrix *z = succeeded ? kl_sum_whiten(pool, &work.sum) : nullptr;
    if (!z)
        return unknown;
    gsl_matrix_add_diagonal(z,
                            (double)(task->unchanged->subject_count + task->added->subject_count));
    return compute_divergences(pool, &work, z);
}

static void run_prior_task(void *context, size_t index)
{
    const InformationGainTask *task = context;
    SCOPED_POOL(pool);
    task->results[index] = compute_gain_for_prior(pool, task, &task->priors[index]);
}

static void history_append(Pool *pool, SubjectHistory *history, const GpData *data, size_t subject)
{
    const size_t first = data->row_offsets[subject], count = gp_count_visits(data, subject);
    history->times = RESIZE(pool, double, history->times, history->count + count);
    history->values = RESIZE(pool, double, history->values, history->count + count);
    memcpy(history->times + history->count, data->times + first, count * sizeof *data->times);
    memcpy(history->values + history->count, data->values + first, count * sizeof *data->values);
    history->old_count = history->count;
    history->count += count;
}

/* Fills task->histories and task->unchanged. Returns the sum of cubed visit counts. */
static double build_histories(Pool *pool, InformationGainTask *task)
{
    const GpData *past = task->past, *added = task->added;
    SubjectHistory *histories = NEW(pool, SubjectHistory, added->subject_count);
    size_t *unchanged = NEW(pool, size_t, past->subject_count), count = 0;
    const InternTable ids = gp_data_build_id_table(pool, added);
    for (size_t i = 0; i < past->subject_count; i++) {
        const size_t added_index = gp_find_subject(&ids, past->ids[i]);
        if (added_index == NOT_FOUND)
            unchanged[count++] = i;
        else
            history_append(pool, &histories[added_index], past, i);
    }
    double work = 0;
    for (size_t i = 0; i < added->subject_count; i++) {
        history_append(pool, &histories[i], added, i);
        work += pow((double)histories[i].count, 3);
    }
    task->unchanged =
        count < past->subject_count ? gp_data_select_subjects(pool, past, unchanged, count) : past;
    task->histories = histories;
    return work;
}

InformationGain gp_compute_information_gain(const GpPrior *priors, size_t prior_count, Times grid,
                                            const GpData *past, const GpData *added)
{
    InformationGain mean = {NAN, NAN};
    if ((double)added->count * (double)priors->knots.count > MAX_CELLS)
        return mean;
    SCOPED_POOL(pool);
    InformationGainTask task = {priors, grid, past, .added = added,
                                .results = NEW(pool, InformationGain, prior_count)};
    if (build_histories(pool, &task) * (double)prior_count <= MAX_WORK) {
        parallel_for(prior_count, run_prior_task, &task);
        mean = (InformationGain){0, 0};
        for (size_t m = 0; m < prior_count; m++) {
            mean.expected_kl += priors[m].weight * task.results[m].expected_kl;
            mean.realized_kl += priors[m].weight * task.results[m].realized_kl;
        }
    }
    return mean;
}
