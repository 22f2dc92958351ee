#include "factorial/design/aliasing.h"

#include "base/hash.h"

#include <math.h>
#include <string.h>

constexpr size_t BATCH_SIZE = 64; /* runs in one matrix product */
constexpr size_t MAX_OMITTED_COLUMNS = 20000;
constexpr double MAX_MULTIPLICATIONS = 3e8; /* in X'X2 */
constexpr double RIDGE = 1e-7;              /* for each run: keeps X'X invertible */
constexpr double REPLICATE_PENALTY = 0.05;  /* as a fraction of the bias */

/* The columns of some terms. Each is a product of `order` entries of a run's contrast vector,
 * which holds 1 and then the contrasts of each factor. */
typedef struct {
    size_t term_count, column_count, order;
    const ModelTerm *terms;
    size_t *first_columns;
    uint16_t *contrast_indices;
} TermColumns;

struct AliasMatrix {
    const LinearModel *model;
    Observations sample;
    size_t first_contrasts[MAX_FACTORS + 1];
    const Matrix *bases[MAX_LEVELS + 1]; /* by number of levels; a row for each level */
    TermColumns fitted, omitted;
    Matrix *block_means, *covariance, *entries;
    Matrix *model_batch, *weighted_batch, *omitted_batch;
    double *column_squares;
    double work;
};

/* Helmert contrasts, scaled to a mean square of 1. */
static const Matrix *create_orthonormal_basis(Pool *pool, size_t level_count)
{
    Matrix *basis = matrix_new(pool, level_count, level_count - 1);
    for (size_t k = 1; k < level_count; k++) {
        const double scale = sqrt((double)level_count / (double)(k * (k + 1)));
        for (size_t level = 0; level <= k; level++)
            AT(basis, level, k - 1) = level < k ? scale : -(double)k * scale;
    }
    return basis;
}

/* Steps to the next term of the same order, lexicographically. False after the last. */
static bool advance_term(ModelTerm *term, size_t factor_count)
{
    size_t i = term->order;
    while (i > 0 && term->factors[i - 1] == factor_count - term->order + i - 1)
        i--;
    if (!i)
        return false;
    for (term->factors[i - 1]++; i < term->order; i++)
        term->factors[i] = term->factors[i - 1] + 1;
    return true;
}

static bool is_omitted(const LinearModel *model, const ModelTerm *term)
{
    return model_find_term(model, term) == model->term_count;
}

/* Returns the number of terms of X2, or 0 if they have more than `max_columns` columns. */
static size_t list_omitted_terms(const LinearModel *model, size_t max_columns, ModelTerm *terms)
{
    size_t count = 0, column_count = 0;
    for (uint8_t order = 1; order <= model->factor_count && order <= MAX_TERM_ORDER; order++) {
        ModelTerm term = {.order = order};
        for (uint8_t i = 0; i < order; i++)
            term.factors[i] = i;
        do {
            if (!is_omitted(model, &term))
                continue;
            if ((column_count += term_count_parameters(model->levels, &term)) > max_columns)
                return 0;
            terms[count++] = term;
        } while (advance_term(&term, model->factor_count));
        if (count && order >= 2)
            break;
    }
    return count;
}

/* `terms` are in ascending order of their number of factors. */
static TermColumns list_term_columns(Pool *pool, const AliasMatrix *matrix, const ModelTerm *terms,
                                     size_t term_count)
{
    TermColumns columns = {.term_count = term_count,
                           .order = term_count ? terms[term_count - 1].order : 0,
                           .terms = terms,
                           .first_columns = NEW(pool, size_t, term_count + 1)};
    for (size_t t = 0; t < term_count; t++)
        columns.first_columns[t + 1] = columns.column_count +=
            term_count_parameters(matrix->model->levels, &terms[t]);
    columns.contrast_indices = NEW(pool, uint16_t, columns.column_count * columns.order);
    for (size_t t = 0; t < term_count; t++)
        for (size_t j = columns.first_columns[t]; j < columns.first_columns[t + 1]; j++)
            for (size_t i = 0, quotient = j - columns.first_columns[t]; i < terms[t].order; i++) {
                const size_t f = terms[t].factors[i], width = matrix->model->levels[f] - 1U;
                columns.contrast_indices[j * columns.order + i] =
                    (uint16_t)(matrix->first_contrasts[f] + quotient % width);
                quotient /= width;
            }
    return columns;
}

