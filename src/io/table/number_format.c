#include "io/table/number_format.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

constexpr int SAFE_DIGITS = 15; /* a double represents every integer with this many digits */
constexpr int ROUNDED_DIGITS = 12;
constexpr int MAX_NUMBER_LENGTH = 400;

/* Exactly representable, so one product or quotient with an integer of SAFE_DIGITS is correctly
 * rounded. */
static const double powers_of_ten[] = {1e0, 1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,
                                       1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Fast path for numbers without an exponent or thousands separators. */
static bool parse_simple_number(const char *text, char decimal, double *number)
{
    const bool negative = *text == '-';
    const char *cursor = text + negative;
    uint64_t mantissa = 0;
    size_t digits = 0, decimals = 0;
    for (; is_digit(*cursor); cursor++, digits++)
        mantissa = 10 * mantissa + (uint64_t)(*cursor - '0');
    if (*cursor == decimal)
        for (cursor++; is_digit(*cursor); cursor++, digits++, decimals++)
            mantissa = 10 * mantissa + (uint64_t)(*cursor - '0');
    if (*cursor || !digits)
        return false;
    if (digits > SAFE_DIGITS)
        return decimal == '.' && text_parse_number(text, number);
    const double magnitude = (double)mantissa / powers_of_ten[decimals];
    *number = negative ? -magnitude : magnitude;
    return true;
}

static size_t match_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0;
}

/* The byte length of a thousands separator at `text` followed by exactly three digits, else 0. */
static size_t match_thousands_separator(const char *text, char decimal)
{
    const char *const separators[] = {
        decimal == '.' ? "," : ".", " ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"};
    for (size_t i = 0; *text && *text != decimal && i < COUNT_OF(separators); i++) {
        const size_t length = match_prefix(text, separators[i]);
        if (length && strspn(text + length, "0123456789") == 3)
            return length;
    }
    return 0;
}

/* Normalises `text` to C syntax, then parses it. */
static bool parse_localized_number(const char *text, char decimal, double *number)
{
    char normalized[MAX_NUMBER_LENGTH + 1], *end = normalized;
    if (strlen(text) > MAX_NUMBER_LENGTH)
        return false;
    const size_t minus = match_prefix(text, "\u2212") + (*text == '-');
    if (minus)
        *end++ = '-';
    text += minus + (*text == '+');

    const size_t digit_count = strspn(text, "0123456789");
    if (!digit_count && *text != decimal)
        return false;
    const bool may_group = digit_count >= 1 && digit_count <= 3 && *text != '0';
    end = mempcpy(end, text, digit_count);
    text += digit_count;
    for (size_t skip; may_group && (skip = match_thousands_separator(text, decimal));
         text += skip + 3)
        end = mempcpy(end, text + skip, 3);
    if (*text == decimal) {
        *end++ = '.';
        text++;
    }
    memcpy(end, text, strlen(text) + 1);
    return !strchr(end, '.') && text_parse_number(normalized, number);
}

bool parse_number(const char *text, char decimal, double *number)
{
    if (!parse_simple_number(text, decimal, number) &&
        !parse_localized_number(text, decimal, number))
        return false;
    *number += 0.0; /* normalise -0 to 0 */
    return true;
}

bool is_number(const char *text)
{
    double number;
    return parse_number(text, '.', &number) || parse_number(text, ',', &number);
}

/* Appends mantissa / 10^decimals, without trailing zeros. */
static void append_fixed_point(StringBuffer *text, bool negative, uint64_t mantissa,
                               size_t decimals)
{
    char digits[32], *const end = digits + sizeof digits, *cursor = end;
    for (; decimals && mantissa % 10 == 0; decimals--)
        mantissa /= 10;
    for (size_t i = 0; mantissa || i <= decimals; i++, mantissa /= 10) {
        if (i && i == decimals)
            *--cursor = '.';
        *--cursor = (char)('0' + mantissa % 10);
    }
    if (negative)
        *--cursor = '-';
    buffer_append_bytes(text, cursor, (size_t)(end - cursor));
}

static void append_general_format(StringBuffer *text, double number, int digits)
{
    char buffer[32];
    buffer_append_bytes(text, buffer,
                        (size_t)snprintf(buffer, sizeof buffer, "%.*g", digits, number));
}

void append_exact_number(StringBuffer *text, double number)
{
    const double magnitude = fabs(number);
    for (size_t decimals = 0; decimals < COUNT_OF(powers_of_ten); decimals++) {
        const double scaled = magnitude * powers_of_ten[decimals] + 0.5;
        if (!(scaled < powers_of_ten[SAFE_DIGITS]))
            break;
        const int64_t mantissa = (int64_t)scaled;
        if ((double)mantissa / powers_of_ten[decimals] == magnitude) {
            append_fixed_point(text, number < 0, (uint64_t)mantissa, decimals);
            return;
        }
    }
    if (magnitude > 1e-3 && magnitude < 1e14) { /* 15 digits did not round-trip */
        append_general_format(text, number, 17);
    } else {
        const NumberText exact = format_number_exact(number);
        buffer_append_bytes(text, exact.text, strlen(exact.text));
    }
}

void append_rounded_number(StringBuffer *text, double number)
{
    const double magnitude = fabs(number);
    if (!(magnitude >= 1e-5 && magnitude < powers_of_ten[ROUNDED_DIGITS])) {
        append_general_format(text, number + 0.0, ROUNDED_DIGITS);
        return;
    }
    size_t decimals = 0;
    while (magnitude * powers_of_ten[decimals] < powers_of_ten[ROUNDED_DIGITS - 1])
        decimals++;
    append_fixed_point(text, number < 0, (uint64_t)llrint(magnitude * powers_of_ten[decimals]),
                       decimals);
}
