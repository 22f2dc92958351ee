#include "gp/simulate/schedule.h"

#include "base/random.h"
#include "gp/model/grid.h"

#include <gsl/gsl_randist.h>

const uint16_t *schedules_choose(Pool *pool, ScheduleMethod timing, const GpFit *fit,
                                 const QuickDesignRequest *request, Error *error)
{
    if (timing == TIMING_DESIGNED)
        return gp_find_quick_design(pool, fit, request, error);
    const size_t visits = request->visit_count, count = request->grid.count;
    const gsl_rng *rng = random_new_stream(pool, request->seed, request->stage, UINT64_MAX);
    uint16_t *points = NEW(pool, uint16_t, count);
    uint16_t *schedules = NEW(pool, uint16_t, (request->subject_count * visits));
    for (size_t t = 0; t < count; t++)
        points[t] = (uint16_t)t;
    for (size_t s = 0; s < request->subject_count; s++)
        if (timing == TIMING_EQUISPACED)
            gp_build_equispaced_schedule(request->grid, visits, schedules + s * visits);
        else
            gsl_ran_choose(rng, schedules + s * visits, visits, points, count, sizeof *points);
    return schedules;
}
