#include "unit/search_oracle.h"

#include "base/random.h"
#include "base/text.h"

#include <gsl/gsl_linalg.h>
#include <gsl/gsl_randist.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

const LinearModel *build_test_model(const char *levels, size_t order, const char *extra_terms)
{
    const size_t n = strlen(levels);
    uint8_t counts[MAX_FACTORS];
    for (size_t f = 0; f < n; f++)
        counts[f] = (uint8_t)(levels[f] <= '9' ? levels[f] - '0' : levels[f] - 'a' + 10);
    ModelTerm *terms = NEW(pool, ModelTerm, MAX_PARAMETERS);
    size_t count = 1;
    for (size_t t = 0; t < count && terms[t].order < order; t++)
        for (size_t f = t ? terms[t].factors[terms[t].order - 1] + 1U : 0; f < n; f++) {
            terms[count] = terms[t];
            terms[count].factors[terms[count].order++] = (uint8_t)f;
            count++;
        }
    for (; *extra_terms; extra_terms++)
        if (*extra_terms == ' ')
            count++;
        else
            terms[count].factors[terms[count].order++] = (uint8_t)(*extra_terms - 'A');
    const LinearModel *linear_model = linear_model_new(pool, counts, n, terms, count + 1, &error);
    SUCCEEDS(linear_model);
    return linear_model;
}

const LinearModel *build_uniform_model(size_t levels, size_t factor_count, size_t order)
{
    char text[MAX_FACTORS + 1] = {};
    memset(text, "0123456789abcdefg"[levels], factor_count);
    return build_test_model(text, order, "");
}

const LinearModel *draw_random_model(const gsl_rng *rng, size_t max_cell_count)
{
    char levels[MAX_FACTORS] = {};
    size_t n = 0;
    for (size_t cells = 1;; n++) {
        const size_t q = (size_t)("2222334"[random_draw_index(rng, 7)] - '0');
        if ((cells *= q) > max_cell_count)
            break;
        levels[n] = (char)('0' + q);
    }
    StringBuffer extra_terms = {.pool = pool};
    for (size_t i = random_draw_index(rng, n + 1); i > 0; i--) {
        for (size_t f = 0; f < n; f++)
            if (random_draw_index(rng, n + 1) < 2)
                buffer_append_format(&extra_terms, "%c", (char)('A' + f));
        buffer_append_format(&extra_terms, " ");
    }
    return build_test_model(levels, random_draw_index(rng, 8) > 0, buffer_get_string(&extra_terms));
}

FactorialProblem build_flat_prior_problem(const LinearModel *linear_model, size_t run_count,
                                          FactorialCriterion criterion)
{
    const size_t p = linear_model->parameter_count;
    return (FactorialProblem){linear_model, matrix_new(pool, p, p),  1, criterion,
                              run_count,    .allow_replicates = true};
}

/* Draws a prior precision: zero, constant diagonal with a flat intercept, random diagonal,
 * exchangeable in the levels, or dense. */
static Matrix *draw_random_precision(const gsl_rng *rng, const LinearModel *linear_model)
{
    const size_t p = linear_model->parameter_count, kind = random_draw_index(rng, 6);
    const double scale = exp(gsl_ran_flat(rng, -3, 2));
    Matrix *precision = matrix_new(pool, p, p), *root = matrix_new(pool, p, p);
    for (size_t i = 0; i < p; i++) {
        AT(precision, i, i) = kind == 2 && i ? scale
                              : kind == 3    ? scale * exp(gsl_ran_flat(rng, -2, 2))
                                             : 0;
        for (size_t j = 0; j < p; j++)
            AT(root, i, j) = gsl_ran_ugaussian(rng);
    }
    if (kind == 4)
        matrix_add(precision, scale, model_compute_moments(pool, linear_model));
    if (kind == 5)
        matrix_multiply("TN", scale / (double)p, root, root, 1, precision);
    return precision;
}

static void add_random_observed_runs(const gsl_rng *rng, FactorialProblem *problem,
                                     Matrix *precision)
{
    const LinearModel *linear_model = problem->model;
    const size_t count = 1 + random_draw_index(rng, 4), n = linear_model->factor_count;
    uint8_t *levels = NEW(pool, uint8_t, count * n);
    for (size_t i = 0; i < count * n; i++)
        levels[i] = (uint8_t)random_draw_index(rng, linear_model->levels[i % n]);
    problem->observed = (Runs){count, levels};
    const Matrix *x = oracle_build_model_matrix(pool, linear_model, problem->observed, 1);
    matrix_multiply("TN", 1 / problem->noise, x, x, 1, precision);
}

static void add_random_forbidden_combinations(const gsl_rng *rng, FactorialProblem *problem)
{
    const LinearModel *linear_model = problem->model;
    problem->forbidden_count = 1 + random_draw_index(rng, 2);
    ForbiddenCombination *rules = NEW(pool, ForbiddenCombination, problem->forbidden_count);
    memset(rules, 0xff, problem->forbidden_count * sizeof *rules);
    for (size_t i = 0; i < 3 * problem->forbidden_count; i++) {
        const size_t f = random_draw_index(rng, linear_model->factor_count);
        rules[i / 3].levels[f] = (uint16_t)(1U << random_draw_index(rng, linear_model->levels[f]));
    }
    problem->forbidden = rules;
}

