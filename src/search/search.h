/* The driver loop for every search of both models.
 *
 * A search has a fixed number of chains. In each round all chains run one slice in parallel, then
 * one thread merges their results. Slices are measured in work units, never in time, so results are
 * independent of thread count and machine. Aim for at least 100 rounds, for the trace, and slices
 * under 20 ms, for cancellation latency. */
#pragma once

#include "base/monitor.h"
#include "base/pool.h"

#include <gsl/gsl_rng.h>
#include <stdint.h>

/* A design of either model as an index table: each row holds a subject's grid indices or a run's
 * levels. Short rows are padded with NO_CELL. */
typedef struct {
    size_t rows, columns;
    const uint16_t *cells;
} DesignCells;

#define NO_CELL UINT16_MAX

typedef struct {
    const char *phase;              /* a string literal: "annealing", "polishing" ... */
    const char *criterion;          /* criterion name; a string literal */
    double fraction;                /* completed fraction of the planned work */
    double temperature, acceptance; /* NaN if the method does not anneal */
    double current, best;           /* criterion values in display units; initially NaN */
    uint64_t evaluations;           /* number of proposals scored */
    bool is_proved_optimal;         /* the best design is proved optimal */
    DesignCells design;             /* best design so far; valid until the next round */
} SearchStatus;

/* Details of one Metropolis step, for display. */
typedef struct {
    char move[200];
    double utility_change; /* positive is an improvement */
    double temperature, probability, uniform_draw;
    bool accepted;
    bool ends_temperature; /* last proposal at this temperature */
} Proposal;

typedef struct Search Search;

typedef struct {
    /* Runs one slice of `chain`, concurrently with the other chains. */
    void (*advance_chain)(Search *search, size_t chain);
    /* Merges the chains' results and fills `status`. Returns false when no work remains. */
    bool (*finish_round)(Search *search, SearchStatus *status);
    /* Makes one proposal in chain 0; returns false if none remains. nullptr for methods without
     * annealing. */
    bool (*propose)(Search *search, Proposal *proposal, SearchStatus *status);
} SearchMethod;

constexpr int MAX_TRACE_POINTS = 512;

typedef struct {
    double evaluations, current, best, temperature;
} TracePoint;

/* Search history, uniformly subsampled to at most MAX_TRACE_POINTS. */
typedef struct {
    const char *criterion;
    size_t count, stride, skipped;
    TracePoint points[MAX_TRACE_POINTS];
} SearchTrace;

/* Base struct of every method's state; zero-initialise all but `method` and `chain_count`. */
struct Search {
    const SearchMethod *method;
    size_t chain_count;
    SearchStatus status;
    SearchTrace trace;
    double elapsed_seconds; /* excludes pauses and pacing delays */
};

typedef struct {
    double timeout_seconds; /* 0 for no timeout */
    double pace_seconds;    /* minimum duration of the planned work, for animation */
    Monitor *monitor;
    /* called after each round; may be nullptr */
    void (*on_round)(void *context, const Search *search);
    void *context;
} SearchControl;

typedef enum {
    SEARCH_FINISHED,
    SEARCH_TIMED_OUT,
    SEARCH_CANCELLED,
    SEARCH_PAUSED, /* search_run can resume the search */
} SearchStopReason;

/* Runs `search` for at least one round, after which every method must have a valid design. */
SearchStopReason search_run(Search *search, const SearchControl *control);

/* Runs `search` without a progress callback, ignoring pause requests. Returns false if
 * cancelled. */
bool search_run_to_completion(Search *search, Monitor *monitor);

/* Makes one proposal and appends it to the trace. Returns false if no proposal is available. */
bool search_step(Search *search, Proposal *proposal);

/* Accepts a utility `change` with probability min(1, exp(change / temperature)), or 0 if it is NaN,
 * and fills `proposal`. Always draws one number from `rng`. Returns proposal->accepted. */
bool apply_metropolis_rule(Proposal *proposal, const gsl_rng *rng, double change,
                           double temperature);
