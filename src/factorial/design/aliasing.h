/* How much a set of runs aliases the model's effects with the terms that the model omits.
 *
 * The alias matrix (X'X)^-1 X'X2 holds the bias of each estimate for a unit effect in each column
 * of X2. Both X and X2 use orthonormal contrasts, and X is centred within blocks. X2 has the
 * omitted terms up to the lowest order of interaction at which any is omitted. */
#pragma once

#include "factorial/design/constructions.h"
#include "factorial/design/scaled_problem.h"
#include "factorial/model/least_squares.h"

typedef struct {
    size_t confounded_count; /* pairs of a main effect and an omitted term that fully aliases it */
    /* The sum of df b (1 + b) over pairs of a model term and an omitted term, where b is the sum of
     * squares of their block of the alias matrix over the model term's df. The b^2 favours many
     * small aliases over a few large ones. */
    double bias;
    size_t replicate_count; /* replicates that could have been distinct runs */
} AliasScore;

typedef struct AliasMatrix AliasMatrix;

/* `sample` must outlive the result. X2 is empty if the product would be too expensive. */
AliasMatrix *alias_matrix_create(Pool *pool, const LinearModel *model,
                                 Observations sample) NEVER_NULL;

/* Adds `weight` times the contribution of the sample's current runs in `rows`. To change runs,
 * subtract them, edit them and add them again; X'X and the block means must not change. */
void alias_matrix_add_rows(AliasMatrix *matrix, const size_t *rows, size_t row_count,
                           double weight);

AliasScore alias_matrix_compute_score(AliasMatrix *matrix);

/* The work done so far, in units of about a nanosecond. */
double alias_matrix_get_work(const AliasMatrix *matrix);

/* Compares confounded_count, then bias with a penalty for each replicate, then replicate_count.
 * The bias of `b` is first multiplied by 1 + `tolerance`. */
bool alias_score_is_lower(AliasScore a, AliasScore b, double tolerance);

static inline bool alias_score_is_zero(AliasScore score)
{
    return !score.confounded_count && score.bias == 0 && !score.replicate_count;
}

size_t count_distinct_runs(Runs runs, size_t factor_count);

/* Finds the first omitted term of one or two factors whose levels determine the level of `factor`
 * in every run, so that adding it to the model would leave that main effect inestimable. */
[[nodiscard]] bool find_full_alias(const LinearModel *model, Runs runs, size_t factor,
                                   ModelTerm *alias);

/* Returns a design whose criterion is at least as good as that of `design`, and `design` itself
 * unless one is less aliased. Earlier runs count towards the aliasing. `search_work` is the work
 * that it took to find `design`: random restarts are tried only if that is affordable. */
Construction break_ties(Pool *pool, const ScaledProblem *scaled, Construction design,
                        double search_work, gsl_rng *rng);

/* Switching: relabelling levels or factors in a subset of the runs, chosen so that Z'Z does not
 * change. Every criterion then keeps its value, while the aliasing changes.
 *
 * A run's checksum is (z'u)(z'v) mod 2^64, for random vectors u and v. A relabelling changes each
 * checksum by some difference, and a subset whose differences sum to zero keeps Z'Z. */

typedef struct SwitchFinder SwitchFinder;

typedef struct {
    size_t row_count; /* 0 if no switch was found */
    const size_t *rows;
    uint8_t *levels; /* a whole design, of which only `rows` are meaningful */
    double work;     /* of finding it, in units of about a nanosecond */
} Switch;

SwitchFinder *switch_finder_create(Pool *pool, const ScaledProblem *scaled,
                                   gsl_rng *rng) NEVER_NULL;

/* Draws one relabelling and looks for a subset of `runs` to apply it to. The new runs may be
 * forbidden or be replicates. The result is valid until the next call. */
Switch switch_finder_draw(SwitchFinder *finder, const uint8_t *runs);
