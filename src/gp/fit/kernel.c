#include "gp/fit/kernel.h"

#include "base/parallel.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

#define ROOT_3 1.7320508075688772
#define ROOT_5 2.23606797749979

constexpr int LANES = 4;

/* Correlations below exp(-MAX_DECAY) are set to 0, to avoid slow subnormal arithmetic. */
static const double MAX_DECAY = 100;

/* Noise variance is proportional to amplitude^NOISE_POWER: between 1 for counts and 2 for
 * multiplicative error. NOISE_CURVE corrects it. */
static const double NOISE_POWER = 1.5;

double get_node_time(size_t node)
{
    return (double)node / (PROFILE_NODES - 1);
}

void init_time_basis(Standardization *scaling, const GpData *data)
{
    /* Smooth the visit times with a box kernel, so that warped_time is continuous. */
    const double bandwidth = fmax(0.03, 1 / (double)(data->distinct_count + 1));
    double visits[PROFILE_NODES] = {};
    for (size_t i = 0; i < data->count; i++)
        visits[lround((data->times[i] - scaling->origin) / scaling->span * (PROFILE_NODES - 1))]++;
    double cumulative[PROFILE_NODES] = {};
    for (size_t n = 0; n < PROFILE_NODES; n++)
        for (size_t m = 0; m < PROFILE_NODES; m++) {
            const double lag = get_node_time(n) - get_node_time(m);
            cumulative[n] += visits[m] * fmin(1, fmax(0, 0.5 + lag / (2 * bandwidth)));
        }
    const double total = cumulative[PROFILE_NODES - 1] - cumulative[0];
    for (size_t n = 0; n < PROFILE_NODES; n++) {
        const double fraction =
            total > 0 ? (cumulative[n] - cumulative[0]) / total : get_node_time(n);
        scaling->warped_time.values[n] = (get_node_time(n) + fraction) / 2;
        scaling->basis[0].values[n] = 2 * scaling->warped_time.values[n] - 1;
        for (size_t j = 1; j < COSINE_TERMS; j++)
            scaling->basis[j].values[n] =
                cos(M_PI * (double)(j + 1) * scaling->warped_time.values[n]);
    }
}

static void centre_profile(Profile *profile)
{
    const double level = gsl_stats_mean(profile->values, 1, PROFILE_NODES);
    for (size_t n = 0; n < PROFILE_NODES; n++)
        profile->values[n] -= level;
}

/* Scales `profile` to unit RMS; the divisor is bounded so as not to amplify rounding error. */
static void normalize_profile(Profile *profile)
{
    const double size = cblas_dnrm2(PROFILE_NODES, profile->values, 1) / sqrt(PROFILE_NODES);
    cblas_dscal(PROFILE_NODES, 1 / fmax(size, 1e-3), profile->values, 1);
}

void init_mean_basis(Standardization *scaling, const double *mean)
{
    for (size_t n = 0; n < PROFILE_NODES; n++) {
        const size_t before = n - (n > 0), after = n + (n + 1 < PROFILE_NODES);
        scaling->mean_shape.values[n] = mean[n];
        scaling->mean_derivative.values[n] =
            (mean[after] - mean[before]) / get_node_time(after - before);
    }
    centre_profile(&scaling->mean_shape);
    normalize_profile(&scaling->mean_shape);
    normalize_profile(&scaling->mean_derivative);
    scaling->basis[COSINE_TERMS] = scaling->mean_shape;
    Profile *steepness = &scaling->basis[COSINE_TERMS + 1];
    for (size_t n = 0; n < PROFILE_NODES; n++)
        steepness->values[n] = log(hypot(scaling->mean_derivative.values[n], 0.5));
    centre_profile(steepness);
}

Times standardize_times(Pool *pool, const Standardization *scaling, Times times)
{
    double *standardized = NEW(pool, double, times.count);
    for (size_t i = 0; i < times.count; i++)
        standardized[i] = (times.items[i] - scaling->origin) / scaling->span;
    return (Times){times.count, standardized};
}

Parameters init_kernel_parameters(Kernel shape)
{
    Parameters p = {.shape = shape};
    p.values[VARIANCE] = p.values[LEVEL] = p.values[SLOPE] = p.values[ROUGH] = -INFINITY;
    p.values[SIZE] = p.values[GROWTH] = p.values[TIMING] = -INFINITY;
    return p;
}

VECTORISED static Profile build_profile(const Standardization *scaling, const double *coefficients,
                                        size_t count)
{
    Profile profile = {};
    for (size_t j = 0; j < count; j++)
        if (coefficients[j] != 0)
#pragma omp simd
            for (size_t n = 0; n < PROFILE_NODES; n++)
                profile.values[n] += coefficients[j] * scaling->basis[j].values[n];
    return profile;
}

/* Interpolates `profile` linearly at `time`, and extrapolates outside 0..1. */
static double interpolate_profile(const Profile *profile, double time)
{
    const double position = time * (PROFILE_NODES - 1);
    const size_t n = position < 1                   ? 0
                     : position > PROFILE_NODES - 2 ? PROFILE_NODES - 2
                                                    : (size_t)position;
    return profile->values[n] +
           (position - (double)n) * (profile->values[n + 1] - profile->values[n]);
}

