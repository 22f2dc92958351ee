/* A partially assigned generator matrix, shared by the two searches that implement columns.h. */
#pragma once

#include "factorial/regular/columns.h"

#include <gsl/gsl_rng.h>

/* A factor's nonzero entry in one of the model's frequencies. */
typedef struct {
    uint16_t frequency;
    uint8_t scalar;
} FrequencyEntry;

typedef struct {
    const ColumnRequest *request;
    const VectorSpace *space;
    size_t factor_count;
    size_t resolution; /* maximum of the requested and implied resolutions */
    double work;

    /* Factors in assignment order. Exchangeable factors are contiguous, and class_end[i] is the
     * position after the last one exchangeable with order[i]. */
    uint8_t order[MAX_FACTORS], class_end[MAX_FACTORS];

    /* Used only if the terms require more than a resolution; otherwise all entry lists are
     * empty. */
    FrequencyEntry *entries;
    size_t entry_offsets[MAX_FACTORS + 1];
    FieldVector *images;        /* per frequency, over the assigned columns */
    uint8_t *unassigned_counts; /* per frequency: factors without a column */
    bool *image_in_use;         /* per image: used by a fully assigned frequency */

    FieldVector columns[MAX_FACTORS];
    ColumnSearchResult best;
    size_t exact_lengths;
    double best_pattern[MAX_FACTORS];
} PartialGenerator;

/* If `by_resolution`, only the resolution is enforced, not the individual terms. */
PartialGenerator *partial_generator_new(Pool *pool, const ColumnRequest *request,
                                        const VectorSpace *space, bool by_resolution);

/* Returns the resolution implied by orthogonality for `model`; *is_sufficient is true if the terms
 * require nothing more. */
size_t compute_implied_resolution(const LinearModel *model, bool *is_sufficient);

/* True if assigning `column` to `factor` keeps the images of fully assigned frequencies
 * distinct. */
bool partial_can_assign(PartialGenerator *partial, size_t factor, FieldVector column);
void partial_assign_column(PartialGenerator *partial, WordTable *table, size_t factor,
                           FieldVector column);
void partial_unassign_column(PartialGenerator *partial, WordTable *table, size_t factor);

/* True if `pattern` has no word shorter than partial->resolution. */
bool partial_meets_resolution(const PartialGenerator *partial, const double *pattern,
                              size_t lengths);

/* Stores the fully assigned columns in partial->best if they have less aberration. `pattern` may be
 * truncated to `lengths`. */
void partial_update_incumbent(PartialGenerator *partial, const double *pattern, size_t lengths);

static inline bool partial_is_budget_exhausted(const PartialGenerator *partial, double work_limit)
{
    return partial->work > work_limit || monitor_is_cancelled(partial->request->monitor);
}

/* Both searches run until partial->work exceeds `work_limit`. `hint` is nullptr, or one column per
 * factor in any order. The exact search returns true if it proves partial->best optimal. */
void search_columns_tabu(PartialGenerator *partial, const FieldVector *hint, gsl_rng *rng,
                         double work_limit);
bool search_columns_exact(PartialGenerator *partial, double work_limit);
