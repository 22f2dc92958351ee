/* Life cycle of a GP design: created, issued, then observed visit by visit. */
#pragma once

#include "study/gp_study.h"

/* Returns the issued visits that are not yet observed, or nullptr if there are none. */
const GpDesign *gp_get_pending_visits(Pool *pool, const GpStudy *study);

/* Also includes the current design if it is not issued. */
const GpDesign *gp_study_get_pending_visits(Pool *pool, const GpStudy *study);

typedef struct {
    const GpDesign *plan;
    InternTable ids;
} GpDesignIndex;

/* `design` may be nullptr. */
GpDesignIndex gp_index_design(Pool *pool, const GpDesign *design);

/* Empty if the plan has no subject `id`. */
Times gp_get_visit_times(const GpDesignIndex *index, const char *id);

bool times_contain(Times times, double time);

/* Clears study->design. If it was issued, its visits stay pending unless `replaced` is set. */
void gp_archive_design(Pool *pool, GpStudy *study, bool replaced);

/* Returns `count` unused subject ids: consecutive numbers if all ids are numeric, else new28, new29
 * ... */
const char **gp_generate_ids(Pool *pool, const GpStudy *study, size_t count);

/* Marks the design as issued, which reserves its subject ids. */
void gp_issue_design(GpStudy *study);

/* Removes the nearest pending visit of each row's subject, and records the row in study->reported.
 * `repeated_batch` is the batch of the rows' sheet if it was observed before, or else 0. */
void mark_visits_observed(Pool *pool, GpStudy *study, const GpRows *rows, size_t repeated_batch);

void gp_study_cancel_visits(Pool *pool, GpStudy *study, const char *id);

/* Formats the visit times of `subject`, joined by `separator`. */
const char *format_schedule(Pool *pool, const GpDesign *design, size_t subject,
                            const char *separator);

/* The number of consecutive subjects, starting at `subject`, that have its schedule. */
size_t count_same_schedules(const GpDesign *design, size_t subject);

/* Formats the `evaluate` command that makes `design` the design of `study`. */
const char *format_evaluate_command(Pool *pool, const GpStudy *study, const GpDesign *design,
                                    Provenance provenance, bool replace);
