#include "study/factorial_run_keys.h"

#include <math.h>
#include <string.h>

constexpr int VALUE_KEY_BITS = 40;

struct RunKeyNode {
    uint64_t key;
    size_t index, next_node; /* the latter as in top_nodes */
};

static bool compute_key(const RunKeyTable *table, const RunRecord *record, uint64_t *key)
{
    const unsigned fields = table->fields;
    if ((fields & RUN_KEY_NUMBER && !record->number) ||
        (fields & RUN_KEY_VALUE && isnan(record->value)) ||
        (fields & RUN_KEY_BLOCK && !record->block) || (fields & RUN_KEY_PLOT && !record->plot))
        return false;
    *key = hash_word(fields & RUN_KEY_STAGE ? record->stage : 0, 0);
    *key = hash_word(*key, fields & RUN_KEY_NUMBER ? record->number : 0);
    if (fields & RUN_KEY_LEVELS)
        *key = hash_bytes(*key, record->levels, table->run_size);
    if (fields & RUN_KEY_BLOCK)
        *key = hash_bytes(*key, record->block, strlen(record->block));
    if (fields & RUN_KEY_PLOT)
        *key = hash_bytes(*key, record->plot, strlen(record->plot));
    if (fields & RUN_KEY_VALUE) {
        int exponent;
        const double mantissa = round(ldexp(frexp(record->value, &exponent), VALUE_KEY_BITS));
        const double rounded = ldexp(mantissa, exponent - VALUE_KEY_BITS) + 0.0; /* -0 becomes 0 */
        *key = hash_bytes(*key, &rounded, sizeof rounded);
    }
    return true;
}

RunKeyTable run_key_table_new(Pool *pool, size_t capacity, unsigned fields, size_t run_size)
{
    return (RunKeyTable){.fields = fields,
                         .run_size = run_size,
                         .keys.pool = pool,
                         .top_nodes = NEW(pool, size_t, capacity),
                         .nodes = NEW(pool, struct RunKeyNode, capacity)};
}

void run_key_table_push(RunKeyTable *table, const RunRecord *record, size_t index)
{
    struct RunKeyNode *node = &table->nodes[table->node_count];
    if (!compute_key(table, record, &node->key))
        return;
    size_t *top = &table->top_nodes[intern_add(&table->keys, &node->key, sizeof node->key)];
    node->index = index;
    node->next_node = *top;
    *top = ++table->node_count;
}

size_t run_key_table_pop(RunKeyTable *table, const RunRecord *record)
{
    uint64_t key;
    const size_t found =
        compute_key(table, record, &key) ? intern_find(&table->keys, &key, sizeof key) : NOT_FOUND;
    if (found == NOT_FOUND || !table->top_nodes[found])
        return NOT_FOUND;
    const struct RunKeyNode *node = &table->nodes[table->top_nodes[found] - 1];
    table->top_nodes[found] = node->next_node;
    return node->index;
}