FactorialProblem draw_random_problem(const gsl_rng *rng, const LinearModel *linear_model,
                                     size_t run_count)
{
    FactorialProblem problem = build_flat_prior_problem(
        linear_model, run_count, (FactorialCriterion)random_draw_index(rng, 3));
    Matrix *precision = draw_random_precision(rng, linear_model);
    problem.precision = precision;
    problem.noise = exp(gsl_ran_flat(rng, -2, 2));
    problem.allow_replicates = random_draw_index(rng, 4) > 0;
    if (random_draw_index(rng, 4) == 0 && run_count > 3)
        problem.block_count = 2 + random_draw_index(rng, 2);
    if (random_draw_index(rng, 4) == 0)
        add_random_observed_runs(rng, &problem, precision);
    if (random_draw_index(rng, 4) == 0)
        add_random_forbidden_combinations(rng, &problem);
    return problem;
}

Runs enumerate_all_cells(Pool *result_pool, const LinearModel *linear_model)
{
    const size_t n = linear_model->factor_count;
    size_t count = 1;
    for (size_t f = 0; f < n; f++)
        count *= linear_model->levels[f];
    uint8_t *levels = NEW(result_pool, uint8_t, count * n);
    for (size_t cell = 0; cell < count; cell++)
        for (size_t f = n, remaining_index = cell; f-- > 0;
             remaining_index /= linear_model->levels[f])
            levels[cell * n + f] = (uint8_t)(remaining_index % linear_model->levels[f]);
    return (Runs){count, levels};
}

static double get_contrast_value(size_t levels, size_t column, size_t level)
{
    return level + 1 == levels ? -1 : level == column;
}

Matrix *oracle_build_model_matrix(Pool *result_pool, const LinearModel *linear_model, Runs runs,
                                  size_t block_count)
{
    const size_t p = linear_model->parameter_count, blocks = block_count ? block_count : 1;
    Matrix *x = matrix_new(result_pool, runs.count, p + blocks - 1);
    for (size_t r = 0; r < runs.count; r++) {
        const uint8_t *run = runs.levels + r * linear_model->factor_count;
        for (size_t t = 0; t < linear_model->term_count; t++)
            for (size_t j = linear_model->term_offsets[t]; j < linear_model->term_offsets[t + 1];
                 j++) {
                AT(x, r, j) = 1;
                for (size_t i = linear_model->terms[t].order,
                            remaining_index = j - linear_model->term_offsets[t];
                     i-- > 0;) {
                    const size_t f = linear_model->terms[t].factors[i], q = linear_model->levels[f];
                    AT(x, r, j) *= get_contrast_value(q, remaining_index % (q - 1), run[f]);
                    remaining_index /= q - 1;
                }
            }
        for (size_t b = 0; b + 1 < blocks; b++)
            AT(x, r, p + b) = get_contrast_value(blocks, b, r * blocks / runs.count);
    }
    return x;
}

/* Returns the posterior covariance of the term effects, or nullptr if the precision is singular. */
static Matrix *oracle_compute_covariance(Pool *result_pool, const FactorialProblem *problem,
                                         Runs runs)
{
    const size_t p = problem->model->parameter_count;
    const Matrix *x =
        oracle_build_model_matrix(result_pool, problem->model, runs, problem->block_count);
    const size_t size = x->size2;
    Matrix *precision = matrix_new(result_pool, size, size),
           *inverse = matrix_new(result_pool, size, size);
    for (size_t i = 0; i < p * p; i++)
        AT(precision, i / p, i % p) = AT(problem->precision, i / p, i % p);
    matrix_multiply("TN", 1 / problem->noise, x, x, 1, precision);
    gsl_permutation order = {size, NEW(result_pool, size_t, size)};
    int sign;
    gsl_linalg_LU_decomp(precision, &order, &sign);
    for (size_t i = 0; i < size; i++)
        if (!(fabs(AT(precision, i, i)) > 1e-9))
            return nullptr;
    gsl_linalg_LU_invert(precision, &order, inverse);
    return matrix_select(result_pool, inverse, nullptr, p, nullptr, p);
}

static double compute_criterion_from_covariance(Pool *result_pool, const FactorialProblem *problem,
                                                Matrix *covariance)
{
    const size_t p = covariance->size1;
    if (problem->criterion == CRITERION_D) {
        gsl_permutation order = {p, NEW(result_pool, size_t, p)};
        int sign;
        gsl_linalg_LU_decomp(covariance, &order, &sign);
        return -gsl_linalg_LU_lndet(covariance);
    }
    if (problem->criterion == CRITERION_A)
        return matrix_compute_inner_product(covariance, matrix_new_identity(result_pool, p));
    const Matrix *x = oracle_build_model_matrix(
        result_pool, problem->model, enumerate_all_cells(result_pool, problem->model), 1);
    return matrix_compute_inner_product(matrix_new_product(result_pool, "NN", x, covariance), x) /
           (double)x->size1;
}

