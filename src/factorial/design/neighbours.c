#include "factorial/design/neighbours.h"

#include "base/parallel.h"
#include "factorial/design/tiled_transform.h"

#include <string.h>

typedef struct ContrastMonomial {
    uint32_t parameter;
    uint8_t other_count;
    uint16_t other_lines[MAX_TERM_ORDER];
    float *other_product; /* per slot; separately allocated only if other_count >= 2 */
} ContrastMonomial;

/* Increments next[line] for each monomial of a line, and stores it if `monomials` is allocated. */
static void list_monomials(Neighbours *neighbours, size_t *next)
{
    const LinearModel *model = neighbours->state->scaled->model;
    for (size_t t = 0; t < model->term_count; t++) {
        const ModelTerm *term = &model->terms[t];
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++) {
            uint8_t levels[MAX_TERM_ORDER];
            model_decode_parameter(model, t, j, levels);
            for (size_t i = 0; i < term->order; i++) {
                ContrastMonomial monomial = {.parameter = (uint32_t)j};
                for (size_t other = 0; other < term->order; other++)
                    if (other != i)
                        monomial.other_lines[monomial.other_count++] =
                            (uint16_t)(neighbours->line_offsets[term->factors[other]] +
                                       levels[other]);
                const size_t index = next[neighbours->line_offsets[term->factors[i]] + levels[i]]++;
                if (neighbours->monomials)
                    neighbours->monomials[index] = monomial;
            }
        }
    }
}

static void build_monomials(Pool *pool, Neighbours *neighbours)
{
    const size_t width = neighbours->width, lines = neighbours->line_count;
    size_t *first = neighbours->monomial_offsets = NEW(pool, size_t, lines + 1);
    list_monomials(neighbours, first + 1);
    for (size_t line = 0; line < lines; line++)
        first[line + 1] += first[line];
    neighbours->monomials = NEW(pool, ContrastMonomial, first[lines]);
    list_monomials(neighbours, COPY(pool, size_t, first, lines));
    float *ones = allocate_aligned_floats(pool, width);
    for (size_t slot = 0; slot < width; slot++)
        ones[slot] = 1;
    for (ContrastMonomial *monomial = neighbours->monomials;
         monomial < neighbours->monomials + first[lines]; monomial++)
        monomial->other_product = monomial->other_count == 0 ? ones
                                  : monomial->other_count == 1
                                      ? neighbours->contrasts + monomial->other_lines[0] * width
                                      : allocate_aligned_floats(pool, width);
}

Neighbours neighbours_new(Pool *pool, const ExchangeState *state)
{
    const LinearModel *model = state->scaled->model;
    Neighbours neighbours = {.state = state, .width = round_up_to_lanes(state->slot_count)};
    neighbours.line_factors = NEW(pool, uint8_t, model->factor_count * MAX_LEVELS);
    for (size_t f = 0; f < model->factor_count; f++) {
        memset(neighbours.line_factors + neighbours.line_count, (int)f, model->levels[f] - 1U);
        neighbours.line_offsets[f + 1] = neighbours.line_count += model->levels[f] - 1U;
        neighbours.bases[f] = model_get_basis(model, f);
    }
    neighbours.contrasts = allocate_aligned_floats(pool, neighbours.line_count * neighbours.width);
    neighbours.scratch = allocate_aligned_floats(pool, 3 * neighbours.width);
    build_monomials(pool, &neighbours);
    return neighbours;
}

void neighbours_load_slot(Neighbours *neighbours, size_t slot)
{
    const LinearModel *model = neighbours->state->scaled->model;
    const uint8_t *run = exchange_get_run(neighbours->state, slot);
    const size_t width = neighbours->width;
    float *contrasts = neighbours->contrasts + slot;
    for (size_t f = 0, line = 0; f < model->factor_count; f++)
        for (size_t k = 0; k + 1 < model->levels[f]; k++)
            contrasts[width * line++] = (float)neighbours->bases[f]->contrasts[run[f]][k];
    if (model->terms[model->term_count - 1].order < 3)
        return;
    for (size_t i = 0; i < neighbours->monomial_offsets[neighbours->line_count]; i++) {
        const ContrastMonomial *monomial = &neighbours->monomials[i];
        float product = 1;
        for (size_t other = 0; other < monomial->other_count; other++)
            product *= contrasts[monomial->other_lines[other] * width];
        monomial->other_product[slot] = product;
    }
}

uint8_t neighbours_get_level(const Neighbours *neighbours, size_t line, size_t slot)
{
    const size_t f = neighbours->line_factors[line], k = line - neighbours->line_offsets[f];
    const bool is_at_level = exchange_get_run(neighbours->state, slot)[f] == k;
    return (uint8_t)(is_at_level ? neighbours->state->scaled->model->levels[f] - 1U : k);
}

