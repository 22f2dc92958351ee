#include "report/gp/outliers.h"

#include <math.h>

static constexpr size_t MAX_NAMED_OUTLIERS = 5;

void warn_about_outliers(Call *call, Outliers outliers)
{
    if (!outliers.count)
        return;
    const GpStudy *study = &call->study->gp;
    const GpData *data = study->data;
    json_t *list = json_array();
    StringBuffer names = {.pool = call->scratch};
    for (size_t i = 0; i < outliers.count; i++) {
        const GpOutlier *outlier = &outliers.items[i];
        const char *id = data->ids[outlier->subject];
        const bool is_subject = outlier->row == NOT_FOUND;
        const double time = is_subject ? NAN : data->times[outlier->row];
        const double value = is_subject ? NAN : data->values[outlier->row];
        json_array_append_new(list,
                              json_pack("{so so so}", "subject", text_to_json(id), "time",
                                        number_to_json(time), "value", number_to_json(value)));
        if (i < MAX_NAMED_OUTLIERS && is_subject)
            buffer_append_format(&names, "%sall of subject %s", i ? "; " : "", id);
        else if (i < MAX_NAMED_OUTLIERS)
            buffer_append_format(&names, "%s%s for subject %s at %s %s", i ? "; " : "",
                                 format_number_exact(value).text, id, study->source.time_name,
                                 format_number_exact(time).text);
    }
    if (outliers.count > MAX_NAMED_OUTLIERS)
        buffer_append_format(&names, "; and %zu more", outliers.count - MAX_NAMED_OUTLIERS);
    result_add_json(call->result, "outliers", list);
    const bool is_screened = is_screening_outliers(&study->settings.fit);
    result_warn(call->result, "Gross outlier%s, %s the fit: %s. Use `correct` or `exclude`%s.",
                get_plural_suffix(outliers.count), is_screened ? "left out of" : "kept in",
                buffer_get_string(&names),
                is_screened ? ", or `set outliers=keep` if the data are right" : " if wrong");
}
