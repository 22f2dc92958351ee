/* The factorial evaluate and compare commands, which score given designs. */
#include "command/factorial/evaluate.h"

#include "command/common/commands.h"
#include "command/factorial/arguments.h"
#include "command/factorial/design_options.h"
#include "io/import/factorial_columns.h"
#include "io/import/plot_column.h"
#include "report/factorial/design_report.h"
#include "report/factorial/runs.h"
#include "report/factorial/surface.h"
#include "session/design_cycle.h"
#include "session/dispatch.h"
#include "session/input.h"
#include "session/search_job.h"
#include "study/factorial_region.h"

#include <string.h>

static bool read_block_indices(Call *call, const Table *table, size_t column,
                               FactorialDesign *design)
{
    const char *const *names =
        read_block_column(call->scratch, table, column, nullptr, call->error);
    if (!names)
        return false;
    uint16_t *blocks = NEW(call->scratch, uint16_t, table->row_count);
    InternTable index = {.pool = call->scratch};
    for (size_t r = 0; r < table->row_count; r++)
        blocks[r] = (uint16_t)intern_add_string(&index, names[r]);
    design->blocks = blocks;
    return check_design_size(table->row_count, index.count, call->error);
}

/* Sets design->plots from a name for each run. Equal names in different blocks differ. */
static void index_plots(Pool *pool, const char *const *names, FactorialDesign *design)
{
    uint16_t *plots = NEW(pool, uint16_t, design->runs.count);
    InternTable index = {.pool = pool};
    for (size_t r = 0; r < design->runs.count; r++)
        plots[r] = (uint16_t)intern_add_string(
            &index, pool_format(pool, "%d %s", design->blocks ? design->blocks[r] : 0, names[r]));
    design->plots = plots;
}

/* From the column that plot= names, or else one that is headed as whole plots. */
static bool read_plot_indices(Call *call, const Table *table, FactorialDesign *design)
{
    const char *name = option_get_text(call, "plot", nullptr);
    if (name && strcmp(name, "none") == 0)
        return true;
    const size_t column =
        name ? table_find_column(table, name, call->error) : find_plot_header(table);
    if (column == NOT_FOUND)
        return !name;
    if (factor_find(call->study->factorial.factors, table->names[column], nullptr) != NOT_FOUND)
        return !name ||
               FAIL(call->error, "'%.60s' cannot be both a factor and the whole plots", name);
    const char *const *names = read_plot_column(call->scratch, table, column, nullptr, call->error);
    if (names)
        index_plots(call->scratch, names, design);
    return names;
}

/* Applies plots=N or, for typed runs, the list in plot=, and nests the whole plots in the blocks.
 */
static bool read_plot_options(Call *call, FactorialDesign *design)
{
    const size_t run_count = design->runs.count, plot_count = option_get_count(call, "plots", 0);
    const char *list =
        is_run_file_argument(call) ? nullptr : option_get_text(call, "plot", nullptr);
    if (plot_count > run_count)
        return FAIL(call->error, "%zu runs cannot make %zu whole plots", run_count, plot_count);
    if (plot_count)
        design->plots = assign_consecutive_blocks(call->scratch, run_count, plot_count);
    if (!list && !design->plots)
        return true;
    size_t count = run_count;
    char **names =
        list ? text_split(call->scratch, list, ",", &count) : NEW(call->scratch, char *, count);
    if (count != run_count)
        return FAIL(call->error, "plot= needs a whole plot for each of the %zu runs", run_count);
    for (size_t r = 0; !list && r < count; r++)
        names[r] = pool_format(call->scratch, "%d", design->plots[r]);
    index_plots(call->scratch, (const char *const *)names, design);
    return true;
}

