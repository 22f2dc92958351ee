/* Exhaustive search for the optimum of a very small problem. */
#include "factorial/design/bound.h"

#include "base/small_cholesky.h"

#include <string.h>

/* In estimated nanoseconds. */
constexpr double MAX_ENUMERATION_WORK = 3e7;

typedef struct {
    const ScaledProblem *scaled;
    double *vectors;     /* z per block and feasible cell */
    double *information; /* cumulative: one matrix per prefix of the runs */
    double *factor, *inverse;
    size_t *chosen, *best;
    double best_value;
} DesignEnumeration;

/* Returns the number of designs, ignoring run order within a block. */
static double count_designs(const ScaledProblem *scaled)
{
    const double cells = (double)scaled->feasible_count;
    double count = 1, block_run_count = 0;
    for (size_t r = 0; r < scaled->run_count && count < MAX_ENUMERATION_WORK; r++) {
        block_run_count = r && scaled_get_block(scaled, r) == scaled_get_block(scaled, r - 1)
                              ? block_run_count + 1
                              : 1;
        count *=
            (scaled->problem->allow_replicates ? cells + block_run_count - 1 : cells - (double)r) /
            block_run_count;
    }
    return count;
}

static void score_design(DesignEnumeration *search, const double *information)
{
    const ScaledProblem *scaled = search->scaled;
    const size_t size = scaled->dimension;
    memcpy(search->factor, information, size * size * sizeof *information);
    if (!small_factorize_cholesky(search->factor, size))
        return;
    double value = 0;
    if (scaled->weights) {
        small_invert_cholesky(search->factor, size, search->inverse);
        for (size_t i = 0; i < size * size; i++)
            value -= scaled->weights->data[i] * search->inverse[i];
    } else {
        for (size_t i = 0; i < size; i++)
            value += log(search->factor[i * size + i]);
    }
    if (value - 1e-12 * fabs(value) > search->best_value) {
        search->best_value = value;
        memcpy(search->best, search->chosen, scaled->run_count * sizeof *search->best);
    }
}

static bool is_duplicate(const DesignEnumeration *search, size_t row, size_t cell)
{
    for (size_t r = 0; !search->scaled->problem->allow_replicates && r < row; r++)
        if (search->chosen[r] == cell)
            return true;
    return false;
}

static void enumerate_from_row(DesignEnumeration *search, size_t row)
{
    const ScaledProblem *scaled = search->scaled;
    const size_t size = scaled->dimension;
    const double *before = search->information + row * size * size;
    if (row == scaled->run_count) {
        score_design(search, before);
        return;
    }
    double *after = search->information + (row + 1) * size * size;
    const size_t block = scaled_get_block(scaled, row);
    const size_t first =
        row && scaled_get_block(scaled, row - 1) == block ? search->chosen[row - 1] : 0;
    for (size_t cell = first; cell < scaled->feasible_count; cell++) {
        if (is_duplicate(search, row, cell))
            continue;
        const double *z = search->vectors + (block * scaled->feasible_count + cell) * size;
        for (size_t i = 0; i < size; i++)
            for (size_t j = 0; j <= i; j++)
                after[i * size + j] = before[i * size + j] + z[i] * z[j];
        search->chosen[row] = cell;
        enumerate_from_row(search, row + 1);
    }
}

/* True if enumeration fits MAX_ENUMERATION_WORK. Without replicates, partial designs can outnumber
 * complete ones. */
static bool is_within_budget(const ScaledProblem *scaled)
{
    const double size = (double)scaled->dimension, runs = (double)scaled->run_count;
    const bool dense =
        !scaled->problem->allow_replicates && 2 * runs > (double)scaled->feasible_count;
    const double count = dense
                             ? fmax(count_designs(scaled), exp2((double)scaled->feasible_count))
                             : count_designs(scaled) * (1 + runs / (double)scaled->feasible_count);
    return count * (100 + size * size * (2 + size / 3)) <= MAX_ENUMERATION_WORK;
}

CriterionBound bound_compute_exhaustive(const ScaledProblem *scaled, uint8_t *runs)
{
    if (scaled->cell_count == SIZE_MAX || !is_within_budget(scaled))
        return (CriterionBound){NAN, nullptr};
    const LinearModel *model = scaled->model;
    const size_t size = scaled->dimension;
    SCOPED_POOL(pool);
    DesignEnumeration search = {
        .scaled = scaled,
        .vectors = NEW(pool, double, scaled->block_count * scaled->feasible_count * size),
        .information = NEW(pool, double, (scaled->run_count + 1) * size * size),
        .factor = NEW(pool, double, size * size),
        .inverse = NEW(pool, double, size * size),
        .chosen = NEW(pool, size_t, scaled->run_count),
        .best = NEW(pool, size_t, scaled->run_count),
        .best_value = -INFINITY,
    };
    memcpy(search.information, scaled->prior->data, size * size * sizeof(double));
    for (size_t i = 0; i < scaled->block_count * scaled->feasible_count; i++) {
        model_decode_cell(model, scaled_get_feasible_cell(scaled, i % scaled->feasible_count),
                          runs);
        scaled_compute_vector(scaled, runs, i / scaled->feasible_count, search.vectors + i * size);
    }
    enumerate_from_row(&search, 0);
    for (size_t r = 0; r < scaled->run_count; r++)
        model_decode_cell(model, scaled_get_feasible_cell(scaled, search.best[r]),
                          runs + r * model->factor_count);
    const FactorialScores scores =
        factorial_compute_scores(scaled->problem, (Runs){scaled->run_count, runs});
    return (CriterionBound){factorial_select_score(scores, scaled->problem->criterion),
                            "trying every design"};
}
