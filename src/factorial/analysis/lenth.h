/* Lenth's (1989) method: estimates the noise from the smaller terms, assuming effect sparsity.
 *
 * It requires independent contrasts, which sequential sums of squares provide. Under partial
 * aliasing an active term inflates the terms before it, so active terms are entered first. */
#pragma once

#include "factorial/model/least_squares.h"

typedef struct {
    /* Per term, on the scale of the noise SD: the absolute standardised contrast or, for df > 1,
     * the sum of squares scaled to the same median under the null. NaN if the term has no degrees
     * of freedom left. */
    const double *magnitudes;
    size_t contrast_count;
    /* 1.5 times the median of the magnitudes below 2.5 times the initial estimate, each counted
     * once per degree of freedom. */
    double pseudo_standard_error, df;
    bool active_terms_first;
} LenthEstimate;

LenthEstimate lenth_estimate_noise(Pool *pool, const LeastSquares *fit);

/* From independent sums of squares, one per term of `model`. */
LenthEstimate lenth_estimate_from_squares(Pool *pool, const LinearModel *model,
                                          const SumOfSquares *terms);

/* Returns the margin of error: the magnitude that an inactive term stays below with
 * `probability`. */
double lenth_compute_margin(LenthEstimate lenth, double probability);

/* Flags the terms to drop so that the rest are estimable, preferring high order and small
 * magnitude. Returns nullptr if an active term would be dropped. */
const bool *select_terms_to_drop(Pool *pool, const LeastSquares *fit);
