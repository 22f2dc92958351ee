/* Type II sums of squares, which do not depend on the order of the terms. */
#pragma once

#include "factorial/analysis/posterior.h"

/* Adjusts each term for the blocks and for all terms that do not contain it. Two-level
 * terms that are completely confounded count as one, the first; the others get no degrees of
 * freedom. Ignores the prior. nullptr only if cancelled. */
[[nodiscard]] const SumOfSquares *compute_adjusted_squares(Pool *pool,
                                                           const EffectPosterior *posterior,
                                                           Monitor *monitor, Error *error);

/* Adjusts the blocks for all terms that are estimable within blocks. `fit` is that of
 * `observations`. False only if cancelled. */
[[nodiscard]] bool compute_adjusted_block_squares(const LeastSquares *fit,
                                                  Observations observations, Monitor *monitor,
                                                  SumOfSquares *blocks, Error *error);

/* What a mixture's linear terms together add to the terms that have no component. */
SumOfSquares compute_blending_squares(const LeastSquares *fit);
