#include "study/factorial_region.h"

#include "base/text.h"
#include "factorial/model/region.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

/* As fractions of a range. The first allows for a design printed with few digits. */
static constexpr double PLANNED_TOLERANCE = 1e-3;
static constexpr double MEASURED_TOLERANCE = 0.05;

typedef struct {
    double coefficients[MAX_FACTORS], constant;
} LinearExpression;

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

/* The factor with the longest name that is a whole word at the start of `text`, or NOT_FOUND. */
static size_t match_factor_name(Factors factors, const char *text)
{
    size_t found = NOT_FOUND, max_length = 0;
    for (size_t f = 0; f < factors.count; f++) {
        const size_t length = strlen(factors.items[f].name);
        if (length > max_length && strncasecmp(text, factors.items[f].name, length) == 0 &&
            !isalnum((unsigned char)text[length]) && text[length] != '_') {
            found = f;
            max_length = length;
        }
    }
    return found;
}

/* Parses a number into *number, or a name into *factor, and advances *cursor. */
static bool parse_operand(Factors factors, const char **cursor, double *number, size_t *factor,
                          Error *error)
{
    const char *text = skip_blanks(*cursor);
    *number = 1;
    if ((*factor = match_factor_name(factors, text)) != NOT_FOUND) {
        const Factor *item = &factors.items[*factor];
        *cursor = skip_blanks(text + strlen(item->name));
        return factor_is_numeric(item) ||
               FAIL(error, "factor '%s' is categorical; `forbid` excludes its levels", item->name);
    }
    SCOPED_POOL(pool);
    /* The copy keeps strtod from reading "0x1" as hexadecimal. */
    char *digits = pool_format(pool, "%.*s", (int)strspn(text, "0123456789.eE+-"), text), *end;
    if (isdigit((unsigned char)*text) || *text == '.') {
        *number = strtod(digits, &end);
        *cursor = skip_blanks(text + (end - digits));
        if (end > digits)
            return true;
    }
    const int length = (int)strcspn(text, " \t+-*/<>=^()");
    if (!length)
        return FAIL(error, "expected a number or a factor at '%.20s'", text);
    factor_find(factors, pool_format(pool, "%.*s", length, text), error);
    return false;
}

/* Adds one product, such as "2*temp", "2 temp" or "temp/2", to `expression`. */
static bool parse_product(Factors factors, const char **cursor, double multiplier,
                          LinearExpression *expression, Error *error)
{
    size_t factor = NOT_FOUND;
    for (char operation = '*'; operation;) {
        double number;
        size_t next;
        if (!parse_operand(factors, cursor, &number, &next, error))
            return false;
        if (next != NOT_FOUND && (factor != NOT_FOUND || operation == '/'))
            return FAIL(error, "a constraint must be linear in '%s'", factors.items[next].name);
        multiplier = operation == '/' ? multiplier / number : multiplier * number;
        factor = next == NOT_FOUND ? factor : next;
        if (**cursor == '*' || **cursor == '/')
            operation = *(*cursor)++;
        else
            operation = match_factor_name(factors, *cursor) != NOT_FOUND ? '*' : '\0';
    }
    *(factor == NOT_FOUND ? &expression->constant : &expression->coefficients[factor]) +=
        multiplier;
    return fabs(multiplier) <= MAX_SETTING ||
           FAIL(error, "a number must have a magnitude of at most %g", MAX_SETTING);
}

static bool parse_expression(Factors factors, const char **cursor, LinearExpression *expression,
                             Error *error)
{
    *cursor = skip_blanks(*cursor);
    do {
        double sign = 1;
        for (; **cursor == '+' || **cursor == '-'; *cursor = skip_blanks(*cursor + 1))
            sign = **cursor == '-' ? -sign : sign;
        if (!parse_product(factors, cursor, sign, expression, error))
            return false;
    } while (**cursor == '+' || **cursor == '-');
    return true;
}

static bool is_constant(Factors factors, const double *coefficients)
{
    return cblas_dasum((int)factors.count, coefficients, 1) == 0;
}

/* Parses two or three sides, and stores them in ascending order. */
static bool parse_sides(Factors factors, const char *cursor, LinearExpression *sides, size_t *count,
                        Error *error)
{
    char relation = '\0';
    for (*count = 1;; ++*count) {
        if (!parse_expression(factors, &cursor, &sides[*count - 1], error))
            return false;
        if (!*cursor && *count > 1)
            break;
        if (*cursor == '=')
            return FAIL(error,
                        "an equality leaves no region; use <= or >=, or `mixture` for a fixed sum");
        if (!*cursor || !strchr("<>", *cursor) || *count == 3 || (relation && relation != *cursor))
            return FAIL(
                error,
                "expected a linear inequality, such as \"a + 2*b <= 5\" or \"1 <= a + b <= 2\"");
        relation = *cursor;
        cursor += 1 + (cursor[1] == '=');
    }
    if (relation == '>') {
        const LinearExpression first = sides[0];
        sides[0] = sides[*count - 1];
        sides[*count - 1] = first;
    }
    return true;
}

