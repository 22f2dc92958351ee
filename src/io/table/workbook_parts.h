/* The parts of a workbook that its worksheets refer to. Private to the table reader. */
#pragma once

#include "io/table/cells.h"
#include "io/table/xml_archive.h"

typedef enum : uint8_t {
    STYLE_NUMBER,
    STYLE_DATE,
    STYLE_CLOCK, /* a time of day or a duration */
} StyleKind;

typedef struct {
    StyleKind kind;
    uint8_t min_digit_count; /* 3 for the format 000, which displays 7 as 007 */
    bool has_milliseconds;
} CellStyle;

typedef struct {
    const char *name, *path;
    bool is_hidden;
} Worksheet;

typedef struct {
    Pool *pool;
    Error *error;
    XmlArchive *archive;
    Worksheet *sheets;
    CellStyle *styles;
    StringBuffer strings; /* the shared strings, each NUL-terminated */
    uint32_t *string_offsets;
    size_t sheet_count, style_count, string_count;
    bool is_1904;             /* serial dates count from 1904, not 1900 */
    bool needs_recalculation; /* the cached results of formulas may be placeholders */
} Workbook;

/* Reads everything but the cells. `bytes` must outlive `pool`. */
[[nodiscard]] bool workbook_open(Pool *pool, const char *bytes, size_t size, Monitor *monitor,
                                 Workbook *workbook, Error *error);

/* Accumulates the runs of a shared or inline string. */
typedef struct {
    StringBuffer text;
    bool is_phonetic; /* inside <rPh>, a pronunciation guide that is not part of the text */
} RichText;

/* Handles the end tag `name` inside a string, decoding escapes such as _x000D_. */
[[nodiscard]] bool rich_text_end_element(RichText *string, const char *name, const char *text,
                                         Error *error);