static double interpolate_clamped(const Profile *profile, double time)
{
    return interpolate_profile(profile, time < 0 ? 0 : time > 1 ? 1 : time);
}

/* The integral of exp(curve), scaled to run from 0 to 1. */
VECTORISED static Profile build_warp(const Standardization *scaling, const double *coefficients,
                                     size_t count)
{
    const Profile speed = build_profile(scaling, coefficients, count);
    Profile warp = {};
#pragma omp simd
    for (size_t n = 1; n < PROFILE_NODES; n++)
        warp.values[n] = exp((speed.values[n - 1] + speed.values[n]) / 2);
    for (size_t n = 1; n < PROFILE_NODES; n++)
        warp.values[n] += warp.values[n - 1];
    const double scale = 1 / warp.values[PROFILE_NODES - 1];
#pragma omp simd
    for (size_t n = 1; n < PROFILE_NODES; n++)
        warp.values[n] *= scale;
    return warp;
}

/* A stationary kernel. */
typedef struct {
    Kernel shape;
    double variance, rate;
} StationaryTerm;

static StationaryTerm make_stationary_term(Kernel shape, double log_variance, double log_length)
{
    return (StationaryTerm){shape, exp(log_variance), exp(-log_length)};
}

/* The formula of kernel.h with precomputed coefficients. */
typedef struct {
    StationaryTerm curve, rough, growth, timing;
    double level, slope, pivot, base, size, period;
    const Standardization *scaling;
    Profile log_amplitude, warp;
} KernelFormula;

/* The formula's functions evaluated at given times, zero-padded to a multiple of LANES. */
typedef struct {
    double *amplitude, *warped, *mean_shape, *mean_derivative;
    double *x, *y; /* the point on the line or circle along which lags are measured */
} KernelFeatures;

static size_t round_up_to_lanes(size_t count)
{
    return (count + LANES - 1) / LANES * LANES;
}

static KernelFeatures compute_features(Pool *pool, const KernelFormula *f, Times times)
{
    const size_t stride = round_up_to_lanes(times.count);
    double *all = NEW(pool, double, (6 * stride));
    const KernelFeatures points = {
        all, all + stride, all + 2 * stride, all + 3 * stride, all + 4 * stride, all + 5 * stride};
    for (size_t i = 0; i < times.count; i++) {
        points.amplitude[i] = exp(interpolate_clamped(&f->log_amplitude, times.items[i]));
        points.warped[i] = interpolate_profile(&f->warp, times.items[i]);
        const double radius = f->period / (2 * M_PI);
        points.x[i] = radius > 0 ? radius * cos(points.warped[i] / radius) : points.warped[i];
        points.y[i] = radius > 0 ? radius * sin(points.warped[i] / radius) : 0;
        points.mean_shape[i] =
            interpolate_clamped(&f->scaling->mean_shape, times.items[i]) - f->base;
        points.mean_derivative[i] =
            interpolate_clamped(&f->scaling->mean_derivative, times.items[i]);
    }
    return points;
}

/* row += left x right x the term at each lag. Every shape is a polynomial in r times the
 * exponential of another, so that one loop without branches serves them all. */
VECTORISED static void add_term(const StationaryTerm *term, double left, const double *right,
                                const double *lags, size_t count, double *row)
{
    static const double shapes[][4] = {[KERNEL_SE] = {0, 0, 0, 0.5},
                                       [KERNEL_EXPONENTIAL] = {0, 0, 1, 0},
                                       [KERNEL_MATERN32] = {ROOT_3, 0, ROOT_3, 0},
                                       [KERNEL_MATERN52] = {ROOT_5, 5.0 / 3, ROOT_5, 0}};
    if (term->variance == 0)
        return;
    const double *shape = shapes[term->shape], scale = left * term->variance, rate = term->rate;
    const double a = shape[0], b = shape[1], c = shape[2], d = shape[3];
#pragma omp simd
    for (size_t j = 0; j < count; j++) {
        const double r = lags[j] * rate, decay = r * (c + r * d);
        const double mask = 0.5 + copysign(0.5, MAX_DECAY - decay); /* 1 or 0 */
        row[j] += mask * scale * right[j] * (1 + r * (a + r * b)) * exp(-mask * decay);
    }
}

VECTORISED static void compute_kernel_row(const KernelFormula *f, const KernelFeatures *t, size_t i,
                                          const KernelFeatures *u, size_t count, double *lags,
                                          double *row)
{
    const double amplitude = t->amplitude[i], warped = t->warped[i], mean_shape = t->mean_shape[i];
    const double x = t->x[i], y = t->y[i];
#pragma omp simd
    for (size_t j = 0; j < count; j++) {
        lags[j] = sqrt((x - u->x[j]) * (x - u->x[j]) + (y - u->y[j]) * (y - u->y[j]));
        row[j] = amplitude * u->amplitude[j] *
                     (f->level + f->slope * (warped - f->pivot) * (u->warped[j] - f->pivot)) +
                 f->size * mean_shape * u->mean_shape[j];
    }
    add_term(&f->curve, amplitude, u->amplitude, lags, count, row);
    add_term(&f->rough, amplitude, u->amplitude, lags, count, row);
    add_term(&f->growth, mean_shape, u->mean_shape, lags, count, row);
    add_term(&f->timing, t->mean_derivative[i], u->mean_derivative, lags, count, row);
}

