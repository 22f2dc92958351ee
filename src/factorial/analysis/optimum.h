/* Ranks level combinations by expected response, with the posterior probability that each is
 * optimal: the fraction of posterior draws in which it is. */
#pragma once

#include "factorial/analysis/effects.h"
#include "factorial/analysis/omitted_aliases.h"
#include "factorial/model/problem.h"

constexpr int MAX_RANKED_COMBINATIONS = 100;

typedef struct {
    uint8_t run[MAX_FACTORS]; /* ANY_LEVEL for a factor that is in no term or constraint */
    double value, probability;
} RankedCombination;

typedef struct {
    size_t count, draw_count;
    const RankedCombination *items; /* best first; empty if every combination is forbidden */
    bool is_exact; /* if false, each draw's optimum was found by coordinate ascent */
    /* The factor is in a plausible alias set, and under 90% of draws agree with items[0]'s level.
     */
    bool undecided[MAX_FACTORS];
} OptimumRanking;

typedef struct {
    bool minimise;
    size_t count;                    /* number of combinations to rank */
    const FactorialProblem *problem; /* supplies the model and forbidden combinations */
    const gsl_rng *rng;
    AliasMixture aliases; /* empty to take the model's terms as the causes */
} RankingRequest;

/* `posterior` must be proper. Returns false only if cancelled. */
[[nodiscard]] bool rank_best_combinations(Pool *pool, const EffectPosterior *posterior,
                                          RankingRequest request, Monitor *monitor,
                                          OptimumRanking *ranking, Error *error);
