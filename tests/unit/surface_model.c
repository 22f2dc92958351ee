/* Tests the model of continuous factors and mixtures against references and dense oracles. */
#include "analysis_session.h"

#include "base/random.h"
#include "factorial/analysis/lack_of_fit.h"
#include "factorial/model/region.h"
#include "factorial/simulate/simulator.h"
#include "study/factorial_region.h"

#include <gsl/gsl_randist.h>
#include <math.h>

static void assert_relative(const json_t *actual, const char *actual_key, const json_t *expected,
                            const char *expected_key)
{
    const double value = get_json_number(expected, expected_key);
    ck_assert_double_eq_tol(get_json_number(actual, actual_key), value, 1e-7 * fabs(value));
}

static const json_t *find_row(const json_t *table, const char *key, const char *name)
{
    for (size_t i = 0; i < json_array_size(table); i++)
        if (strstr(json_string_value(get_json_field(json_array_get(table, i), key)), name))
            return json_array_get(table, i);
    ck_abort_msg("no row has %s=%s", key, name);
}

TEST(surface, published_analyses_match_lm)
{
    static const struct {
        const char *name, *file, *terms;
        size_t count, rows[6]; /* of the reference, in the order of the coefficients */
    } cases[] = {{"chemreact", "chemreact", "quadratic", 6, {0, 2, 3, 6, 4, 5}},
                 {"yarn_quadratic", "yarn", "quadratic", 6, {0, 1, 2, 3, 4, 5}},
                 {"yarn_linear", "yarn", "main", 3, {0, 1, 2}}};
    const json_t *references =
        defer_json_release(json_load_file(TEST_DATA "/surface/coefficients.json", 0, nullptr));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const json_t *reference = get_json_field(references, cases[i].name);
        Session *session = create_factorial_session(1);
        const json_t *fit = run_test_command(
            session, "load \"" TEST_DATA "/surface/%s.csv\"; terms %s; prior flat; fit",
            cases[i].file, cases[i].terms);
        const json_t *posterior = run_test_command(session, "posterior");
        ck_assert_uint_eq(json_array_size(get_json_field(posterior, "mean")), cases[i].count);
        for (size_t c = 0; c < cases[i].count; c++) {
            const json_t *expected =
                json_array_get(get_json_field(reference, "coefficients"), cases[i].rows[c]);
            for (const char *const *key = (const char *[]){"estimate", "se", "t", "p", nullptr};
                 *key; key++)
                assert_relative(json_array_get(get_json_field(fit, "coefficients"), c), *key,
                                expected, *key);
            const double variance = get_json_array_number(
                json_array_get(get_json_field(posterior, "covariance"), c), c);
            ck_assert_double_eq_tol(sqrt(variance), get_json_number(expected, "se"), 1e-9);
            ck_assert_double_eq_tol(get_json_array_number(get_json_field(posterior, "mean"), c),
                                    get_json_number(expected, "estimate"), 1e-8);
        }
        for (const char *const *key =
                 (const char *[]){"r_squared", "adjusted_r_squared", "press", nullptr};
             *key; key++)
            assert_relative(fit, *key, reference, *key);
        const json_t *lack_of_fit = get_json_field(reference, "lack_of_fit");
        if (get_json_number(lack_of_fit, "df") > 0)
            assert_relative(find_row(get_json_field(fit, "anova"), "source", "lack of fit"), "p",
                            lack_of_fit, "p");
    }
}

static Factors make_factors(const FactorRange *ranges, size_t count, double mixture_total)
{
    Factor *items = NEW(pool, Factor, count);
    for (size_t f = 0; f < count; f++)
        items[f] = ranges[f].kind == FACTOR_CATEGORICAL
                       ? (Factor){"c", 3,
                                  .labels = (const char *const *)text_split(pool, "p q r", " ",
                                                                            &(size_t){})}
                       : make_numeric_factor(pool, pool_format(pool, "x%zu", f + 1), ranges[f]);
    return (Factors){count, items, .mixture_total = mixture_total};
}

static const FactorRange MIXED_RANGES[] = {
    {FACTOR_CONTINUOUS, 80, 90, 0}, {}, {FACTOR_CONTINUOUS, -3, 1, 0}};

