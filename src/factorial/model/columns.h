/* The columns of X as products of a point's slots. Slot f is coordinate f of the point; the
 * contrasts of the categorical factors follow, and the last slot is the constant 1. */
#pragma once

#include "factorial/model/linear_model.h"

constexpr size_t MAX_SLOTS = MAX_FACTORS * MAX_LEVELS + 1;

typedef struct {
    uint8_t order;
    uint8_t factors[MAX_TERM_ORDER];
    uint16_t slots[MAX_TERM_ORDER]; /* one per factor; unused ones are the constant's */
} ModelColumn;

typedef struct {
    const LinearModel *model;
    size_t slot_count, max_order;
    uint16_t first_slots[MAX_FACTORS]; /* of the coordinate, or of the first contrast */
    const ModelColumn *items;          /* one per parameter */
} ModelColumns;

const ModelColumns *model_list_columns(Pool *pool, const LinearModel *model);

/* Derives the remaining slots from the point in the first factor_count entries of `slots`. */
void columns_fill_slots(const ModelColumns *columns, double *slots);

void columns_compute_row(const ModelColumns *columns, const double *slots, double *row);
