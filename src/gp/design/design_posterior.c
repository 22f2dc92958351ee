#include "gp/design/design_posterior.h"

#include "base/parallel.h"
#include "gp/design/kl_precision.h"
#include "gp/model/grid.h"
#include "gp/model/stack.h"

#include <math.h>

size_t *map_grid_to_knots(Pool *pool, Times grid, Times knots)
{
    size_t *knot_indices = NEW(pool, size_t, grid.count);
    for (size_t t = 0; t < grid.count; t++)
        knot_indices[t] = grid_find_nearest(knots, grid.items[t]);
    return knot_indices;
}

void component_add_arm_weights(const ComponentPosterior *component, size_t arm, size_t other_arm,
                               double scale, Matrix *weights)
{
    const size_t points = component->target->size1;
    const size_t *rows = component->mean_indices + arm * points,
                 *columns = component->mean_indices + other_arm * points;
    for (size_t t = 0; t < points; t++)
        for (size_t u = 0; u < points; u++)
            AT(weights, rows[t], columns[u]) += scale * AT(component->target, t, u);
}

/* Intermediate state for building one ComponentPosterior. */
typedef struct {
    const DesignPosteriorInput *input;
    const GpPrior *prior;
    Monitor *monitor;
    Pool *pool, *scratch;
    ComponentPosterior *component;
    const size_t *knot_indices;
    size_t arm_count, curve_count;     /* curves in the stack: of the arms, and in all */
    double *products, *total_products; /* the sum of z z' over one pattern, and over all */
    const Matrix *grid_selector;       /* selects the grid points from the knots */
    const Matrix *grid_covariance;     /* grid_selector K */
    const Matrix *wk;                  /* W grid_selector K */
    Matrix *kwk;                       /* K W K on the knots */
    Matrix *information;               /* the sum of A' B^-1 A */
    Matrix *sandwich;                  /* the sum of A' B^-1 (A K W K A') B^-1 A */
    double *blocks;
    KlPrecision kl_precision;
    KlPrecisionSum kl_sum; /* its kl_precision is nullptr unless `kl` is requested */
    bool succeeded;
} DesignPosteriorBuilder;

static void add_pattern(void *context, const GpPattern *pattern)
{
    DesignPosteriorBuilder *builder = context;
    const size_t n = pattern->visit_count;
    double *block = builder->blocks, *half = block + n * n;
    stencils_gather(pattern->stencils, n, builder->kwk, block);
    block_multiply(pattern->precision, block, n, half);
    block_multiply(half, pattern->precision, n, block);
    const size_t curves = builder->curve_count;
    gp_sum_regressor_products(&builder->input->past->regressors, pattern->subjects,
                              pattern->subject_count, builder->products);
    for (size_t i = 0; i < curves * curves; i++)
        builder->total_products[i] += builder->products[i];
    stencils_scatter_stacked(pattern->stencils, n, pattern->precision, builder->products, curves,
                             builder->information);
    stencils_scatter_stacked(pattern->stencils, n, block, builder->products, curves,
                             builder->sandwich);
    if (builder->kl_sum.kl_precision)
        kl_sum_add_pattern(&builder->kl_sum, pattern);
}

/* Returns z' (x) `matrix`, for the `count` regressors z. */
static Matrix *stack_columns(Pool *pool, const Matrix *matrix, const double *regressors,
                             size_t count)
{
    Matrix *stacked = matrix_new(pool, matrix->size1, count * matrix->size2);
    for (size_t i = 0; i < matrix->size1; i++)
        for (size_t curve = 0; curve < count; curve++)
            for (size_t j = 0; j < matrix->size2; j++)
                AT(stacked, i, curve * matrix->size2 + j) = regressors[curve] * AT(matrix, i, j);
    return stacked;
}

/* `curve` is the subject's map from a single mean curve, and `regressors` its loading on the stack.
 */
static SubjectClass build_subject_class(const DesignPosteriorBuilder *builder,
                                        LinearGaussianMap curve, const double *regressors)
{
    Pool *pool = builder->pool;
    SCOPED_POOL(scratch);
    const Matrix *target = builder->input->target;
    const Matrix *weighted =
        matrix_new_product(scratch, "NN", curve.conditional_covariance, target);
    SubjectClass subject_class = {
        .curve = curve,
        .cwc = matrix_new_product(pool, "NN", weighted, curve.conditional_covariance),
        .conditional_variance = matrix_compute_inner_product(target, curve.conditional_covariance)};
    if (!curve.loading) {
        subject_class.cwa = stack_columns(pool, weighted, regressors, builder->arm_count);
        return subject_class;
    }
    subject_class.curve.loading =
        stack_columns(pool, curve.loading, regressors, builder->curve_count);
    subject_class.cwa = matrix_new_product(pool, "NN", weighted, subject_class.curve.loading);
    return subject_class;
}

