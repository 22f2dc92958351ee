#include "study/factorial_generators.h"

#include "base/text.h"
#include "factorial/model/field.h"

#include <ctype.h>
#include <stdlib.h>

/* A factor's level as `shift` plus a combination of the factors' levels. */
typedef struct {
    uint8_t coefficients[MAX_FACTORS], shift;
} LevelCombination;

/* Returns the factor with the longest name that starts `text`, or NOT_FOUND. */
static size_t match_factor_prefix(Factors factors, const char *text)
{
    size_t best = NOT_FOUND, best_length = 0;
    for (size_t f = 0; f < factors.count; f++) {
        const size_t length = strlen(factors.items[f].name);
        if (length > best_length && strncasecmp(text, factors.items[f].name, length) == 0) {
            best = f;
            best_length = length;
        }
    }
    return best;
}

static bool parse_word(Factors factors, GeneratorEquation equation, LevelCombination *combination,
                       Error *error)
{
    const size_t q = factors.items[equation.factor].level_count;
    const char *text = equation.word;
    const bool is_negative = *text == '-';
    if (is_negative && q != 2)
        return FAIL(error, "a minus sign needs factors of 2 levels");
    text += is_negative || *text == '+';
    size_t length = 0;
    for (; *text; length++) {
        const size_t f = match_factor_prefix(factors, text);
        if (f == NOT_FOUND)
            return FAIL(error, "'%.60s' does not start with the name of a factor", text);
        const char *name = factors.items[f].name;
        if (factors.items[f].level_count != q)
            return FAIL(error, "%s has %zu levels, and the generated factor has %zu", name,
                        factors.items[f].level_count, q);
        if (f == equation.factor || combination->coefficients[f])
            return FAIL(error, "%s occurs twice", name);
        text += strlen(name);
        text += *text == '^' && isdigit((unsigned char)text[1]);
        char *end = nullptr;
        const unsigned long exponent = isdigit((unsigned char)*text) ? strtoul(text, &end, 10) : 1;
        if (exponent < 1 || exponent >= q)
            return FAIL(error, "the exponent of %s must be from 1 to %zu", name, q - 1);
        combination->coefficients[f] = (uint8_t)exponent;
        text = end ? end : text;
        text += (*text == ':' || *text == '*') && text[1];
    }
    /* At the first levels, a product of `length` signs is +1 if `length` is even. */
    combination->shift = q == 2 && (length % 2 == 0) != is_negative;
    return length || FAIL(error, "a generator needs a product of factors, as in D=AB");
}

/* Eliminates the generated factor `source` from `target`. */
static void substitute_factor(LevelCombination *target, const LevelCombination *combination,
                              size_t source, const FiniteField *field)
{
    const uint8_t *times = field->product[target->coefficients[source]];
    target->coefficients[source] = 0;
    for (size_t f = 0; f < MAX_FACTORS; f++)
        target->coefficients[f] =
            field->sum[target->coefficients[f]][times[combination->coefficients[f]]];
    target->shift = field->sum[target->shift][times[combination->shift]];
}

static bool solve_equations(Factors factors, const GeneratorEquation *equations, size_t count,
                            LevelCombination *combinations, bool *is_generated, Error *error)
{
    for (const GeneratorEquation *equation = equations; equation < equations + count; equation++) {
        const size_t f = equation->factor;
        const bool is_parsed = is_generated[f]
                                   ? FAIL(error, "this factor already has a generator")
                                   : parse_word(factors, *equation, &combinations[f], error);
        if (!is_parsed) {
            error_add_prefix(error, "%s=%.60s", factors.items[f].name, equation->word);
            return false;
        }
        is_generated[f] = true;
    }
    for (size_t f = 0; f < factors.count; f++) {
        if (is_generated[f] && combinations[f].coefficients[f])
            return FAIL(error, "the generators define %s in terms of itself",
                        factors.items[f].name);
        for (size_t other = 0; is_generated[f] && other < factors.count; other++)
            if (combinations[other].coefficients[f])
                substitute_factor(&combinations[other], &combinations[f], f,
                                  field_get(factors.items[f].level_count));
    }
    for (size_t f = 0; f < factors.count; f++)
        if (is_generated[f] &&
            memcmp(combinations[f].coefficients, (const uint8_t[MAX_FACTORS]){}, MAX_FACTORS) == 0)
            return FAIL(error, "the generators make %s constant", factors.items[f].name);
    return true;
}

bool build_generated_fraction(Pool *pool, Factors factors, const LinearModel *model,
                              const GeneratorEquation *equations, size_t count,
                              const Generator **generator, Runs *runs, Error *error)
{
    const size_t n = factors.count;
    LevelCombination *combinations = NEW(pool, LevelCombination, n);
    bool is_generated[MAX_FACTORS] = {};
    if (!solve_equations(factors, equations, count, combinations, is_generated, error))
        return false;
    uint8_t *cells = NEW(pool, uint8_t, n * n);
    size_t row_count = 0;
    for (size_t basic = 0; basic < n; basic++) {
        for (size_t f = 0; !is_generated[basic] && f < n; f++)
            cells[row_count * n + f] = f == basic ? 1 : combinations[f].coefficients[basic];
        row_count += !is_generated[basic];
    }
    if (!(*generator = generator_new(pool, model, cells, row_count, error)))
        return false;
    const Runs principal = generator_build_runs(pool, *generator);
    uint8_t *levels = COPY(pool, uint8_t, principal.levels, principal.count * n);
    for (size_t i = 0; i < principal.count * n; i++)
        levels[i] ^= combinations[i % n].shift;
    *runs = (Runs){principal.count, levels};
    return true;
}
