/* Selection of the interactions to confound with blocks in a regular design. */
#pragma once

#include "factorial/regular/generator.h"

/* `blocked_model` has the factors of `model`, then block pseudofactors, all with equal level
 * counts. Returns `h` extended with block columns that confound no term of `model` and, by local
 * search, only interactions of high order. Starts from the block columns of `h`, if any. Returns
 * nullptr if none is found or the level counts differ. */
const Generator *blocking_choose_generators(Pool *pool, const LinearModel *model,
                                            const LinearModel *blocked_model, const Generator *h);
