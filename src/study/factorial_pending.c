#include "study/factorial_pending.h"

#include "base/hash.h"
#include "base/random.h"
#include "study/design_inputs.h"
#include "study/factorial_plots.h"
#include "study/factorial_region.h"
#include "study/factorial_run_keys.h"

#include <gsl/gsl_randist.h>
#include <string.h>

/* RNG stream id, distinct from those of the search chains. */
constexpr uint64_t SHUFFLE_STREAM = 1ULL << 40;

size_t design_count_blocks(const FactorialDesign *design)
{
    size_t count = 0;
    for (size_t r = 0; design->blocks && r < design->runs.count; r++)
        count = MAX(count, design->blocks[r] + 1U);
    return count;
}

size_t design_get_first_block(const FactorialStudy *study, const FactorialDesign *design)
{
    return design->numbers ? design->first_block : factorial_get_next_block(study);
}

static uint64_t hash_design(const FactorialDesign *design, size_t run_size)
{
    uint64_t sum = 0;
    for (size_t r = 0; r < design->runs.count; r++)
        sum += hash_bytes((design->blocks ? design->blocks[r] + 1U : 0) +
                              (design->plots ? (design->plots[r] + 1ULL) << 32 : 0),
                          design->runs.levels + r * run_size, run_size);
    return sum;
}

bool are_designs_equal(const FactorialDesign *a, const FactorialDesign *b, size_t run_size)
{
    return a->runs.count == b->runs.count && hash_design(a, run_size) == hash_design(b, run_size);
}

size_t designs_count_runs(DesignList designs)
{
    size_t count = 0;
    for (size_t i = 0; i < designs.count; i++)
        count += designs.items[i].runs.count;
    return count;
}

/* Appends `design` to `designs`, keeping the newest `max_count`. */
static DesignList append_design(Pool *pool, DesignList designs, FactorialDesign design,
                                size_t max_count)
{
    const size_t kept_count = MIN(designs.count, max_count - 1);
    FactorialDesign *all = NEW(pool, FactorialDesign, kept_count + 1);
    for (size_t i = 0; i < kept_count; i++)
        all[i] = designs.items[designs.count - kept_count + i];
    all[kept_count] = design;
    return (DesignList){kept_count + 1, all};
}

bool factorial_archive_design(Pool *pool, FactorialStudy *study, bool replace, Error *error)
{
    if (!study->design)
        return true;
    FactorialDesign old = *study->design;
    if (old.numbers && !replace) {
        if (study->pending.count == MAX_PENDING_DESIGNS)
            return FAIL(error, "%d run sheets are out already; observe or discard them",
                        MAX_PENDING_DESIGNS);
        study->pending = append_design(pool, study->pending, old, MAX_PENDING_DESIGNS);
    }
    old.numbers = nullptr;
    old.first_block = old.first_plot = 0;
    study->previous_designs =
        append_design(pool, study->previous_designs, old, MAX_PREVIOUS_DESIGNS);
    study->design = nullptr;
    return true;
}

static const Generator *copy_generator(Pool *pool, const Generator *from)
{
    Generator *copy = COPY(pool, Generator, from, 1);
    copy->levels = COPY(pool, uint8_t, from->levels, from->factor_count);
    copy->row_levels = COPY(pool, uint8_t, from->row_levels, from->row_count);
    copy->cells = COPY(pool, uint8_t, from->cells, from->row_count * from->factor_count);
    return copy;
}

const FactorialDesign *design_copy(Pool *pool, const FactorialDesign *design, size_t run_size)
{
    const size_t count = design->runs.count;
    const FactorialDesign copy = {
        .provenance = design->provenance,
        .runs = {count, COPY(pool, uint8_t, design->runs.levels, count * run_size)},
        .blocks = design->blocks ? COPY(pool, uint16_t, design->blocks, count) : nullptr,
        .plots = design->plots ? COPY(pool, uint16_t, design->plots, count) : nullptr,
        .generator = design->generator ? copy_generator(pool, design->generator) : nullptr,
    };
    return COPY(pool, FactorialDesign, &copy, 1);
}

