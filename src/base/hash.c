#include "base/hash.h"

struct InternSlot {
    const void *key; /* nullptr in an empty slot */
    uint64_t hash;
    uint32_t size, id;
};

/* Mixes `word` into `hash` with the SplitMix64 output function. */
uint64_t hash_word(uint64_t hash, uint64_t word)
{
    uint64_t z = (hash ^ word) + 0x9e3779b97f4a7c15U + (hash << 7);
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    const unsigned char *cursor = bytes;
    uint64_t word;
    hash = hash_word(hash, size);
    for (; size >= sizeof word; cursor += sizeof word, size -= sizeof word) {
        memcpy(&word, cursor, sizeof word);
        hash = hash_word(hash, word);
    }
    for (word = 0; size--;)
        word = word << 8 | cursor[size];
    return hash_word(hash, word);
}

static struct InternSlot *find_slot(const InternTable *table, uint64_t hash, const void *key,
                                    size_t size)
{
    for (size_t slot_index = hash;; slot_index++) {
        struct InternSlot *slot = &table->slots[slot_index & (table->capacity - 1)];
        if (!slot->key ||
            (slot->hash == hash && slot->size == size && memcmp(slot->key, key, size) == 0))
            return slot;
    }
}

static void grow_table(InternTable *table)
{
    const InternTable old = *table;
    table->capacity = old.capacity ? 2 * old.capacity : 64;
    table->slots = NEW(table->pool, struct InternSlot, table->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key)
            *find_slot(table, old.slots[i].hash, old.slots[i].key, old.slots[i].size) =
                old.slots[i];
    pool_resize(table->pool, old.slots, 0, 0);
}

size_t intern_add(InternTable *table, const void *key, size_t size)
{
    if (4 * table->count >= 3 * table->capacity)
        grow_table(table);
    const uint64_t hash = hash_bytes(0, key, size);
    struct InternSlot *slot = find_slot(table, hash, key, size);
    if (!slot->key)
        *slot = (struct InternSlot){key, hash, (uint32_t)size, (uint32_t)table->count++};
    return slot->id;
}

size_t intern_find(const InternTable *table, const void *key, size_t size)
{
    if (!table->count)
        return NOT_FOUND;
    const struct InternSlot *slot = find_slot(table, hash_bytes(0, key, size), key, size);
    return slot->key ? slot->id : NOT_FOUND;
}
