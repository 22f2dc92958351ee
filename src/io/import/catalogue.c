#include "io/import/catalogue.h"

#include "io/file/file.h"
#include "io/table/table.h"

#include <ctype.h>

constexpr int CATALOGUE_COLUMN_COUNT = 5;

const DataSet *catalogue_list(Pool *pool, Model model, size_t *count)
{
    const char *directory = pool_format(pool, "%s/%s", get_share_path(pool, "data"),
                                        choice_get_name(pool, MODEL_NAMES, (int)model));
    const TableOptions options = {.separator = ',', .header = HEADER_YES};
    const Table *table = table_read(pool, pool_format(pool, "%s/catalogue.csv", directory),
                                    &options, nullptr, nullptr);
    *count = table && table->column_count == CATALOGUE_COLUMN_COUNT ? table->row_count : 0;
    DataSet *sets = NEW(pool, DataSet, *count);
    for (size_t i = 0; i < *count; i++)
        sets[i] = (DataSet){
            .name = table_get_text(table, i, 0),
            .description = table_get_text(table, i, 1),
            .credit = table_get_text(table, i, 2),
            .licence = table_get_text(table, i, 3),
            .options = table_get_text(table, i, 4),
            .path = pool_format(pool, "%s/%s.csv", directory, table_get_text(table, i, 0))};
    return sets;
}

const DataSet *catalogue_find(Pool *pool, Model model, const char *name)
{
    size_t count;
    const DataSet *sets = catalogue_list(pool, model, &count);
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(sets[i].name, name) == 0)
            return &sets[i];
    return nullptr;
}

const char *catalogue_format_credit(Pool *pool, const DataSet *set)
{
    return pool_format(pool, "%c%s. Source: %s. Licence: %s.",
                       toupper((unsigned char)*set->description),
                       set->description + (*set->description != '\0'), set->credit, set->licence);
}
