/* Bounds from concavity. For any positive definite M with inverse S, let T be S for D and S W S
 * otherwise. No design has trace(T information) above t = trace(T prior) + the maximum sum of x'Tx
 * over its runs. So D <= log det M + p log(t / p), and A or I >= trace(W S)^2 / t. Blocks only
 * reduce information, and are ignored. */
#include "factorial/design/bound.h"

#include "factorial/model/fast_transform.h"

#include <gsl/gsl_sort_double.h>
#include <math.h>

/* Limits on operation counts, each a few hundredths of a second. */
constexpr double MAX_TRANSFORM_WORK = 1e8;
constexpr double MAX_MATRIX_WORK = 1e9;

constexpr size_t MAX_DUAL_PARAMETERS = 700;
constexpr size_t MAX_ENUMERATED_TERM_SIZE = 256;
constexpr size_t MAX_ITERATIONS = 400;

typedef struct {
    const ScaledProblem *scaled;
    const Matrix *prior, *weights; /* for u only, without blocks */
    const Matrix *rows;            /* rows of X for the feasible cells; nullptr if too many */
    double *forms;                 /* x'Tx per feasible cell; nullptr if too many */
    CriterionBound bound;
} DualBound;

static void compute_forms_by_rows(Pool *pool, DualBound *dual, const Matrix *form)
{
    const Matrix *products = matrix_new_product(pool, "NN", dual->rows, form);
    for (size_t i = 0; i < products->size1; i++)
        dual->forms[i] =
            cblas_ddot((int)form->size1, &AT(products, i, 0), 1, &AT(dual->rows, i, 0), 1);
}

static bool compute_forms_by_transforms(Pool *pool, DualBound *dual, const Matrix *form)
{
    const ScaledProblem *scaled = dual->scaled;
    Matrix *root = matrix_copy(pool, form);
    if (!cholesky_factorize(root))
        return false;
    gsl_matrix_transpose(root);
    double *values = NEW(pool, double, scaled->cell_count);
    for (size_t j = 0; j < root->size1; j++) {
        transform_predict_cells(scaled->model, &AT(root, j, 0), values);
        for (size_t i = 0; i < scaled->feasible_count; i++) {
            const double value = values[scaled_get_feasible_cell(scaled, i)];
            dual->forms[i] = (j ? dual->forms[i] : 0) + value * value;
        }
    }
    return true;
}

/* Returns the maximum of x'Tx over the block of term `t`, by enumerating its factors' levels. */
static double maximize_form_in_term(Pool *pool, const LinearModel *model, size_t t,
                                    const Matrix *form)
{
    const ModelTerm *term = &model->terms[t];
    uint8_t levels[MAX_TERM_ORDER], run[MAX_TERM_ORDER];
    ModelTerm full_term = {.order = term->order};
    for (uint8_t i = 0; i < term->order; i++) {
        levels[i] = model->levels[term->factors[i]];
        full_term.factors[i] = i;
    }
    const LinearModel *term_model =
        linear_model_new(pool, levels, term->order, &full_term, 1, nullptr);
    const size_t first = model->term_offsets[t], size = model_get_term_size(model, t);
    double *x = NEW(pool, double, size + 1), largest = 0;
    for (size_t cell = 0; cell < model_count_cells(term_model); cell++) {
        model_decode_cell(term_model, cell, run);
        model_compute_row(term_model, run, x);
        double form_value = 0;
        for (size_t i = 0; i < size; i++)
            if (x[i + 1] != 0)
                form_value +=
                    x[i + 1] * cblas_ddot((int)size, &AT(form, first + i, first), 1, x + 1, 1);
        largest = fmax(largest, form_value);
    }
    return largest;
}

/* Returns an upper bound on x'Tx without enumerating the cells, using |x_j| <= 1 between terms. */
static double bound_quadratic_form(Pool *pool, const LinearModel *model, const Matrix *form)
{
    double largest = 0;
    for (size_t t = 0; t < model->term_count; t++) {
        const size_t first = model->term_offsets[t], size = model_get_term_size(model, t);
        const bool is_enumerated = size > 1 && size <= MAX_ENUMERATED_TERM_SIZE;
        for (size_t i = first; i < first + size; i++)
            largest += cblas_dasum((int)form->size2, &AT(form, i, 0), 1) -
                       (is_enumerated ? cblas_dasum((int)size, &AT(form, i, first), 1) : 0);
        largest += is_enumerated ? maximize_form_in_term(pool, model, t, form) : 0;
    }
    return largest;
}

