#include "study/gp_simulator.h"

#include "base/hash.h"

#include <string.h>

size_t *gp_simulator_find_subjects(Pool *pool, const GpSimulator *simulator, const GpData *data)
{
    InternTable index = {.pool = pool_new()};
    for (size_t n = 0; n < simulator->id_count; n++)
        intern_add(&index, simulator->ids[n], strlen(simulator->ids[n]));
    size_t *indices = NEW(pool, size_t, data->subject_count);
    for (size_t i = 0; i < data->subject_count; i++)
        indices[i] = intern_find(&index, data->ids[i], strlen(data->ids[i]));
    pool_free(index.pool);
    return indices;
}

const GpSimulator *gp_simulator_add_subjects(Pool *pool, const GpSimulator *simulator,
                                             const GpData *data)
{
    const size_t *indices = gp_simulator_find_subjects(pool, simulator, data);
    GpSimulator *extended = COPY(pool, GpSimulator, simulator, 1);
    const char **ids = NEW(pool, const char *, simulator->id_count + data->subject_count);
    for (size_t n = 0; n < simulator->id_count; n++)
        ids[n] = simulator->ids[n];
    for (size_t i = 0; i < data->subject_count; i++)
        if (indices[i] == NOT_FOUND)
            ids[extended->id_count++] = pool_copy_string(pool, data->ids[i]);
    extended->ids = ids;
    return extended;
}

uint8_t *gp_simulator_find_arms(Pool *pool, const GpSimulator *simulator, const GpArms *arms,
                                const GpData *data)
{
    uint8_t population_arms[MAX_ARMS] = {}, *indices = gp_lookup_arms(pool, arms, data);
    for (size_t arm = 0; arm < simulator->population.arm_count; arm++) {
        const size_t study_arm = gp_find_arm(arms, simulator->population.arm_names[arm]);
        if (study_arm != NOT_FOUND)
            population_arms[study_arm] = (uint8_t)arm;
    }
    for (size_t i = 0; i < data->subject_count; i++)
        indices[i] = indices[i] == NO_ARM ? 0 : population_arms[indices[i]];
    return indices;
}
