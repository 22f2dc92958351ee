/* Runs a command's search with progress display, cancellation, pausing and single-stepping. */
#pragma once

#include "session/command.h"

typedef struct SearchJob SearchJob;

/* The job and its data are owned by `pool`, the committed study or a session cache. A paused job is
 * dropped when the study changes. */
struct SearchJob {
    Pool *pool;
    Search *search;
    double pace_seconds;
    void *context;
    /* Stores the best design in the study and the result. `call` may be `resume`, so options must
     * be read beforehand. After a timed or stepped search `reproducible` is false, and the callback
     * must set call->script_line. */
    bool (*finish)(Call *call, const SearchJob *job, SearchStopReason end);
    /* Set by search_job_start. */
    double seconds;
    bool reproducible;
    const char *line;
};

/* seconds= and pause=, for a command's `shared_options`. */
extern const Option search_options[];

/* Creates a job, whose search, pace, context and callback `prepare` sets. Runs the search, if there
 * is one, or leaves it paused in the session. Adds "evaluations" and "seconds" to the result. */
[[nodiscard]] bool search_job_start(Call *call, bool (*prepare)(Call *call, SearchJob *job));

/* The outcome for the provenance of the design that `job` found. */
SearchOutcome get_search_outcome(const SearchJob *job, SearchStopReason end);

/* For `evaluate`, which replays a search that does not repeat. */
#define ORIGIN_OPTION                                                                              \
    {"origin", VALUE_TEXT, "how the design was made (written by export script)", nullptr}

/* The provenance in origin=; `provenance` is unchanged if the option is absent. */
[[nodiscard]] bool read_origin_option(const Call *call, ProvenanceNames names,
                                      Provenance *provenance);

/* Frees the paused search, if any. */
void search_job_drop(Session *session);

[[nodiscard]] bool search_job_resume(Call *call);
