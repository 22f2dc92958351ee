#include "factorial/analysis/lenth.h"

#include "factorial/analysis/correlations.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_sf_gamma.h>
#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

static constexpr size_t MAX_GROUP_SIZE = 32;
/* Expected number of inactive subsets that pass the test. */
static constexpr double MAX_FALSE_POSITIVES = 0.05;
/* Relative difference below which mean squares tie; the earlier term is chosen. */
static constexpr double TIE_TOLERANCE = 1e-9;
/* A remainder below this fraction of the total sum of squares is rounding error. */
static constexpr double CANCELLATION_TOLERANCE = 1e-13;

/* A Cholesky factorisation of X'X with the term order chosen adaptively. */
typedef struct {
    const LeastSquares *fit;
    Matrix entered_rows;  /* one row of L^-1 X'X per entered parameter */
    Matrix **term_blocks; /* diagonal blocks of X'X, adjusted for the entered parameters */
    double *moment;       /* X't, adjusted for the entered parameters */
} ForwardSelection;

/* Returns b' P^-1 b, with rank(P) degrees of freedom. */
static SumOfSquares compute_quadratic_form(const Matrix *p, const double *b, double tolerance)
{
    if (p->size1 == 1)
        return *p->data > tolerance ? (SumOfSquares){1, *b * *b / *p->data} : (SumOfSquares){};
    SCOPED_POOL(pool);
    const SemidefiniteCholesky cholesky = semidefinite_factorize(pool, p, tolerance);
    const double *z = semidefinite_whiten(pool, &cholesky, b);
    return (SumOfSquares){cholesky.rank, cblas_ddot((int)p->size1, z, 1, z, 1)};
}

static double get_min_pivot(const ForwardSelection *state)
{
    return GRAM_PIVOT_TOLERANCE * (double)state->fit->count;
}

static SumOfSquares compute_extra_squares(const ForwardSelection *state, size_t term)
{
    return compute_quadratic_form(state->term_blocks[term],
                                  state->moment + state->fit->model->term_offsets[term],
                                  get_min_pivot(state));
}

static void enter_parameter(ForwardSelection *state, size_t j)
{
    const LinearModel *model = state->fit->model;
    const Matrix *entered_rows = &state->entered_rows;
    const int p = (int)model->parameter_count;
    double *row = &AT(entered_rows, entered_rows->size1, 0);
    cblas_dcopy(p, &AT(state->fit->gram, j, 0), 1, row, 1);
    cblas_dgemv(CblasRowMajor, CblasTrans, (int)entered_rows->size1, p, -1, entered_rows->data, p,
                entered_rows->data + j, p, 1, row, 1);
    if (row[j] <= get_min_pivot(state))
        return;
    const double root = sqrt(row[j]);
    cblas_dscal(p, 1 / root, row, 1);
    cblas_daxpy(p, -state->moment[j] / root, row, 1, state->moment, 1);
    for (size_t t = 0; t < model->term_count; t++) {
        const double *term_entries = row + model->term_offsets[t];
        const int size = (int)model_get_term_size(model, t);
        cblas_dger(CblasRowMajor, size, size, -1, term_entries, 1, term_entries, 1,
                   state->term_blocks[t]->data, size);
    }
    state->entered_rows.size1++;
}

static void enter_term(ForwardSelection *state, size_t term)
{
    const size_t *first = state->fit->model->term_offsets;
    for (size_t j = first[term]; j < first[term + 1]; j++)
        enter_parameter(state, j);
}

/* Returns the initial state, with only the general mean entered. */
static ForwardSelection start_selection(Pool *pool, const LeastSquares *fit)
{
    const LinearModel *model = fit->model;
    const size_t p = model->parameter_count;
    ForwardSelection state = {fit, matrix_wrap_array(NEW(pool, double, (p + 1) * p), 0, p),
                              NEW(pool, Matrix *, model->term_count),
                              COPY(pool, double, fit->moment, p)};
    for (size_t t = 0; t < model->term_count; t++) {
        const size_t first = model->term_offsets[t], size = model_get_term_size(model, t);
        const gsl_matrix_const_view block =
            gsl_matrix_const_submatrix(fit->gram, first, first, size, size);
        state.term_blocks[t] = matrix_copy(pool, &block.matrix);
    }
    enter_term(&state, 0);
    return state;
}