/* x'v is linear in one factor's contrasts: writes the coefficient of the contrast of `line` to
 * `slopes`. */
ALWAYS_INLINE void compute_slopes(const Neighbours *neighbours, size_t line, const double *v,
                                  float *slopes)
{
    const size_t width = neighbours->width;
    const ContrastMonomial *monomial = neighbours->monomials + neighbours->monomial_offsets[line];
    const ContrastMonomial *end = neighbours->monomials + neighbours->monomial_offsets[line + 1];
#pragma omp simd
    for (size_t i = 0; i < width; i++)
        slopes[i] = 0;
    for (; end - monomial >= 4; monomial += 4) {
        const float *a = monomial[0].other_product, *b = monomial[1].other_product;
        const float *c = monomial[2].other_product, *d = monomial[3].other_product;
        const float weight_a = (float)v[monomial[0].parameter],
                    weight_b = (float)v[monomial[1].parameter];
        const float weight_c = (float)v[monomial[2].parameter],
                    weight_d = (float)v[monomial[3].parameter];
#pragma omp simd
        for (size_t i = 0; i < width; i++)
            slopes[i] += weight_a * a[i] + weight_b * b[i] + weight_c * c[i] + weight_d * d[i];
    }
    for (; monomial < end; monomial++) {
        const float weight = (float)v[monomial->parameter], *others = monomial->other_product;
#pragma omp simd
        for (size_t i = 0; i < width; i++)
            slopes[i] += weight * others[i];
    }
}

VECTORISED static void evaluate_simd(const Neighbours *neighbours, const double *v, float *table)
{
    const size_t width = neighbours->width;
    float *slot_values = neighbours->scratch, *intercepts = slot_values + width,
          *last_slopes = intercepts + width;
    for (size_t f = 0; f < neighbours->state->scaled->model->factor_count; f++) {
        const size_t first = neighbours->line_offsets[f], end = neighbours->line_offsets[f + 1];
#pragma omp simd
        for (size_t i = 0; i < width; i++) {
            intercepts[i] = slot_values[i];
            last_slopes[i] = 0;
        }
        for (size_t line = first; line < end; line++) {
            const float *contrasts = neighbours->contrasts + line * width;
            const float last_contrast =
                (float)neighbours->bases[f]->contrasts[end - first][line - first];
            float *slopes = table + line * width;
            compute_slopes(neighbours, line, v, slopes);
#pragma omp simd
            for (size_t i = 0; i < width; i++) {
                intercepts[i] -= contrasts[i] * slopes[i];
                last_slopes[i] += last_contrast * slopes[i];
            }
        }
        for (size_t line = first; line < end; line++) {
            const float *contrasts = neighbours->contrasts + line * width;
            float *values = table + line * width;
#pragma omp simd
            for (size_t i = 0; i < width; i++) {
                const float is_at_level = basis_indicate_level(contrasts[i]);
                values[i] += intercepts[i] + is_at_level * (last_slopes[i] - values[i]);
            }
        }
    }
}

void neighbours_evaluate(const Neighbours *neighbours, const double *v, const double *slot_values,
                         float *table)
{
    for (size_t slot = 0; slot < neighbours->state->slot_count; slot++)
        neighbours->scratch[slot] = (float)slot_values[slot];
    evaluate_simd(neighbours, v, table);
}

size_t neighbours_list_differences(const Neighbours *neighbours, size_t line, size_t slot,
                                   uint32_t *parameters, double *differences)
{
    const size_t f = neighbours->line_factors[line], first = neighbours->line_offsets[f];
    const size_t last = neighbours->line_offsets[f + 1] - first;
    const size_t from = exchange_get_run(neighbours->state, slot)[f];
    const size_t to = neighbours_get_level(neighbours, line, slot);
    const FactorBasis *basis = neighbours->bases[f];
    size_t count = 0;
    for (size_t k = 0; k < last; k++) {
        const float step = (float)(basis->contrasts[to][k] - basis->contrasts[from][k]);
        const ContrastMonomial *end =
            neighbours->monomials + neighbours->monomial_offsets[first + k + 1];
        for (const ContrastMonomial *monomial =
                 neighbours->monomials + neighbours->monomial_offsets[first + k];
             step != 0 && monomial < end; monomial++) {
            parameters[count] = monomial->parameter;
            differences[count] = step * monomial->other_product[slot];
            count += differences[count] != 0;
        }
    }
    return count;
}
