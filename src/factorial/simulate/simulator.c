#include "factorial/simulate/simulator.h"

#include <gsl/gsl_randist.h>
#include <math.h>
#include <string.h>

double simulator_get_mean(const FactorialSimulator *simulator, const uint8_t *run)
{
    double row[MAX_PARAMETERS];
    model_compute_row(simulator->layout, run, row);
    return cblas_ddot((int)simulator->layout->parameter_count, row, 1, simulator->effects, 1);
}

double *simulator_get_effects(Pool *pool, const FactorialSimulator *simulator,
                              const LinearModel *layout)
{
    double *u = NEW(pool, double, layout->parameter_count);
    for (size_t t = 0; t < layout->term_count; t++) {
        const size_t true_term = model_find_term(simulator->layout, &layout->terms[t]);
        if (true_term < simulator->layout->term_count)
            memcpy(u + layout->term_offsets[t],
                   simulator->effects + simulator->layout->term_offsets[true_term],
                   model_get_term_size(layout, t) * sizeof *u);
    }
    return u;
}

/* The error is a function in the model that has the terms of both. */
double simulator_compute_rmse(const FactorialSimulator *simulator, const EffectPosterior *posterior)
{
    SCOPED_POOL(pool);
    const LinearModel *fitted = posterior->model, *truth = simulator->layout;
    ModelTerm *terms =
        pool_extend(pool, truth->terms, truth->term_count, fitted->term_count, sizeof *terms);
    size_t *offsets = pool_extend(pool, truth->term_offsets, truth->term_count + 1,
                                  fitted->term_count, sizeof *offsets);
    double *errors = pool_extend(pool, simulator->effects, truth->parameter_count,
                                 fitted->parameter_count, sizeof *errors);
    LinearModel joint = *fitted;
    joint.terms = terms;
    joint.term_offsets = offsets;
    joint.term_count = truth->term_count;
    for (size_t t = 0; t < fitted->term_count; t++) {
        const size_t size = model_get_term_size(fitted, t);
        size_t index = model_find_term(truth, &fitted->terms[t]);
        if (index == truth->term_count) {
            index = joint.term_count++;
            terms[index] = fitted->terms[t];
            offsets[index + 1] = offsets[index] + size;
            memset(errors + offsets[index], 0, size * sizeof *errors);
        }
        cblas_daxpy((int)size, -1, posterior->mean + fitted->term_offsets[t], 1,
                    errors + offsets[index], 1);
    }
    joint.parameter_count = offsets[joint.term_count];
    const Matrix column = matrix_wrap_array(errors, joint.parameter_count, 1);
    return sqrt(fmax(
        matrix_compute_inner_product(
            &column, matrix_new_product(pool, "NN", model_compute_moments(pool, &joint), &column)),
        0));
}

void sparsify_effects(const LinearModel *layout, double *u, double active_fraction,
                      const gsl_rng *rng)
{
    bool active[MAX_FACTORS];
    for (size_t f = 0; f < layout->factor_count; f++)
        active[f] = (double)f < ceil(active_fraction * (double)layout->factor_count);
    gsl_ran_shuffle(rng, active, layout->factor_count, sizeof *active);
    for (size_t t = 1; t < layout->term_count; t++) {
        const ModelTerm *term = &layout->terms[t];
        bool is_active =
            term->order == 1 || active_fraction >= 1 || gsl_rng_uniform(rng) < 1.0 / term->order;
        for (size_t i = 0; i < term->order; i++)
            is_active &= active[term->factors[i]];
        for (size_t j = layout->term_offsets[t]; j < layout->term_offsets[t + 1]; j++)
            u[j] = is_active ? u[j] / term->order : 0;
    }
}
