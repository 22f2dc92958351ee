/* Criteria and searches with arms and covariates, against the dense joint Gaussian. */
#include "unit/design_oracle.h"

#include "base/random.h"
#include "gp/design/evaluation.h"
#include "gp/design/searches.h"
#include "gp/design/target.h"
#include "gp/model/grid.h"
#include "gp/model/row_buffer.h"

#include <gsl/gsl_randist.h>
#include <math.h>

constexpr size_t POINT_COUNT = 5;
constexpr size_t COVARIATE_COUNT = 2;
constexpr size_t MAX_SUBJECTS = 12;
constexpr size_t NO_SUBJECT = SIZE_MAX;

/* A subject's curve at `time` or, with NO_SUBJECT, an arm's mean at average covariates. */
typedef struct {
    size_t subject, arm;
    double time;
} Site;

/* The first `past_count` subjects have the first `past_visit_count` visits. */
typedef struct {
    size_t arm_count, covariate_count, past_count, subject_count, past_visit_count, visit_count;
    double length, noise;
    uint8_t arms[MAX_SUBJECTS];
    double covariates[MAX_SUBJECTS][COVARIATE_COUNT];
    Site visits[MAX_CASE_VISITS];
    const Matrix *target;
    size_t enrolled_count; /* subjects 0 to enrolled_count - 1 are in the batch */
} Trial;

static double evaluate_subject_kernel(const Trial *trial, double t, double u)
{
    return (1 + 0.2 * t) * (1 + 0.2 * u) * exp(-fabs(t - u) / trial->length);
}

static double evaluate_mean_kernel(const Trial *, double t, double u)
{
    return 30 + 2 * t * u + 4 * exp(-fabs(t - u) / 3);
}

static double evaluate_effect_kernel(const Trial *, double t, double u)
{
    return 9 + t * u + 2 * exp(-fabs(t - u) / 2);
}

static double compute_site_covariance(const Trial *trial, Site a, Site b)
{
    double similarity = trial->arm_count > 1 && a.arm == b.arm;
    const bool are_subjects = a.subject != NO_SUBJECT && b.subject != NO_SUBJECT;
    for (size_t c = 0; are_subjects && c < trial->covariate_count; c++)
        similarity += trial->covariates[a.subject][c] * trial->covariates[b.subject][c];
    return evaluate_mean_kernel(trial, a.time, b.time) +
           similarity * evaluate_effect_kernel(trial, a.time, b.time) +
           (are_subjects && a.subject == b.subject ? evaluate_subject_kernel(trial, a.time, b.time)
                                                   : 0);
}

/* Returns the Cholesky factor of the covariance of the first `count` measurements. */
static Matrix *factorize_visits(Pool *scratch, const Trial *trial, size_t count)
{
    Matrix *factor = matrix_new(scratch, count, count);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            AT(factor, i, j) = compute_site_covariance(trial, trial->visits[i], trial->visits[j]) +
                               (i == j) * trial->noise;
    return cholesky_factorize(factor) ? factor : nullptr;
}

/* Returns the posterior variance of the target for the curve of `site`, less the control's mean if
 * `is_difference`. */
static double compute_target_variance(const Trial *trial, Site site, bool is_difference)
{
    SCOPED_POOL(scratch);
    const size_t count = POINT_COUNT * (1 + is_difference);
    Site sites[2 * POINT_COUNT];
    Matrix *cross = matrix_new(scratch, trial->visit_count, count);
    for (size_t i = 0; i < count; i++) {
        sites[i] = (Site){site.subject, i < POINT_COUNT ? site.arm : 0, (double)(i % POINT_COUNT)};
        for (size_t v = 0; v < trial->visit_count; v++)
            AT(cross, v, i) = compute_site_covariance(trial, trial->visits[v], sites[i]);
    }
    cholesky_whiten(factorize_visits(scratch, trial, trial->visit_count), cross);
    const Matrix *explained = matrix_new_product(scratch, "TN", cross, cross);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            sum += ((i < POINT_COUNT) == (j < POINT_COUNT) ? 1 : -1) *
                   AT(trial->target, i % POINT_COUNT, j % POINT_COUNT) *
                   (compute_site_covariance(trial, sites[i], sites[j]) - AT(explained, i, j));
    return sum;
}

