/* Office Open XML workbooks (.xlsx), converted from and to the CSV of csv_writer.h. */
#pragma once

#include "base/text.h"

/* True if `bytes` starts with the magic number of a zip archive. */
bool is_workbook(const char *bytes, size_t size);

/* Appends to `workbook` a workbook with the cells of `csv` and a frozen header; equal inputs give
 * equal bytes. `marks_empty_columns` shades the columns that are to be filled in. */
[[nodiscard]] bool workbook_encode_csv(const char *csv, size_t size, bool marks_empty_columns,
                                       StringBuffer *workbook, Error *error);

/* Appends all cells of the workbook in `bytes` to `csv`. Returns false if it is unreadable, or has
 * content that CSV cannot hold: a second worksheet, comments or drawings. */
[[nodiscard]] bool workbook_decode_csv(const char *bytes, size_t size, StringBuffer *csv);