static bool parse_inequality(Factors factors, const char *text, LinearConstraint *constraint,
                             Error *error)
{
    LinearExpression sides[3] = {};
    size_t count;
    if (!parse_sides(factors, text, sides, &count, error))
        return false;
    const bool has_lower = is_constant(factors, sides[0].coefficients);
    if (count == 3 && !(has_lower && is_constant(factors, sides[2].coefficients)))
        return FAIL(error, "a chain of two inequalities needs a number at each end");
    const LinearExpression *body = &sides[has_lower], *upper = body + 1;
    *constraint = (LinearConstraint){
        .lower = has_lower ? sides[0].constant - body->constant : -INFINITY,
        .upper = upper < sides + count ? upper->constant - body->constant : INFINITY};
    for (size_t f = 0; f < factors.count; f++)
        constraint->coefficients[f] = body->coefficients[f] - upper->coefficients[f];
    return !is_constant(factors, constraint->coefficients) ||
           FAIL(error, "it depends on no factor");
}

bool constraint_parse(Factors factors, const char *text, LinearConstraint *constraint, Error *error)
{
    if (parse_inequality(factors, text, constraint, error))
        return true;
    error_add_prefix(error, "constraint '%.80s'", text);
    return false;
}

const char *format_constraint(Pool *pool, Factors factors, const LinearConstraint *constraint)
{
    StringBuffer sum = {.pool = pool};
    for (size_t f = 0; f < factors.count; f++) {
        const double coefficient = constraint->coefficients[f];
        if (coefficient == 0)
            continue;
        buffer_append_format(&sum, "%s",
                             sum.length        ? (coefficient < 0 ? " - " : " + ")
                             : coefficient < 0 ? "-"
                                               : "");
        if (fabs(coefficient) != 1)
            buffer_append_format(&sum, "%.12g*", fabs(coefficient));
        buffer_append_format(&sum, "%s", factors.items[f].name);
    }
    if (isinf(constraint->upper))
        return pool_format(pool, "%s >= %.12g", sum.bytes, constraint->lower);
    if (isinf(constraint->lower))
        return pool_format(pool, "%s <= %.12g", sum.bytes, constraint->upper);
    return pool_format(pool, "%.12g <= %s <= %.12g", constraint->lower, sum.bytes,
                       constraint->upper);
}

static bool check_mixture(Factors factors, Error *error)
{
    const size_t count = factors_count_kind(factors, FACTOR_COMPONENT);
    const double total = factors.mixture_total;
    if (count < 2)
        return !count || FAIL(error, "a mixture needs at least two components");
    if (!(total > 0 && total <= MAX_SETTING))
        return FAIL(error, "the mixture's total must be positive and at most %g, not %g",
                    MAX_SETTING, total);
    double low_sum = 0, high_sum = 0;
    for (const Factor *factor = factors.items; factor < factors.items + factors.count; factor++) {
        if (factor->range.kind != FACTOR_COMPONENT)
            continue;
        if (factor->range.high > total)
            return FAIL(error,
                        "component '%s' has the high limit %s, above the mixture's total of %g; "
                        "give total=",
                        factor->name, factor->labels[1], total);
        low_sum += factor->range.low;
        high_sum += factor->range.high;
    }
    const bool is_too_high = low_sum > total * (1 - 1e-6);
    return (!is_too_high && high_sum > total * (1 + 1e-6)) ||
           FAIL(error,
                "the region is empty: the components' %s limits sum to %g, and must sum to %s than "
                "the total of %g",
                is_too_high ? "low" : "high", is_too_high ? low_sum : high_sum,
                is_too_high ? "less" : "more", total);
}

static bool has_interior(Factors factors, const LinearConstraint *constraints, size_t count)
{
    SCOPED_POOL(pool);
    double point[MAX_FACTORS];
    factors.constraints = constraints;
    factors.constraint_count = count;
    return region_find_interior_point(
        factors_build_model(pool, factors, TERMS_LIST, nullptr, 0, nullptr), point);
}

bool factors_check_region(Factors factors, Error *error)
{
    size_t count = factors.constraint_count;
    if (!check_mixture(factors, error))
        return false;
    if (!count || has_interior(factors, factors.constraints, count))
        return true;
    /* Removing each constraint that the conflict does not need leaves a minimal one. */
    SCOPED_POOL(pool);
    LinearConstraint *conflict = COPY(pool, LinearConstraint, factors.constraints, count);
    for (size_t i = count; i-- > 0;) {
        const LinearConstraint candidate = conflict[i];
        conflict[i] = conflict[count - 1];
        conflict[count - 1] = candidate;
        count -= count > 1 && !has_interior(factors, conflict, count - 1);
    }
    StringBuffer list = {.pool = pool};
    for (size_t i = count; i-- > 0;)
        buffer_append_item(&list, "' and '", format_constraint(pool, factors, &conflict[i]));
    return FAIL(error,
                "the region is empty: within the %s, '%s' %s nowhere, or only on the boundary",
                factors.mixture_total > 0 ? "ranges and the mixture's total" : "factors' ranges",
                list.bytes, count == 1 ? "holds" : "hold together");
}

