#include "factorial/model/columns.h"

const ModelColumns *model_list_columns(Pool *pool, const LinearModel *model)
{
    ModelColumns *columns = NEW(pool, ModelColumns, 1);
    ModelColumn *items = NEW(pool, ModelColumn, model->parameter_count);
    size_t count = model->factor_count;
    for (size_t f = 0; f < model->factor_count; f++) {
        const bool is_categorical = model_get_factor_kind(model, f) == FACTOR_CATEGORICAL;
        columns->first_slots[f] = (uint16_t)(is_categorical ? count : f);
        count += is_categorical ? model->levels[f] - 1U : 0;
    }
    for (size_t t = 0; t < model->term_count; t++) {
        const ModelTerm *term = &model->terms[t];
        columns->max_order = MAX(columns->max_order, term->order);
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++) {
            uint8_t levels[MAX_TERM_ORDER] = {};
            model_decode_parameter(model, t, j, levels);
            items[j].order = term->order;
            memcpy(items[j].factors, term->factors, term->order);
            for (size_t i = 0; i < MAX_TERM_ORDER; i++)
                items[j].slots[i] =
                    (uint16_t)(i < term->order
                                   ? (size_t)columns->first_slots[term->factors[i]] + levels[i]
                                   : count);
        }
    }
    columns->model = model;
    columns->slot_count = count + 1;
    columns->items = items;
    return columns;
}

void columns_fill_slots(const ModelColumns *columns, double *slots)
{
    const LinearModel *model = columns->model;
    for (size_t f = 0; f < model->factor_count; f++)
        for (size_t j = 0; columns->first_slots[f] != f && j + 1 < model->levels[f]; j++)
            slots[columns->first_slots[f] + j] =
                basis_compute_contrast(model->levels[f], (size_t)slots[f], j);
    slots[columns->slot_count - 1] = 1;
}

void columns_compute_row(const ModelColumns *columns, const double *slots, double *row)
{
    for (size_t j = 0; j < columns->model->parameter_count; j++) {
        const ModelColumn *column = &columns->items[j];
        double product = slots[column->slots[0]] * slots[column->slots[1]];
        for (size_t i = 2; i < column->order; i++)
            product *= slots[column->slots[i]];
        row[j] = product;
    }
}
