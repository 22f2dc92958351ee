/* Canonical correlations between model terms. `information` is X'X. */
#pragma once

#include "factorial/model/linear_model.h"

/* Returns, for each pair of terms, the largest correlation between their contrasts: 0 if
 * orthogonal, 1 if confounded. */
Matrix *compute_term_correlations(Pool *pool, const LinearModel *model, const Matrix *information);

/* True if some correlation is strictly between 0 and 1; never for an orthogonal design or regular
 * fraction. */
bool has_partial_aliasing(const LinearModel *model, const Matrix *information);
