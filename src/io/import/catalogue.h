/* The bundled data sets. share/data/MODEL/catalogue.csv lists each NAME.csv beside it, under the
 * header name,description,credit,licence,options. */
#pragma once

#include "study/study.h"

typedef struct {
    const char *name, *description, *credit, *licence;
    const char *options; /* default `load` options, such as "response=time"; may be empty */
    const char *path;
} DataSet;

/* Sets *count to 0 if the catalogue cannot be read. */
const DataSet *catalogue_list(Pool *pool, Model model, size_t *count);

/* Formats the description, source and licence of `set` as sentences. */
const char *catalogue_format_credit(Pool *pool, const DataSet *set);

/* Case-insensitive lookup of `name`; nullptr if not found. */
[[nodiscard]] const DataSet *catalogue_find(Pool *pool, Model model, const char *name);
