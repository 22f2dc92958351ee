/* The neighbours of the runs in an ExchangeState's slots: the runs that differ in one factor.
 *
 * A factor with q levels has q - 1 lines of neighbours. On line k a run moves to level k, or to the
 * last level if it is already at k. Tables have one row per line and one column per slot, so that
 * loops vectorise over slots. */
#pragma once

#include "factorial/design/exchange_state.h"

typedef struct {
    const ExchangeState *state;
    size_t line_count, width;
    size_t line_offsets[MAX_FACTORS + 1];
    const FactorBasis *bases[MAX_FACTORS];
    uint8_t *line_factors;
    float *contrasts; /* per line and slot: contrast k of the line's factor */
    /* Per line: the parameters that involve its contrast, with the products of their other
     * contrasts. */
    size_t *monomial_offsets;
    struct ContrastMonomial *monomials;
    float *scratch;
} Neighbours;

Neighbours neighbours_new(Pool *pool, const ExchangeState *state);

/* Updates the contrasts of `slot` from its run in the ExchangeState. */
void neighbours_load_slot(Neighbours *neighbours, size_t slot);

/* Returns the level that the run in `slot` moves to on `line`. */
uint8_t neighbours_get_level(const Neighbours *neighbours, size_t line, size_t slot);

/* Fills `table` with x'v for every neighbour x, given z'v per slot in `slot_values`. */
void neighbours_evaluate(const Neighbours *neighbours, const double *v, const double *slot_values,
                         float *table);

/* Writes the nonzero entries of x - z to `parameters` and `differences`; returns their count. */
size_t neighbours_list_differences(const Neighbours *neighbours, size_t line, size_t slot,
                                   uint32_t *parameters, double *differences);