static Matrix *build_kernel_matrix(Pool *pool, const KernelFormula *f, Times rows, Times columns)
{
    const bool square = rows.items == columns.items;
    const KernelFeatures left = compute_features(pool, f, rows);
    const KernelFeatures right = square ? left : compute_features(pool, f, columns);
    double *lags = NEW(pool, double, (2 * round_up_to_lanes(columns.count)));
    double *row = lags + round_up_to_lanes(columns.count);
    Matrix *k = matrix_new(pool, rows.count, columns.count);
    for (size_t i = 0; i < rows.count; i++) {
        const size_t count = square ? i + 1 : columns.count;
        compute_kernel_row(f, &left, i, &right, round_up_to_lanes(count), lags, row);
        for (size_t j = 0; j < count; j++) {
            AT(k, i, j) = row[j];
            if (square)
                AT(k, j, i) = row[j];
        }
        if (square)
            AT(k, i, i) *= 1 + KERNEL_NUGGET;
    }
    return k;
}

Matrix *kernel_build_covariance(Pool *pool, const Standardization *scaling, const Parameters *p,
                                Times rows, Times columns)
{
    const KernelFormula formula = {
        .curve = make_stationary_term(p->shape, p->values[VARIANCE], p->values[LENGTH]),
        .rough =
            make_stationary_term(KERNEL_EXPONENTIAL, p->values[ROUGH], p->values[ROUGH_LENGTH]),
        .growth = make_stationary_term(p->shape, p->values[GROWTH], p->values[GROWTH_LENGTH]),
        .timing = make_stationary_term(p->shape, p->values[TIMING], p->values[TIMING_LENGTH]),
        .level = exp(p->values[LEVEL]),
        .slope = exp(p->values[SLOPE]),
        .pivot = p->values[PIVOT],
        .base = p->values[BASE],
        .period = p->period,
        .size = exp(p->values[SIZE]),
        .scaling = scaling,
        .log_amplitude = build_profile(scaling, &p->values[AMPLITUDE], CURVE_TERMS),
        .warp = build_warp(scaling, &p->values[WARP], CURVE_TERMS),
    };
    return build_kernel_matrix(pool, &formula, rows, columns);
}

Matrix *kernel_build_mean_covariance(Pool *pool, const Standardization *scaling,
                                     const Parameters *p, Times rows, Times columns)
{
    if (p->is_tied) {
        Matrix *k = kernel_build_covariance(pool, scaling, p, rows, columns);
        gsl_matrix_scale(k, exp(-p->values[PRIOR_COUNT]));
        return k;
    }
    /* Sum of a linear, a smooth and a rough kernel, common to all subjects. */
    const KernelFormula formula = {
        .curve =
            make_stationary_term(KERNEL_MATERN52, p->values[MEAN_VARIANCE], p->values[MEAN_LENGTH]),
        .rough = {KERNEL_EXPONENTIAL, exp(p->values[MEAN_ROUGH]) + scaling->min_mean_roughness, 10},
        .level = exp(p->values[MEAN_LINE]),
        .slope = 4 * exp(p->values[MEAN_LINE]),
        .pivot = 0.5,
        .scaling = scaling,
        .warp = build_warp(scaling, &p->values[MEAN_WARP], MEAN_TERMS),
    };
    return build_kernel_matrix(pool, &formula, rows, columns);
}

double *kernel_compute_log_noise(Pool *pool, const Standardization *scaling, const Parameters *p,
                                 Times times)
{
    double terms[CURVE_TERMS];
    for (size_t j = 0; j < CURVE_TERMS; j++)
        terms[j] = p->values[NOISE_CURVE + j] +
                   (p->has_constant_noise ? 0 : NOISE_POWER * p->values[AMPLITUDE + j]);
    const Profile curve = build_profile(scaling, terms, CURVE_TERMS);
    double *log_noise = NEW(pool, double, times.count);
    for (size_t i = 0; i < times.count; i++)
        log_noise[i] = log(scaling->min_noise +
                           exp(p->values[NOISE] + interpolate_clamped(&curve, times.items[i])));
    return log_noise;
}

double kernel_get_min_length(const Standardization *scaling, const Parameters *p)
{
    const Profile warp = build_warp(scaling, &p->values[WARP], CURVE_TERMS);
    double max_slope = 0;
    for (size_t n = 1; n < PROFILE_NODES; n++)
        max_slope = fmax(max_slope, (warp.values[n] - warp.values[n - 1]) * (PROFILE_NODES - 1));
    return exp(p->values[LENGTH]) / max_slope;
}
