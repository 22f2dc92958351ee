/* Fuzz targets. Each passes arbitrary bytes to a parser and aborts if an invariant is violated.
 * They write no files and run no commands. */
#pragma once

#include "base/text.h"

void fuzz_command(const char *bytes, size_t size);
void fuzz_table(const char *bytes, size_t size);
void fuzz_study(const char *bytes, size_t size);

/* The input is that of build_workbook, so that mutations reach the XML and not the zip checksums.
 */
void fuzz_workbook(const char *bytes, size_t size);

/* Zips a workbook from its parts, which form feeds separate: workbook, styles, shared strings, and
 * the worksheets with the ids 1 and 2. */
StringBuffer build_workbook(Pool *pool, const char *parts, size_t size);
