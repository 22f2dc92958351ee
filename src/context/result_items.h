/* The internal representation of a Result, for the renderers. */
#pragma once

#include "context/result.h"

typedef enum {
    ITEM_NOTE,
    ITEM_WARNING,
    ITEM_HEADING,
    ITEM_HINT,
    ITEM_FIELD, /* label, cell and, in `text`, a remark */
    ITEM_TABLE,
    ITEM_MATRIX, /* label and table, whose first column names the rows */
    ITEM_VERBATIM,
    ITEM_PICTURE,
    ITEM_JSON,
} ItemKind;

typedef enum {
    CELL_STRING,
    CELL_NUMBER,
    CELL_EXACT,
} CellKind;

typedef struct {
    CellKind kind;
    union {
        const char *string;
        double number;
    };
} ResultCell;

struct ResultTable {
    Pool *pool;
    const char **columns;
    size_t column_count, max_rows;
    size_t cell_count, capacity;
    ResultCell *cells;
};

typedef struct {
    ItemKind kind;
    const char *key, *label, *text; /* each string may be nullptr */
    ResultCell cell;
    const ResultTable *table;
    PictureKind picture;
    json_t *json;
} ResultItem;

struct Result {
    Pool *pool;
    size_t count;
    ResultItem *items;
    StringBuffer explanation;
};

/* Formats `cell` for display, without sanitising control characters. */
const char *cell_format(Pool *pool, ResultCell cell);