static void evaluate_columns(const AliasMatrix *matrix, const TermColumns *columns, size_t row,
                             double *values)
{
    const LinearModel *model = matrix->model;
    const uint8_t *run = matrix->sample.runs.levels + row * model->factor_count;
    double contrasts[1 + MAX_FACTORS * (MAX_LEVELS - 1)];
    contrasts[0] = 1;
    for (size_t f = 0; f < model->factor_count; f++)
        for (size_t k = 0; k + 1 < model->levels[f]; k++)
            contrasts[matrix->first_contrasts[f] + k] =
                AT(matrix->bases[model->levels[f]], run[f], k);
    const uint16_t *index = columns->contrast_indices;
    for (size_t j = 0; j < columns->column_count; j++) {
        double product = 1;
        for (size_t i = 0; i < columns->order; i++)
            product *= contrasts[*index++];
        values[j] = product;
    }
}

static size_t get_block(Observations sample, size_t row)
{
    return sample.blocks ? sample.blocks[row] : 0;
}

/* Fills model_batch with the centred rows of X for at most BATCH_SIZE of `rows`. */
static void load_model_batch(AliasMatrix *matrix, const size_t *rows, size_t row_count)
{
    Matrix *batch = matrix->model_batch;
    batch->size1 = MIN(row_count, BATCH_SIZE);
    for (size_t i = 0; i < batch->size1; i++) {
        evaluate_columns(matrix, &matrix->fitted, rows[i], &AT(batch, i, 0));
        for (size_t j = 0; j < batch->size2; j++)
            AT(batch, i, j) -= AT(matrix->block_means, get_block(matrix->sample, rows[i]), j);
    }
}

static Matrix *compute_block_means(Pool *pool, const AliasMatrix *matrix)
{
    const Observations sample = matrix->sample;
    size_t block_count = 1;
    for (size_t r = 0; r < sample.runs.count; r++)
        block_count = get_block(sample, r) < block_count ? block_count : get_block(sample, r) + 1;
    Matrix *means = matrix_new(pool, block_count, matrix->fitted.column_count);
    double *sizes = NEW(pool, double, block_count), *values = NEW(pool, double, means->size2);
    for (size_t r = 0; r < sample.runs.count; r++) {
        const size_t block = get_block(sample, r);
        evaluate_columns(matrix, &matrix->fitted, r, values);
        sizes[block]++;
        for (size_t j = 0; j < means->size2; j++)
            AT(means, block, j) += (values[j] - AT(means, block, j)) / sizes[block];
    }
    return means;
}

static void compute_entries(Pool *pool, AliasMatrix *matrix)
{
    const size_t run_count = matrix->sample.runs.count, p = matrix->fitted.column_count;
    size_t *rows = NEW(pool, size_t, run_count);
    for (size_t r = 0; r < run_count; r++)
        rows[r] = r;
    matrix->model_batch = matrix_new(pool, BATCH_SIZE, p);
    matrix->weighted_batch = matrix_new(pool, BATCH_SIZE, p);
    matrix->omitted_batch = matrix_new(pool, BATCH_SIZE, matrix->omitted.column_count);
    matrix->column_squares = NEW(pool, double, matrix->omitted.column_count);
    matrix->entries = matrix_new(pool, p, matrix->omitted.column_count);
    matrix->block_means = compute_block_means(pool, matrix);
    Matrix *information = matrix_new_identity(pool, p);
    gsl_matrix_scale(information, RIDGE * (double)run_count);
    for (size_t first = 0; first < run_count; first += BATCH_SIZE) {
        load_model_batch(matrix, rows + first, run_count - first);
        matrix_multiply("TN", 1, matrix->model_batch, matrix->model_batch, 1, information);
    }
    cholesky_factorize(information);
    matrix->covariance = cholesky_invert(pool, information);
    matrix->work += 2e4 + (double)(p * (run_count + p)) * (10 + 0.1 * (double)p);
    alias_matrix_add_rows(matrix, rows, run_count, 1);
}

