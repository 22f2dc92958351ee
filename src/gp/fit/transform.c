#include "base/text.h"
#include "gp/fit/fit.h"

#include <math.h>

double transform_apply(Transform transform, double value)
{
    return transform == TRANSFORM_LOG    ? log(value)
           : transform == TRANSFORM_SQRT ? sqrt(value)
                                         : value;
}

double transform_invert(Transform transform, double value)
{
    return transform == TRANSFORM_LOG    ? exp(value)
           : transform == TRANSFORM_SQRT ? pow(fmax(value, 0), 2)
                                         : value;
}

const GpData *transform_data(Pool *pool, Transform transform, const GpData *data, Error *error)
{
    if (transform == TRANSFORM_NONE || !data->count)
        return data;
    double *values = NEW(pool, double, data->count);
    for (size_t i = 0; i < data->subject_count; i++)
        for (size_t row = data->row_offsets[i]; row < data->row_offsets[i + 1]; row++) {
            values[row] = transform_apply(transform, data->values[row]);
            if (isfinite(values[row]))
                continue;
            error_set(error, "subject %s has the value %s at time %s, which has no %s; %s",
                      data->ids[i], format_number_exact(data->values[row]).text,
                      format_number_exact(data->times[row]).text,
                      transform == TRANSFORM_LOG ? "logarithm" : "square root",
                      data->values[row] < 0 ? "use `set transform=none`"
                                            : "`set transform=sqrt` allows zeros");
            return nullptr;
        }
    return gp_data_replace_values(pool, data, values);
}
