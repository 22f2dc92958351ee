#include "study/gp_power_request.h"

#include "gp/design/trial_power.h"

#define OFFSET_OF(member) .offset = offsetof(PowerRequest, member)
#define OPTIONAL .default_text = "none", .nan_keyword = "none"

static bool check_times(NumberTable times, Error *error)
{
    for (size_t j = 1; j < times.column_count; j++)
        if (times.values[j] <= times.values[j - 1])
            return FAIL(error, "the values must increase, but %g follows %g", times.values[j],
                        times.values[j - 1]);
    return (times.row_count == 1 && times.column_count <= MAX_VISITS) ||
           FAIL(error, "expected one list of at most %d times, as in 0,2,5", MAX_VISITS);
}

const Setting power_request_table[] = {
    {"difference", SETTING_NUMBER, OFFSET_OF(difference), OPTIONAL, .min = -1e100, .max = 1e100},
    {"power", SETTING_NUMBER, OFFSET_OF(power), OPTIONAL, .excludes_min = true, .max = 1},
    {"subjects", SETTING_INTEGER, OFFSET_OF(subject_count), OPTIONAL, .min = 1,
     .max = MAX_TRIAL_SUBJECTS},
    {"alpha", SETTING_NUMBER, OFFSET_OF(alpha), "0.05", .min = 1e-12, .max = 0.5},
    {"sides", SETTING_INTEGER, OFFSET_OF(side_count), "2", .min = 1, .max = 2},
    {"test", SETTING_CHOICE, OFFSET_OF(test), "t", .choices = POWER_TEST_NAMES},
    {"times", SETTING_TABLE, OFFSET_OF(times), "none", .check_table = check_times},
    {"visits", SETTING_INTEGER, OFFSET_OF(visit_count), OPTIONAL, .min = 1, .max = MAX_VISITS},
    {"pilot", SETTING_CHOICE, OFFSET_OF(pilot), "external", .choices = PILOT_ROLE_NAMES},
    {"difference_sd", SETTING_NUMBER, OFFSET_OF(difference_sd), "0", .max = 1e100},
    {},
};
