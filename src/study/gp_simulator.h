/* A simulated population that generates observations for GP designs. */
#pragma once

#include "gp/simulate/population.h"
#include "study/gp_arms.h"

/* ids[n] is the id of subject n of the population. */
typedef struct GpSimulator {
    Population population;
    size_t id_count;
    const char *const *ids;
} GpSimulator;

/* Returns the population index of each subject of `data`, or NOT_FOUND. */
size_t *gp_simulator_find_subjects(Pool *pool, const GpSimulator *simulator, const GpData *data);

/* Returns a copy of `simulator` with the unknown subjects of `data` appended. */
const GpSimulator *gp_simulator_add_subjects(Pool *pool, const GpSimulator *simulator,
                                             const GpData *data);

/* Returns the population's arm for each subject of `data`: the one that has the name of its arm in
 * `arms`, or else the control. */
uint8_t *gp_simulator_find_arms(Pool *pool, const GpSimulator *simulator, const GpArms *arms,
                                const GpData *data);
