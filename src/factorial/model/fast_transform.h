/* Separable fast transforms, one axis at a time, of a table with a value per level combination
 * (last factor varying fastest). */
#pragma once

#include "factorial/model/linear_model.h"

#include <complex.h>

/* Writes x'u for every cell to `values`, which must hold model_count_cells(model) elements. */
void transform_predict_cells(const LinearModel *model, const double *u, double *values);

/* Transforms `values` in place from responses t(x) to coefficients f_a = mean of t(x)
 * conj(chi_a(x)), with the characters of field.h. For a regular fraction, pass the generator's
 * row_levels as `levels` and responses in the order of generator_build_runs; f_a is then at
 * generator_compute_image(a). */
void transform_apply_fourier(const uint8_t *levels, size_t axis_count, double complex *values);
