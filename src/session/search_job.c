#include "session/search_job.h"

const Option search_options[] = {
    {"seconds", VALUE_POSITIVE, "search this long, unless optimality is proved first", nullptr},
    {"pause", VALUE_BOOL, "start paused, to step through the search", nullptr},
    {},
};

SearchOutcome get_search_outcome(const SearchJob *job, SearchStopReason end)
{
    if (job->search->status.is_proved_optimal)
        return OUTCOME_PROVED;
    if (end == SEARCH_CANCELLED)
        return OUTCOME_STOPPED;
    return job->seconds > 0 ? OUTCOME_TIMED : OUTCOME_FINISHED;
}

bool read_origin_option(const Call *call, ProvenanceNames names, Provenance *provenance)
{
    const char *origin = option_get_text(call, "origin", nullptr);
    return !origin || parse_provenance(origin, names, provenance, call->error);
}

void search_job_drop(Session *session)
{
    if (session->workspace.paused_job)
        pool_free(session->workspace.paused_job->pool);
    session->workspace.paused_job = nullptr;
}

static bool pause_job(Call *call, SearchJob *job)
{
    const SearchStatus *status = &job->search->status;
    call->workspace->paused_job = job;
    result_add_bool(call->result, "paused", true);
    result_add_note(call->result, "Paused after %llu proposals.",
                    (unsigned long long)status->evaluations);
    result_add_hint(call->result, "Next: %sresume to finish.",
                    job->search->method->propose ? "step for one proposal, step temperature, or "
                                                 : "");
    return true;
}

static bool run_job(Call *call, SearchJob *job)
{
    Session *session = call->session;
    const FrontEnd *front_end = &session->front_end;
    const SearchControl control = {job->seconds, front_end->show_search ? job->pace_seconds : 0,
                                   call->monitor, front_end->show_search, front_end->context};
    atomic_store(&call->monitor->phase_name, "searching");
    const SearchStopReason end = search_run(job->search, &control);
    session->traces[call->study->model] = job->search->trace;
    if (end == SEARCH_PAUSED)
        return pause_job(call, job);

    /* Clear the cancel flag: Ctrl-C has stopped the search, and must not also cancel storing its
     * design. */
    const bool cancelled = atomic_exchange(&call->monitor->cancel, false);
    job->reproducible = job->reproducible && end == SEARCH_FINISHED;
    call->script_line = pool_copy_string(call->scratch, job->line);
    const bool ok = job->finish(call, job, end);
    if (cancelled)
        atomic_store(&call->monitor->cancel, true);
    result_add_count(call->result, "evaluations", nullptr, job->search->status.evaluations);
    result_add_number(call->result, "seconds", nullptr, job->search->elapsed_seconds, nullptr);
    pool_free(job->pool);
    return ok;
}

bool search_job_start(Call *call, bool (*prepare)(Call *call, SearchJob *job))
{
    Pool *pool = pool_new();
    SearchJob *job = NEW(pool, SearchJob, 1);
    const bool is_paused = option_get_bool(call, "pause", false);
    *job = (SearchJob){pool, .seconds = option_get_number(call, "seconds", 0),
                       .line = pool_copy_string(pool, call->line)};
    /* a time limit makes the result machine-dependent */
    job->reproducible = !is_paused && job->seconds == 0;
    const bool is_prepared = prepare(call, job);
    if (!is_prepared || !job->search) {
        pool_free(pool);
        return is_prepared;
    }
    search_job_drop(call->session);
    return is_paused ? pause_job(call, job) : run_job(call, job);
}

bool search_job_resume(Call *call)
{
    SearchJob *job = call->workspace->paused_job;
    call->workspace->paused_job = nullptr;
    return run_job(call, job);
}
