/* Fractions defined by generator equations such as D=AB and E=-AC. */
#pragma once

#include "factorial/regular/generator.h"
#include "study/factorial_factors.h"

typedef struct {
    size_t factor;
    const char *word; /* "AB", "-AB", "AB^2", "AB2" or "time:temp" */
} GeneratorEquation;

/* Builds H and its runs for the categorical `model`. With two levels the first is -1, and a word is
 * a product of signs. Otherwise it is a sum over GF(q), with the exponents as coefficients. */
[[nodiscard]] bool build_generated_fraction(Pool *pool, Factors factors, const LinearModel *model,
                                            const GeneratorEquation *equations, size_t count,
                                            const Generator **generator, Runs *runs, Error *error);
