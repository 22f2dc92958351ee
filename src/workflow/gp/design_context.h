/* Builds the design posterior and scorer with which a study's batches are evaluated. */
#pragma once

#include "context/call.h"
#include "gp/design/evaluation.h"
#include "gp/design/searches.h"
#include "workflow/gp/model.h"

typedef struct {
    const GpStudy *study;
    const GpFit *fit;
    Times targets; /* the study's grid */
    /* input.past is the data plus pending visits, with regressors. input.grid is `targets` plus any
     * other times of a manual batch. */
    DesignPosteriorInput input;
    const DesignPosterior *posterior; /* set by compute_design_posterior */
    Pool *pool;
    /* under the averaged prior; computed on demand for searches */
    const DesignPosterior *averaged_posterior;
} GpDesignContext;

/* Fits the model. `study` must outlive `context`. */
[[nodiscard]] bool gp_init_context(Pool *pool, Workspace *workspace, const GpStudy *study,
                                   GpDesignContext *context, Error *error);

/* Adds to context->input the `requested` subjects (ids with commas, "all" or nullptr) that have a
 * later feasible visit time. */
[[nodiscard]] bool select_enrolled_subjects(Call *call, GpDesignContext *context,
                                            const GridConstraints *rules, const char *requested);

/* Sets context->posterior; call it after adding the enrolled subjects to the input. The session
 * caches the posterior until the next call. */
[[nodiscard]] bool compute_design_posterior(Workspace *workspace, GpDesignContext *context,
                                            Error *error);

/* The batch to search for: `subjects` new subjects, plus the context's enrolled ones. */
typedef struct {
    GpCriterion criterion;
    const GridConstraints *rules;
    size_t subjects, visits;
    GpEffort effort;
    const Allocation *allocation; /* nullptr for that of choose_allocation */
} BatchRequest;

/* Anneals to completion without progress display, and stores the result in *best. */
[[nodiscard]] bool search_batch(Pool *pool, GpDesignContext *context, const BatchRequest *request,
                                Monitor *monitor, Batch *best, Error *error);

/* Returns a search that context->pool owns. */
[[nodiscard]] GpSearch *create_batch_search(Call *call, GpDesignContext *context,
                                            const BatchRequest *request, GpMethod method);

/* Returns the better of `found` and an unconstrained search's batch, or nullptr if `request` has no
 * constraints. */
const Batch *search_unconstrained(Call *call, GpDesignContext *context, BatchRequest request,
                                  Batch found);

/* Returns the first and last grid time that the study's target depends on. */
TimeSpan get_target_span(const GpDesignContext *context);

/* Fails, with the reason, if the covariance is estimated from data that do not reach the target. */
[[nodiscard]] bool check_target_is_observed(const GpDesignContext *context, Error *error);

Constraints gp_get_constraints(const GpStudy *study);

/* A design with the state needed to score it. */
typedef struct {
    GpDesignContext context;
    const GpDesign *plan;
    Batch batch; /* one group per subject of `design`, in the same order */
    const Scorer *scorer;
    CriterionState *state;
} ScoredDesign;

/* If `design` is nullptr, the batch is one new subject without visits. */
[[nodiscard]] bool prepare_scoring(Pool *pool, Workspace *workspace, const GpStudy *study,
                                   const GpDesign *design, ScoredDesign *scored, Error *error);

/* Fails if the study has no design. */
[[nodiscard]] bool prepare_design_scoring(Pool *pool, Workspace *workspace, const GpStudy *study,
                                          ScoredDesign *scored, Error *error);

/* Computes the posterior variances before and after the batch, on the context's grid. */
void compute_design_variances(Pool *pool, const ScoredDesign *scored, PointwiseVariances *before,
                              PointwiseVariances *after);

[[nodiscard]] bool gp_check_batch_size(size_t subject_count, size_t visit_count, Error *error);

/* Converts `batch` to a design, generating ids for new subjects. */
const GpDesign *batch_to_design(Pool *pool, const GpDesignContext *context, Batch batch);
