#include "factorial/design/point_bound.h"

#include "base/hash.h"
#include "factorial/continuous/form_maximum.h"
#include "factorial/model/region.h"

#include <math.h>

/* Work is measured in estimated single-core nanoseconds. */
constexpr double SYMMETRIC_WORK = 1.5e8;
constexpr double ROUND_WORK = 8e6;
constexpr size_t ROUND_COUNT = 4;
constexpr size_t MAX_ITERATIONS = 3000;
constexpr size_t MAX_FEATURES = 2'000'000;
constexpr size_t MAX_SYMMETRIC_PARAMETERS = 500;
constexpr size_t MAX_BRANCHED_PARAMETERS = 60;
constexpr size_t MAX_CANDIDATES_PER_ROUND = 150;
constexpr uint32_t NO_CLASS = UINT32_MAX;

/* An approximate design, averaged over a group of symmetries. Entries of the information matrix
 * that the group maps to each other share a class; those that it negates are 0, and have none. */
typedef struct {
    const FactorialProblem *problem;
    Matrix *prior;         /* in units of the noise */
    const Matrix *weights; /* nullptr for D */
    const uint32_t *classes;
    size_t class_count;
    const double *class_sizes;
    Matrix *features; /* per candidate and class: the sum of x x' over the class */

    Matrix *form;     /* T */
    double objective; /* -log det S, or trace(W S) */
    double max_value; /* of x' T x over the candidates */
} ApproximateDesign;

static void sum_by_class(const ApproximateDesign *design, const Matrix *matrix, double *sums)
{
    const size_t p = matrix->size1;
    memset(sums, 0, design->class_count * sizeof *sums);
    for (size_t i = 0; i < p * p; i++)
        if (design->classes[i] != NO_CLASS)
            sums[design->classes[i]] += matrix->data[i];
}

static void set_candidates(Pool *pool, ApproximateDesign *design, const PointList *candidates)
{
    const LinearModel *model = design->problem->model;
    const size_t p = model->parameter_count;
    Matrix *row = matrix_new(pool, 1, p), *outer = matrix_new(pool, p, p);
    double *sizes = NEW(pool, double, design->class_count);
    gsl_matrix_set_all(outer, 1);
    sum_by_class(design, outer, sizes);
    design->class_sizes = sizes;
    design->features = matrix_new(pool, candidates->count, design->class_count);
    for (size_t i = 0; i < candidates->count; i++) {
        model_compute_point_row(model, candidates->points + i * model->factor_count, row->data);
        matrix_multiply("TN", 1, row, row, 0, outer);
        sum_by_class(design, outer, &AT(design->features, i, 0));
    }
}

/* Sets the form and the objective from the information's `sums` by class. */
static bool update_form(ApproximateDesign *design, const double *sums)
{
    SCOPED_POOL(pool);
    const size_t p = design->prior->size1;
    Matrix *information = matrix_new(pool, p, p), *inverse = matrix_new(pool, p, p);
    for (size_t i = 0; i < p * p; i++)
        if (design->classes[i] != NO_CLASS)
            information->data[i] =
                sums[design->classes[i]] / design->class_sizes[design->classes[i]];
    design->objective = block_invert(information->data, p, inverse->data);
    if (!isfinite(design->objective))
        return false;
    if (!design->weights)
        return gsl_matrix_memcpy(design->form, inverse) == GSL_SUCCESS;
    design->objective = matrix_compute_inner_product(inverse, design->weights);
    matrix_multiply("NN", 1, inverse, design->weights, 0, information);
    matrix_multiply("NN", 1, information, inverse, 0, design->form);
    return true;
}

/* The multiplicative algorithm, with an exponent that grows while the objective improves. Returns
 * false if the information is singular. */
static bool optimize_masses(ApproximateDesign *design, double max_work)
{
    SCOPED_POOL(pool);
    const size_t count = design->features->size1, width = design->class_count;
    const double p = (double)design->prior->size1;
    const double iteration_work =
        1000 + p * p * (15 + 0.3 * p) + (double)count * (30 + (double)width);
    const size_t iteration_count = (size_t)fmin(fmax(max_work / iteration_work, 3), MAX_ITERATIONS);
    const double safe_exponent = design->weights ? 0.5 : 1;
    Matrix *masses = matrix_new(pool, 1, count), *values = matrix_new(pool, 1, count);
    Matrix *sums = matrix_new(pool, 1, width);
    gsl_matrix_set_all(masses, 1 / (double)count);
    double exponent = safe_exponent, previous = NAN;
    for (size_t iteration = 0; iteration < iteration_count; iteration++) {
        sum_by_class(design, design->prior, sums->data);
        matrix_multiply("NN", (double)design->problem->run_count, masses, design->features, 1,
                        sums);
        if (!update_form(design, sums->data))
            return false;
        sum_by_class(design, design->form, sums->data);
        for (size_t c = 0; c < width; c++)
            sums->data[c] /= design->class_sizes[c];
        matrix_multiply("NT", 1, sums, design->features, 0, values);
        design->max_value = gsl_matrix_max(values);
        if (design->max_value < matrix_compute_inner_product(masses, values) * (1 + 1e-11))
            break;
        const bool has_improved =
            design->weights ? design->objective < previous : design->objective > previous;
        const bool is_settling = 5 * iteration >= 4 * iteration_count;
        exponent = has_improved && !is_settling ? fmin(1.3 * exponent, 8) : safe_exponent;
        previous = design->objective;
        for (size_t i = 0; i < count; i++)
            masses->data[i] = fmax(
                masses->data[i] * pow(fmax(values->data[i] / design->max_value, 0.5), exponent),
                1e-14);
        gsl_matrix_scale(masses, 1 / cblas_dasum((int)count, masses->data, 1));
    }
    return true;
}

