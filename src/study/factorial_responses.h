/* Several responses in one factorial study.
 *
 * The study's own members describe the current response, and study->responses holds the others.
 * All have the same runs, ids and stages; a run without a value of a response is lost in that one.
 */
#pragma once

#include "study/factorial_corrections.h"

static inline size_t factorial_count_responses(const FactorialStudy *study)
{
    return study->response_count ? study->response_count : 1;
}

/* The state of response `index`, whether or not it is current. */
Response factorial_get_response(const FactorialStudy *study, size_t index);

/* Makes response `index` the current one. */
void factorial_select_response(Pool *pool, FactorialStudy *study, size_t index);

/* A copy of `study` in which response `index` is current. */
const FactorialStudy *factorial_view_response(Pool *pool, const FactorialStudy *study,
                                              size_t index);

/* The names of all responses, in order. */
const char **factorial_list_response_names(Pool *pool, const FactorialStudy *study);

/* Ignores case. Returns NOT_FOUND, listing the responses in `error`, if none has that name. */
size_t factorial_find_response(const FactorialStudy *study, const char *name, Error *error);

/* Fails unless `names` are distinct from each other and from the factors' names. */
[[nodiscard]] bool check_response_names(Factors factors, const char *const *names, size_t count,
                                        Error *error);

/* Replaces the list of responses. One that keeps its name keeps its state; a new one has the
 * current terms and prior, and no values. An unnamed response becomes the first. */
[[nodiscard]] bool factorial_set_responses(Pool *pool, FactorialStudy *study,
                                           const char *const *names, size_t count, Error *error);

/* Gives the current response the runs and stages of `source`, with every run lost. */
void factorial_copy_runs_as_lost(Pool *pool, FactorialStudy *study, const Response *source);

/* Removes the observations and stages of all responses. */
void factorial_clear_observations(Pool *pool, FactorialStudy *study);

/* Selects the first response that has observations, if the current one has none. */
void factorial_select_observed_response(Pool *pool, FactorialStudy *study);

/* `rows` with the values of response `index`. Rows without response_values belong to `owner`. */
FactorialRows factorial_select_row_values(Pool *pool, const FactorialRows *rows, size_t index,
                                          size_t owner);

/* factorial_add_stage for every response. A row with an id is added only to the responses in which
 * its run is lost and it has a value. */
[[nodiscard]] bool factorial_add_shared_stage(Pool *pool, FactorialStudy *study,
                                              const FactorialRows *rows, const char *source,
                                              Error *error);

/* Copies the levels and blocks of the current response's runs to the other responses. */
[[nodiscard]] bool factorial_share_run_settings(Pool *pool, FactorialStudy *study,
                                                const char *reason, Error *error);

/* factorial_has_observations for every response of `previous`. */
bool factorial_retains_responses(const FactorialStudy *current, const FactorialStudy *previous);

/* The runs of one response, for look-up by id. */
typedef struct {
    RunEntries runs;
    InternTable ids;
} RunIndex;

RunIndex factorial_index_runs(Pool *pool, const FactorialStudy *study);
const RunEntry *run_index_find(const RunIndex *index, uint32_t id); /* nullptr if absent */

/* Every run, with the best status that it has in any response, and with response_values: NaN where
 * a response is lost, or excluded while another is observed. In order of stage and id. */
RunEntries factorial_list_shared_runs(Pool *pool, const FactorialStudy *study);