/* Conditions `map` on y = `loading` z + e, where e has covariance `factor` and cross-covariance
 * `cross` with the map's residual. Overwrites those three matrices. */
static bool condition_map(Pool *pool, LinearGaussianMap *map, Matrix *factor, Matrix *cross,
                          Matrix *loading)
{
    if (!cholesky_factorize(factor))
        return false;
    cholesky_whiten(factor, cross);
    cholesky_whiten(factor, loading);
    Matrix *covariance = matrix_copy(pool, map->conditional_covariance),
           *residual_loading = matrix_copy(pool, map->loading);
    matrix_multiply("TN", -1, cross, cross, 1, covariance);
    matrix_multiply("TN", -1, cross, loading, 1, residual_loading);
    *map = (LinearGaussianMap){residual_loading, covariance, 0};
    return true;
}

static bool build_enrolled_precision_map(const DesignPosteriorBuilder *builder, Pool *scratch,
                                         const Stencil *visits, size_t n, LinearGaussianMap *map)
{
    const size_t points = builder->kl_precision.point_count;
    size_t *all_points = NEW(scratch, size_t, points), *observed_points = NEW(scratch, size_t, n);
    for (size_t t = 0; t < points; t++)
        all_points[t] = t;
    Matrix *precision = matrix_new(scratch, points, points);
    const Matrix *identity = matrix_new_identity(scratch, points);
    const size_t count =
        kl_list_observed_points(&builder->kl_precision, visits, n, observed_points);
    *map = (LinearGaussianMap){identity, precision, 0};
    return kl_compute_precision(&builder->kl_precision, visits, n, all_points, points,
                                NEW(scratch, double, n * (n + points)), precision) &&
           condition_map(
               builder->pool, map,
               matrix_select(scratch, precision, observed_points, count, observed_points, count),
               matrix_select(scratch, precision, observed_points, count, nullptr, points),
               matrix_select(scratch, identity, observed_points, count, nullptr, points));
}

static bool add_enrolled_subject(DesignPosteriorBuilder *builder, size_t subject,
                                 const SubjectClass *new_subject, SubjectClass *subject_class,
                                 Matrix *weights)
{
    const GpData *past = builder->input->past;
    const GpPrior *prior = builder->prior;
    const size_t n = gp_count_visits(past, subject);
    SCOPED_POOL(scratch);
    Stencil *visits = NEW(scratch, Stencil, n);
    Matrix *interpolation = matrix_new(scratch, n, prior->knots.count),
           *covariance = matrix_new(scratch, n, n);
    for (size_t i = 0; i < n; i++) {
        visits[i] = stencil_build(prior->knots, past->times[past->row_offsets[subject] + i]);
        stencil_add_transpose(&visits[i], 1, &AT(interpolation, i, 0));
    }
    prior_compute_visit_covariance(prior, visits, n, covariance->data);
    LinearGaussianMap curve = {builder->grid_selector, new_subject->curve.conditional_covariance,
                               0};
    const bool succeeded = condition_map(
        scratch, &curve, covariance,
        matrix_new_product(scratch, "NT", interpolation, builder->grid_covariance), interpolation);
    if (succeeded) {
        double *regressors = NEW(scratch, double, builder->curve_count);
        gp_get_regressor_row(&past->regressors, subject, regressors);
        curve.conditional_covariance = matrix_copy(builder->pool, curve.conditional_covariance);
        *subject_class = build_subject_class(builder, curve, regressors);
        const Matrix *loading = subject_class->curve.loading;
        matrix_multiply("TN", 1, loading,
                        matrix_new_product(scratch, "NN", builder->input->target, loading), 1,
                        weights);
    }
    if (succeeded && builder->component->whitened_sum &&
        !build_enrolled_precision_map(builder, scratch, visits, n, &subject_class->precision_map))
        builder->component->whitened_sum = nullptr;
    return succeeded;
}

/* Returns H for all past subjects, on the stacked knots: (sum of z z') (x) W - W K U - U K W +
 * sandwich, where W K acts on each curve. */