/* Returns the term of largest mean square with df < `residual_df`; 0 if there is none. */
static size_t find_largest_term(const ForwardSelection *state, size_t residual_df)
{
    size_t best = 0;
    double largest = 0;
    for (size_t t = 1; t < state->fit->model->term_count; t++) {
        const SumOfSquares gain = compute_extra_squares(state, t);
        if (gain.df && gain.df < residual_df &&
            gain.sum > (1 + TIE_TOLERANCE) * largest * (double)gain.df) {
            largest = gain.sum / (double)gain.df;
            best = t;
        }
    }
    return best;
}

/* True if the reduction from `before` to `after` by `count` of `candidates` terms passes the
 * Bonferroni-adjusted F test. */
static bool is_significant(SumOfSquares before, SumOfSquares after, size_t count, size_t candidates)
{
    const double p = gsl_cdf_beta_P(after.sum / before.sum, (double)after.df / 2,
                                    (double)(before.df - after.df) / 2);
    return p * gsl_sf_choose((unsigned)candidates, (unsigned)count) < MAX_FALSE_POSITIVES;
}

/* Forward selection by mean square; flags the active terms and the general mean. A consecutive
 * group is accepted if its F test against the remainder passes the Bonferroni bound for the number
 * of such subsets. Testing groups detects active terms that would mask each other. */
static const bool *select_active_terms(Pool *pool, const LeastSquares *fit)
{
    const size_t count = fit->model->term_count;
    SCOPED_POOL(scratch);
    ForwardSelection state = start_selection(scratch, fit);
    const SumOfSquares total = {fit->total.df - fit->blocks.df, fit->total.sum - fit->blocks.sum};
    bool *active = NEW(pool, bool, count);
    active[0] = true;
    size_t pending[MAX_GROUP_SIZE], length = 0, candidates = count - 1;
    SumOfSquares before = total, remainder_squares = total;
    while (length < MAX_GROUP_SIZE && 2 * remainder_squares.df > total.df &&
           remainder_squares.sum > CANCELLATION_TOLERANCE * total.sum) {
        const size_t term = find_largest_term(&state, remainder_squares.df);
        if (!term)
            break;
        const SumOfSquares gain = compute_extra_squares(&state, term);
        remainder_squares = (SumOfSquares){remainder_squares.df - gain.df,
                                           fmax(remainder_squares.sum - gain.sum, 0)};
        enter_term(&state, term);
        pending[length++] = term;
        if (!is_significant(before, remainder_squares, length, candidates))
            continue;
        before = remainder_squares;
        for (; length; candidates--)
            active[pending[--length]] = true;
    }
    return active;
}

/* Sets terms[t] = u' C^-1 u for each `active` term, from its estimates u and their covariance C. */
static void compute_active_squares(Pool *pool, const LeastSquares *fit, const bool *active,
                                   SumOfSquares *terms)
{
    const LinearModel *model = fit->model;
    size_t *columns = NEW(pool, size_t, model->parameter_count), size = 0;
    double *moment = NEW(pool, double, model->parameter_count);
    for (size_t t = 0; t < model->term_count; t++)
        for (size_t j = model->term_offsets[t]; active[t] && j < model->term_offsets[t + 1]; j++) {
            moment[size] = fit->moment[j];
            columns[size++] = j;
        }
    const SemidefiniteCholesky cholesky = semidefinite_factorize(
        pool, matrix_select(pool, fit->gram, columns, size, columns, size), GRAM_PIVOT_TOLERANCE);
    const double *u = semidefinite_solve(pool, &cholesky, moment);
    Matrix *covariance = semidefinite_invert(pool, &cholesky);
    for (size_t t = 1, offset = 1; t < model->term_count; t++) {
        if (!active[t])
            continue;
        const size_t term_width = model_get_term_size(model, t);
        const gsl_matrix_view block =
            gsl_matrix_submatrix(covariance, offset, offset, term_width, term_width);
        terms[t] = compute_quadratic_form(&block.matrix, u + offset, 0);
        offset += term_width;
    }
}

/* Returns each term's sum of squares adjusted for the other `active` terms. */
static SumOfSquares *compute_conditional_squares(Pool *pool, const LeastSquares *fit,
                                                 const bool *active)
{
    const size_t count = fit->model->term_count;
    SCOPED_POOL(scratch);
    ForwardSelection state = start_selection(scratch, fit);
    for (size_t t = 1; t < count; t++)
        if (active[t])
            enter_term(&state, t);
    SumOfSquares *terms = NEW(pool, SumOfSquares, count);
    for (size_t t = 1; t < count; t++)
        terms[t] = compute_extra_squares(&state, t);
    compute_active_squares(scratch, fit, active, terms);
    return terms;
}

