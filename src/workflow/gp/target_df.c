#include "workflow/gp/target_df.h"

#include "gp/model/stack.h"

#include <math.h>

double compute_target_df(const GpDesignContext *context)
{
    const GpData *data = gp_fit_get_inliers(context->fit);
    const TimeSpan span = get_target_span(context);
    const double middle = (span.from + span.to) / 2;
    double df = gp_count_residual_df(data);
    for (size_t i = 0; context->study->settings.target != TARGET_CURVE && i < data->subject_count;
         i++) {
        const double first = data->times[data->row_offsets[i]],
                     last = data->times[data->row_offsets[i + 1] - 1];
        df -= span.from == span.to ? first > middle || last < middle
                                   : first >= middle || last <= middle;
    }
    return fmax(df, 1);
}
