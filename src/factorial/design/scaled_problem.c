#include "factorial/design/scaled_problem.h"

#include "base/random.h"
#include "factorial/design/design.h"
#include "stats/semidefinite.h"

#include <math.h>
#include <string.h>

/* Returns the precision in noise units, rounded to 36 bits so that the response's units cannot
 * affect tie-breaking between designs. */
static Matrix *scale_prior_precision(Pool *pool, const FactorialProblem *problem, size_t size)
{
    const size_t p = problem->model->parameter_count;
    Matrix *prior = matrix_new(pool, size, size);
    double *quantum = NEW(pool, double, p);
    for (size_t i = 0; i < p; i++) {
        const double diagonal = AT(problem->precision, i, i) * problem->noise;
        quantum[i] = diagonal > 0 ? exp2(floor(log2(diagonal) / 2 + 0.123) - 18) : 1;
    }
    for (size_t i = 0; i < p; i++)
        for (size_t j = 0; j <= i; j++) {
            const double entry = AT(problem->precision, i, j) * problem->noise;
            if (entry != 0)
                AT(prior, i, j) = AT(prior, j, i) =
                    rint(entry / quantum[i] / quantum[j]) * quantum[i] * quantum[j];
        }
    return prior;
}

static Matrix *build_criterion_weights(Pool *pool, const FactorialProblem *problem, size_t size)
{
    if (problem->criterion == CRITERION_D)
        return nullptr;
    const size_t p = problem->model->parameter_count;
    Matrix *weights = matrix_new(pool, size, size);
    Matrix effects = gsl_matrix_submatrix(weights, 0, 0, p, p).matrix;
    if (problem->criterion == CRITERION_A)
        gsl_matrix_set_identity(&effects);
    else
        gsl_matrix_memcpy(&effects, model_compute_moments(pool, problem->model));
    return weights;
}

static void list_feasible_cells(Pool *pool, ScaledProblem *scaled)
{
    uint32_t *cells = NEW(pool, uint32_t, scaled->cell_count);
    uint8_t run[MAX_FACTORS] = {};
    scaled->feasible_count = 0;
    for (size_t cell = 0; cell < scaled->cell_count; cell++) {
        if (scaled_is_run_allowed(scaled, run))
            cells[scaled->feasible_count++] = (uint32_t)cell;
        for (size_t f = scaled->model->factor_count;
             f-- > 0 && ++run[f] == scaled->model->levels[f];)
            run[f] = 0;
    }
    scaled->feasible_cells = cells;
}

const ScaledProblem *scaled_problem_new(Pool *pool, const FactorialProblem *problem)
{
    const LinearModel *model = problem->model;
    ScaledProblem *scaled = NEW(pool, ScaledProblem, 1);
    scaled->problem = problem;
    scaled->model = model;
    scaled->run_count = problem->run_count;
    scaled->block_count = problem->block_count > 1 ? problem->block_count : 1;
    scaled->dimension = model->parameter_count + scaled->block_count - 1;
    scaled->prior = scale_prior_precision(pool, problem, scaled->dimension);
    scaled->weights = build_criterion_weights(pool, problem, scaled->dimension);
    scaled->observed.pool = pool;
    for (size_t r = 0; !problem->allow_replicates && r < problem->observed.count; r++)
        intern_add(&scaled->observed, problem->observed.levels + r * model->factor_count,
                   model->factor_count);
    const size_t cells = model_count_cells(model);
    scaled->feasible_count = scaled->cell_count = cells > MAX_LISTED_CELLS ? SIZE_MAX : cells;
    if (scaled->cell_count != SIZE_MAX && (problem->forbidden_count || scaled->observed.count))
        list_feasible_cells(pool, scaled);
    return scaled;
}

void scaled_compute_vector(const ScaledProblem *scaled, const uint8_t *run, size_t block, double *z)
{
    const size_t p = scaled->model->parameter_count;
    if (run)
        model_compute_row(scaled->model, run, z);
    else
        memset(z, 0, p * sizeof *z);
    for (size_t b = 0; b + 1 < scaled->block_count; b++)
        z[p + b] = block == NOT_FOUND ? 0 : basis_compute_contrast(scaled->block_count, block, b);
}

bool scaled_is_run_allowed(const ScaledProblem *scaled, const uint8_t *run)
{
    return factorial_is_run_allowed(scaled->problem, run) &&
           (!scaled->observed.count ||
            intern_find(&scaled->observed, run, scaled->model->factor_count) == NOT_FOUND);
}

bool scaled_is_run_feasible(const ScaledProblem *scaled, const uint8_t *run, const uint8_t *runs,
                            size_t count)
{
    const size_t n = scaled->model->factor_count;
    for (size_t r = 0; !scaled->problem->allow_replicates && r < count; r++)
        if (memcmp(runs + r * n, run, n) == 0)
            return false;
    return scaled_is_run_allowed(scaled, run);
}

