/* Runs the fuzz targets on deterministic mutations of their seed corpus. They abort if an invariant
 * is violated. */
#include "support/suite.h"

#include "base/random.h"
#include "base/text.h"
#include "fuzz/targets.h"
#include "io/file/file.h"

#include <glob.h>
#include <string.h>

/* Replaces 1 to 3 short byte ranges of `seed` with a syntax token or another substring of
 * `seed`. */
static StringBuffer mutate_input(Pool *scratch, const gsl_rng *rng, const char *seed, size_t size)
{
    static const char *const tokens[] = {"",       ",",    ";", "\t", "\n",   "\"", " ",
                                         "=",      "'",    "0", "-1", "1e99", "NA", ".",
                                         "\u00e9", "null", "9", "#",  "[]",   "/"};
    StringBuffer text = {.pool = scratch};
    buffer_append_bytes(&text, seed, size);
    for (size_t edit_count = 1 + random_draw_index(rng, 3); edit_count--;) {
        const size_t offset = random_draw_index(rng, text.length + 1);
        const size_t deleted_length =
            random_draw_index(rng, text.length - offset < 4 ? text.length - offset + 1 : 4);
        const char *token = tokens[random_draw_index(rng, COUNT_OF(tokens))];
        const char *substring = seed + random_draw_index(rng, size);
        const bool uses_substring = random_draw_index(rng, 4) == 0;
        StringBuffer next = {.pool = scratch};
        buffer_append_bytes(&next, text.bytes, offset);
        buffer_append_bytes(&next, uses_substring ? substring : token,
                            uses_substring ? strnlen(substring, 12) : strlen(token));
        buffer_append_bytes(&next, text.bytes + offset + deleted_length,
                            text.length - offset - deleted_length);
        text = next;
    }
    return text;
}

static void run_mutations(void (*target)(const char *, size_t), const char *pattern, size_t count)
{
    const gsl_rng *rng = random_new_stream(pool, 7, 0, 0);
    glob_t seeds;
    ck_assert(glob(pattern, 0, nullptr, &seeds) == 0);
    for (size_t i = 0; i < seeds.gl_pathc; i++) {
        size_t size;
        const char *seed = file_read(pool, seeds.gl_pathv[i], 1 << 20, &size, &error);
        SUCCEEDS(seed);
        target(seed, size);
        for (size_t iteration = 0; iteration < count; iteration++) {
            Pool *scratch = pool_new();
            const StringBuffer text = mutate_input(scratch, rng, seed, size);
            target(text.bytes, text.length);
            pool_free(scratch);
        }
    }
    globfree(&seeds);
}

TEST(mutations, command_parser_keeps_invariants)
{
    run_mutations(fuzz_command, TEST_DATA "/../fuzz/seeds/command/*", 2000);
}

TEST(mutations, table_parser_keeps_invariants)
{
    run_mutations(fuzz_table, TEST_DATA "/../fuzz/seeds/table/*", 1500);
}

TEST(mutations, workbook_parser_keeps_invariants)
{
    run_mutations(fuzz_workbook, TEST_DATA "/../fuzz/seeds/workbook/*", 600);
}

TEST(mutations, study_parser_keeps_invariants)
{
    run_mutations(fuzz_study, TEST_DATA "/studies/*.json", 600);
}