static double compute_oracle(const Trial *trial, GpCriterion criterion)
{
    double sum = 0, count = 0;
    if (criterion == CRITERION_INFORMATION) {
        SCOPED_POOL(scratch);
        const Matrix *factor = factorize_visits(scratch, trial, trial->visit_count);
        for (size_t v = trial->past_visit_count; v < trial->visit_count; v++)
            sum += log(AT(factor, v, v) / sqrt(trial->noise));
        return sum;
    }
    const bool is_difference = criterion == CRITERION_DIFFERENCE;
    for (size_t arm = is_difference; criterion_is_about_means(criterion) && arm < trial->arm_count;
         arm++, count++)
        sum += compute_target_variance(trial, (Site){NO_SUBJECT, arm, 0}, is_difference);
    for (size_t i = 0; !criterion_is_about_means(criterion) && i < trial->subject_count; i++)
        if (criterion == CRITERION_RECOVERY || i < trial->enrolled_count ||
            i >= trial->past_count) {
            sum += compute_target_variance(trial, (Site){i, trial->arms[i], 0}, false);
            count++;
        }
    return sum / count;
}

static Times build_grid(void)
{
    return grid_build_uniform(pool, 0, 1, POINT_COUNT);
}

/* Past visits are at times 0 to 2; if `is_irregular`, some are between grid points. */
static Trial draw_trial(const gsl_rng *rng, size_t arm_count, size_t covariate_count,
                        TargetKind target, bool is_irregular)
{
    const size_t past_count = 3 + gsl_rng_uniform_int(rng, 3);
    Trial trial = {arm_count,
                   covariate_count,
                   past_count,
                   past_count,
                   .length = gsl_ran_flat(rng, 1, 6),
                   .noise = exp(gsl_ran_flat(rng, -3, 0)),
                   .target =
                       target_build_weights(pool, build_grid(), target, (TimeSpans){}, &error)};
    for (size_t i = 0; i < past_count; i++) {
        trial.arms[i] = (uint8_t)gsl_rng_uniform_int(rng, arm_count);
        for (size_t c = 0; c < covariate_count; c++)
            trial.covariates[i][c] = gsl_ran_ugaussian(rng);
        const unsigned mask = draw_point_mask(rng, 3, 1 + gsl_rng_uniform_int(rng, 2));
        for (size_t t = 0; t < 3; t++)
            if (mask >> t & 1)
                trial.visits[trial.visit_count++] = (Site){
                    i, trial.arms[i], (double)t + (is_irregular && i % 2 && t < 2 ? 0.5 : 0)};
    }
    trial.past_visit_count = trial.visit_count;
    return trial;
}

static Trial add_batch(Trial trial, Batch batch)
{
    for (const ScheduleGroup *group = batch.groups; group < batch.groups + batch.count; group++)
        for (size_t s = 0; s < group->size; s++) {
            const bool is_new = group->class_index < trial.arm_count;
            const size_t subject =
                is_new ? trial.subject_count++ : group->class_index - trial.arm_count;
            if (is_new)
                trial.arms[subject] = (uint8_t)group->class_index;
            for (size_t j = 0; j < group->visit_count; j++)
                trial.visits[trial.visit_count++] =
                    (Site){subject, trial.arms[subject], group->grid_indices[j]};
        }
    return trial;
}

static Matrix *tabulate_kernel(const Trial *trial, Times knots,
                               double (*kernel)(const Trial *, double, double))
{
    Matrix *matrix = matrix_new(pool, knots.count, knots.count);
    for (size_t i = 0; i < knots.count; i++)
        for (size_t j = 0; j < knots.count; j++)
            AT(matrix, i, j) = kernel(trial, knots.items[i], knots.items[j]);
    return matrix;
}

