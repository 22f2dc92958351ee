#include "factorial/analysis/aliases.h"

#include <math.h>

static void mark_partners(const LinearModel *model, const double *null_vector, bool *marked)
{
    for (size_t t = 0; t < model->term_count; t++)
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++)
            marked[t] |= null_vector[j] != 0;
}

size_t aliases_find_inestimable(Pool *pool, const LeastSquares *fit, const InestimableTerm **terms)
{
    const LinearModel *model = fit->model;
    InestimableTerm *found = NEW(pool, InestimableTerm, model->term_count);
    size_t count = 0;
    for (size_t t = 0, row = 0; t < model->term_count; t++) {
        bool marked[MAX_PARAMETERS] = {};
        InestimableTerm entry = {.term = t};
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++) {
            if (fit->cholesky.is_independent[j])
                continue;
            const double *null_vector = &AT(fit->cholesky.null_space, row++, 0);
            mark_partners(model, null_vector, marked);
            entry.aliased_with_blocks |= is_aliased_with_blocks(fit, null_vector);
            entry.lost_df++;
        }
        if (!entry.lost_df)
            continue;
        size_t partners[MAX_PARAMETERS];
        for (size_t other = entry.aliased_with_blocks; other < t; other++)
            if (marked[other])
                partners[entry.partner_count++] = other;
        entry.partners = COPY(pool, size_t, partners, entry.partner_count);
        found[count++] = entry;
    }
    *terms = found;
    return count;
}

AliasSum aliases_estimate_sum(Pool *pool, const EffectPosterior *posterior, size_t term)
{
    const LinearModel *model = posterior->model;
    const SemidefiniteCholesky *cholesky = &posterior->fit->cholesky;
    const size_t parameter = model->term_offsets[term], p = model->parameter_count;
    if (model_get_term_size(model, term) != 1 || !cholesky->is_independent[parameter] ||
        cholesky->rank == p)
        return (AliasSum){};
    AliasPartner partners[MAX_PARAMETERS];
    double weights[MAX_PARAMETERS] = {};
    AliasSum sum = {.is_complete = true};
    weights[parameter] = get_two_level_scale(model, term);
    for (size_t t = 0, row = 0; t < model->term_count; t++)
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++) {
            const double *null_vector =
                cholesky->is_independent[j] ? nullptr : &AT(cholesky->null_space, row++, 0);
            if (!null_vector || null_vector[parameter] == 0)
                continue;
            if (model_get_term_size(model, t) != 1 ||
                is_aliased_with_blocks(posterior->fit, null_vector))
                return (AliasSum){};
            weights[j] = -null_vector[parameter] * weights[parameter];
            partners[sum.count++] = (AliasPartner){t, weights[j] / get_two_level_scale(model, t)};
            sum.is_complete = sum.is_complete &&
                              fabs(cblas_dasum((int)p, null_vector, 1) - 2) < 1e-6 &&
                              fabs(fabs(null_vector[parameter]) - 1) < 1e-6;
        }
    sum.partners = COPY(pool, AliasPartner, partners, sum.count);
    sum.estimate = posterior_estimate_contrast(posterior, 0, weights, p);
    return sum;
}
