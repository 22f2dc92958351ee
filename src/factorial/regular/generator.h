/* A generator matrix H, its runs x = rH, and the terms that it confounds.
 *
 * A frequency a has one entry per factor, 0 for factors not involved. Parameter j of a term
 * corresponds to the frequency with 1 + model_decode_parameter(j) on the term's factors. */
#pragma once

#include "factorial/model/linear_model.h"

/* A generator matrix. With mixed levels it is a product design: each row has one level count, and
 * is zero in the columns of factors with any other. */
typedef struct {
    size_t row_count, factor_count;
    const uint8_t *levels;     /* level count per factor */
    const uint8_t *row_levels; /* level count per row */
    const uint8_t *cells;      /* H, row-major */
} Generator;

/* Validates and copies the matrix `cells`. Dependent rows are allowed, and replicate the runs. */
[[nodiscard]] const Generator *generator_new(Pool *pool, const LinearModel *model,
                                             const uint8_t *cells, size_t row_count, Error *error);

/* Returns `generator` in reduced row echelon form, so that the first factors are basic. Zero rows
 * come last and replicate the runs. */
const Generator *generator_reduce_to_echelon(Pool *pool, const Generator *generator);

/* Count and list all runs x = rH, with the last entry of r varying fastest. */
size_t generator_count_runs(const Generator *generator);
Runs generator_build_runs(Pool *pool, const Generator *generator);

/* Returns Ha for `frequency` a, as an index below the run count, with the last row varying
 * fastest. */
size_t generator_compute_image(const Generator *generator, const uint8_t *frequency);

/* Writes the frequency of `parameter` in `term`: factor_count entries. */
void get_parameter_frequency(const LinearModel *model, size_t term, size_t parameter,
                             uint8_t *frequency);

/* Two model terms with frequencies of equal image under H. first <= second, with equality if a
 * term's own components are confounded. Term 0 is the general mean. */
typedef struct {
    size_t first, second;
} ConfoundedPair;

/* Lists each confounded pair once in *pairs. Returns the count, which is 0 if the design is
 * orthogonal for `model`. */
size_t generator_find_confounded(Pool *pool, const Generator *generator, const LinearModel *model,
                                 const ConfoundedPair **pairs);