static double maximize_form_sum(Pool *pool, DualBound *dual, const Matrix *form)
{
    const ScaledProblem *scaled = dual->scaled;
    if (dual->rows) {
        compute_forms_by_rows(pool, dual, form);
    } else if (!dual->forms || !compute_forms_by_transforms(pool, dual, form)) {
        return (double)scaled->run_count * bound_quadratic_form(pool, scaled->model, form);
    }
    if (scaled->problem->allow_replicates)
        return (double)scaled->run_count *
               dual->forms[cblas_idamax((int)scaled->feasible_count, dual->forms, 1)];
    double *sorted = COPY(pool, double, dual->forms, scaled->feasible_count);
    gsl_sort(sorted, 1, scaled->feasible_count);
    return cblas_dasum((int)scaled->run_count, sorted + scaled->feasible_count - scaled->run_count,
                       1);
}

/* Tightens dual->bound at `information`, which is overwritten. Returns its criterion value, or NaN
 * if it is singular. */
static double tighten_at_information(DualBound *dual, Matrix *information, const char *source)
{
    if (!factorize_precision(information))
        return NAN;
    SCOPED_POOL(pool);
    const double p = (double)information->size1, noise = dual->scaled->problem->noise;
    const Matrix *s = cholesky_invert(pool, information);
    const Matrix *form =
        dual->weights
            ? matrix_new_product(pool, "NN", s, matrix_new_product(pool, "NN", dual->weights, s))
            : s;
    const double total =
        matrix_compute_inner_product(form, dual->prior) + maximize_form_sum(pool, dual, form);
    const double trace = dual->weights ? matrix_compute_inner_product(dual->weights, s) : 0;
    const double criterion =
        dual->weights ? noise * trace : cholesky_get_log_det(information) - p * log(noise);
    const double value = dual->weights ? criterion * trace / total : criterion + p * log(total / p);
    dual->bound = bound_select_tighter(dual->scaled, dual->bound, (CriterionBound){value, source});
    return criterion;
}

/* Scales `design_weights` to sum to the run count, capping each at 1 without replicates. */
static void normalize_weights(const ScaledProblem *scaled, double *design_weights)
{
    for (int pass = 0; pass < (scaled->problem->allow_replicates ? 1 : 5); pass++) {
        const double scale =
            (double)scaled->run_count / cblas_dasum((int)scaled->feasible_count, design_weights, 1);
        for (size_t i = 0; i < scaled->feasible_count; i++)
            design_weights[i] =
                fmin(design_weights[i] * scale, scaled->problem->allow_replicates ? INFINITY : 1);
    }
}

/* Multiplicative algorithm for the optimal approximate design. Stops when the duality gap is small
 * relative to the gap to `achieved`. */
static void optimize_approximate_design(Pool *pool, DualBound *dual, double achieved,
                                        size_t iterations)
{
    const ScaledProblem *scaled = dual->scaled;
    const size_t count = scaled->feasible_count, p = dual->prior->size1;
    double *design_weights = NEW(pool, double, count);
    for (size_t i = 0; i < count; i++)
        design_weights[i] = 1;
    Matrix *weighted_rows = matrix_new(pool, count, p), *information = matrix_new(pool, p, p);
    for (size_t iteration = 0; iteration < iterations; iteration++) {
        normalize_weights(scaled, design_weights);
        gsl_matrix_memcpy(weighted_rows, dual->rows);
        for (size_t i = 0; i < count; i++)
            cblas_dscal((int)p, sqrt(design_weights[i]), &AT(weighted_rows, i, 0), 1);
        gsl_matrix_memcpy(information, dual->prior);
        gsl_blas_dsyrk(CblasLower, CblasTrans, 1, weighted_rows, 1, information);
        const double criterion =
            tighten_at_information(dual, information, "the optimal approximate design");
        const double relative_gap =
            (dual->bound.value - criterion) / (dual->bound.value - achieved);
        if (isnan(criterion) || relative_gap < 0.002 ||
            bound_compute_efficiency(scaled, dual->bound, achieved).proved)
            return;
        for (size_t i = 0; i < count; i++)
            design_weights[i] =
                fmax(design_weights[i] * (dual->weights ? sqrt(dual->forms[i]) : dual->forms[i]),
                     1e-100);
    }
}