static double compute_magnitude(SumOfSquares term)
{
    if (term.df <= 1)
        return term.df ? sqrt(term.sum) : NAN;
    return gsl_cdf_ugaussian_Pinv(0.75) * sqrt(term.sum / gsl_cdf_chisq_Pinv(0.5, (double)term.df));
}

static double compute_pseudo_standard_error(double *magnitudes, size_t count)
{
    gsl_sort(magnitudes, 1, count);
    const double initial_estimate = 1.5 * gsl_stats_median_from_sorted_data(magnitudes, 1, count);
    while (count && magnitudes[count - 1] >= 2.5 * initial_estimate)
        count--;
    return 1.5 * gsl_stats_median_from_sorted_data(magnitudes, 1, count);
}

/* Inactive terms keep the model's order: a data-dependent order would bias their magnitudes. */
static const SumOfSquares *compute_squares_active_first(Pool *pool, const LeastSquares *fit)
{
    const size_t count = fit->model->term_count;
    const bool *active = select_active_terms(pool, fit);
    double *sort_keys = NEW(pool, double, count);
    for (size_t t = 0; t < count; t++)
        sort_keys[t] = (double)(active[t] ? t : count + t);
    SumOfSquares *terms = compute_reordered_squares(pool, fit, sort_keys);
    const SumOfSquares *adjusted = compute_conditional_squares(pool, fit, active);
    for (size_t t = 1; t < count; t++)
        if (active[t])
            terms[t] = adjusted[t];
    return terms;
}

LenthEstimate lenth_estimate_from_squares(Pool *pool, const LinearModel *model,
                                          const SumOfSquares *terms)
{
    SCOPED_POOL(scratch);
    double *magnitudes = NEW(pool, double, model->term_count);
    double *repeated = NEW(scratch, double, model->parameter_count);
    LenthEstimate lenth = {.magnitudes = magnitudes};
    for (size_t t = 0; t < model->term_count; t++) {
        magnitudes[t] = compute_magnitude(terms[t]);
        for (size_t i = 0; i < terms[t].df; i++)
            repeated[lenth.contrast_count++] = magnitudes[t];
    }
    lenth.pseudo_standard_error = compute_pseudo_standard_error(repeated, lenth.contrast_count);
    lenth.df = fmax(1, (double)lenth.contrast_count / 3);
    return lenth;
}

LenthEstimate lenth_estimate_noise(Pool *pool, const LeastSquares *fit)
{
    SCOPED_POOL(scratch);
    const bool is_aliased = has_partial_aliasing(fit->model, fit->gram);
    LenthEstimate lenth = lenth_estimate_from_squares(
        pool, fit->model, is_aliased ? compute_squares_active_first(scratch, fit) : fit->terms);
    lenth.active_terms_first = is_aliased;
    return lenth;
}

double lenth_compute_margin(LenthEstimate lenth, double probability)
{
    return lenth.pseudo_standard_error * gsl_cdf_tdist_Qinv((1 - probability) / 2, lenth.df);
}

const bool *select_terms_to_drop(Pool *pool, const LeastSquares *fit)
{
    const LinearModel *model = fit->model;
    const size_t count = model->term_count;
    SCOPED_POOL(scratch);
    const bool *active = select_active_terms(scratch, fit);
    const SumOfSquares *adjusted = compute_conditional_squares(scratch, fit, active);
    double *sort_keys = NEW(scratch, double, count);
    for (size_t t = 1; t < count; t++) {
        const double fraction =
            adjusted[t].df ? adjusted[t].sum / (double)adjusted[t].df / fit->total.sum : 0;
        sort_keys[t] = active[t] ? (double)t / (double)count : 2 * model->terms[t].order - fraction;
    }
    const SumOfSquares *terms = compute_reordered_squares(scratch, fit, sort_keys);
    bool *dropped = NEW(pool, bool, count);
    bool keeps_active = true;
    for (size_t t = 1; t < count; t++) {
        dropped[t] = terms[t].df < model_get_term_size(model, t);
        keeps_active &= !(dropped[t] && active[t]);
    }
    return keeps_active ? dropped : nullptr;
}
