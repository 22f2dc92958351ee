/* Whole plots: groups of runs that share one setting of the hard-to-change factors. A whole plot is
 * identified by its block and its name. */
#pragma once

#include "stats/strata.h"
#include "study/factorial_study.h"

/* The header of the column of whole plots in the files that the program writes. */
#define PLOT_COLUMN_NAME "whole_plot"

/* Mixes the whole plots of `data` into `hash`; returns `hash` if there are none. */
uint64_t hash_plot_names(uint64_t hash, const FactorialData *data);

/* Groups the first `count` observations. A run without a whole plot forms its own. */
Grouping factorial_group_observations(Pool *pool, const FactorialStudy *study, size_t count);

/* The whole plots of the data as those of a design; nullptr if there are none, or if the runs are
 * too many for a design. */
const uint16_t *index_observed_plots(Pool *pool, const FactorialStudy *study);

/* Groups the runs of `design`, which must have whole plots. */
Grouping design_group_runs(Pool *pool, const FactorialDesign *design);

/* The sheet number of whole plot 0 of `design`, or the next free number if it is not issued. */
size_t design_get_first_plot(const FactorialStudy *study, const FactorialDesign *design);

/* The name of a run's whole plot; nullptr unless `design` is issued and has whole plots. */
const char *format_plot_name(Pool *pool, const FactorialDesign *design, size_t run_index);

bool have_equal_setting(Factors factors, const uint8_t *left, const uint8_t *right, size_t factor);

typedef struct {
    size_t varying_count; /* of the plots in which the factor has several settings */
    size_t first_run;     /* the first run that differs from the first of its plot */
    bool is_hard;         /* constant in every plot, of which some have several runs */
    bool is_nearly_hard;  /* it varies in so few plots that an entry error is likely */
} PlotVariation;

PlotVariation measure_plot_variation(Factors factors, Runs runs, Grouping grouping, size_t factor);

/* Fails if new rows reuse the names of recorded whole plots, and several of them contradict those
 * plots' hard factors or repeat their runs. Ignores the rows flagged in `is_expected`. */
[[nodiscard]] bool check_plot_names(const FactorialStudy *study, const RunRecord *rows,
                                    const bool *is_expected, size_t count, Error *error);
