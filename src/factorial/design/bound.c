#include "factorial/design/bound.h"

#include "factorial/design/point_bound.h"
#include "factorial/design/point_search.h"

#include <math.h>

/* Returns the minimum information per parameter of term `t` that a block of `runs` loses to its
 * mean, attained when levels are balanced. */
static double compute_block_loss(const LinearModel *model, size_t t, size_t runs)
{
    const ModelTerm *term = &model->terms[t];
    const bool two_levels = model_get_term_size(model, t) == 1;
    if (term->order > 1 && !two_levels)
        return 0;
    const size_t q = model->levels[term->factors[0]], excess = runs % q;
    return (double)(excess * (q - excess)) / (double)(runs * (q - 1));
}

/* Returns the information from the runs per orthonormal parameter of term `t`: 1 per run. With
 * blocks and a flat general mean, only within-block information counts. */
static double compute_run_information(const ScaledProblem *scaled, size_t t)
{
    if (scaled->block_count == 1 || AT(scaled->problem->precision, 0, 0) != 0)
        return (double)scaled->run_count;
    const double blocks = (double)scaled->block_count;
    double inverse_size_sum = 0, loss = 0;
    for (size_t b = 0; b < scaled->block_count; b++) {
        inverse_size_sum += 1 / (double)scaled_get_block_size(scaled, b);
        loss += t ? compute_block_loss(scaled->model, t, scaled_get_block_size(scaled, b)) : 0;
    }
    return t ? (double)scaled->run_count - loss : blocks * blocks / inverse_size_sum;
}

/* Returns the prior information per parameter of term `t`: the trace of its block times the inverse
 * moments. */
static double compute_prior_information(const ScaledProblem *scaled, size_t t)
{
    const LinearModel *model = scaled->model;
    const ModelTerm *term = &model->terms[t];
    double trace = 0;
    for (size_t a = model->term_offsets[t]; a < model->term_offsets[t + 1]; a++) {
        uint8_t left[MAX_TERM_ORDER] = {}, right[MAX_TERM_ORDER] = {};
        model_decode_parameter(model, t, a, left);
        for (size_t b = model->term_offsets[t]; b < model->term_offsets[t + 1]; b++) {
            double entry = AT(scaled->problem->precision, a, b) * scaled->problem->noise;
            if (entry == 0)
                continue;
            model_decode_parameter(model, t, b, right);
            for (size_t i = 0; i < term->order; i++)
                entry *=
                    model_get_basis(model, term->factors[i])->inverse_moments[left[i]][right[i]];
            trace += entry;
        }
    }
    return trace / (double)model_get_term_size(model, t);
}

/* The orthogonality bound assumes uncorrelated terms and an optimal allocation of each term's total
 * information. A factor's moments have eigenvalues 1 and, q - 2 times, 1 / q. */
CriterionBound bound_compute_by_terms(const ScaledProblem *scaled)
{
    const LinearModel *model = scaled->model;
    const FactorialCriterion criterion = scaled->problem->criterion;
    double sum = 0;
    for (size_t t = 0; t < model->term_count; t++) {
        const double size = (double)model_get_term_size(model, t);
        const double precision =
            (compute_run_information(scaled, t) + compute_prior_information(scaled, t)) /
            scaled->problem->noise;
        double log_moments = 0, root_trace = 1;
        for (size_t i = 0; i < model->terms[t].order; i++) {
            const double q = model->levels[model->terms[t].factors[i]];
            log_moments -= size * (q - 2) / (q - 1) * log(q);
            root_trace *= 1 + (q - 2) * sqrt(q);
        }
        sum += criterion == CRITERION_D   ? size * log(precision) + log_moments
               : criterion == CRITERION_I ? size / precision
                                          : root_trace * root_trace / (size * precision);
    }
    return (CriterionBound){sum, scaled->block_count > 1 ? "perfect balance within the blocks"
                                                         : "perfect orthogonality"};
}

constexpr size_t MAX_SUBSETS = 1 << 14;

static double get_prior_diagonal(const ScaledProblem *scaled, size_t j)
{
    return AT(scaled->problem->precision, j, j) * scaled->problem->noise;
}

/* Returns the trace of the inverse of the `size` x `size` matrix (N - gap) I + gap 11'. */
static double compute_min_trace(const ScaledProblem *scaled, size_t size, double gap)
{
    const double min_eigenvalue = (double)scaled->run_count - gap;
    return size ? (double)(size - 1) / min_eigenvalue + 1 / (min_eigenvalue + (double)size * gap)
                : 0;
}

/* Returns the maximum log det over Ehlich's block matrices, with entries 3 within blocks and -1
 * between. */
static double compute_ehlich_bound(size_t runs, size_t p)
{
    const double base = (double)runs - 3;
    double best = -INFINITY;
    for (size_t blocks = 1; blocks <= p; blocks++) {
        double log_det = (double)(p - blocks) * log(base), correction = 1;
        for (size_t b = 0; b < blocks; b++) {
            const size_t size = (p + b) / blocks;
            log_det += log(base + 4 * (double)size);
            correction -= (double)size / (base + 4 * (double)size);
        }
        best = correction > 0 ? fmax(best, log_det + log(correction)) : best;
    }
    return best;
}

/* Returns the largest subset sum of `weights` that is <= `half`, or `half` if there are over
 * MAX_SUBSETS subsets. Equal weights must be adjacent. */