void factorial_set_design(Pool *pool, FactorialStudy *study, const FactorialDesign *design)
{
    FactorialDesign adopted = *design;
    Provenance *provenance = &adopted.provenance;
    if (!provenance->input_hash) { /* else it was made earlier, for the inputs of that time */
        provenance->criterion = (int)study->settings.criterion;
        provenance->input_hash = hash_factorial_design_inputs(study, *provenance);
    }
    study->design = design_copy(pool, &adopted, factors_get_run_size(study->factors));
}

static FactorialDesign select_runs(Pool *pool, const FactorialDesign *design, size_t run_size,
                                   const size_t *rows, size_t count)
{
    uint8_t *levels = NEW(pool, uint8_t, count * run_size);
    uint16_t *blocks = design->blocks ? NEW(pool, uint16_t, count) : nullptr;
    uint16_t *plots = design->plots ? NEW(pool, uint16_t, count) : nullptr;
    uint32_t *numbers = design->numbers ? NEW(pool, uint32_t, count) : nullptr;
    for (size_t i = 0; i < count; i++) {
        memcpy(levels + i * run_size, design->runs.levels + rows[i] * run_size, run_size);
        if (blocks)
            blocks[i] = design->blocks[rows[i]];
        if (plots)
            plots[i] = design->plots[rows[i]];
        if (numbers)
            numbers[i] = design->numbers[rows[i]];
    }
    const Generator *generator = count == design->runs.count ? design->generator : nullptr;
    return (FactorialDesign){design->provenance,
                             {count, levels},
                             blocks,
                             generator,
                             numbers,
                             design->first_block,
                             .plots = plots,
                             .first_plot = design->first_plot};
}

/* Makes the whole plots among the `count` shuffled runs in `order` consecutive, in an order that is
 * random whatever their sizes. */
static void shuffle_plots(const gsl_rng *rng, const uint16_t *plots, size_t *order, size_t count)
{
    SCOPED_POOL(pool);
    const size_t *runs = COPY(pool, size_t, order, count);
    InternTable seen = {.pool = pool};
    uint16_t *distinct = NEW(pool, uint16_t, count);
    for (size_t i = 0; i < count; i++)
        distinct[intern_add(&seen, &plots[runs[i]], sizeof *plots)] = plots[runs[i]];
    gsl_ran_shuffle(rng, distinct, seen.count, sizeof *distinct);
    for (size_t j = 0; j < seen.count; j++)
        for (size_t i = 0; i < count; i++)
            if (plots[runs[i]] == distinct[j])
                *order++ = runs[i];
}

/* Renumbers the whole plots of `issued` in the order of its runs, after all that `study` has. */
static void number_plots(Pool *pool, FactorialStudy *study, FactorialDesign *issued)
{
    SCOPED_POOL(scratch);
    const Grouping grouping = design_group_runs(scratch, issued);
    uint16_t *plots = NEW(pool, uint16_t, issued->runs.count);
    for (size_t r = 0; r < issued->runs.count; r++)
        plots[r] = (uint16_t)grouping.plots[r];
    issued->plots = plots;
    issued->first_plot = design_get_first_plot(study, study->design);
    study->last_plot_number = issued->first_plot + grouping.plot_count - 1;
}

void factorial_issue_design(Pool *pool, FactorialStudy *study, uint64_t seed, bool shuffle)
{
    const FactorialDesign *design = study->design;
    const size_t count = design->runs.count, block_count = design_count_blocks(design);
    SCOPED_POOL(scratch);
    const gsl_rng *rng = random_new_stream(scratch, seed, study->last_run_number, SHUFFLE_STREAM);
    size_t *order = NEW(scratch, size_t, count), ordered_count = 0;
    for (size_t block = 0; block == 0 || block < block_count; block++) {
        const size_t start = ordered_count;
        for (size_t r = 0; r < count; r++)
            if (!design->blocks || design->blocks[r] == block)
                order[ordered_count++] = r;
        if (!shuffle || ordered_count == start)
            continue;
        gsl_ran_shuffle(rng, order + start, ordered_count - start, sizeof *order);
        if (design->plots)
            shuffle_plots(rng, design->plots, order + start, ordered_count - start);
    }
    FactorialDesign issued =
        select_runs(pool, design, factors_get_run_size(study->factors), order, count);
    uint32_t *numbers = NEW(pool, uint32_t, count);
    for (size_t r = 0; r < count; r++)
        numbers[r] = (uint32_t)++study->last_run_number;
    issued.numbers = numbers;
    issued.first_block = design->blocks ? factorial_get_next_block(study) : 0;
    if (design->plots)
        number_plots(pool, study, &issued);
    study->design = COPY(pool, FactorialDesign, &issued, 1);
}