/* `arm_survival` may be nullptr. */
static const DesignPosterior *build_posterior(const Trial *trial, const double *const *arm_survival)
{
    GpRowBuffer rows = gp_create_row_buffer(pool);
    double times[POINT_COUNT + MAX_CASE_VISITS] = {0, 1, 2, 3, 4};
    for (size_t v = 0; v < trial->past_visit_count; v++) {
        times[POINT_COUNT + v] = trial->visits[v].time;
        gp_append_row(&rows, pool_format(pool, "%zu", trial->visits[v].subject),
                      trial->visits[v].time, 0);
    }
    const Times knots = times_sort_unique(pool, times, POINT_COUNT + trial->past_visit_count);
    double *noise = NEW(pool, double, knots.count);
    for (size_t k = 0; k < knots.count; k++)
        noise[k] = trial->noise;
    const GpPrior prior = {.weight = 1,
                           .knots = knots,
                           .mu = {NEW(pool, double, knots.count),
                                  tabulate_kernel(trial, knots, evaluate_mean_kernel), 1},
                           .covariance = tabulate_kernel(trial, knots, evaluate_subject_kernel),
                           .noise = noise,
                           .effect_covariance =
                               tabulate_kernel(trial, knots, evaluate_effect_kernel)};
    const bool has_arms = trial->arm_count > 1;
    const GpRegressors regressors = {has_arms ? trial->arm_count : 0, trial->covariate_count,
                                     has_arms ? trial->arms : nullptr,
                                     trial->covariate_count ? trial->covariates[0] : nullptr};
    DesignPosteriorInput input = {
        1,
        &prior,
        build_grid(),
        trial->target,
        gp_data_set_regressors(pool, gp_add_buffered_rows(pool, &gp_empty_data, &rows), regressors),
        trial->enrolled_count,
        (size_t[]){0, 1},
        .with_kl = true,
        .arm_survival = arm_survival};
    if (arm_survival)
        input.missingness = missingness_from_survival(pool, arm_survival[1], POINT_COUNT, 0);
    const DesignPosterior *posterior = design_posterior_new(pool, &input, nullptr, &error);
    ck_assert_msg(posterior, "%s", error.message);
    return posterior;
}

static BatchScores score_batch(const DesignPosterior *posterior, Batch batch)
{
    const Scorer *scorer = scorer_new_for_batch(pool, posterior, batch);
    return batch_evaluate(criterion_state_new(pool, scorer, true, POINT_COUNT), scorer, batch);
}

static ScheduleGroup draw_group(const gsl_rng *rng, size_t class_index, size_t size)
{
    ScheduleGroup group = {class_index, size, 1 + gsl_rng_uniform_int(rng, 3), {}};
    gsl_ran_choose(rng, group.grid_indices, group.visit_count, (uint16_t[]){0, 1, 2, 3, 4},
                   POINT_COUNT, sizeof(uint16_t));
    return group;
}

TEST(design_arms, criteria_match_the_dense_oracle)
{
    static const TargetKind targets[] = {TARGET_CURVE, TARGET_CHANGE, TARGET_AREA, TARGET_SLOPE,
                                         TARGET_VALUE};
    for (size_t seed = 0; seed < 64; seed++) {
        const gsl_rng *rng = random_new_stream(pool, seed, 1, 0);
        const size_t arm_count = 1 + seed % 4;
        Trial trial = draw_trial(rng, arm_count, arm_count == 1 || seed & 4 ? COVARIATE_COUNT : 0,
                                 targets[seed % COUNT_OF(targets)], seed & 8);
        trial.enrolled_count = seed & 16 ? 2 : 0;
        ScheduleGroup groups[5];
        for (size_t g = 0; g < 3; g++)
            groups[g] = draw_group(rng, gsl_rng_uniform_int(rng, arm_count), 1 + g % 2);
        groups[3] = (ScheduleGroup){arm_count, 1, 2, {3, 4}};
        groups[4] = (ScheduleGroup){arm_count + 1, 1, 1, {3}};
        const Batch batch = {3 + trial.enrolled_count, groups};
        const DesignPosterior *posterior = build_posterior(&trial, nullptr);
        const BatchScores scores = score_batch(posterior, batch);
        const Trial completed = add_batch(trial, batch);
        for (GpCriterion c = 0; c < GP_CRITERION_COUNT; c++)
            if (c == CRITERION_KL || (c == CRITERION_DIFFERENCE && arm_count == 1))
                ck_assert(isnan(scores.value[c]));
            else
                assert_close(scores.value[c], compute_oracle(&completed, c), 1e-7,
                             criterion_get_name(c));
        if (seed % COUNT_OF(targets) || arm_count == 1)
            continue;
        const PointwiseVariances variances =
            batch_compute_variances(pool, scorer_new_for_batch(pool, posterior, batch), batch);
        double curve = 0, mean = 0, difference = 0;
        for (size_t t = 0; t < POINT_COUNT; t++) {
            curve += variances.curve[t] / POINT_COUNT;
            mean += variances.mean[t] / POINT_COUNT;
            difference += variances.difference[t] / POINT_COUNT;
        }
        assert_close(curve, scores.value[CRITERION_BATCH], 1e-7, "pointwise curve variance");
        assert_close(mean, scores.value[CRITERION_MEAN], 1e-7, "pointwise mean variance");
        assert_close(difference, scores.value[CRITERION_DIFFERENCE], 1e-7,
                     "pointwise difference variance");
    }
}

