/* Reports for a model with numeric factors: its region, its coefficients and its curvature. */
#pragma once

#include "io/table/csv_writer.h"
#include "workflow/factorial/model.h"

/* The mixture and the constraints; nothing if all factors are categorical. */
void report_region(Call *call);

/* Counts the observed and the planned runs that the present region excludes. */
void warn_about_runs_outside_region(Call *call);

/* Warns about those of `runs` that are accepted only because they are axial. */
void warn_about_axial_runs(Call *call, Runs runs, bool is_measured);

/* The posterior coefficients, in coded and in natural units. */
void report_coefficients(Call *call, const FactorialAnalysis *analysis);
size_t write_coefficients_csv(Call *call, const FactorialAnalysis *analysis, CsvWriter *csv);

/* The JSON names, mean and covariance of a mixture model's coefficients. */
void report_scheffe_moments(Call *call, const EffectPosterior *posterior);

/* The coefficients with their t tests, and the adjusted and predicted R squared. */
void report_least_squares_coefficients(Call *call, const LeastSquares *fit);

/* Warns if the omitted second-order terms are significant; with `always`, also gives their test. */
void report_curvature(Call *call, const LeastSquares *fit, bool always);
