/* Builds the population from which a simulation draws subjects. */
#pragma once

#include "context/call.h"

#define POPULATION_KERNELS "se|exponential|matern32|matern52" /* from KERNEL_SE on */

/* These build and report `population`, owned by `pool` or the study: from a Gaussian process, with
 * defaults for NaN parameters; from the study's simulator, or else its fit; from data set `name`.
 */
[[nodiscard]] bool build_kernel_population(Call *call, Pool *pool, FitSettings process,
                                           Population *population);
[[nodiscard]] bool build_study_population(Call *call, Pool *pool, Population *population);
[[nodiscard]] bool build_data_population(Call *call, Pool *pool, const char *name,
                                         const GpRows *rows, const GpArms *arms,
                                         Population *population);

/* Returns the user's grid if `population` covers all its times, otherwise the population's
 * times. */
Times select_population_grid(const Population *population, const GpStudy *study);

/* Fails unless `grid` has at least `visits` times and is within the size limit. */
[[nodiscard]] bool check_visits_fit_grid(size_t visits, Times grid, Error *error);

/* Makes every treated arm depart linearly from the control, by `difference` at the last time. */
[[nodiscard]] bool set_population_difference(Call *call, Pool *pool, double difference,
                                             Population *population);

/* Returns the arms of a new study of `population`, whose first subjects are `data`. They keep the
 * allocation ratios of `previous` if that has the same arms. */
GpArms build_population_arms(Pool *pool, const Population *population, const GpArms *previous,
                             const GpData *data);
