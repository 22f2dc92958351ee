/* Aliasing between model terms in a given set of runs. */
#pragma once

#include "factorial/analysis/effects.h"

/* A term with `lost_df` degrees of freedom aliased with earlier terms or with blocks. */
typedef struct {
    size_t term, lost_df;
    size_t partner_count;
    const size_t *partners; /* term indices; 0 is the general mean */
    bool aliased_with_blocks;
} InestimableTerm;

size_t aliases_find_inestimable(Pool *pool, const LeastSquares *fit, const InestimableTerm **terms);

typedef struct {
    size_t term;
    double weight;
} AliasPartner;

/* The estimable function for an aliased term: its effect plus a weighted sum of later terms'
 * effects. */
typedef struct {
    size_t count; /* 0 if there are no partners, or any term involved has several parameters */
    const AliasPartner *partners;
    bool is_complete; /* each partner is aliased with this term only, as in a regular fraction */
    PosteriorEstimate estimate;
} AliasSum;

AliasSum aliases_estimate_sum(Pool *pool, const EffectPosterior *posterior, size_t term);