static double compute_dual_bound(const ApproximateDesign *design, double max_value)
{
    const double p = (double)design->prior->size1, noise = design->problem->noise;
    const double total = matrix_compute_inner_product(design->form, design->prior) +
                         (double)design->problem->run_count * max_value;
    return design->weights ? noise * design->objective * design->objective / total
                           : design->objective + p * log(total / p / noise);
}

/* Whether every factor is continuous, and the terms are invariant under permutations of them. */
static bool are_factors_exchangeable(const LinearModel *model)
{
    for (size_t f = 0; f < model->factor_count; f++) {
        if (model_get_factor_kind(model, f) != FACTOR_CONTINUOUS)
            return false;
        for (const ModelTerm *term = model->terms; term < model->terms + model->term_count;
             term++) {
            ModelTerm swapped = {};
            for (size_t i = 0; i < term->order; i++)
                term_multiply(&swapped, term->factors[i] == f   ? 0
                                        : term->factors[i] == 0 ? f
                                                                : term->factors[i]);
            if (model_find_term(model, &swapped) == model->term_count)
                return false;
        }
    }
    return true;
}

/* Returns 0 if reversing a two-level or continuous factor negates the product of `a` and `b`.
 * Otherwise returns a key that counts the factors by their pair of degrees. */
static uint64_t classify_product(const LinearModel *model, const ModelTerm *a, const ModelTerm *b)
{
    uint64_t key = 1;
    for (size_t i = 0; i < (size_t)a->order + b->order; i++) {
        const size_t f = i < a->order ? a->factors[i] : b->factors[i - a->order];
        const size_t left = term_get_degree(a, f), right = term_get_degree(b, f);
        if (model->levels[f] == 2 && (left + right) % 2)
            return 0;
        key += UINT64_C(1) << 6 * (3 * left + right);
    }
    return key;
}

static void assign_symmetry_classes(Pool *pool, ApproximateDesign *design, bool is_exchangeable)
{
    const LinearModel *model = design->problem->model;
    const size_t p = model->parameter_count;
    const ModelTerm **terms = NEW(pool, const ModelTerm *, p);
    for (size_t t = 0; t < model->term_count; t++)
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++)
            terms[j] = &model->terms[t];
    uint32_t *classes = NEW(pool, uint32_t, p * p);
    uint64_t *keys = NEW(pool, uint64_t, p * p);
    InternTable table = {.pool = pool};
    for (size_t i = 0; i < p * p; i++) {
        const size_t a = i / p, b = i % p;
        const uint64_t key = classify_product(model, terms[a], terms[b]);
        keys[i] = is_exchangeable ? key : MAX(a, b) * p + MIN(a, b);
        classes[i] = key ? (uint32_t)intern_add(&table, &keys[i], sizeof *keys) : NO_CLASS;
    }
    design->classes = classes;
    design->class_count = table.count;
}

/* If T is invariant under sign changes and no degree exceeds 2, x' T x is convex in the square of
 * each continuous coordinate, so its maximum over the box is at coordinates 0 and 1. */
static double bound_by_symmetry(ApproximateDesign design)
{
    const LinearModel *model = design.problem->model;
    const size_t n = model->factor_count, p = model->parameter_count;
    if (model_has_mixture(model) || p > MAX_SYMMETRIC_PARAMETERS ||
        (design.problem->criterion == CRITERION_I && model->region &&
         model->region->constraint_count))
        return NAN;
    size_t value_counts[MAX_FACTORS];
    double cell_count = 1;
    for (size_t f = 0; f < n; f++) {
        value_counts[f] = model->levels[f] > 2 ? model->levels[f] : 1;
        for (size_t t = 0; t < model->term_count; t++) {
            const size_t degree = term_get_degree(&model->terms[t], f);
            if (degree > 2)
                return NAN;
            value_counts[f] = MAX(value_counts[f], degree);
        }
        cell_count *= (double)value_counts[f];
    }
    SCOPED_POOL(pool);
    const bool is_exchangeable =
        (gsl_matrix_isnull(design.prior) || cell_count > 256) && are_factors_exchangeable(model);
    assign_symmetry_classes(pool, &design, is_exchangeable);
    if (!is_exchangeable && (cell_count * (double)design.class_count > MAX_FEATURES ||
                             cell_count * (double)(p * p) > SYMMETRIC_WORK / 2))
        return NAN;
    const size_t count = is_exchangeable ? n + 1 : (size_t)cell_count;
    const PointList candidates = {count, count, NEW(pool, double, count * n)};
    for (size_t i = 0; i < count; i++)
        for (size_t f = 0, quotient = i; f < n; quotient /= value_counts[f++])
            candidates.points[i * n + f] = is_exchangeable ? f < i
                                           : value_counts[f] == 1
                                               ? 1
                                               : (double)(quotient % value_counts[f]);
    set_candidates(pool, &design, &candidates);
    return optimize_masses(&design, SYMMETRIC_WORK / (p > 100 ? 1 : 5))
               ? compute_dual_bound(&design, design.max_value)
               : NAN;
}

