/* Infers from a table's numbers which factors are continuous or form a mixture, and their ranges.
 */
#pragma once

#include "factorial/model/linear_model.h"

typedef struct {
    const double *values; /* one per row, NaN if missing; nullptr if the column is not numeric */
    bool is_fixed;        /* range.kind is the user's choice */
    bool may_be_response; /* its position and variety are those of a response or a row label */
    FactorRange range;
    const char *reason; /* why it was inferred to be numeric; a string literal, or nullptr */
} FactorColumn;

typedef struct {
    size_t count, row_count;
    FactorColumn *items;
    double mixture_total; /* 0 if unknown, or without components */
} FactorColumnSet;

/* Sets the kind of each column that is not fixed, the limits of each numeric one, and the total. */
void infer_factor_kinds(FactorColumnSet *columns);
