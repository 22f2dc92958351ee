#include "factorial/model/basis.h"

#include <pthread.h>

static FactorBasis bases[MAX_LEVELS + 1]; /* by level count */

static void fill_bases(void)
{
    for (size_t q = 2; q <= MAX_LEVELS; q++)
        for (size_t j = 0; j + 1 < q; j++) {
            for (size_t level = 0; level < q; level++)
                bases[q].contrasts[level][j] = basis_compute_contrast(q, level, j);
            for (size_t k = 0; k + 1 < q; k++) {
                bases[q].moments[j][k] = (j == k ? 2 : 1) / (double)q;
                bases[q].inverse_moments[j][k] = j == k ? (double)q - 1 : -1;
            }
        }
}

const FactorBasis *basis_get(size_t level_count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_bases);
    return &bases[level_count];
}

void basis_expand_effects(double *values, size_t count, size_t levels, size_t stride)
{
    for (double *line = values; line < values + count; line += levels * stride)
        for (size_t i = 0; i < stride; i++) {
            double *last = &line[(levels - 1) * stride + i];
            const double common = *last;
            for (size_t l = 0; l + 1 < levels; l++) {
                *last -= line[l * stride + i];
                line[l * stride + i] += common;
            }
        }
}
