#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(Error *error, const char *format, ...)
{
    if (!error)
        return;
    Error formatted; /* the arguments may alias error->message */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(formatted.message, sizeof formatted.message, format, arguments);
    va_end(arguments);
    *error = formatted;
}

void error_add_prefix(Error *error, const char *format, ...)
{
    if (!error)
        return;
    Error location;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(location.message, sizeof location.message, format, arguments);
    va_end(arguments);
    error_set(error, "%s: %s", location.message, error->message);
}

bool check_limit(size_t count, size_t max_count, const char *subject, const char *unit,
                 Error *error)
{
    return count <= max_count || FAIL(error, "%s at most %zu %s", subject, max_count, unit);
}
