/* Shared text descriptions of a factorial study. */
#pragma once

#include "workflow/factorial/model.h"

/* The name of the transformed response: "yield" or "log yield". */
const char *get_response_label(Pool *pool, const FactorialStudy *study);

const char *describe_levels(Pool *pool, Factors factors); /* returns text such as "2^3 x 4" */
const char *describe_terms(Pool *pool, const FactorialStudy *study);
const char *describe_prior(Pool *pool, const EffectPrior *prior);

void report_factors(Call *call);
void report_model(Call *call); /* the terms and the parameter count */
[[nodiscard]] bool report_prior(Call *call);
