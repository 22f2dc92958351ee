/* The terms outside the model that the runs confound with terms inside it. */
#pragma once

#include "factorial/analysis/posterior.h"

/* Over the runs, some contrast of model term `term` equals a contrast of `omitted`. */
typedef struct {
    size_t term;
    ModelTerm omitted;
    int sign; /* of the omitted effect in the term's estimate; 0 unless both have one parameter */
    /* Maps the term's coefficients to the change, in the omitted term's coefficients and then its
     * own, that moves the shared contrasts to the omitted term and leaves every run's fit as it is.
     */
    const Matrix *transfer;
} OmittedAlias;

typedef struct {
    size_t count;
    const OmittedAlias *items; /* ordered by model term, then by omitted term */
    bool truncated;            /* the work limit left some omitted terms unexamined */
    /* The largest correlation below 1, or 0. That with an interaction which contains the term is
     * only imbalance, and does not count. */
    struct {
        size_t term;
        ModelTerm omitted;
        double correlation;
    } partial;
} OmittedAliases;

/* Examines the omitted main effects and two-factor interactions, and the three-factor interactions
 * if the model has any. `fit` is that of `observations`. */
OmittedAliases find_omitted_aliases(Pool *pool, const LeastSquares *fit, Observations observations);

OmittedAliases select_term_aliases(OmittedAliases aliases, size_t term);

typedef struct {
    const OmittedAlias *alias;
    double probability;                 /* that the omitted term is the cause */
    size_t term_column, omitted_column; /* their first parameters in the extended model */
} AliasComponent;

/* Uncertainty about which member of an alias set causes a significant effect. All members fit the
 * runs equally well, so their odds are those of the prior: effect hierarchy and heredity. The alias
 * sets are independent, each with one active member. */
typedef struct {
    const LinearModel *model;
    const LinearModel *extended_model; /* the model's terms and the components' omitted terms */
    const size_t *columns;             /* in `extended_model`, of each of the model's parameters */
    size_t count;                      /* 0 if no significant term has an omitted alias */
    const AliasComponent *items;       /* ordered by model term */
} AliasMixture;

AliasMixture build_alias_mixture(Pool *pool, const EffectPosterior *posterior,
                                 OmittedAliases aliases);

/* Writes the model's coefficients `u` in the extended model, with a random member of each alias
 * set as the cause. */
void draw_alias_coefficients(const AliasMixture *mixture, const double *u, const gsl_rng *rng,
                             double *coefficients);

typedef struct {
    double lower, upper; /* lower <= 0 <= upper */
} AliasShift;

/* The range of the change in the mean response at `run`, over the components whose probability is
 * at least `min_probability`. Factors at ANY_LEVEL are averaged over. */
AliasShift compute_alias_shift(const AliasMixture *mixture, const double *u, const uint8_t *run,
                               double min_probability);