static Matrix *compute_past_weights(const DesignPosteriorBuilder *builder)
{
    Pool *scratch = builder->scratch;
    const Matrix *target = builder->input->target;
    const size_t n = builder->prior->knots.count, curves = builder->curve_count;
    Matrix *weights = matrix_copy(scratch, builder->sandwich);
    for (size_t curve = 0; curve < curves; curve++) {
        const Matrix rows =
            matrix_wrap_array(&AT(builder->information, curve * n, 0), n, curves * n);
        const Matrix *wku = matrix_new_product(scratch, "NN", builder->wk, &rows);
        for (size_t t = 0; t < target->size1; t++) {
            const size_t index = curve * n + builder->knot_indices[t];
            for (size_t other = 0; other < weights->size1; other++) {
                AT(weights, index, other) -= AT(wku, t, other);
                AT(weights, other, index) -= AT(wku, t, other);
            }
            for (size_t other = 0; other < curves; other++)
                for (size_t u = 0; u < target->size1; u++)
                    AT(weights, index, other * n + builder->knot_indices[u]) +=
                        builder->total_products[curve * curves + other] * AT(target, t, u);
        }
    }
    return weights;
}

/* Returns the index of each arm's mean at each grid point, in the stack on the knots. */
static size_t *map_arm_means_to_knots(Pool *pool, const DesignPosteriorBuilder *builder)
{
    const size_t points = builder->input->grid.count;
    size_t *indices = NEW(pool, size_t, builder->arm_count * points);
    for (size_t i = 0; i < builder->arm_count * points; i++)
        indices[i] = i / points * builder->prior->knots.count + builder->knot_indices[i % points];
    return indices;
}

/* Projects P and H from the knots onto the grid by regression. This is exact, as new subjects
 * inform mu only through the arms' grid values. */
static bool reduce_to_grid(const DesignPosteriorBuilder *builder, const Matrix *shared,
                           const Matrix *weights)
{
    Pool *scratch = builder->scratch;
    ComponentPosterior *component = builder->component;
    const size_t points = builder->arm_count * builder->input->grid.count,
                 *knot_indices = map_arm_means_to_knots(scratch, builder);
    component->shared_covariance =
        matrix_select(builder->pool, shared, knot_indices, points, knot_indices, points);
    Matrix *factor = matrix_copy(scratch, component->shared_covariance);
    Matrix *regression =
        matrix_select(scratch, shared, knot_indices, points, nullptr, shared->size1);
    if (!cholesky_factorize(factor))
        return false;
    cholesky_solve(factor, regression);
    component->other_weights = matrix_new_product(
        builder->pool, "NT", matrix_new_product(scratch, "NN", regression, weights), regression);
    component->other_variance +=
        matrix_compute_inner_product(shared, weights) -
        matrix_compute_inner_product(component->shared_covariance, component->other_weights);
    return true;
}

static void build_mean_weights(const DesignPosteriorBuilder *builder, size_t size)
{
    Pool *pool = builder->pool;
    ComponentPosterior *component = builder->component;
    const size_t arms = builder->arm_count;
    size_t *indices = map_arm_means_to_knots(pool, builder);
    for (size_t i = 0; !builder->input->enrolled_count && i < size; i++)
        indices[i] = i;
    component->mean_indices = indices;
    component->target = matrix_copy(pool, builder->input->target);
    Matrix *mean_weights = matrix_new(pool, size, size),
           *difference_weights = arms > 1 ? matrix_new(pool, size, size) : nullptr;
    for (size_t arm = 0; arm < arms; arm++)
        component_add_arm_weights(component, arm, arm, 1 / (double)arms, mean_weights);
    for (size_t arm = 1; arm < arms; arm++) {
        const double scale = 1 / (double)(arms - 1);
        component_add_arm_weights(component, arm, arm, scale, difference_weights);
        component_add_arm_weights(component, arm, 0, -scale, difference_weights);
        component_add_arm_weights(component, 0, arm, -scale, difference_weights);
        component_add_arm_weights(component, 0, 0, scale, difference_weights);
    }
    component->mean_weights = mean_weights;
    component->difference_weights = difference_weights;
}