bool read_factorial_design(Call *call, const char *name, FactorialDesign *design)
{
    const FactorialStudy *study = &call->study->factorial;
    const Table *table = call_read_table(call, call->scratch, name, nullptr);
    *design = (FactorialDesign){.provenance.kind = DESIGN_MANUAL};
    if (!table || !check_design_size(table->row_count, 0, call->error) ||
        !read_runs_from_table(call, table, &design->runs))
        return false;
    for (size_t r = 0; r < table->row_count; r++)
        if (!require_complete_run(table, study->factors, design->runs, r, call->error))
            return false;
    for (size_t r = 0; r < table->row_count; r++)
        if (!factors_check_run(study->factors, model_get_run(study->layout, design->runs, r), false,
                               call->error))
            return table_locate_error(table, r, call->error);
    const size_t block =
        find_column_by_name(table, factorial_get_column_name(call->scratch, study, "block"));
    return (block == NOT_FOUND || read_block_indices(call, table, block, design)) &&
           read_plot_indices(call, table, design);
}

static bool read_typed_runs(Call *call, Runs *runs)
{
    const FactorialStudy *study = &call->study->factorial;
    if (!parse_run_arguments(call, runs))
        return false;
    for (size_t r = 0; r < runs->count; r++)
        if (!factors_check_run(study->factors, model_get_run(study->layout, *runs, r), false,
                               call->error)) {
            error_add_prefix(call->error, "run %zu", r + 1);
            return false;
        }
    return true;
}

static bool read_design(Call *call, FactorialDesign *design)
{
    *design = (FactorialDesign){};
    if (!(is_run_file_argument(call) ? read_factorial_design(call, call->words[0], design)
                                     : read_typed_runs(call, &design->runs)))
        return false;
    design->provenance.kind =
        option_get_bool(call, "searched", false) ? DESIGN_SEARCHED : DESIGN_MANUAL;
    if (!read_origin_option(call, factorial_provenance_names, &design->provenance))
        return false;
    BlockOption blocks;
    if (!read_block_option(call, call->scratch, &blocks))
        return false;
    const size_t block_count = blocks.count;
    if (blocks.sizes && blocks.run_count != design->runs.count)
        return FAIL(call->error, "the sizes in blocks= sum to %zu, but there are %zu runs",
                    blocks.run_count, design->runs.count);
    if (block_count > design->runs.count || block_count > MAX_BLOCKS)
        return FAIL(call->error, "%zu runs cannot make %zu blocks", design->runs.count,
                    block_count);
    if (block_count)
        design->blocks = problem_assign_groups(call->scratch,
                                               &(FactorialProblem){.run_count = design->runs.count,
                                                                   .block_count = block_count,
                                                                   .block_sizes = blocks.sizes});
    return read_plot_options(call, design);
}

/* The cache key of the last evaluated design: the stage count, factor names and levels. */
static uint64_t hash_factors(const FactorialStudy *study)
{
    uint64_t key = model_hash_region(hash_word(0, study->stage_count), study->layout);
    for (const Factor *f = study->factors.items; f < study->factors.items + study->factors.count;
         f++) {
        key = hash_bytes(key, f->name, strlen(f->name) + 1);
        for (size_t l = 0; l < f->level_count; l++)
            key = hash_bytes(key, f->labels[l], strlen(f->labels[l]) + 1);
    }
    return key;
}

const FactorialDesign *get_last_evaluated(const Call *call)
{
    return cache_get(&call->workspace->evaluated, hash_factors(&call->study->factorial));
}

static bool run_evaluate(Call *call)
{
    FactorialDesign design;
    if (!call_assign_settings(call) || !require_factors(&call->study->factorial, call->error) ||
        !read_design(call, &design))
        return false;
    const bool keep = option_get_bool(call, "keep", false);
    result_add_heading(call->result, "%zu run%s%s", design.runs.count,
                       get_plural_suffix(design.runs.count), keep ? ", now the design" : "");
    if (keep && !commit_design(call, &design, design.provenance,
                               option_get_bool(call, "replace", false), true))
        return false;
    report_runs(call, &design, MAX_SHOWN_RUNS);
    warn_about_axial_runs(call, design.runs, false);
    if (!report_design(call, &design))
        return false;
    const FactorialStudy *study = &call->study->factorial;
    Pool *pool = pool_new();
    cache_put(&call->workspace->evaluated, hash_factors(study), pool,
              design_copy(pool, &design, study->layout->run_size));
    result_add_hint(call->result, "Next: compare, or %s.",
                    keep ? "export design runs.csv" : "add keep=yes to make it the design");
    return true;
}

