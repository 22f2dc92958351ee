#include "gp/model/spans.h"

#include "base/text.h"
#include "gp/model/grid.h"

#include <math.h>

PointRange span_to_point_range(Times grid, TimeSpan span)
{
    const double tolerance = grid_get_tolerance(grid);
    return (PointRange){times_find_lower_bound(grid, span.from - tolerance),
                        times_find_lower_bound(grid, nextafter(span.to + tolerance, INFINITY))};
}

const char *span_format(Pool *pool, TimeSpan span)
{
    if (span.from == span.to)
        return pool_copy_string(pool, format_number_exact(span.from).text);
    return pool_format(pool, "%s..%s", format_number_exact(span.from).text,
                       format_number_exact(span.to).text);
}