/* Redraws one factor of a forbidden combination that `run` matches. Returns false if it matches
 * none. */
static bool repair_run(const ScaledProblem *scaled, gsl_rng *rng, uint8_t *run)
{
    const LinearModel *model = scaled->model;
    FactorialProblem single_rule = *scaled->problem;
    single_rule.forbidden_count = 1;
    for (size_t rule = 0; rule < scaled->problem->forbidden_count;
         rule++, single_rule.forbidden++) {
        if (factorial_is_run_allowed(&single_rule, run))
            continue;
        size_t chosen = 0;
        for (size_t f = 0, constrained_count = 0; f < model->factor_count; f++) {
            const unsigned all_levels = (1U << model->levels[f]) - 1;
            if ((single_rule.forbidden->levels[f] & all_levels) != all_levels &&
                random_draw_index(rng, ++constrained_count) == 0)
                chosen = f;
        }
        run[chosen] = (uint8_t)random_draw_index(rng, model->levels[chosen]);
        return true;
    }
    return false;
}

bool scaled_draw_run(const ScaledProblem *scaled, gsl_rng *rng, const uint8_t *runs, size_t count,
                     uint8_t *run)
{
    const LinearModel *model = scaled->model;
    for (size_t attempt = 0; attempt < 30 && scaled->feasible_count; attempt++) {
        if (scaled->cell_count != SIZE_MAX) {
            model_decode_cell(
                model,
                scaled_get_feasible_cell(scaled, random_draw_index(rng, scaled->feasible_count)),
                run);
        } else {
            model_draw_run(model, rng, run);
            for (size_t repair_count = 0; repair_count < 2000 && repair_run(scaled, rng, run);)
                repair_count++;
        }
        if (scaled_is_run_feasible(scaled, run, runs, count))
            return true;
    }
    return false;
}

/* Fills `runs` from index `count` by sampling cells without replacement, reshuffling when they are
 * exhausted. */
static void sample_cells_without_replacement(const ScaledProblem *scaled, gsl_rng *rng,
                                             uint8_t *runs, size_t count)
{
    const size_t n = scaled->model->factor_count;
    SCOPED_POOL(pool);
    bool *used = NEW(pool, bool, scaled->cell_count);
    for (size_t r = 0; !scaled->problem->allow_replicates && r < count; r++)
        used[model_encode_cell(scaled->model, runs + r * n)] = true;
    size_t *available = NEW(pool, size_t, scaled->feasible_count), size = 0;
    for (size_t i = 0; i < scaled->feasible_count; i++)
        if (!used[scaled_get_feasible_cell(scaled, i)])
            available[size++] = scaled_get_feasible_cell(scaled, i);
    for (size_t drawn_count = 0; size && count < scaled->run_count;
         count++, drawn_count = (drawn_count + 1) % size) {
        const size_t index = drawn_count + random_draw_index(rng, size - drawn_count),
                     cell = available[index];
        available[index] = available[drawn_count];
        available[drawn_count] = cell;
        model_decode_cell(scaled->model, cell, runs + count * n);
    }
}

bool scaled_fill_design(const ScaledProblem *scaled, gsl_rng *rng, Runs start, uint8_t *runs)
{
    const size_t n = scaled->model->factor_count;
    size_t count = 0;
    for (size_t r = 0; r < start.count; r++) {
        if (random_draw_index(rng, start.count - r) >= scaled->run_count - count)
            continue;
        uint8_t *run = memcpy(runs + n * count, start.levels + r * n, n);
        for (size_t f = 0; f < n; f++)
            if (run[f] == ANY_LEVEL)
                run[f] = (uint8_t)random_draw_index(rng, scaled->model->levels[f]);
        count += scaled_is_run_feasible(scaled, run, runs, count);
    }
    if (scaled->feasible_count <= 8 * scaled->run_count) {
        sample_cells_without_replacement(scaled, rng, runs, count);
        return true;
    }
    for (; count < scaled->run_count; count++)
        if (!scaled_draw_run(scaled, rng, runs, count, runs + count * n))
            return false;
    return true;
}

/* Returns utility - D: the noise scaling plus log det of the block information. */
static double compute_log_det_offset(const ScaledProblem *scaled)
{
    double offset = (double)scaled->model->parameter_count * log(scaled->problem->noise),
           inverse_size_sum = 0;
    for (size_t b = 0; b < scaled->block_count; b++) {
        offset += log((double)scaled_get_block_size(scaled, b));
        inverse_size_sum += 1 / (double)scaled_get_block_size(scaled, b);
    }
    return offset + log(inverse_size_sum);
}

double scaled_criterion_to_utility(const ScaledProblem *scaled, double criterion)
{
    if (!scaled->weights)
        return criterion + compute_log_det_offset(scaled);
    return -(double)scaled->model->parameter_count * log(criterion / scaled->problem->noise);
}

