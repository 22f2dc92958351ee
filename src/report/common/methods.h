/* Generates a report's methods paragraph from the study's settings. */
#pragma once

#include "study/study.h"

const char *gp_format_methods(Pool *pool, const Study *study);
const char *factorial_format_methods(Pool *pool, const Study *study);
