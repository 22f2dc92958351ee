/* CSV output with formula escaping, which table.h parses back unchanged. */
#pragma once

#include "base/text.h"

/* Initialise as `CsvWriter csv = {.text.pool = pool}`; output accumulates in `text`. */
typedef struct {
    StringBuffer text;
    bool in_row;
} CsvWriter;

/* Prefixes an apostrophe if a spreadsheet would parse `text` as a formula; numbers such as -1 are
 * exempt. */
void csv_add_text(CsvWriter *csv, const char *text);

/* NaN is an empty cell. */
void csv_add_number(CsvWriter *csv, double number); /* exact: for times and data */
/* 12 digits, and much faster: for computed values */
void csv_add_rounded(CsvWriter *csv, double number);

void csv_end_row(CsvWriter *csv);

/* Appends a row of `count` text cells, such as the header. */
void csv_add_row(CsvWriter *csv, const char *const *cells, size_t count);

/* True if csv_add_text prefixes `text` with an apostrophe. */
bool csv_needs_escape(const char *text);
