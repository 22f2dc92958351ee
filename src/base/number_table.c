#include "base/number_table.h"

#include "base/hash.h"
#include "base/text.h"

#include <string.h>

bool number_table_parse(Pool *pool, const char *text, NumberTable *table, Error *error)
{
    if (strcmp(text, "none") == 0) {
        *table = (NumberTable){};
        return true;
    }
    SCOPED_POOL(scratch);
    size_t row_count, column_count = 0, value_count;
    text_split(scratch, text, ",/", &value_count);
    char **rows = text_split(scratch, text, "/", &row_count);
    double *values = NEW(pool, double, value_count);
    for (size_t i = 0; i < row_count; i++) {
        size_t count;
        char **cells = text_split(scratch, rows[i], ",", &count);
        if (i && count != column_count)
            return FAIL(error, "row %zu has %zu values, but row 1 has %zu", i + 1, count,
                        column_count);
        column_count = count;
        for (size_t j = 0; j < count; j++)
            if (!text_parse_number(cells[j], &values[i * count + j]))
                return FAIL(error, "'%.60s' is not a number", cells[j]);
    }
    *table = (NumberTable){row_count, column_count, values};
    return true;
}

const char *number_table_format(Pool *pool, NumberTable table)
{
    StringBuffer text = {.pool = pool};
    for (size_t i = 0; i < table.row_count * table.column_count; i++)
        buffer_append_item(&text, i % table.column_count ? "," : "/",
                           format_number_exact(table.values[i]).text);
    return table.row_count ? text.bytes : "none";
}

uint64_t number_table_hash(uint64_t hash, NumberTable table)
{
    return table.row_count ? hash_bytes(hash_word(hash, table.row_count), table.values,
                                        table.row_count * table.column_count * sizeof(double))
                           : hash;
}
