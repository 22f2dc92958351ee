/* Validation, lookup by name and formatting of factors and terms. */
#pragma once

#include "base/hash.h"
#include "factorial/analysis/effects.h"
#include "factorial/model/coefficients.h"
#include "factorial/model/problem.h"

/* Limit on a setting, so that its cube cannot overflow a sum of squares. */
constexpr double MAX_SETTING = 1e15;

typedef struct {
    const char *name;
    size_t level_count;
    const char *const *labels; /* of a numeric factor: its two limits */
    FactorRange range;
} Factor;

typedef struct {
    size_t count;
    const Factor *items;
    double mixture_total; /* 0 without components */
    size_t constraint_count;
    const LinearConstraint *constraints;
} Factors;

static inline bool factor_is_numeric(const Factor *factor)
{
    return factor->range.kind != FACTOR_CATEGORICAL;
}

size_t factors_count_kind(Factors factors, FactorKind kind);

static inline bool factors_have_region(Factors factors)
{
    return factors_count_kind(factors, FACTOR_CATEGORICAL) < factors.count;
}

static inline size_t factors_get_run_size(Factors factors)
{
    return compute_run_size(factors.count, factors_have_region(factors));
}

/* `name` is not copied. */
Factor make_numeric_factor(Pool *pool, const char *name, FactorRange range);

typedef enum {
    TERMS_MAIN,
    TERMS_2FI,
    TERMS_3FI,
    TERMS_FULL,
    TERMS_LIST,
    TERMS_QUADRATIC,
    TERMS_SPECIAL_CUBIC,
    TERMS_CUBIC,
} TermSet;

#define FACTOR_KIND_NAMES "categorical|continuous|component"
#define TERM_SET_NAMES "main|2fi|3fi|full|list|quadratic|special-cubic|cubic"

/* Fails on duplicate factor names or level labels, on an invalid range, or on counts outside the
 * limits. */
[[nodiscard]] bool factors_check(Factors factors, Error *error);

/* Case-insensitive lookup; a level matches by exact label first, then by numeric value. On failure,
 * returns NOT_FOUND and lists the valid names in `error`, which may be nullptr. */
size_t factor_find(Factors factors, const char *name, Error *error);
size_t level_find(const Factor *factor, const char *label, Error *error);

/* Builds the linear model for `term_set`; `list` is read only for TERMS_LIST. Returns nullptr if a
 * size limit is exceeded. */
[[nodiscard]] const LinearModel *factors_build_model(Pool *pool, Factors factors, TermSet term_set,
                                                     const ModelTerm *list, size_t list_count,
                                                     Error *error);

/* Parses `text` as "A:B" or "A^2:B", or as "AB" if each letter is a factor name. */
[[nodiscard]] bool term_parse(Factors factors, const char *text, ModelTerm *term, Error *error);

const char *format_term(Pool *pool, Factors factors, const ModelTerm *term); /* "A:B", or "mean" */
const char *format_levels(Pool *pool, const Factor *factor, unsigned mask);  /* "150, 200" */
const char *format_run(Pool *pool, Factors factors, const uint8_t *run);     /* "A=0 B=high" */
const char *format_forbidden(Pool *pool, Factors factors, const ForbiddenCombination *rule);

/* Formats `effect` as "A:B" for a high-minus-low contrast, otherwise with levels: "A[0]:B[2]". */
const char *format_effect(Pool *pool, Factors factors, const LinearModel *model,
                          const Effect *effect);

const char *format_coefficient(Pool *pool, Factors factors, const Coefficient *coefficient);

/* The label of a level, or the exact setting of a numeric factor; "" for ANY_LEVEL. */
const char *format_setting(Pool *pool, Factors factors, const uint8_t *run, size_t factor);
[[nodiscard]] bool parse_setting(Factors factors, size_t factor, const char *text, uint8_t *run,
                                 Error *error);

/* Returns a name, with levels, for each entry of the parameter vector u. */
const char **get_parameter_names(Pool *pool, Factors factors, const LinearModel *model);

/* Return one name per term and one per factor, respectively. */
const char **get_term_names(Pool *pool, Factors factors, const LinearModel *model);
const char **get_factor_names(Pool *pool, Factors factors);

/* Encodes each run as one hexadecimal digit per factor (its 0-based level), with spaces between
 * runs. Decoding stops after the last factor's digit. */
const char *runs_encode_hex(Pool *pool, Runs runs, size_t factor_count);
[[nodiscard]] bool run_decode_hex(Factors factors, const char *digits, uint8_t *run);

/* Formats the consecutive terms `from` to `to` as "A to E". */
const char *format_term_range(Pool *pool, Factors factors, const LinearModel *model, size_t from,
                              size_t to);