/* The four-point Gauss-Legendre rule is exact to degree 7. */
TEST(surface, box_moments_match_quadrature)
{
    const LinearModel *model = factors_build_model(pool, make_factors(MIXED_RANGES, 3, 0),
                                                   TERMS_CUBIC, nullptr, 0, &error);
    const size_t p = model->parameter_count;
    ck_assert_uint_eq(p, 10 + 2 * 6);
    const double inner = sqrt(3.0 / 7 - 2.0 / 7 * sqrt(1.2)),
                 outer = sqrt(3.0 / 7 + 2.0 / 7 * sqrt(1.2));
    const double nodes[] = {inner, outer, -inner, -outer},
                 weights[] = {(18 + sqrt(30)) / 72, (18 - sqrt(30)) / 72};
    Matrix *difference = model_compute_moments(pool, model), *row = matrix_new(pool, 1, p);
    for (size_t level = 0; level < 3; level++)
        for (size_t i = 0; i < 16; i++) {
            model_compute_point_row(model, (double[]){nodes[i / 4], (double)level, nodes[i % 4]},
                                    row->data);
            matrix_multiply("TN", -weights[i / 4 % 2] * weights[i % 2] / 3, row, row, 1,
                            difference);
        }
    ck_assert_double_lt(matrix_compute_inner_product(difference, difference), 1e-26);
}

/* The value at `run` of the polynomial in natural units. */
static double evaluate_natural(const LinearModel *model, const double *u, const uint8_t *run)
{
    const Coefficients natural = model_list_natural_coefficients(pool, model);
    const size_t width = model->factor_count;
    double sum = 0;
    for (size_t c = 0; c < natural.count; c++) {
        const Coefficient *item = &natural.items[c];
        double product =
            cblas_ddot((int)model->parameter_count, &AT(natural.weights, c, 0), 1, u, 1);
        for (size_t i = 0; i < item->term.order; i++) {
            const size_t f = item->term.factors[i];
            if (model_get_factor_kind(model, f) == FACTOR_CATEGORICAL)
                product *= (run[f] == item->levels[i]) - (run[f] == 2);
            else if (item->is_difference && i == 0)
                product *= run_get_setting(run, width, f) -
                           run_get_setting(run, width, item->term.factors[2]);
            else
                product *= run_get_setting(run, width, f);
        }
        sum += product;
    }
    return sum;
}

TEST(surface, natural_and_scheffe_coefficients_give_the_same_function)
{
    const FactorRange component = {FACTOR_COMPONENT, .high = 100};
    const FactorRange ranges[] = {component, MIXED_RANGES[2], component,      component,
                                  {},        component,       MIXED_RANGES[0]};
    const Factors factors = make_factors(ranges, COUNT_OF(ranges), 100);
    const ModelTerm sparse_terms[] = {{3, {1, 1, 4}}, {2, {0, 6}}, {2, {1, 6}}};
    const gsl_rng *rng = random_new_stream(pool, 1, 0, 0);
    for (TermSet term_set = TERMS_LIST; term_set <= TERMS_CUBIC; term_set++) {
        const LinearModel *model = factors_build_model(pool, factors, term_set, sparse_terms,
                                                       COUNT_OF(sparse_terms), &error);
        const size_t p = model->parameter_count, count = 2 * p;
        double *u = NEW(pool, double, p), *row = NEW(pool, double, p);
        for (size_t j = 0; j < p; j++)
            u[j] = gsl_ran_ugaussian(rng);
        uint8_t *levels = NEW(pool, uint8_t, count * model->run_size);
        for (size_t r = 0; r < count; r++) {
            double x[4];
            gsl_ran_dirichlet(rng, 4, (double[]){1, 1, 1, 1}, x);
            const double point[] = {x[0], gsl_ran_flat(rng, -1, 1), x[1], x[2], (double)(r % 3),
                                    x[3], gsl_ran_flat(rng, -1, 1)};
            model_encode_point(model, point, levels + r * model->run_size);
            model_compute_point_row(model, point, row);
            if (r < 10)
                ck_assert_double_eq_tol(evaluate_natural(model, u, levels + r * model->run_size),
                                        cblas_ddot((int)p, row, 1, u, 1), 1e-7);
        }
        const Observations runs = {.runs = {count, levels}};
        ck_assert_uint_eq(least_squares_fit(pool, model, runs, nullptr, &error)->cholesky.rank, p);
    }
}

TEST(surface, mixture_term_sets_have_scheffe_sizes)
{
    const FactorRange component = {FACTOR_COMPONENT, .high = 1};
    const Factors factors =
        make_factors((FactorRange[]){component, component, component, component}, 4, 1);
    const TermSet term_sets[] = {TERMS_MAIN, TERMS_QUADRATIC, TERMS_SPECIAL_CUBIC, TERMS_CUBIC};
    const size_t expected[] = {4, 10, 14, 20};
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        ck_assert_uint_eq(
            factors_build_model(pool, factors, term_sets[i], nullptr, 0, &error)->parameter_count,
            expected[i]);
}

