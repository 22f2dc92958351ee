/* Foldovers: runs repeated with the levels of some factors reversed. */
#pragma once

#include "factorial/model/problem.h"

/* Writes `run` with the level order of each factor in `folded` reversed, and the setting of a
 * continuous one mirrored. */
void fold_run(const LinearModel *model, const bool *folded, const uint8_t *run, uint8_t *image);

/* Chooses the factors to reverse in `source`, whose allowed images are to follow the runs in
 * problem->observed. Folds are compared by the generalised word length pattern of all those runs up
 * to length 3 and their fully aliased main effects, then by the rank of X, then by the longer words
 * and the replicates. Reversing every factor wins a tie, and then the fewest factors. With
 * continuous factors, only the corner runs count. */
void choose_folded_factors(const FactorialProblem *problem, Runs source, bool *folded);