static bool build_subject_classes(DesignPosteriorBuilder *builder, size_t size)
{
    const DesignPosteriorInput *input = builder->input;
    Pool *pool = builder->pool;
    ComponentPosterior *component = builder->component;
    const size_t points = input->grid.count, arms = builder->arm_count;
    SubjectClass *classes = NEW(pool, SubjectClass, arms + input->enrolled_count);
    Matrix *weights = matrix_new(pool, size, size);
    const Matrix *covariance = matrix_select(pool, builder->grid_covariance, nullptr, points,
                                             builder->knot_indices, points);
    for (size_t arm = 0; arm < arms; arm++) {
        double *regressors = NEW(builder->scratch, double, builder->curve_count);
        regressors[arm] = 1;
        const LinearGaussianMap curve = {input->enrolled_count ? builder->grid_selector : nullptr,
                                         covariance, arm * points};
        classes[arm] = build_subject_class(builder, curve, regressors);
    }
    if (component->whitened_sum)
        classes[0].precision_map.conditional_covariance =
            matrix_copy(pool, builder->kl_precision.precision);
    component->classes = classes;
    component->enrolled_weights = weights;
    build_mean_weights(builder, size);
    for (size_t e = 0; e < input->enrolled_count; e++) {
        if (monitor_is_cancelled(builder->monitor) ||
            !add_enrolled_subject(builder, input->enrolled[e], &classes[0], &classes[arms + e],
                                  weights))
            return false;
        component->enrolled_variance += classes[arms + e].conditional_variance;
    }
    return true;
}

static bool accumulate_past_data(DesignPosteriorBuilder *builder)
{
    const DesignPosteriorInput *input = builder->input;
    const GpPrior *prior = builder->prior;
    Pool *scratch = builder->scratch;
    const size_t n = prior->knots.count, points = input->grid.count,
                 max_visits = input->past->max_visit_count;
    builder->knot_indices = map_grid_to_knots(scratch, input->grid, prior->knots);
    builder->grid_selector = matrix_select(scratch, matrix_new_identity(scratch, n),
                                           builder->knot_indices, points, nullptr, n);
    builder->grid_covariance =
        matrix_select(scratch, prior->covariance, builder->knot_indices, points, nullptr, n);
    builder->wk = matrix_new_product(scratch, "NN", input->target, builder->grid_covariance);
    builder->kwk = matrix_new_product(scratch, "TN", builder->grid_covariance, builder->wk);
    const size_t curves = builder->curve_count;
    builder->information = matrix_new(scratch, curves * n, curves * n);
    builder->sandwich = matrix_new(scratch, curves * n, curves * n);
    builder->products = NEW(scratch, double, curves * curves);
    builder->total_products = NEW(scratch, double, curves * curves);
    builder->blocks = NEW(scratch, double, 2 * max_visits * max_visits);
    if (input->with_kl && curves == 1 &&
        kl_precision_new(scratch, prior, input->grid, &builder->kl_precision))
        builder->kl_sum = kl_sum_new(scratch, &builder->kl_precision, max_visits);
    if (!prior_iterate_patterns(prior, input->past, add_pattern, builder))
        return false;
    if (builder->kl_sum.kl_precision) {
        builder->component->whitener = matrix_copy(builder->pool, builder->kl_precision.whitener);
        builder->component->whitened_sum = kl_sum_whiten(builder->pool, &builder->kl_sum);
    }
    return true;
}

/* Returns the target variance that the past visits remove from their subjects' curves, given mu.
 * Each subject contributes to the diagonal block of one arm. */
static double compute_past_conditional_gain(const DesignPosteriorBuilder *builder)
{
    const size_t n = builder->prior->knots.count;
    double gain = 0;
    for (size_t arm = 0; arm < builder->arm_count; arm++) {
        const gsl_matrix_view block =
            gsl_matrix_submatrix(builder->information, arm * n, arm * n, n, n);
        gain += matrix_compute_inner_product(matrix_copy(builder->scratch, &block.matrix),
                                             builder->kwk);
    }
    return gain;
}