static double find_max_subset_sum(const double *weights, size_t count, double half,
                                  size_t subset_count)
{
    if (!count)
        return 0;
    size_t equal = 1;
    while (equal < count && weights[equal] == weights[0])
        equal++;
    if ((subset_count *= equal + 1) > MAX_SUBSETS)
        return half;
    double best = 0;
    for (size_t multiplicity = 0;
         multiplicity <= equal && (double)multiplicity * weights[0] <= half; multiplicity++) {
        const double sum = (double)multiplicity * weights[0];
        best = fmax(best, sum + find_max_subset_sum(weights + equal, count - equal, half - sum,
                                                    subset_count));
    }
    return best;
}

/* With diagonal d and no other entry of magnitude below `gap`, a determinant is at most that of
 * diag(d - gap) + gap 11'. The two classes' determinants multiply, and the product is largest for
 * equal weights. */
static double compute_max_log_det(const ScaledProblem *scaled, double gap)
{
    const size_t p = scaled->model->parameter_count;
    double weights[MAX_PARAMETERS], total = 0, log_det = 0;
    for (size_t j = 0; j < p; j++) {
        const double reduced = (double)scaled->run_count + get_prior_diagonal(scaled, j) - gap;
        log_det += log(reduced);
        total += weights[j] = gap / reduced;
    }
    const double part = gap == 2 ? find_max_subset_sum(weights, p, total / 2 * (1 + 1e-12), 1) : 0;
    return log_det + log1p(part) + log1p(total - part);
}

/* Bounds for two-level factors when the run count N is not a multiple of 4. If N is odd, no entry
 * of X'X is zero; if N = 2 mod 4, the columns form two classes with no zero entry within a
 * class. */
CriterionBound bound_compute_by_parity(const ScaledProblem *scaled)
{
    static const char source[] = "the parity of the number of runs";
    const size_t runs = scaled->run_count, p = scaled->model->parameter_count;
    bool applies = runs % 4 && runs > 3 && p == scaled->model->term_count, flat = true;
    for (size_t i = 0; applies && i < p; i++) {
        flat &= get_prior_diagonal(scaled, i) == 0;
        for (size_t j = 0; j < i; j++)
            applies &= AT(scaled->problem->precision, i, j) == 0;
    }
    if (!applies || (flat ? runs < p : scaled->weights != nullptr))
        return (CriterionBound){NAN, nullptr};
    const double noise = scaled->problem->noise;
    if (scaled->weights && runs % 2)
        return (CriterionBound){noise * compute_min_trace(scaled, p, 1), source};
    if (scaled->weights)
        return (CriterionBound){
            noise * (compute_min_trace(scaled, p / 2, 2) + compute_min_trace(scaled, p - p / 2, 2)),
            source};
    double best = compute_max_log_det(scaled, runs % 2 ? 1 : 2);
    if (runs % 4 == 3 && flat)
        best = fmin(best, compute_ehlich_bound(runs, p));
    return (CriterionBound){best - (double)p * log(noise), source};
}

CriterionBound bound_select_tighter(const ScaledProblem *scaled, CriterionBound a, CriterionBound b)
{
    const double tolerance =
        1e-11 * (scaled->weights ? a.value : (double)scaled->model->parameter_count);
    return isnan(a.value) || (scaled->weights ? b.value - a.value : a.value - b.value) > tolerance
               ? b
               : a;
}

FactorialBound bound_compute_efficiency(const ScaledProblem *scaled, CriterionBound bound,
                                        double criterion)
{
    const double relative_efficiency =
        isnan(criterion) ? 0 : compute_relative_efficiency(scaled->problem, criterion, bound.value);
    if (relative_efficiency >= 1 - 1e-10)
        return (FactorialBound){criterion, 1, true, bound.source};
    return (FactorialBound){bound.value, relative_efficiency, false, bound.source};
}

CriterionBound bound_compute_analytic(const ScaledProblem *scaled)
{
    return bound_select_tighter(scaled, bound_compute_by_terms(scaled),
                                bound_compute_by_parity(scaled));
}

bool bound_refine(const ScaledProblem *scaled, Runs runs, CriterionBound *known, uint8_t *optimum)
{
    const CriterionBound exact = bound_compute_exhaustive(scaled, optimum);
    *known = isnan(exact.value) ? bound_compute_by_concavity(scaled, runs, *known) : exact;
    return !isnan(exact.value);
}

FactorialBound factorial_compute_bound(const FactorialProblem *problem, Runs runs)
{
    FactorialProblem resized = *problem;
    resized.run_count = runs.count;
    if (resized.block_count > runs.count)
        resized.block_count = runs.count;
    if (runs.count && problem_needs_point_search(problem))
        return assess_region_design(&resized, runs);
    const double criterion =
        factorial_select_score(factorial_compute_scores(&resized, runs), resized.criterion);
    if (!runs.count)
        return (FactorialBound){criterion, 1, true, "there being no runs to choose"};
    SCOPED_POOL(pool);
    const ScaledProblem *scaled = scaled_problem_new(pool, &resized);
    /* If `runs` violate the constraints, bound the unconstrained problem instead. */
    const size_t n = resized.model->factor_count;
    bool is_feasible = true;
    for (size_t r = 0; is_feasible && r < runs.count; r++)
        is_feasible = scaled_is_run_feasible(scaled, runs.levels + r * n, runs.levels, r);
    if (!is_feasible) {
        resized.allow_replicates = true;
        resized.forbidden_count = 0;
        scaled = scaled_problem_new(pool, &resized);
    }
    CriterionBound criterion_bound = bound_compute_analytic(scaled);
    if (!bound_compute_efficiency(scaled, criterion_bound, criterion).proved)
        bound_refine(scaled, runs, &criterion_bound, NEW(pool, uint8_t, runs.count * n));
    return bound_compute_efficiency(scaled, criterion_bound, criterion);
}
