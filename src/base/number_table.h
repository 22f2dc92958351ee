/* An immutable rectangular table of numbers, written as 1,2,3/4,5,6. */
#pragma once

#include "base/pool.h"

#include <stdint.h>

typedef struct {
    size_t row_count, column_count; /* both 0 for the empty table, written as none */
    const double *values;           /* row-major */
} NumberTable;

[[nodiscard]] bool number_table_parse(Pool *pool, const char *text, NumberTable *table,
                                      Error *error);

/* Returns text that number_table_parse reads back exactly. */
const char *number_table_format(Pool *pool, NumberTable table);
uint64_t number_table_hash(uint64_t hash, NumberTable table);
