/* Reports of the factorial analysis: ANOVA, effects, predictions and the best level combination. */
#pragma once

#include "io/table/csv_writer.h"
#include "workflow/factorial/model.h"

[[nodiscard]] bool report_anova(Call *call);
void report_posterior(Call *call, const FactorialAnalysis *analysis);

/* Returns the number of effects, and adds their warnings to the result. */
size_t write_effects_csv(Call *call, const FactorialAnalysis *analysis, CsvWriter *csv);

/* Fails on an invalid mixture, and warns about runs outside the region. */
[[nodiscard]] bool check_prediction_runs(Call *call, Runs runs);

/* Returns nullptr if cancelled. */
[[nodiscard]] const Prediction *predict_runs(Call *call, const FactorialAnalysis *analysis,
                                             Runs runs);
void write_predictions_csv(Call *call, Runs runs, const Prediction *predictions, CsvWriter *csv);
void report_predictions(Call *call, Runs runs, const Prediction *predictions, double level);
void explain_predictions(Call *call, const FactorialAnalysis *analysis);

/* Reports the `count` allowed combinations with the best posterior mean. */
[[nodiscard]] bool report_best(Call *call, bool minimise, size_t count);