static bool has_run_number(const FactorialDesign *design, uint32_t number)
{
    for (size_t r = 0; design && design->numbers && r < design->runs.count; r++)
        if (design->numbers[r] == number)
            return true;
    return false;
}

bool is_run_pending(const FactorialStudy *study, uint32_t number)
{
    bool pending = has_run_number(study->design, number);
    for (size_t i = 0; i < study->pending.count; i++)
        pending = pending || has_run_number(&study->pending.items[i], number);
    return pending;
}

bool designs_contain_levels(const FactorialStudy *study, const uint8_t *levels)
{
    const size_t run_size = factors_get_run_size(study->factors);
    for (size_t i = 0; i <= study->pending.count; i++) {
        const FactorialDesign *design =
            i < study->pending.count ? &study->pending.items[i] : study->design;
        for (size_t r = 0; design && r < design->runs.count; r++)
            if (memcmp(design->runs.levels + r * run_size, levels, run_size) == 0)
                return true;
    }
    return false;
}

typedef struct {
    Pool *scratch;
    const FactorialRows *rows;
    Factors factors;
    size_t run_size, row_count; /* without late rows */
    bool *is_matched;           /* for each row */
    RunMatches match;
} PendingRunMatcher;

/* A design, and the rows that match its runs. */
typedef struct {
    FactorialDesign *plan;
    size_t *row_indices;                  /* for each run; NOT_FOUND if unmatched */
    size_t matched_count, numbered_count; /* the latter were matched by number */
} DesignMatches;

/* nullptr unless the design is issued and has blocks. */
static const char *format_block_name(Pool *pool, const FactorialDesign *design, size_t run_index)
{
    return design->blocks && design->numbers
               ? pool_format(pool, "%zu", design->first_block + design->blocks[run_index])
               : nullptr;
}

/* Unmatched rows, indexed by their keys on `fields`. */
static RunKeyTable index_unmatched_rows(const PendingRunMatcher *matcher, unsigned fields)
{
    const FactorialRows *rows = matcher->rows;
    RunKeyTable table =
        run_key_table_new(matcher->scratch, rows->runs.count, fields, matcher->run_size);
    for (size_t r = rows->runs.count; r-- > 0;)
        if (!matcher->is_matched[r]) {
            const RunRecord record = factorial_get_row(rows, matcher->run_size, r);
            run_key_table_push(&table, &record, r);
        }
    return table;
}

static void match_rows(PendingRunMatcher *matcher, RunKeyTable *table, DesignMatches *matches)
{
    const FactorialDesign *design = matches->plan;
    const size_t count = design->runs.count;
    size_t *found = NEW(matcher->scratch, size_t, count), found_count = 0, close_count = 0;
    for (size_t r = 0; r < count; r++) {
        const RunRecord run = {.number = design->numbers ? design->numbers[r] : 0,
                               .levels = design->runs.levels + r * matcher->run_size,
                               .block = format_block_name(matcher->scratch, design, r),
                               .plot = format_plot_name(matcher->scratch, design, r)};
        found[r] =
            matches->row_indices[r] == NOT_FOUND ? run_key_table_pop(table, &run) : NOT_FOUND;
        found_count += found[r] != NOT_FOUND;
        close_count += found[r] != NOT_FOUND && table->fields == RUN_KEY_NUMBER &&
                       are_runs_close(matcher->factors, run.levels,
                                      matcher->rows->runs.levels + found[r] * matcher->run_size);
    }
    /* If the levels disagree in most rows, the file has a numbering of its own. */
    if (table->fields == RUN_KEY_NUMBER && found_count > close_count + 1 &&
        found_count - close_count > matches->numbered_count + close_count)
        return;
    for (size_t r = 0; r < count; r++)
        if (found[r] != NOT_FOUND) {
            matches->row_indices[r] = found[r];
            matcher->is_matched[found[r]] = true;
        }
    matches->matched_count += found_count;
    matches->numbered_count += table->fields & RUN_KEY_NUMBER ? found_count : 0;
}