static bool build_component(DesignPosteriorBuilder *builder)
{
    const DesignPosteriorInput *input = builder->input;
    const GpPrior *prior = builder->prior;
    ComponentPosterior *component = builder->component;
    const GpRegressors *regressors = &input->past->regressors;
    builder->arm_count = gp_count_arm_curves(regressors);
    builder->curve_count = gp_count_mean_curves(regressors);
    const size_t n = builder->curve_count * prior->knots.count, points = input->grid.count;
    const size_t size = input->enrolled_count ? n : builder->arm_count * points;
    if (monitor_is_cancelled(builder->monitor) || !accumulate_past_data(builder) ||
        !build_subject_classes(builder, size))
        return false;
    double *noise = NEW(builder->pool, double, points), unused;
    for (size_t t = 0; t < points; t++)
        noise[t] = prior->noise[builder->knot_indices[t]];
    component->noise = noise;
    component->weight = prior->weight;
    component->other_variance =
        (double)input->past->subject_count * component->classes[0].conditional_variance -
        compute_past_conditional_gain(builder) - component->enrolled_variance;

    const Matrix *root = compute_posterior_root(
        builder->scratch, prior_stack_mean(builder->scratch, prior, regressors),
        builder->information, &unused);
    if (!root)
        return false;
    if (size < n)
        return reduce_to_grid(builder, matrix_new_product(builder->scratch, "TN", root, root),
                              compute_past_weights(builder));
    Matrix *weights = matrix_copy(builder->pool, compute_past_weights(builder));
    matrix_add(weights, -1, component->enrolled_weights);
    component->other_weights = weights;
    component->shared_covariance = matrix_new_product(builder->pool, "TN", root, root);
    return true;
}

static void run_component_task(void *context, size_t index)
{
    DesignPosteriorBuilder *builder = (DesignPosteriorBuilder *)context + index;
    SCOPED_POOL(scratch);
    builder->scratch = scratch;
    builder->succeeded = build_component(builder);
}

/* Sets the members of `posterior` that describe its classes, whatever the component. */
static void describe_classes(Pool *pool, const DesignPosteriorInput *input,
                             DesignPosterior *posterior)
{
    const GpData *past = input->past;
    const size_t points = input->grid.count, arms = posterior->arm_count;
    for (size_t i = 0; i < past->subject_count; i++)
        posterior->past_arm_sizes[gp_get_arm(&past->regressors, i)]++;
    double *last_visit_times = NEW(pool, double, posterior->class_count);
    double *survival =
        input->missingness ? NEW(pool, double, posterior->class_count * points) : nullptr;
    for (size_t class_index = 0; class_index < posterior->class_count; class_index++) {
        size_t arm = class_index;
        last_visit_times[class_index] = -INFINITY;
        if (class_index >= arms) {
            const size_t subject = input->enrolled[class_index - arms];
            arm = gp_get_arm(&past->regressors, subject);
            last_visit_times[class_index] = past->times[past->row_offsets[subject + 1] - 1];
        }
        if (!survival)
            continue;
        const double *arm_survival =
            input->arm_survival ? input->arm_survival[arm] : input->missingness->survival;
        const size_t elapsed_points =
            times_find_lower_bound(input->grid, nextafter(last_visit_times[class_index], INFINITY));
        const double last_survival = elapsed_points ? arm_survival[elapsed_points - 1] : 1;
        for (size_t t = 0; t < points; t++)
            survival[class_index * points + t] = fmin(arm_survival[t] / last_survival, 1);
    }
    posterior->last_visit_times = last_visit_times;
    posterior->survival = survival;
}

const DesignPosterior *design_posterior_new(Pool *pool, const DesignPosteriorInput *input,
                                            Monitor *monitor, Error *error)
{
    const char *const phase_name = "summing up the data";
    const size_t count = input->prior_count,
                 arm_count = gp_count_arm_curves(&input->past->regressors);
    ComponentPosterior *components = NEW(pool, ComponentPosterior, count);
    DesignPosteriorBuilder *builders = NEW(pool, DesignPosteriorBuilder, count);
    for (size_t m = 0; m < count; m++)
        builders[m] = (DesignPosteriorBuilder){input, &input->priors[m], monitor,
                                               pool_new_child(pool), .component = &components[m]};
    if (monitor_report_progress(monitor, phase_name, 0, error))
        parallel_for(count, run_component_task, builders);
    if (!monitor_report_progress(monitor, phase_name, 1, error))
        return nullptr;
    for (size_t m = 0; m < count; m++)
        if (!builders[m].succeeded) {
            error_set(error, "the model's covariance is numerically singular; set a larger noise");
            return nullptr;
        }

    DesignPosterior *posterior = NEW(pool, DesignPosterior, 1);
    *posterior =
        (DesignPosterior){.grid = input->grid,
                          .past_count = input->past->subject_count,
                          .class_count = arm_count + input->enrolled_count,
                          .component_count = count,
                          .components = components,
                          .missingness = input->missingness,
                          .arm_count = arm_count,
                          .has_regressors = gp_count_mean_curves(&input->past->regressors) > 1};
    describe_classes(pool, input, posterior);
    return posterior;
}
