#include "report/common/counts.h"

void report_count(Result *result, const char *prefix, size_t count, const char *unit,
                  const char *suffix)
{
    if (count)
        result_add_note(result, "%s %zu %s%s%s.", prefix, count, unit, get_plural_suffix(count),
                        suffix);
}

void report_correction_counts(Result *result, size_t corrected_count, size_t excluded_count,
                              const char *unit)
{
    result_add_count(result, "corrected", nullptr, corrected_count);
    result_add_count(result, "excluded", nullptr, excluded_count);
    if (unit && (corrected_count || excluded_count))
        result_add_note(
            result, "Since they were first recorded, %zu %s%s been corrected and %zu excluded.",
            corrected_count, unit, corrected_count == 1 ? " has" : "s have", excluded_count);
}
