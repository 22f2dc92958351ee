#include "factorial/model/fast_transform.h"

#include "factorial/model/field.h"

#include <string.h>

void transform_predict_cells(const LinearModel *model, const double *u, double *values)
{
    const size_t count = model_count_cells(model);
    memset(values, 0, count * sizeof *values);
    for (size_t t = 0; t < model->term_count; t++)
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++) {
            uint8_t slots[MAX_FACTORS];
            model_get_parameter_slots(model, t, j, slots);
            values[model_encode_cell(model, slots)] = u[j];
        }
    for (size_t f = model->factor_count, stride = 1; f-- > 0; stride *= model->levels[f])
        basis_expand_effects(values, count, model->levels[f], stride);
}

static void transform_axis(double complex *values, size_t count, const FiniteField *field,
                           size_t stride)
{
    const uint8_t q = field->size;
    double complex weights[MAX_LEVELS][MAX_LEVELS], old[MAX_LEVELS];
    for (uint8_t a = 0; a < q; a++)
        for (uint8_t x = 0; x < q; x++)
            weights[a][x] = conj(field_evaluate_character(field, a, x)) / q;
    for (double complex *line = values; line < values + count; line += q * stride)
        for (size_t i = 0; i < stride; i++) {
            for (size_t x = 0; x < q; x++)
                old[x] = line[x * stride + i];
            for (size_t a = 0; a < q; a++) {
                double complex sum = 0;
                for (size_t x = 0; x < q; x++)
                    sum += weights[a][x] * old[x];
                line[a * stride + i] = sum;
            }
        }
}

void transform_apply_fourier(const uint8_t *levels, size_t axis_count, double complex *values)
{
    size_t count = 1;
    for (size_t axis = 0; axis < axis_count; axis++)
        count *= levels[axis];
    for (size_t axis = axis_count, stride = 1; axis-- > 0; stride *= levels[axis])
        transform_axis(values, count, field_get(levels[axis]), stride);
}
