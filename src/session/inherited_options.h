/* Applying the table options of a study's first file to later files, in either model. */
#pragma once

#include "io/table/table.h"
#include "session/command.h"

/* Returns the call's options among `definitions` as "name=value", in call->study_pool, with
 * capacity for one more. `inferred` is the default of one option. where= names its column if
 * possible. */
const char **record_options(Call *call, const Table *table, const Option *definitions,
                            Argument inferred, size_t *count);

/* A copy of `call` with the recorded options. If `options` is nullptr, as in a format 1 study, they
 * are those of the script's command that read `file_name`. */
Call recall_first_call(const Call *call, const char *const *options, size_t option_count,
                       const char *file_name);

typedef struct {
    const Call *call; /* from recall_first_call */
    bool had_header;  /* as far as the study knows; header=no is checked apart */
    bool (*is_column_name)(const char *text); /* as in TableOptions */
    /* Whether a table that was read with the first file's layout options looks like that file. */
    bool (*matches_layout)(const Study *study, const Table *table, bool had_header);
} FirstFile;

typedef struct {
    const Table *table; /* nullptr on failure */
    bool is_header_stated;
    const char *unapplied_filter; /* the first file's where=, if the table lacks its column */
} LaterTable;

/* Reads file `name` with the first file's layout, missing codes and row filter, unless the call's
 * options say otherwise. */
[[nodiscard]] LaterTable read_later_table(Call *call, Pool *pool, const FirstFile *first,
                                          const char *name);

/* For an unapplied filter: fails if a column not marked in `is_used` holds the filter's value. Else
 * warns, unless the table is a plain sheet as the study exports them. */
[[nodiscard]] bool check_unfiltered(Call *call, const Table *table, const char *where,
                                    const bool *is_used, bool is_plain_sheet);

const char **copy_texts(Pool *pool, const char *const *texts, size_t count);