double oracle_compute_criterion(const FactorialProblem *problem, Runs runs)
{
    Pool *scratch = pool_new();
    Matrix *covariance = oracle_compute_covariance(scratch, problem, runs);
    const double value =
        covariance ? compute_criterion_from_covariance(scratch, problem, covariance) : NAN;
    pool_free(scratch);
    return value;
}

static bool has_run(const uint8_t *runs, size_t count, const uint8_t *run, size_t n)
{
    for (size_t r = 0; r < count; r++)
        if (memcmp(runs + r * n, run, n) == 0)
            return true;
    return false;
}

bool oracle_is_feasible(const FactorialProblem *problem, Runs runs)
{
    const size_t n = problem->model->factor_count;
    for (size_t r = 0; r < runs.count; r++) {
        const uint8_t *run = runs.levels + r * n;
        if (!problem->allow_replicates &&
            (has_run(runs.levels, r, run, n) ||
             has_run(problem->observed.levels, problem->observed.count, run, n)))
            return false;
        for (size_t rule = 0; rule < problem->forbidden_count; rule++) {
            size_t matches = 0;
            for (size_t f = 0; f < n; f++)
                matches += (problem->forbidden[rule].levels[f] & 1U << run[f]) != 0;
            if (matches == n)
                return false;
        }
    }
    return true;
}

/* Returns the best criterion value over all assignments of cells to the rows from `row` on, with
 * ascending cell indices within each block. */
static double find_best_completion(const FactorialProblem *problem, Runs cells, uint8_t *runs,
                                   size_t row, size_t min_cell)
{
    const size_t n = problem->model->factor_count, count = problem->run_count;
    if (!oracle_is_feasible(problem, (Runs){row, runs}))
        return NAN;
    if (row == count)
        return oracle_compute_criterion(problem, (Runs){count, runs});
    const bool is_last_in_block =
        row * problem->block_count / count != (row + 1) * problem->block_count / count;
    double best = NAN;
    for (size_t cell = min_cell; cell < cells.count; cell++) {
        memcpy(runs + row * n, cells.levels + cell * n, n);
        const double value =
            find_best_completion(problem, cells, runs, row + 1, is_last_in_block ? 0 : cell);
        best = problem->criterion == CRITERION_D ? fmax(best, value) : fmin(best, value);
    }
    return best;
}

double oracle_find_optimum(const FactorialProblem *problem)
{
    return find_best_completion(
        problem, enumerate_all_cells(pool, problem->model),
        NEW(pool, uint8_t, problem->run_count * problem->model->factor_count), 0, 0);
}

/* Returns the full-factorial mean of the product of columns `a` and `b` of term `t`, as a product
 * over its factors. */
static double compute_balanced_moment(const LinearModel *linear_model, size_t t, size_t a, size_t b)
{
    double mean = 1;
    for (size_t i = linear_model->terms[t].order; i-- > 0;) {
        const size_t q = linear_model->levels[linear_model->terms[t].factors[i]];
        mean *= (a % (q - 1) == b % (q - 1) ? 2.0 : 1.0) / (double)q;
        a /= q - 1;
        b /= q - 1;
    }
    return mean;
}

bool oracle_is_orthogonal(const LinearModel *linear_model, Runs runs)
{
    Pool *scratch = pool_new();
    const Matrix *x = oracle_build_model_matrix(scratch, linear_model, runs, 1);
    Matrix *difference = matrix_new_product(scratch, "TN", x, x);
    for (size_t t = 0; t < linear_model->term_count; t++) {
        const size_t first = linear_model->term_offsets[t],
                     size = linear_model->term_offsets[t + 1] - first;
        for (size_t i = 0; i < size * size; i++)
            AT(difference, first + i / size, first + i % size) -=
                (double)runs.count * compute_balanced_moment(linear_model, t, i / size, i % size);
    }
    const bool orthogonal = matrix_compute_inner_product(difference, difference) < 1e-12;
    pool_free(scratch);
    return orthogonal;
}

FactorialSearchResult run_test_search(const FactorialProblem *problem, FactorialEffort effort)
{
    Pool *scratch = pool_new();
    Search *search = factorial_search_new(scratch, problem, effort, &error);
    FactorialSearchResult result = {};
    if (search) {
        search_run(search, &(SearchControl){});
        result = factorial_search_get_best(pool, search);
    }
    pool_free(scratch);
    return result;
}

char ***read_reference_rows(const char *name)
{
    enum {
        MAX_REFERENCE_ROWS = 300
    };
    FILE *file = fopen(pool_format(pool, "%s/search/%s", TEST_DATA, name), "r");
    ck_assert_ptr_nonnull(file);
    char ***rows = NEW(pool, char **, MAX_REFERENCE_ROWS + 1), line[200];
    size_t field_count;
    for (size_t count = 0; count < MAX_REFERENCE_ROWS && fgets(line, sizeof line, file); count++) {
        line[strcspn(line, "\n")] = 0;
        rows[count] = text_split(pool, line, ",", &field_count);
    }
    fclose(file);
    ck_assert_ptr_nonnull(rows[1]);
    return rows + 1;
}