/* Whether a grid point of a continuous x1 and a mixture of x2 to x4 meets the constraints. */
static bool has_feasible_grid_point(Factors factors)
{
    for (int i = 0; i < 21 * 21 * 21; i++) {
        const int a = i / 441, b = i / 21 % 21, c = i % 21;
        const double x[] = {a / 2.0, b / 20.0, c / 20.0, (20 - b - c) / 20.0};
        bool is_feasible = x[3] > 0.1 && x[1] < 0.7;
        for (size_t k = 0; k < factors.constraint_count; k++)
            is_feasible &= cblas_ddot(4, factors.constraints[k].coefficients, 1, x, 1) <
                           factors.constraints[k].upper - 1e-4;
        if (is_feasible)
            return true;
    }
    return false;
}

TEST(surface, interior_point_is_found_whenever_a_grid_has_one)
{
    const FactorRange ranges[] = {{FACTOR_CONTINUOUS, 0, 10, 0},
                                  {FACTOR_COMPONENT, 0, 0.7, 0},
                                  {FACTOR_COMPONENT, 0, 1, 0},
                                  {FACTOR_COMPONENT, 0.1, 1, 0}};
    Factors factors = make_factors(ranges, 4, 1);
    LinearConstraint *constraints = NEW(pool, LinearConstraint, 4);
    factors.constraints = constraints;
    factors.constraint_count = 4;
    const gsl_rng *rng = random_new_stream(pool, 2, 0, 0);
    int feasible_count = 0;
    for (int trial = 0; trial < 200; trial++) {
        for (size_t k = 0; k < 4; k++) {
            constraints[k] =
                (LinearConstraint){.lower = -INFINITY, .upper = gsl_ran_flat(rng, -0.3, 0.5)};
            for (size_t f = 0; f < 4; f++)
                constraints[k].coefficients[f] = gsl_ran_ugaussian(rng) / (f ? 1 : 10);
        }
        const LinearModel *model =
            factors_build_model(pool, factors, TERMS_MAIN, nullptr, 0, &error);
        double point[4];
        if (!region_find_interior_point(model, point)) {
            ck_assert(!has_feasible_grid_point(factors));
            continue;
        }
        feasible_count++;
        uint8_t run[MAX_RUN_SIZE];
        model_encode_point(model, point, run);
        ck_assert(region_contains_point(model, point, 1e-12));
        SUCCEEDS(factors_check_run(factors, run, false, &error));
    }
    ck_assert(feasible_count > 40 && feasible_count < 160);
}

TEST(surface, curvature_test_has_its_nominal_level_and_the_textbook_sum_of_squares)
{
    const FactorRange range = {FACTOR_CONTINUOUS, 0.1, 0.3, 0};
    const LinearModel *model = factors_build_model(
        pool, make_factors((FactorRange[]){range, range}, 2, 0), TERMS_MAIN, nullptr, 0, &error);
    uint8_t *levels = NEW(pool, uint8_t, 9 * model->run_size);
    for (size_t r = 0; r < 9; r++)
        model_encode_point(model,
                           r < 4 ? (double[]){r % 2 ? 1 : -1, r / 2 ? 1 : -1} : (double[]){0, 0},
                           levels + r * model->run_size);
    const gsl_rng *rng = random_new_stream(pool, 3, 0, 0);
    int rejection_count = 0;
    for (int trial = 0; trial < 2000; trial++) {
        SCOPED_POOL(scratch);
        double values[9], difference = 0;
        for (size_t r = 0; r < 9; r++) {
            values[r] = gsl_ran_ugaussian(rng) + (r >= 4 ? 0 : r % 2 ? 3 : -3);
            difference += values[r] / (r < 4 ? 4 : -5);
        }
        const Observations observations = {{9, levels}, .values = values};
        const CurvatureTest test =
            test_curvature(least_squares_fit(scratch, model, observations, nullptr, &error),
                           observations, nullptr);
        ck_assert(test.squares.df == 1 &&
                  fabs(test.squares.sum - 20 * difference * difference / 9) < 1e-9);
        rejection_count += test.p < 0.05;
    }
    ck_assert(rejection_count > 70 && rejection_count < 130);
}

/* x^2 - 1/2 has the mean square 1/5 - 1/3 + 1/4 on [-1, 1]. */
TEST(surface, simulated_error_allows_for_terms_that_are_not_orthogonal)
{
    const Factors factors = make_factors(MIXED_RANGES, 1, 0);
    const FactorialSimulator simulator = {
        factors_build_model(pool, factors, TERMS_QUADRATIC, nullptr, 0, &error),
        .effects = (double[]){0, 2, 1}};
    const EffectPosterior posterior = {
        factors_build_model(pool, factors, TERMS_MAIN, nullptr, 0, &error),
        .mean = (double[]){0.5, 2}};
    ck_assert_double_eq_tol(simulator_compute_rmse(&simulator, &posterior), sqrt(7.0 / 60), 1e-12);
}
