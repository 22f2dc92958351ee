/* The options of a power calculation. The study keeps the last ones, for the report. */
#pragma once

#include "study/settings.h"

typedef enum {
    POWER_TEST_T,
    POWER_TEST_Z
} PowerTestKind;
typedef enum {
    PILOT_EXTERNAL,
    PILOT_INTERNAL
} PilotRole;

#define POWER_TEST_NAMES "t|z"
#define PILOT_ROLE_NAMES "external|internal"

/* A number that was not given is NaN. */
typedef struct {
    double difference, power, subject_count;
    double alpha, side_count;
    PowerTestKind test;
    NumberTable times;
    double visit_count;
    PilotRole pilot;
    double difference_sd;
} PowerRequest;

extern const Setting power_request_table[];