TEST(design_arms, dropout_is_that_of_the_subjects_arm)
{
    static const double survival[][POINT_COUNT] = {{1, 0.95, 0.9, 0.85, 0.8},
                                                   {1, 0.8, 0.6, 0.5, 0.3}};
    const Trial trial =
        draw_trial(random_new_stream(pool, 0, 2, 0), 2, COVARIATE_COUNT, TARGET_CHANGE, true);
    const DesignPosterior *posterior =
        build_posterior(&trial, (const double *[]){survival[0], survival[1]});
    for (size_t arm = 0; arm < 2; arm++) {
        ScheduleGroup group = {arm, 1, 3, {0, 2, 4}};
        const double actual =
            score_batch(posterior, (Batch){1, &group}).value[CRITERION_DIFFERENCE];
        double expected = 0, later_survival = 0;
        for (; group.visit_count; group.visit_count--) {
            const Trial completed = add_batch(trial, (Batch){1, &group});
            const double last_survival = survival[arm][group.grid_indices[group.visit_count - 1]];
            expected +=
                (last_survival - later_survival) * compute_oracle(&completed, CRITERION_DIFFERENCE);
            later_survival = last_survival;
        }
        assert_close(actual, expected, 1e-7, "expected variance of the difference");
    }
}

/* Returns the least oracle value over the batches that extend the first `count` groups of `batch`
 * with two-visit subjects, taking (schedule, arm) pairs in order from `first_code`. */
static double search_brute_force(const Trial *trial, const GpProblem *problem, Batch batch,
                                 size_t count, size_t first_code)
{
    const size_t arm_count = trial->arm_count;
    if (count == problem->scorer->new_count) {
        const Allocation allocation = batch_get_allocation(batch, arm_count);
        SCOPED_POOL(scratch);
        if (constraints_find_violation(scratch, problem->rules, batch, arm_count) ||
            (!problem->scorer->allocation.is_free &&
             memcmp(allocation.sizes, problem->scorer->allocation.sizes, sizeof allocation.sizes) !=
                 0))
            return INFINITY;
        for (size_t arm = 0; arm < arm_count; arm++)
            if (allocation.sizes[arm] < problem->scorer->allocation.min_size)
                return INFINITY;
        const Trial completed = add_batch(*trial, batch);
        return compute_oracle(&completed, problem->criterion);
    }
    double best = INFINITY;
    for (size_t code = first_code; code < POINT_COUNT * POINT_COUNT * arm_count; code++) {
        const uint16_t first = (uint16_t)(code / arm_count / POINT_COUNT),
                       second = (uint16_t)(code / arm_count % POINT_COUNT);
        batch.groups[count] = (ScheduleGroup){code % arm_count, 1, 2, {first, second}};
        if (first < second)
            best = fmin(best, search_brute_force(trial, problem, batch, count + 1, code));
    }
    return best;
}