static const Matrix *build_feasible_rows(Pool *pool, const ScaledProblem *scaled)
{
    Matrix *rows = matrix_new(pool, scaled->feasible_count, scaled->model->parameter_count);
    for (size_t i = 0; i < scaled->feasible_count; i++) {
        uint8_t run[MAX_FACTORS];
        model_decode_cell(scaled->model, scaled_get_feasible_cell(scaled, i), run);
        model_compute_row(scaled->model, run, &AT(rows, i, 0));
    }
    return rows;
}

static void tighten_by_rank(Pool *pool, DualBound *dual)
{
    const ScaledProblem *scaled = dual->scaled;
    const size_t p = dual->prior->size1;
    const RankDual rank = scaled->run_count < scaled->dimension
                              ? compute_rank_dual(pool, scaled, dual->prior, dual->weights)
                              : (RankDual){};
    if (!rank.form)
        return;
    const double utility = rank.constant + maximize_form_sum(pool, dual, rank.form);
    const double noise = scaled->problem->noise;
    const double value = dual->weights ? -utility * noise : utility - (double)p * log(noise);
    dual->bound = bound_select_tighter(
        scaled, dual->bound, (CriterionBound){value, "there being fewer runs than parameters"});
}

static void tighten_by_concavity(Pool *pool, DualBound *dual, Runs runs)
{
    const ScaledProblem *scaled = dual->scaled;
    const size_t p = dual->prior->size1;
    Matrix *uniform = matrix_copy(pool, dual->prior);
    matrix_add(uniform, (double)scaled->run_count, model_compute_moments(pool, scaled->model));
    Matrix *uniform_copy = matrix_copy(pool, uniform);
    /* The bound cannot be improved if the uniform approximate design attains it. */
    const double balanced = tighten_at_information(dual, uniform, "the evenly spread design");
    if (!scaled->feasible_cells && bound_compute_efficiency(scaled, dual->bound, balanced).proved)
        return;

    const double feasible_count = (double)scaled->feasible_count;
    const double iterations = MAX_MATRIX_WORK / (feasible_count * (double)p * (double)(p + 100));
    const double transforms =
        (double)scaled->cell_count * (double)(p * scaled->model->factor_count);
    if (iterations >= 5)
        dual->rows = build_feasible_rows(pool, scaled);
    if (dual->rows || transforms <= MAX_TRANSFORM_WORK)
        dual->forms = NEW(pool, double, scaled->feasible_count);

    FactorialProblem unblocked = *scaled->problem;
    unblocked.block_count = 1;
    Matrix *information = factorial_compute_precision(pool, &unblocked, runs);
    gsl_matrix_scale(information, unblocked.noise);
    const double achieved = tighten_at_information(dual, information, "the equivalence theorem");
    if (dual->rows)
        optimize_approximate_design(pool, dual, achieved, (size_t)fmin(iterations, MAX_ITERATIONS));
    else if (dual->forms)
        tighten_at_information(dual, uniform_copy, "the evenly spread design");
}

CriterionBound bound_compute_by_concavity(const ScaledProblem *scaled, Runs runs,
                                          CriterionBound known)
{
    const size_t p = scaled->model->parameter_count;
    if (p > MAX_DUAL_PARAMETERS && scaled->run_count >= p)
        return known;
    SCOPED_POOL(pool);
    Matrix *prior = matrix_copy(pool, scaled->problem->precision);
    gsl_matrix_scale(prior, scaled->problem->noise);
    DualBound dual = {
        .scaled = scaled,
        .prior = prior,
        .weights = scaled->weights ? matrix_select(pool, scaled->weights, nullptr, p, nullptr, p)
                                   : nullptr,
        .bound = known,
    };
    if (p <= MAX_DUAL_PARAMETERS)
        tighten_by_concavity(pool, &dual, runs);
    tighten_by_rank(pool, &dual);
    return dual.bound;
}