/* `groups` is the design's blocks or its whole plots. */
static bool is_planned_in_other_group(const FactorialDesign *design, const uint16_t *groups,
                                      size_t run_size, size_t run_index)
{
    const uint8_t *levels = design->runs.levels;
    for (size_t r = 0; r < design->runs.count; r++)
        if (groups[r] != groups[run_index] &&
            memcmp(levels + r * run_size, levels + run_index * run_size, run_size) == 0)
            return true;
    return false;
}

static void label_rows(PendingRunMatcher *matcher, const DesignMatches *matches)
{
    const FactorialDesign *design = matches->plan;
    const FactorialRows *rows = matcher->rows;
    RunMatches *match = &matcher->match;
    for (size_t r = 0; design->numbers && r < design->runs.count; r++) {
        const size_t row = matches->row_indices[r];
        if (row == NOT_FOUND)
            continue;
        const RunRecord given = factorial_get_row(rows, matcher->run_size, row);
        match->numbers[row] = design->numbers[r];
        match->blocks[row] = format_block_name(matcher->scratch, design, r);
        if (match->ambiguous_row == NOT_FOUND && design->blocks && !given.block &&
            given.number != design->numbers[r] &&
            is_planned_in_other_group(design, design->blocks, matcher->run_size, r))
            match->ambiguous_row = row;
        match->plots[row] = format_plot_name(matcher->scratch, design, r);
        if (match->ambiguous_plot_row == NOT_FOUND && design->plots && !given.plot &&
            given.number != design->numbers[r] &&
            is_planned_in_other_group(design, design->plots, matcher->run_size, r))
            match->ambiguous_plot_row = row;
    }
}

static void assign_single_block(Pool *pool, FactorialDesign *design, size_t block_number)
{
    design->blocks = NEW(pool, uint16_t, design->runs.count);
    design->first_block = block_number;
}

/* Keeps only the pending runs. `block_number` is 0 if the study has no blocks. */
static void remove_observed_runs(Pool *pool, PendingRunMatcher *matcher,
                                 const DesignMatches *matches, size_t block_number)
{
    FactorialDesign *design = matches->plan;
    if (!matches->matched_count)
        return;
    const size_t count = design->runs.count;
    const bool is_complete =
        matcher->row_count > 1 && (matches->numbered_count || 2 * matches->matched_count >= count);
    size_t *pending = NEW(matcher->scratch, size_t, count), pending_count = 0;
    for (size_t r = 0; r < count; r++) {
        if (matches->row_indices[r] != NOT_FOUND)
            continue;
        if (is_complete)
            matcher->match.absent_runs[matcher->match.absent_count++] =
                (RunRecord){.number = design->numbers ? design->numbers[r] : 0,
                            .levels = design->runs.levels + r * matcher->run_size,
                            .block = format_block_name(matcher->scratch, design, r),
                            .plot = format_plot_name(matcher->scratch, design, r)};
        else
            pending[pending_count++] = r;
    }
    *design = select_runs(pool, design, matcher->run_size, pending, pending_count);
    if (block_number && design->numbers && !design->blocks && !matcher->rows->blocks)
        assign_single_block(pool, design, block_number);
}