TEST(design_arms, searches_find_the_brute_force_optimum)
{
    static const TimeSpan first_time = {0, 0};
    static const Constraints constraints[] = {{},
                                              {.max_schedules = 1},
                                              {.max_schedules = 2},
                                              {.capacity = 2, .min_gap = 2},
                                              {.require = {1, &first_time}}};
    for (size_t seed = 0; seed < 20; seed++) {
        const gsl_rng *rng = random_new_stream(pool, seed, 3, 0);
        Trial trial = draw_trial(rng, seed % 3 ? 2 : 3, seed % 2 * COVARIATE_COUNT,
                                 seed % 4 ? TARGET_CURVE : TARGET_AREA, false);
        trial.enrolled_count = seed % 7 == 6;
        const DesignPosterior *posterior = build_posterior(&trial, nullptr);
        const GpCriterion criterion = seed == 17   ? CRITERION_RECOVERY
                                      : seed == 10 ? CRITERION_MEAN
                                                   : CRITERION_DIFFERENCE;
        Allocation allocation =
            allocate_by_ratio(3, trial.arm_count, nullptr, (size_t[MAX_ARMS]){});
        allocation.is_free = seed < 15;
        allocation.min_size = allocation.is_free && seed % 2;
        const GpProblem *problem =
            gp_problem_new(pool, scorer_new(pool, posterior, allocation), criterion,
                           constraints_compile(pool, posterior->grid,
                                               &constraints[seed % COUNT_OF(constraints)], &error),
                           2, &error);
        ck_assert_msg(problem, "%s", error.message);
        ScheduleGroup groups[4];
        const ScheduleSpace *enrolled = &problem->schedules[posterior->class_count - 1];
        double expected = INFINITY;
        for (size_t rank = 0; rank < (trial.enrolled_count ? (size_t)enrolled->count : 1); rank++) {
            groups[3] = (ScheduleGroup){trial.arm_count, 1, enrolled->visit_count, {}};
            schedules_unrank(enrolled, (double)rank, groups[3].grid_indices);
            expected =
                fmin(expected, search_brute_force(&trial, problem,
                                                  (Batch){3 + trial.enrolled_count, groups}, 0, 0));
        }
        const GpEffort effort = {seed, 0, 0.3, 0};
        GpSearch *searches[] = {anneal_search_new(pool, problem, effort),
                                exact_search_new(pool, problem, effort, &error)};
        for (size_t i = 0; i < COUNT_OF(searches); i++) {
            search_run_to_completion(&searches[i]->search, nullptr);
            const Trial completed = add_batch(trial, searches[i]->best.batch);
            ck_assert_ptr_null(constraints_find_violation(
                pool, problem->rules, searches[i]->best.batch, trial.arm_count));
            assert_close(compute_oracle(&completed, criterion), expected, 1e-7,
                         pool_format(pool, "search %zu of case %zu", i, seed));
        }
    }
}

TEST(design_arms, every_whole_block_has_the_allocation_ratio)
{
    static const struct {
        size_t sizes[3], block[3];
    } cases[] = {{{20, 20}, {2, 2}}, {{21, 20}, {2, 2}}, {{20, 21}, {2, 2}},
                 {{10, 20}, {2, 4}}, {{13, 27}, {2, 4}}, {{12, 12, 12}, {2, 2, 2}},
                 {{20, 30}, {2, 3}}, {{4, 6}, {2, 3}},   {{0, 8}, {0, 2}}};
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        ScheduleGroup groups[3];
        size_t block_size = 0;
        for (uint16_t arm = 0; arm < 3; arm++) {
            groups[arm] = (ScheduleGroup){arm, cases[c].sizes[arm], 1, {arm}};
            block_size += cases[c].block[arm];
        }
        const Batch batch =
            batch_randomize(pool, (Batch){3, groups}, 3, random_new_stream(pool, c, 4, 0));
        const Allocation total = batch_get_allocation(batch, 3);
        ck_assert_mem_eq(total.sizes, cases[c].sizes, sizeof cases[c].sizes);
        ck_assert_uint_eq(allocation_choose_block_size(&total), block_size);
        for (size_t first = 0; first + block_size <= batch.count; first += block_size) {
            const Allocation block =
                batch_get_allocation((Batch){block_size, batch.groups + first}, 3);
            ck_assert_mem_eq(block.sizes, cases[c].block, sizeof cases[c].block);
        }
        for (size_t i = 0; i < batch.count; i++)
            ck_assert_uint_eq(batch.groups[i].grid_indices[0], batch.groups[i].class_index);
    }
}

TEST(design_arms, block_permutations_are_equally_likely)
{
    constexpr size_t BLOCK_COUNT = 1200;
    ScheduleGroup groups[] = {{0, 2 * BLOCK_COUNT, 1, {}}, {1, 2 * BLOCK_COUNT, 1, {}}};
    const Batch batch =
        batch_randomize(pool, (Batch){2, groups}, 2, random_new_stream(pool, 0, 5, 0));
    double counts[16] = {};
    for (const ScheduleGroup *block = batch.groups; block < batch.groups + batch.count; block += 4)
        counts[block[0].class_index | block[1].class_index << 1 | block[2].class_index << 2 |
               block[3].class_index << 3]++;
    for (unsigned mask = 0; mask < COUNT_OF(counts); mask++) /* the binomial SD is 13 */
        ck_assert_double_eq_tol(counts[mask], __builtin_popcount(mask) == 2 ? BLOCK_COUNT / 6.0 : 0,
                                50);
}