AliasMatrix *alias_matrix_create(Pool *pool, const LinearModel *model, Observations sample)
{
    AliasMatrix *matrix = NEW(pool, AliasMatrix, 1);
    *matrix = (AliasMatrix){.model = model, .sample = sample, .first_contrasts = {1}};
    for (size_t f = 0; f < model->factor_count; f++) {
        const size_t level_count = model->levels[f];
        matrix->first_contrasts[f + 1] = matrix->first_contrasts[f] + level_count - 1;
        if (!matrix->bases[level_count])
            matrix->bases[level_count] = create_orthonormal_basis(pool, level_count);
    }
    const double p = (double)model->parameter_count, rows = (double)sample.runs.count + p;
    const size_t max_columns =
        p > 1 ? (size_t)fmax(0, fmin(MAX_MULTIPLICATIONS / (rows * p) - p, MAX_OMITTED_COLUMNS))
              : 0;
    ModelTerm *terms = pool_resize(pool, nullptr, max_columns + 1, sizeof *terms);
    matrix->fitted = list_term_columns(pool, matrix, model->terms + 1, model->term_count - 1);
    matrix->omitted =
        list_term_columns(pool, matrix, terms, list_omitted_terms(model, max_columns, terms));
    if (matrix->omitted.term_count)
        compute_entries(pool, matrix);
    return matrix;
}

void alias_matrix_add_rows(AliasMatrix *matrix, const size_t *rows, size_t row_count, double weight)
{
    if (!matrix->entries)
        return;
    Matrix *weighted = matrix->weighted_batch, *omitted = matrix->omitted_batch;
    for (size_t first = 0; first < row_count; first += BATCH_SIZE) {
        load_model_batch(matrix, rows + first, row_count - first);
        weighted->size1 = omitted->size1 = matrix->model_batch->size1;
        for (size_t i = 0; i < omitted->size1; i++)
            evaluate_columns(matrix, &matrix->omitted, rows[first + i], &AT(omitted, i, 0));
        matrix_multiply("NN", 1, matrix->model_batch, matrix->covariance, 0, weighted);
        matrix_multiply("TN", weight, weighted, omitted, 1, matrix->entries);
    }
    const double p = (double)weighted->size2, columns = p + (double)omitted->size2;
    matrix->work += 500 + columns * ((double)row_count * (3 + 0.08 * p) + 0.3 * p);
}

/* True if runs that agree on the factors of `term`, at most two, also agree on `factor`. */
static bool determines_factor(const LinearModel *model, Runs runs, const ModelTerm *term,
                              size_t factor)
{
    uint8_t levels[MAX_LEVELS * MAX_LEVELS];
    memset(levels, ANY_LEVEL, term->order ? model->levels[term->factors[0]] * MAX_LEVELS : 1);
    for (size_t r = 0; r < runs.count; r++) {
        const uint8_t *run = runs.levels + r * model->factor_count;
        size_t cell = 0;
        for (size_t i = 0; i < term->order; i++)
            cell = cell * MAX_LEVELS + run[term->factors[i]];
        if (levels[cell] != ANY_LEVEL && levels[cell] != run[factor])
            return false;
        levels[cell] = run[factor];
    }
    return true;
}

