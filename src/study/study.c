#include "study/study.h"

Study study_create(uint64_t seed)
{
    Study study = {.seed = seed, .initial_seed = seed};
    study.gp.data = &gp_empty_data;
    study.gp.source =
        (GpSource){.subject_name = "subject", .time_name = "time", .value_name = "value"};
    settings_reset(gp_setting_table, &study.gp.settings);
    settings_reset(factorial_setting_table, &study.factorial.settings);
    return study;
}
