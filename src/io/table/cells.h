/* Raw rows of text cells, before header detection. Private to the table reader. */
#pragma once

#include "base/text.h"
#include "io/table/table.h"

constexpr unsigned char MIN_COMBINING_BYTE = 0xcc; /* text below U+0300 is already in form C */

typedef struct {
    uint32_t first, count; /* range in `offsets`, including trailing empty cells */
    uint32_t line;
} CellRow;

/* The value labels of one column of a Stata, SPSS or SAS file. */
typedef struct {
    InternTable values;
    const char **labels;
} ValueLabels;

typedef struct Cells {
    Pool *pool;
    StringBuffer text; /* NUL-terminated cell contents */
    uint32_t *offsets; /* byte offset of each cell in `text` */
    size_t cell_count, cell_capacity;
    CellRow *rows;
    size_t row_count, row_capacity;
    size_t row_start; /* index of the current row's first cell */
    bool row_has_text;
    bool is_normalized;        /* the input is known to be in Unicode form C */
    size_t min_field_count;    /* a worksheet's rows are implicitly padded to this */
    bool has_variable_names;   /* the first row is the header, and all others are data */
    bool *has_stored_decimals; /* by field: a worksheet has binary fractions; may be nullptr */
    const char **notes;
    size_t note_count;

    char separator; /* 0 for a binary file format */
    char decimal;   /* decimal separator; 0 if unknown */
    size_t missing_count;
    char **missing;
    bool accepts_codes;          /* values such as 999 are taken as they are */
    const CellRow *units_row;    /* may be nullptr */
    const ValueLabels **labels;  /* by field index; the array and its entries may be nullptr */
    const size_t *field_indices; /* field index of each table column */
    const struct Convention **conventions; /* by table column */
} Cells;

/* Resizes `array` to 1.5 times `needed`. Returns nullptr if memory is insufficient. */
[[nodiscard]] void *grow_array(Pool *pool, void *array, size_t *capacity, size_t needed,
                               size_t size, Error *error);

void cells_add_note(Cells *cells, const char *note);

/* Returns the index among `names` of options->sheet, or else of the only candidate. NOT_FOUND if
 * that is ambiguous. `noun` is what the file's format calls a sheet. */
[[nodiscard]] size_t cells_select_sheet(Cells *cells, const char *noun, const char *const *names,
                                        const bool *is_candidate, size_t count,
                                        const TableOptions *options, Error *error);

/* Both fail if a size limit is exceeded. A row of empty cells is dropped. */
[[nodiscard]] bool cells_append(Cells *cells, const char *bytes, size_t size, Error *error);
[[nodiscard]] bool cells_end_row(Cells *cells, size_t line, Error *error);

static inline const char *cells_get(const Cells *cells, const CellRow *row, size_t field)
{
    return field < row->count ? cells->text.bytes + cells->offsets[row->first + field] : "";
}

static inline size_t cells_get_field_count(const Cells *cells, const CellRow *row)
{
    return MAX(row->count, cells->min_field_count);
}

/* The cell count of `row`, excluding trailing empty cells. */
size_t cells_get_row_width(const Cells *cells, const CellRow *row);

bool is_cell_missing(const Cells *cells, const char *text);

/* Detects the header and drops non-data rows. */
[[nodiscard]] bool table_detect_layout(Table *table, Cells *cells, const TableOptions *options,
                                       Error *error);

/* Drops the rows after the table. Fails if a second table follows it. */
[[nodiscard]] bool drop_trailing_sections(Cells *cells, const char *name, Error *error);

/* Makes a plate reader's row of times the first row, and drops its cycle and temperature rows. */
bool promote_time_row(Cells *cells);

/* Drops the rows that a convention or options->where excludes. */
[[nodiscard]] bool table_apply_filters(Table *table, Cells *cells, const TableOptions *options,
                                       Error *error);

/* Dates are formatted as ISO 8601. */
[[nodiscard]] bool workbook_split(Cells *cells, const char *name, const char *bytes, size_t size,
                                  const TableOptions *options, Monitor *monitor, Error *error);

/* Converts `bytes` to UTF-8 in `pool`, without a byte order mark. Returns nullptr if they are
 * invalid in `encoding`. */
[[nodiscard]] char *delimited_decode(Pool *pool, const char *name, const char *bytes, size_t *size,
                                     const char *encoding, Error *error);

bool is_valid_utf8(const char *bytes, size_t size);

/* Splits the decoded `text` into `cells`; may modify `text`. */
[[nodiscard]] bool delimited_split(Cells *cells, const char *name, char *text, size_t size,
                                   const TableOptions *options, Monitor *monitor, Error *error);

/* True if `bytes` starts with the magic number of a Stata, SPSS or SAS file. */
bool is_statistics_file(const char *bytes, size_t size);

/* The first row of `cells` is the header. Dates are formatted as ISO 8601. */
[[nodiscard]] bool statistics_file_split(Cells *cells, const char *name, const char *bytes,
                                         size_t size, const TableOptions *options, Monitor *monitor,
                                         Error *error);