static const Option evaluate_options[] = {
    {"keep", VALUE_BOOL, "make these runs the study's design", nullptr},
    {"blocks", VALUE_TEXT, "split the runs, in order, into N blocks or these sizes", nullptr},
    {"plots", VALUE_COUNT, "split the runs, in order, into this many whole plots", nullptr},
    {"plot", VALUE_COLUMN, "the column of whole plots, or none; for typed runs, their whole plots",
     nullptr},
    {"searched", VALUE_BOOL, "these runs were found by a search", nullptr},
    ORIGIN_OPTION,
    REPLACE_OPTION,
    {},
};

const Command factorial_evaluate_command = {
    .name = "evaluate",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DESIGN,
    .syntax = {"FILE|RUN...", 1, MAX_DESIGN_RUNS, .kind = VALUE_FILE},
    .summary = "score a design of your own",
    .details = "The file has a column for each factor, and perhaps ones named block and "
               "whole_plot. A typed run is "
               "its levels between commas, or a digit for each factor that counts its levels from "
               "0. The runs are scored as an addition to the data, in place of the current design.",
    .example = "model factorial; factors A:2 temp:150,200; evaluate 0,150 1,150 01 11",
    .options = evaluate_options,
    .shared_options = table_options,
    .takes_settings = true,
    .run = run_evaluate,
};

static bool run_compare(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    if (!require_factors(study, call->error))
        return false;
    ComparedDesigns *compared = NEW(call->scratch, ComparedDesigns, 1);
    compared->run_size = study->layout->run_size;
    add_compared_design(compared, study->design, nullptr);
    for (size_t i = study->previous_designs.count; i-- > 0;)
        add_compared_design(compared, &study->previous_designs.items[i], nullptr);
    if (!call->word_count)
        add_compared_design(compared, get_last_evaluated(call), nullptr);
    for (size_t i = 0; i < call->word_count; i++) {
        FactorialDesign plan;
        if (!read_factorial_design(call, call->words[i], &plan))
            return false;
        add_compared_design(compared, &plan, call->words[i]);
    }
    if (!add_missing_kinds(call, compared) || !report_design_comparison(call, compared))
        return false;
    const size_t chosen = option_get_count(call, "use", 0);
    if (chosen > compared->count)
        return FAIL(call->error, "use= must be from 1 to %zu", compared->count);
    if (chosen && !(chosen == 1 && study->design)) {
        const FactorialDesign *design = &compared->designs[chosen - 1];
        const bool is_reproducible = !call->word_count && !get_last_evaluated(call);
        /* `evaluate` can express only consecutive blocks. */
        if (!commit_design(call, design, design->provenance, false,
                           is_reproducible || !has_consecutive_blocks(design)))
            return false;
    }
    if (chosen || study->design)
        result_add_note(call->result, "Number %zu is the study's design.", chosen ? chosen : 1);
    result_add_hint(call->result, "Next: compare use=N to choose one, or export design runs.csv.");
    return true;
}

static const Option compare_options[] = {
    {"use", VALUE_COUNT, "make the design with this number the study's", nullptr},
    {},
};

const Command compare_command = {
    .name = "compare",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DESIGN,
    .syntax = {"[FILE...]", 0, MAX_COMPARED_FILES, .kind = VALUE_FILE},
    .summary = "set orthogonal, searched and own designs side by side",
    .details = "Lists this stage's recent designs, and those in the files or else the one last "
               "evaluated. If no orthogonal or no searched design is among them, it makes one.",
    .example = "model factorial; factors A:2 B:2 C:2 D:2; terms 2fi; design runs=12; compare",
    .options = compare_options,
    .shared_options = table_options,
    .run = run_compare,
};