RunMatches mark_runs_observed(Pool *pool, Pool *scratch, FactorialStudy *study,
                              const FactorialRows *rows, const bool *is_late)
{
    static const unsigned keys[] = {RUN_KEY_NUMBER | RUN_KEY_LEVELS, RUN_KEY_NUMBER,
                                    RUN_KEY_LEVELS | RUN_KEY_PLOT, RUN_KEY_LEVELS | RUN_KEY_BLOCK,
                                    RUN_KEY_LEVELS};
    const size_t count = study->pending.count, row_count = rows->runs.count,
                 design_run_count = study->design ? study->design->runs.count : 0,
                 block_number = study->data.blocks ? factorial_get_next_block(study) : 0;
    PendingRunMatcher matcher = {
        .scratch = scratch,
        .rows = rows,
        .factors = study->factors,
        .run_size = factors_get_run_size(study->factors),
        .is_matched = COPY(scratch, bool, is_late, row_count),
        .match = { NEW(scratch, uint32_t, row_count), NEW(scratch, const char *, row_count),
                  NOT_FOUND, .plots = NEW(scratch, const char *, row_count),
                  .ambiguous_plot_row = NOT_FOUND,
                  .absent_runs = NEW(scratch, RunRecord,
                                      designs_count_runs(study->pending) + design_run_count)}};
    for (size_t r = 0; r < row_count; r++)
        matcher.row_count += !is_late[r];
    FactorialDesign *designs = NEW(pool, FactorialDesign, count + 1), *design = &designs[count];
    DesignMatches *matches = NEW(scratch, DesignMatches, count + 1);
    for (size_t i = 0; i <= count; i++) {
        designs[i] = i < count       ? study->pending.items[i]
                     : study->design ? *study->design
                                     : (FactorialDesign){};
        matches[i] = (DesignMatches){&designs[i],
                                     .row_indices = NEW(scratch, size_t, designs[i].runs.count)};
        for (size_t r = 0; r < designs[i].runs.count; r++)
            matches[i].row_indices[r] = NOT_FOUND;
    }
    for (size_t k = 0; (count || design_run_count) && k < COUNT_OF(keys); k++) {
        RunKeyTable table = index_unmatched_rows(&matcher, keys[k]);
        for (size_t i = 0; i <= count; i++)
            match_rows(&matcher, &table, &matches[i]);
    }
    size_t kept_count = 0;
    for (size_t i = 0; i <= count; i++) {
        label_rows(&matcher, &matches[i]);
        remove_observed_runs(pool, &matcher, &matches[i], block_number);
        if (i < count && designs[i].runs.count)
            designs[kept_count++] = designs[i];
    }
    study->pending = (DesignList){kept_count, designs};
    /* Discard a design that is neither issued nor started: it was optimised for the old data. */
    const bool is_started = design->numbers || design->runs.count < design_run_count;
    study->design = design->runs.count && is_started ? design : nullptr;
    if (block_number && study->design && !design->numbers && !design->blocks && !rows->blocks) {
        /* only an issued design has block numbers */
        factorial_issue_design(pool, study, 0, false);
        *design = *study->design;
        assign_single_block(pool, design, block_number);
        study->design = design;
    }
    study->previous_designs = (DesignList){};
    return matcher.match;
}

const char *format_run_word(Pool *pool, Factors factors, const uint8_t *run)
{
    if (factors_have_region(factors)) {
        StringBuffer word = {.pool = pool};
        for (size_t f = 0; f < factors.count; f++) {
            const char *text = format_setting(pool, factors, run, f);
            buffer_append_item(&word, ",",
                               strchr(text, ',') ? pool_format(pool, "@%d", run[f]) : text);
        }
        return command_quote(pool, word.bytes);
    }
    return factors.count > 1 ? runs_encode_hex(pool, (Runs){1, run}, factors.count)
                             : command_quote(pool, factors.items[0].labels[run[0]]);
}

/* Appends the number of blocks, or their sizes if `evaluate` would not choose them. */
static void append_block_option(StringBuffer *line, const FactorialDesign *design)
{
    const size_t run_count = design->runs.count, block_count = design_count_blocks(design);
    const uint16_t *even_blocks = assign_consecutive_blocks(line->pool, run_count, block_count);
    if (memcmp(even_blocks, design->blocks, run_count * sizeof *even_blocks) == 0) {
        buffer_append_format(line, " blocks=%zu", block_count);
        return;
    }
    for (size_t first = 0, r = 1; r <= run_count; r++)
        if (r == run_count || design->blocks[r] != design->blocks[first]) {
            buffer_append_format(line, "%s%zu", first ? "," : " blocks=", r - first);
            first = r;
        }
}

const char *format_design_command(Pool *pool, Factors factors, const FactorialDesign *design,
                                  bool replace)
{
    StringBuffer line = {.pool = pool};
    buffer_append_format(&line, "evaluate");
    for (size_t r = 0; r < design->runs.count; r++)
        buffer_append_format(
            &line, " %s",
            format_run_word(pool, factors,
                            design->runs.levels + r * factors_get_run_size(factors)));
    if (design->blocks)
        append_block_option(&line, design);
    for (size_t r = 0; design->plots && r < design->runs.count; r++)
        buffer_append_format(&line, "%s%d", r ? "," : " plot=", design->plots[r] + 1);
    return pool_format(
        pool, "%s %s", line.bytes,
        format_keep_options(pool, design->provenance, factorial_provenance_names, replace));
}