/* True if `term` determines `factor` and no term with one factor fewer does. */
static bool is_full_alias(const LinearModel *model, Runs runs, const ModelTerm *term, size_t factor)
{
    if (term->order > 2 || !determines_factor(model, runs, term, factor))
        return false;
    for (size_t i = 0; i < term->order; i++)
        if (determines_factor(model, runs, &(ModelTerm){term->order - 1, {term->factors[i]}},
                              factor))
            return false;
    return true;
}

bool find_full_alias(const LinearModel *model, Runs runs, size_t factor, ModelTerm *alias)
{
    for (uint8_t order = 1; order <= 2 && order < model->factor_count; order++) {
        *alias = (ModelTerm){order, {0, order - 1}};
        do
            if (!memchr(alias->factors, (int)factor, order) &&
                is_full_alias(model, runs, alias, factor) && is_omitted(model, alias))
                return true;
        while (advance_term(alias, model->factor_count));
    }
    return false;
}

size_t count_distinct_runs(Runs runs, size_t factor_count)
{
    SCOPED_POOL(pool);
    InternTable distinct = {.pool = pool};
    for (size_t r = 0; r < runs.count; r++)
        intern_add(&distinct, runs.levels + r * factor_count, factor_count);
    return distinct.count;
}

/* Adds the contribution of the model's term `t`. Only a large block can be a full alias. */
static void score_term(AliasMatrix *matrix, size_t t, AliasScore *score)
{
    const TermColumns *fitted = &matrix->fitted, *omitted = &matrix->omitted;
    const size_t first = fitted->first_columns[t], df = fitted->first_columns[t + 1] - first;
    double *squares = memset(matrix->column_squares, 0, omitted->column_count * sizeof *squares);
    for (size_t i = first; i < first + df; i++) {
        const double *entries = &AT(matrix->entries, i, 0);
#pragma omp simd
        for (size_t j = 0; j < omitted->column_count; j++)
            squares[j] += entries[j] * entries[j];
    }
    const double scale = 1 / (double)df;
    double bias = 0;
    for (size_t u = 0; u < omitted->term_count; u++) {
        double sum = 0;
        for (size_t j = omitted->first_columns[u]; j < omitted->first_columns[u + 1]; j++)
            sum += squares[j];
        bias += sum * (1 + sum * scale);
        if (sum * scale > 0.4 && fitted->terms[t].order == 1) {
            score->confounded_count +=
                is_full_alias(matrix->model, matrix->sample.runs, &omitted->terms[u],
                              fitted->terms[t].factors[0]);
            matrix->work += 100;
        }
    }
    score->bias += bias;
    matrix->work += (double)(omitted->column_count * (df + 2));
}

AliasScore alias_matrix_compute_score(AliasMatrix *matrix)
{
    const Runs runs = matrix->sample.runs;
    const size_t cell_count = model_count_cells(matrix->model);
    AliasScore score = {.replicate_count = (runs.count < cell_count ? runs.count : cell_count) -
                                           count_distinct_runs(runs, matrix->model->factor_count)};
    for (size_t t = 0; matrix->entries && t < matrix->fitted.term_count; t++)
        score_term(matrix, t, &score);
    if (score.bias < 1e-10)
        score.bias = 0;
    matrix->work += 500 + 60 * (double)runs.count;
    return score;
}

double alias_matrix_get_work(const AliasMatrix *matrix)
{
    return matrix->work;
}

static double compute_penalized_bias(AliasScore score)
{
    return score.bias * (1 + REPLICATE_PENALTY * (double)score.replicate_count);
}

bool alias_score_is_lower(AliasScore a, AliasScore b, double tolerance)
{
    if (a.confounded_count != b.confounded_count)
        return a.confounded_count < b.confounded_count;
    const double left = compute_penalized_bias(a),
                 right = compute_penalized_bias(b) * (1 + tolerance);
    if (fabs(left - right) > 1e-6 * right)
        return left < right;
    return (double)a.replicate_count < (double)b.replicate_count + tolerance;
}