static double select_tighter(const FactorialProblem *problem, double a, double b)
{
    return problem->criterion == CRITERION_D ? fmin(a, b) : fmax(a, b);
}

/* Alternates between the approximate design on the candidates and a bound on its form's maximum,
 * which yields further candidates. */
static double bound_by_branching(ApproximateDesign design, const double *points, size_t point_count)
{
    const LinearModel *model = design.problem->model;
    const size_t n = model->factor_count, p = model->parameter_count;
    SCOPED_POOL(pool);
    const Triangulation *triangulation =
        model->region && p <= MAX_BRANCHED_PARAMETERS ? triangulation_new(pool, model) : nullptr;
    if (!triangulation)
        return NAN;
    uint32_t *classes = NEW(pool, uint32_t, p * p);
    for (size_t i = 0; i < p * p; i++) {
        const size_t larger = MAX(i / p, i % p);
        classes[i] = (uint32_t)(larger * (larger + 1) / 2 + MIN(i / p, i % p));
    }
    design.classes = classes;
    design.class_count = p * (p + 1) / 2;
    PointList candidates = {.count = MIN(point_count, 2 * MAX_CANDIDATES_PER_ROUND)};
    candidates.points = NEW(pool, double, (ROUND_COUNT + 2) * MAX_CANDIDATES_PER_ROUND * n);
    for (size_t i = 0; i < candidates.count; i++)
        memcpy(candidates.points + i * n, points + i * point_count / candidates.count * n,
               n * sizeof *points);
    double bound = NAN;
    for (size_t round = 0; round < ROUND_COUNT; round++) {
        const size_t count = candidates.count;
        set_candidates(pool, &design, &candidates);
        if (!optimize_masses(&design, ROUND_WORK))
            break;
        candidates.capacity = count + MAX_CANDIDATES_PER_ROUND;
        const double max_value =
            bound_form_maximum(triangulation, design.form, design.max_value * (1 + 1e-12),
                               ROUND_WORK * (round + 1 < ROUND_COUNT ? 1 : 3), &candidates);
        bound = select_tighter(design.problem, bound, compute_dual_bound(&design, max_value));
        if (candidates.count == count && round + 2 < ROUND_COUNT)
            round = ROUND_COUNT - 2;
    }
    return bound;
}

CriterionBound compute_region_bound(const FactorialProblem *problem, const double *points,
                                    size_t point_count)
{
    const LinearModel *model = problem->model;
    const size_t p = model->parameter_count;
    if (problem->plot_count || p > MAX_SYMMETRIC_PARAMETERS)
        return (CriterionBound){NAN, nullptr};
    SCOPED_POOL(pool);
    const ApproximateDesign design = {
        problem, matrix_copy(pool, problem->precision),
        problem->criterion == CRITERION_D
            ? nullptr
            : model_compute_criterion_weights(pool, model, problem->criterion),
        .form = matrix_new(pool, p, p)};
    gsl_matrix_scale(design.prior, problem->noise);
    const bool is_constrained = model->region && model->region->constraint_count;
    double bound = bound_by_symmetry(design);
    if (isnan(bound) || is_constrained || problem->observed.count)
        bound = select_tighter(problem, bound, bound_by_branching(design, points, point_count));
    return (CriterionBound){bound, "the optimal approximate design, which may split runs"};
}

FactorialBound compare_with_bound(const FactorialProblem *problem, CriterionBound bound,
                                  double criterion)
{
    const double efficiency = compute_relative_efficiency(problem, criterion, bound.value);
    if (efficiency >= 1 - 1e-10)
        return (FactorialBound){criterion, 1, true, bound.source};
    return (FactorialBound){bound.value, isnan(criterion) ? 0 : efficiency, false, bound.source};
}

FactorialBound assess_region_design(const FactorialProblem *problem, Runs runs)
{
    SCOPED_POOL(pool);
    const LinearModel *model = problem->model;
    double *points = NEW(pool, double, runs.count * model->factor_count);
    for (size_t r = 0; r < runs.count; r++) {
        double *point = points + r * model->factor_count;
        model_decode_run(model, model_get_run(model, runs, r), point);
        if (!region_contains_point(model, point, 1e-9)) /* such a design can beat any bound */
            return (FactorialBound){NAN, NAN, false, nullptr};
    }
    return compare_with_bound(
        problem, compute_region_bound(problem, points, runs.count),
        factorial_select_score(factorial_compute_scores(problem, runs), problem->criterion));
}
