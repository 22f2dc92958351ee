/* Hashes of the inputs that a design depends on. A design is outdated if the hash for the current
 * study differs from the one in its provenance.
 *
 * The hashes are stored in study files, so they must not change between versions: a setting counts
 * only if it differs from its default. The criterion is not hashed, as the provenance names it. */
#pragma once

#include "study/factorial_study.h"
#include "study/gp_study.h"

uint64_t hash_gp_design_inputs(const GpStudy *study, Provenance provenance);
uint64_t hash_factorial_design_inputs(const FactorialStudy *study, Provenance provenance);

uint64_t hash_effect_prior(const EffectPrior *prior);
