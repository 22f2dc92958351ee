#include "search/search.h"

#include "base/parallel.h"

#include <math.h>
#include <time.h>

static void append_trace_point(SearchTrace *trace, const SearchStatus *status, bool is_last)
{
    trace->criterion = status->criterion;
    if (!isfinite(status->best) || (!is_last && trace->skipped++ < trace->stride))
        return;
    trace->skipped = 0;
    if (trace->count == MAX_TRACE_POINTS) {
        trace->count /= 2;
        trace->stride = 2 * trace->stride + 1;
        for (size_t i = 0; i < trace->count; i++)
            trace->points[i] = trace->points[2 * i];
    }
    trace->points[trace->count++] = (TracePoint){(double)status->evaluations, status->current,
                                                 status->best, status->temperature};
}

static void advance_chain(void *context, size_t chain)
{
    Search *search = context;
    search->method->advance_chain(search, chain);
}

static bool is_interrupted(const Monitor *monitor)
{
    return monitor_is_cancelled(monitor) || (monitor && atomic_load(&monitor->pause));
}

static void wait_until(double deadline, const Monitor *monitor)
{
    const struct timespec poll_interval = {.tv_nsec = 4000000};
    while (get_monotonic_seconds() < deadline && !is_interrupted(monitor))
        nanosleep(&poll_interval, nullptr);
}

SearchStopReason search_run(Search *search, const SearchControl *control)
{
    SearchStatus *status = &search->status;
    const double pace_start = get_monotonic_seconds() - control->pace_seconds * status->fraction;
    for (;;) {
        const double start = get_monotonic_seconds();
        parallel_for(search->chain_count, advance_chain, search);
        const bool has_work = search->method->finish_round(search, status);
        search->elapsed_seconds += get_monotonic_seconds() - start;

        const bool timed_out =
            control->timeout_seconds > 0 && search->elapsed_seconds >= control->timeout_seconds;
        if (control->timeout_seconds > 0)
            status->fraction = search->elapsed_seconds / control->timeout_seconds;
        status->fraction = has_work ? fmin(status->fraction, 1) : 1;
        const bool cancelled = monitor_is_cancelled(control->monitor);
        append_trace_point(&search->trace, status, !has_work || timed_out || cancelled);
        if (control->on_round)
            control->on_round(control->context, search);
        if (!has_work || timed_out || cancelled)
            return !has_work ? SEARCH_FINISHED : timed_out ? SEARCH_TIMED_OUT : SEARCH_CANCELLED;
        wait_until(pace_start + control->pace_seconds * status->fraction, control->monitor);
        if (control->monitor && atomic_exchange(&control->monitor->pause, false))
            return SEARCH_PAUSED;
    }
}

bool search_run_to_completion(Search *search, Monitor *monitor)
{
    SearchStopReason stop_reason = SEARCH_PAUSED;
    while (stop_reason == SEARCH_PAUSED)
        stop_reason = search_run(search, &(SearchControl){.monitor = monitor});
    return stop_reason != SEARCH_CANCELLED;
}

bool search_step(Search *search, Proposal *proposal)
{
    if (!search->method->propose || !search->method->propose(search, proposal, &search->status))
        return false;
    append_trace_point(&search->trace, &search->status, false);
    return true;
}

bool apply_metropolis_rule(Proposal *proposal, const gsl_rng *rng, double change,
                           double temperature)
{
    proposal->utility_change = change;
    proposal->temperature = temperature;
    proposal->probability = change >= 0 ? 1 : change < 0 ? exp(change / temperature) : 0;
    proposal->uniform_draw = gsl_rng_uniform(rng);
    return proposal->accepted = proposal->uniform_draw < proposal->probability;
}
