/* Fast, locale-tolerant number parsing and formatting. */
#pragma once

#include "base/text.h"

/* True if all of `text` is a finite number with decimal separator `decimal` ('.' or ','). The other
 * character, a space or an apostrophe may separate thousands. */
[[nodiscard]] bool parse_number(const char *text, char decimal, double *number);

/* True if `text` is a number with either decimal separator. */
bool is_number(const char *text);

/* Append `number` with round-trip precision, or rounded to 12 significant digits. */
void append_exact_number(StringBuffer *text, double number);
void append_rounded_number(StringBuffer *text, double number);
