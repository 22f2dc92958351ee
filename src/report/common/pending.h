/* Reporting of issued, unobserved designs, for both models. */
#pragma once

#include "context/call.h"

/* Appends the number of pending units ("visit" or "run") to the result of `show stages`. */
static inline void report_pending(Call *call, size_t stage_count, size_t pending_count,
                                  const char *unit)
{
    result_add_count(call->result, "planned", nullptr, pending_count);
    if (!stage_count)
        result_add_note(call->result, "Nothing has been observed yet.");
    if (pending_count)
        result_add_note(call->result, "Handed out and not yet observed: %zu %s%s.", pending_count,
                        unit, get_plural_suffix(pending_count));
}