double scaled_utility_to_criterion(const ScaledProblem *scaled, double utility)
{
    if (!scaled->weights)
        return utility - compute_log_det_offset(scaled);
    return scaled->problem->noise * exp(-utility / (double)scaled->model->parameter_count);
}

/* Returns the dimension of the null space of the precision from the prior and data. */
static size_t compute_prior_nullity(Pool *pool, const Matrix *precision)
{
    const size_t p = precision->size1;
    size_t *informed = NEW(pool, size_t, p), count = 0;
    for (size_t i = 0; i < p; i++)
        if (AT(precision, i, i) > 0)
            informed[count++] = i;
    if (!count)
        return p;
    Matrix *submatrix = matrix_select(pool, precision, informed, count, informed, count);
    if (factorize_precision(matrix_copy(pool, submatrix)))
        return p - count;
    /* Scale to a unit diagonal, so that the rank is independent of the prior's strength. */
    double *scales = NEW(pool, double, count);
    for (size_t i = 0; i < count; i++)
        scales[i] = 1 / sqrt(AT(submatrix, i, i));
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            AT(submatrix, i, j) *= scales[i] * scales[j];
    return p - semidefinite_factorize(pool, submatrix, GRAM_PIVOT_TOLERANCE).rank;
}

size_t count_required_runs(const Matrix *precision, size_t block_count)
{
    SCOPED_POOL(pool);
    return compute_prior_nullity(pool, precision) + (block_count ? block_count - 1 : 0);
}

static bool check_run_count(const ScaledProblem *scaled, Error *error)
{
    if (scaled->run_count >= scaled->dimension)
        return true;
    const size_t required_count =
        count_required_runs(scaled->problem->precision, scaled->block_count);
    return scaled->run_count >= required_count ||
           FAIL(error,
                "under a flat prior these %zu parameters need at least %zu %sruns, not %zu; add "
                "runs, drop terms, or use a proper prior such as `prior auto`",
                scaled->model->parameter_count, required_count,
                scaled->problem->observed.count ? "more " : "", scaled->run_count);
}

/* Adds feasible runs to the prior precision in batches, until it is nonsingular; fails if it never
 * is. */
static bool check_estimable(Pool *pool, const ScaledProblem *scaled, gsl_rng *rng, Error *error)
{
    const LinearModel *model = scaled->model;
    const size_t p = model->parameter_count, batch = 2 * p + 64;
    const size_t max_cells = batch * (4 + (size_t)(2e9 / (double)(batch * p * p + 2000 * batch)));
    const bool is_exhaustive = scaled->feasible_count <= max_cells;
    const size_t total = is_exhaustive ? scaled->feasible_count : max_cells;
    Matrix *sum = matrix_select(pool, scaled->prior, nullptr, p, nullptr, p);
    Matrix *factor = matrix_new(pool, p, p), *rows = matrix_new(pool, batch, p);
    for (size_t cell_index = 0; cell_index < total;) {
        for (rows->size1 = 0; rows->size1 < batch && cell_index < total; cell_index++) {
            uint8_t run[MAX_FACTORS];
            if (is_exhaustive) /* a large prime stride visits every cell in scrambled order */
                model_decode_cell(
                    model, scaled_get_feasible_cell(scaled, cell_index * 1299709 % total), run);
            if (is_exhaustive || scaled_draw_run(scaled, rng, nullptr, 0, run))
                model_compute_row(model, run, &AT(rows, rows->size1++, 0));
        }
        matrix_multiply("TN", 1, rows, rows, 1, sum);
        gsl_matrix_memcpy(factor, sum);
        if (factorize_precision(factor))
            return true;
    }
    return FAIL(error, "the combinations that are allowed cannot estimate every term; drop a "
                       "term, allow more combinations or use a proper prior");
}

static bool check_cells(Pool *pool, const ScaledProblem *scaled, Error *error)
{
    if (!scaled->problem->allow_replicates && scaled->feasible_count < scaled->run_count)
        return FAIL(error,
                    "only %zu different runs are available, not %zu; allow replicates or ask for "
                    "fewer",
                    scaled->feasible_count, scaled->run_count);
    if (!scaled->problem->forbidden_count)
        return true;
    gsl_rng *rng = random_new_stream(pool, 0, 0, 0);
    uint8_t *runs = NEW(pool, uint8_t, scaled->run_count * scaled->model->factor_count);
    if (!scaled->feasible_count || !scaled_fill_design(scaled, rng, (Runs){}, runs))
        return FAIL(error, "the forbidden combinations leave too few runs to choose from");
    return check_estimable(pool, scaled, rng, error);
}

bool scaled_check_feasibility(const ScaledProblem *scaled, Error *error)
{
    SCOPED_POOL(pool);
    return check_run_count(scaled, error) && check_cells(pool, scaled, error);
}
