/* Cross-validation of designs and predictions on held-out subjects. */
#pragma once

#include "gp/simulate/quick_design.h"

typedef struct {
    const GpData *data; /* its regressors, if any, are used by all but the paper's model */
    FitSettings settings;
    Times grid; /* if not empty, schedules are replayed only at these of the data's times */
    size_t visit_count;
    GpCriterion criterion;
    uint64_t seed;
} BacktestRequest;

/* Errors are root mean squared, in the original units. */
typedef struct {
    const char *name;
    double error;
    double coverage;       /* of the 95% bands for a measurement */
    double difference_se;  /* standard error of `error` minus that of method 0 */
    const double *by_time; /* error per time: 0 for a scheduled visit, NaN if untested */
} BacktestScore;

typedef struct {
    /* True if whole schedules were replayed; false for sparse data, where each visit is predicted
     * by leave-one-out. */
    bool is_replayed;
    size_t fold_count, subject_count;
    Times times;
    size_t method_count;
    const BacktestScore *methods; /* index 0 is the study's method */
} Backtest;

[[nodiscard]] const Backtest *gp_run_backtest(Pool *pool, const BacktestRequest *request,
                                              Monitor *monitor, Error *error);
