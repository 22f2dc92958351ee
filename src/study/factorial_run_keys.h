/* A multimap from chosen fields of a run to indices, for matching rows with runs. */
#pragma once

#include "study/factorial_study.h"

constexpr unsigned RUN_KEY_NUMBER = 1;
constexpr unsigned RUN_KEY_LEVELS = 2;
constexpr unsigned RUN_KEY_VALUE = 4; /* to 12 digits: a spreadsheet rounds what it saves again */
constexpr unsigned RUN_KEY_BLOCK = 8;
constexpr unsigned RUN_KEY_STAGE = 16;
constexpr unsigned RUN_KEY_PLOT = 32;

/* Each key has a stack of indices. A record that lacks one of the fields has no key. */
typedef struct {
    unsigned fields;
    size_t run_size, node_count;
    InternTable keys;
    size_t *top_nodes; /* for each key: node index + 1, or 0 if its stack is empty */
    struct RunKeyNode *nodes;
} RunKeyTable;

/* `capacity` bounds the number of pushes. */
RunKeyTable run_key_table_new(Pool *pool, size_t capacity, unsigned fields, size_t run_size);
void run_key_table_push(RunKeyTable *table, const RunRecord *record, size_t index);

/* Removes and returns the index last pushed with the record's key, or NOT_FOUND. */
size_t run_key_table_pop(RunKeyTable *table, const RunRecord *record);
