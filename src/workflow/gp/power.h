/* From a study and a PowerRequest to a trial's visits, size, power and assurance. */
#pragma once

#include "gp/design/trial_power.h"
#include "study/gp_power_request.h"
#include "workflow/gp/design_context.h"

typedef enum {
    SOLVE_FOR_POWER,
    SOLVE_FOR_SIZE,
    SOLVE_FOR_DIFFERENCE
} PowerUnknown;

typedef enum {
    VISITS_GIVEN, /* by times= */
    VISITS_ALL,   /* as many grid times as the constraints allow */
    VISITS_BEST,  /* the best of the count given by visits= */
    VISITS_CHEAPEST,
} VisitChoice;

typedef struct {
    ScheduleGroup schedule;
    Trial trial;
    TrialSize size;
    double cost; /* of the new subjects */
} TrialPlan;

typedef struct {
    PowerRequest request; /* with a default for `power` */
    PowerUnknown unknown;
    VisitChoice visit_choice;
    GpDesignContext context; /* its study has a scalar target with an explicit span */
    const TrialModel *model;
    TrialPlan plan;
    const TrialPlan *even_plan; /* the same request with evenly spaced visits; may be nullptr */
    size_t even_subject_count;  /* that gives even_plan the power of `plan`; 0 if there is none */
    size_t candidate_count;
    const TrialPlan *candidates; /* for VISITS_CHEAPEST, one per visit count */
    double sd_factor; /* calibrates the fitted sd of the target against the pilot's residuals */
    double pilot_df;  /* INFINITY for a fixed covariance */
    SdPosterior sd_posterior;
    double assurance;
} PowerAnalysis;

/* Whether subject_cost or visit_cost is set. */
bool gp_has_costs(const GpSettings *settings);

[[nodiscard]] bool analyse_power(Call *call, const PowerRequest *request, PowerAnalysis *analysis);

/* The plan under one changed assumption. */
typedef struct {
    double sd_factor, difference_factor, extra_dropout;
    double power;         /* at the plan's size */
    size_t subject_count; /* that restores the plan's power; 0 if there is none */
} PowerScenario;

/* Completes `scenario`, given its first three members. extra_dropout is the further share lost
 * between the first and the last visit. */
PowerScenario evaluate_power_scenario(const PowerAnalysis *analysis, PowerScenario scenario);