bool factors_check_mixture_sum(Factors factors, const uint8_t *run, Error *error)
{
    double sum = 0;
    for (size_t f = 0; f < factors.count; f++) {
        if (factors.items[f].range.kind != FACTOR_COMPONENT)
            continue;
        if (run[f] == ANY_LEVEL)
            return true;
        const double setting = run_get_setting(run, factors.count, f);
        if (setting < -1e-6 * factors.mixture_total)
            return FAIL(error, "component '%s' has the negative amount %g", factors.items[f].name,
                        setting);
        sum += setting;
    }
    return fabs(sum - factors.mixture_total) <= MIXTURE_SUM_TOLERANCE * factors.mixture_total ||
           FAIL(error, "the mixture's components sum to %g, not to the total of %g", sum,
                factors.mixture_total);
}

/* Whether continuous `factor` is within the axial distance of a rotatable or spherical design, and
 * all other continuous factors are at their centres. */
static bool is_axial_run(Factors factors, const uint8_t *run, size_t factor, double tolerance)
{
    const double count = (double)factors_count_kind(factors, FACTOR_CONTINUOUS);
    for (size_t f = 0; f < factors.count; f++) {
        const FactorRange range = factors.items[f].range;
        const double distance = f == factor ? fmax(sqrt(count), pow(2, fmin(count, 10) / 4)) : 0;
        if (range.kind == FACTOR_CONTINUOUS &&
            fabs(run_get_setting(run, factors.count, f) - (range.low + range.high) / 2) >
                (distance / 2 + tolerance) * (range.high - range.low) + range.step / 2)
            return false;
    }
    return count > 1 && factors.items[factor].range.kind == FACTOR_CONTINUOUS;
}

static bool check_constraint(Factors factors, const LinearConstraint *constraint,
                             const uint8_t *run, double tolerance, Error *error)
{
    double sum = 0, slack = 0;
    for (size_t f = 0; f < factors.count; f++) {
        const FactorRange range = factors.items[f].range;
        sum += constraint->coefficients[f] * run_get_setting(run, factors.count, f);
        slack =
            fmax(slack, tolerance * fabs(constraint->coefficients[f]) * (range.high - range.low));
    }
    SCOPED_POOL(pool);
    return (sum >= constraint->lower - slack && sum <= constraint->upper + slack) ||
           FAIL(error, "the run %s is outside the region: it gives %g in the constraint '%s'",
                format_run(pool, factors, run), sum, format_constraint(pool, factors, constraint));
}

static bool is_setting_beyond_range(Factors factors, const uint8_t *run, size_t factor,
                                    double tolerance)
{
    const FactorRange range = factors.items[factor].range;
    if (range.kind == FACTOR_CATEGORICAL || run[factor] == ANY_LEVEL)
        return false;
    const double setting = run_get_setting(run, factors.count, factor),
                 slack = tolerance * (range.high - range.low);
    return setting < range.low - slack || setting > range.high + slack;
}

bool is_run_beyond_ranges(Factors factors, const uint8_t *run, bool is_measured)
{
    for (size_t f = 0; f < factors.count; f++)
        if (is_setting_beyond_range(factors, run, f,
                                    is_measured ? MEASURED_TOLERANCE : PLANNED_TOLERANCE))
            return true;
    return false;
}

bool factors_check_run(Factors factors, const uint8_t *run, bool is_measured, Error *error)
{
    if (memchr(run, ANY_LEVEL, factors.count))
        return true;
    if (!factors_check_mixture_sum(factors, run, error))
        return false;
    const double tolerance = is_measured ? MEASURED_TOLERANCE : PLANNED_TOLERANCE;
    for (size_t f = 0; f < factors.count; f++) {
        const Factor *factor = &factors.items[f];
        if (is_setting_beyond_range(factors, run, f, tolerance) &&
            !is_axial_run(factors, run, f, tolerance))
            return FAIL(
                error,
                "%s=%s is outside the range %s..%s; correct it, or widen the range with `%s`",
                factor->name, format_number_exact(run_get_setting(run, factors.count, f)).text,
                factor->labels[0], factor->labels[1],
                factor->range.kind == FACTOR_COMPONENT ? "mixture" : "factors");
    }
    for (size_t c = 0; c < factors.constraint_count; c++)
        if (!check_constraint(factors, &factors.constraints[c], run, tolerance, error))
            return false;
    return true;
}

bool are_runs_close(Factors factors, const uint8_t *left, const uint8_t *right)
{
    for (size_t f = 0; f < factors.count; f++) {
        const FactorRange range = factors.items[f].range;
        if (left[f] != right[f] || (range.kind != FACTOR_CATEGORICAL &&
                                    fabs(run_get_setting(left, factors.count, f) -
                                         run_get_setting(right, factors.count, f)) >
                                        2 * MEASURED_TOLERANCE * (range.high - range.low)))
            return false;
    }
    return true;
}

bool has_incomplete_run(Factors factors, Runs runs)
{
    const size_t run_size = factors_get_run_size(factors);
    for (size_t r = 0; r < runs.count; r++)
        if (memchr(runs.levels + r * run_size, ANY_LEVEL, factors.count))
            return true;
    return false;
}
