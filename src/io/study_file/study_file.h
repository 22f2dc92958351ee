/* Serialises a study as one JSON file; see docs/study-format.md. */
#pragma once

#include "base/monitor.h"
#include "base/text.h"
#include "study/study.h"

enum {
    STUDY_FORMAT_VERSION = 2, /* written; every format from 1 up to it is read */
    MAX_STUDY_BYTES = 1000000000,
};

StringBuffer study_serialize(Pool *pool, const Study *study);

/* Both validate every value and execute no commands. `study` points into `pool`. */
bool study_parse(Pool *pool, const char *bytes, size_t size, Study *study, Error *error);
bool study_read(Pool *pool, const char *path, Study *study, Monitor *monitor, Error *error);

/* True if the file at `path` starts with a JSON object. */
bool is_study_file(const char *path);

/* The study's script, oldest command first. */
const char **study_get_commands(Pool *pool, const Study *study, size_t *count);
