/* The factorial observe and show stages commands. */
#include "command/factorial/observe.h"
#include "command/common/commands.h"
#include "command/factorial/arguments.h"
#include "report/common/counts.h"
#include "report/factorial/data.h"
#include "report/factorial/runs.h"
#include "report/factorial/surface.h"
#include "session/design_cycle.h"
#include "session/input.h"
#include "study/factorial_pending.h"
#include "study/factorial_region.h"
#include "study/factorial_responses.h"
#include "workflow/factorial/duplicates.h"
#include "workflow/factorial/model.h"
#include "workflow/factorial/stages.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static bool is_blocking_disabled(const Call *call)
{
    return strcmp(option_get_text(call, "block", ""), "none") == 0;
}

static bool parse_value(const char *word, double *value)
{
    *value = NAN;
    return strcasecmp(word, "NA") == 0 || strcmp(word, "-") == 0 || text_parse_number(word, value);
}

static bool require_value(const char *word, double *value, Error *error)
{
    return parse_value(word, value) ||
           FAIL(error, "'%.60s' is not a number; a lost run is written NA", word);
}

/* Sets the values of `rows` from one word per row: a value for each response, between commas. */
static bool parse_values(Call *call, const char *const *words, FactorialRows *rows)
{
    const size_t count = factorial_count_responses(&call->study->factorial);
    double *values = NEW(call->scratch, double, rows->runs.count),
           *all = NEW(call->scratch, double, rows->runs.count * count);
    const double **row_values = NEW(call->scratch, const double *, rows->runs.count);
    for (size_t r = 0; r < rows->runs.count; r++, all += count) {
        size_t field_count;
        char **fields = text_split(call->scratch, words[r], count > 1 ? "," : "", &field_count);
        if (field_count != count)
            return FAIL(call->error,
                        "'%.60s' needs a value for each of the %zu responses, between commas, with "
                        "NA for one that is missing",
                        words[r], count);
        row_values[r] = all;
        for (size_t k = 0; k < count; k++) {
            if (!require_value(fields[k], &all[k], call->error))
                return false;
            values[r] = k && !isnan(values[r]) ? values[r] : all[k];
        }
    }
    rows->values = values;
    rows->response_values = count > 1 ? row_values : nullptr;
    return true;
}

static const char *format_values(Pool *pool, const FactorialStudy *study, const FactorialRows *rows,
                                 size_t index)
{
    const double *values =
        rows->response_values ? rows->response_values[index] : &rows->values[index];
    StringBuffer text = {.pool = pool};
    for (size_t k = 0; k < factorial_count_responses(study); k++)
        buffer_append_item(&text, ",",
                           isnan(values[k]) ? "NA" : format_number_exact(values[k]).text);
    return text.bytes;
}

static bool parse_ordered_values(Call *call, FactorialRows *rows)
{
    if (!get_pending_rows(call, rows))
        return false;
    if (call->word_count != rows->runs.count)
        return FAIL(call->error,
                    "the design has %zu runs, but there are %zu values; give one for each, in the "
                    "order of `show design`, with NA for a lost run",
                    rows->runs.count, call->word_count);
    return parse_values(call, call->words, rows);
}

/* Parses option `name` as one item for all `count` rows, or one per row. *items is nullptr if it is
 * absent. */
static bool parse_list_option(Call *call, const char *name, size_t count, const char *const **items)
{
    const char *text = option_get_text(call, name, nullptr);
    size_t found = 0;
    char **tokens = text ? text_split(call->scratch, text, ",", &found) : nullptr;
    const char **all = text ? NEW(call->scratch, const char *, count) : nullptr;
    if (text && found != 1 && found != count)
        return FAIL(call->error, "%s= needs one item, or one for each of the %zu runs", name,
                    count);
    for (size_t r = 0; text && r < count; r++)
        all[r] = tokens[found == 1 ? 0 : r];
    *items = all;
    return true;
}

static bool read_blocks_and_numbers(Call *call, FactorialRows *rows)
{
    const size_t count = rows->runs.count;
    const char *const *texts;
    if (!parse_list_option(call, "block", count, &rows->blocks) ||
        !parse_list_option(call, "plot", count, &rows->plots) ||
        !parse_list_option(call, "numbers", count, &texts))
        return false;
    if (is_blocking_disabled(call))
        rows->blocks = nullptr;
    if (strcmp(option_get_text(call, "plot", ""), "none") == 0)
        rows->plots = nullptr;
    uint32_t *numbers = texts ? NEW(call->scratch, uint32_t, count) : nullptr;
    for (size_t r = 0; texts && r < count; r++)
        if (!parse_run_number(texts[r], &numbers[r]))
            return FAIL(call->error, "'%.60s' is not a run number", texts[r]);
    rows->numbers = numbers;
    return true;
}

static bool parse_run_value_pairs(Call *call, FactorialRows *rows)
{
    const Factors factors = call->study->factorial.factors;
    const size_t count = call->word_count, run_size = factors_get_run_size(factors);
    uint8_t *levels = NEW(call->scratch, uint8_t, count * run_size);
    const char **values = NEW(call->scratch, const char *, count);
    for (size_t r = 0; r < count; r++) {
        char *run = pool_copy_string(call->scratch, call->words[r]), *colon = strrchr(run, ':');
        if (!colon)
            return FAIL(call->error, "'%.60s' is not of the form RUN:VALUE", run);
        *colon = '\0';
        if (!parse_run(call->scratch, factors, run, levels + r * run_size, call->error))
            return false;
        values[r] = colon + 1;
    }
    *rows = (FactorialRows){.runs = {count, levels}};
    return parse_values(call, values, rows) && read_blocks_and_numbers(call, rows);
}

static bool parse_row_options(Call *call, FactorialRows *rows)
{
    const FactorialStudy *study = &call->study->factorial;
    const char *response = factorial_get_response_name(call->scratch, study);
    uint8_t *run = NEW(call->scratch, uint8_t, study->layout->run_size);
    size_t named_count;
    const char *texts[MAX_RESPONSES];
    Call levels = split_response_options(call, texts);
    if (!parse_run_options(&levels, nullptr, run, &named_count))
        return false;
    StringBuffer text = {.pool = call->scratch};
    for (size_t k = 0; k < factorial_count_responses(study); k++)
        buffer_append_item(&text, ",", texts[k] && *texts[k] ? texts[k] : "NA");
    if (named_count < study->factors.count || levels.option_count == call->option_count)
        return FAIL(call->error,
                    "`observe` needs a file, a value for each run of the design, or "
                    "one run: the level of every factor and %s=VALUE",
                    response);
    *rows = (FactorialRows){.runs = {1, run}};
    return parse_values(call, (const char *[]){text.bytes}, rows) &&
           read_blocks_and_numbers(call, rows);
}

/* Formats `rows` as an inline command for the script, as a sheet file is often overwritten. Returns
 * `line` if they cannot be inlined. */
static const char *format_inline_observe(Call *call, const FactorialRows *rows, RepeatPolicy policy,
                                         const char *line)
{
    Pool *pool = call->scratch;
    const FactorialStudy *study = &call->study->factorial;
    const size_t run_size = study->layout->run_size, count = rows->runs.count;
    if (count * (run_size + 50 + 25 * study->response_count) > 500000 ||
        has_incomplete_run(study->factors, rows->runs))
        return line;
    StringBuffer text = {.pool = pool}, numbers = {.pool = pool}, blocks = {.pool = pool};
    buffer_append_format(&text, "observe");
    for (size_t r = 0; r < count; r++) {
        buffer_append_format(
            &text, " %s:%s",
            format_run_word(pool, study->factors, rows->runs.levels + r * run_size),
            format_values(pool, study, rows, r));
        if (rows->numbers)
            buffer_append_format(&numbers, "%s%u", r ? "," : " numbers=", rows->numbers[r]);
        if (rows->blocks && (strchr(rows->blocks[r], ',') || !*rows->blocks[r] ||
                             strcmp(rows->blocks[r], "none") == 0))
            return line;
        if (rows->blocks)
            buffer_append_format(&blocks, "%s%s",
                                 r ? "," : " block=", command_quote(pool, rows->blocks[r]));
    }
    for (size_t r = 0; rows->plots && r < count; r++) {
        const char *plot = rows->plots[r];
        if (!plot || strchr(plot, ',') || strcmp(plot, "none") == 0)
            return line;
        buffer_append_format(&blocks, "%s%s", r ? "," : " plot=", command_quote(pool, plot));
    }
    if (is_blocking_disabled(call))
        buffer_append_format(&blocks, " block=none");
    static const char *const policies[] = {[REPEATS_AUTO] = "",
                                           [REPEATS_NEW] = " again=yes",
                                           [REPEATS_CORRECTED] = " corrections=yes"};
    buffer_append_format(
        &text, "%s%s from=%s%s", buffer_get_string(&numbers), buffer_get_string(&blocks),
        command_quote(pool, option_get_text(call, "from", call->words[0])), policies[policy]);
    if (study->response && !study->response_count)
        buffer_append_format(&text, " response=%s", command_quote(pool, study->response));
    return text.bytes;
}

/* Whether `word` is VALUE or RUN:VALUE, or starts with one of them and a comma. */
static bool is_typed_result(const Call *call, const char *word)
{
    const char *text = strchr(word, ':') ? strrchr(word, ':') + 1 : word;
    size_t count;
    double value;
    return parse_value(text_split(call->scratch, text,
                                  call->study->factorial.response_count ? "," : "", &count)[0],
                       &value);
}

static bool read_rows(Call *call, FactorialRows *rows, bool *from_file)
{
    *from_file = false;
    if (!call->word_count)
        return parse_row_options(call, rows);
    if (!reject_factor_options(call))
        return false;
    const char *first = call->words[0];
    const bool is_inline = is_typed_result(call, first);
    *from_file = call->word_count == 1 && (!is_inline || access(first, F_OK) == 0);
    if (*from_file)
        return factorial_read_sheet(call, first, rows);
    const char *response = option_get_text(call, "response", nullptr);
    if (response && !call->study->factorial.response)
        call_edit_study(call)->factorial.response = pool_copy_string(call->study_pool, response);
    return (strchr(first, ':') ? parse_run_value_pairs : parse_ordered_values)(call, rows);
}

/* A planned run is accepted even if the region has changed since. */
static bool check_rows_in_region(Call *call, const FactorialRows *rows, const char *source)
{
    const FactorialStudy *study = &call->study->factorial;
    for (size_t r = 0; study->layout->region && r < rows->runs.count; r++) {
        const uint8_t *run = model_get_run(study->layout, rows->runs, r);
        if (isnan(rows->values[r]) || factors_check_run(study->factors, run, true, call->error) ||
            designs_contain_levels(study, run))
            continue;
        error_add_prefix(call->error, "%s, run %zu", source,
                         rows->numbers && rows->numbers[r] ? rows->numbers[r] : r + 1);
        return false;
    }
    return true;
}

/* Fails if a response has a value outside the domain of its transform. */
static bool check_transforms(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    for (size_t k = 0; k < study->response_count; k++)
        if (!get_transformed_data(call->scratch, factorial_view_response(call->scratch, study, k),
                                  &(Observations){}, call->error)) {
            error_add_prefix(call->error, "response %s", factorial_get_response(study, k).name);
            return false;
        }
    return true;
}

bool factorial_observe_rows(Call *call, const FactorialRows *rows, const char *source)
{
    size_t filled = 0;
    for (size_t r = 0; r < rows->runs.count; r++)
        filled += !isnan(rows->values[r]);
    if (!filled)
        return FAIL(call->error, "%s has no results: fill in its values first", source);
    const EffectPosterior *posterior =
        check_rows_in_region(call, rows, source) ? call_get_posterior(call) : nullptr;
    if (!posterior)
        return false;
    const bool comparable = posterior->noise.source <= NOISE_LENTH && posterior->fit->count;
    const double sd_before = comparable ? posterior_compute_rms_sd(posterior) : NAN;
    if (!call->study->factorial.design && !call->study->factorial.pending.count)
        warn_about_axial_runs(call, rows->runs, true);
    FactorialRows resolved = *rows;
    size_t missing_count;
    if (!resolve_observed_rows(call, &resolved, !is_blocking_disabled(call), &missing_count) ||
        !factorial_add_shared_stage(call->study_pool, &call_edit_study(call)->factorial, &resolved,
                                    source, call->error) ||
        !check_transforms(call) || !(posterior = call_get_posterior(call)))
        return false;
    factorial_report_last_stage(call, posterior, sd_before, missing_count);
    return true;
}

static bool run_observe(Call *call)
{
    FactorialRows rows;
    bool from_file;
    const bool again = option_get_bool(call, "again", false),
               corrected = option_get_bool(call, "corrections", false);
    if (again && corrected)
        return FAIL(call->error, "again=yes and corrections=yes contradict each other");
    const size_t response_count = call->study->factorial.response_count;
    const bool had_source = call->study->factorial.data.source.options;
    if (!require_factors(&call->study->factorial, call->error) ||
        !read_rows(call, &rows, &from_file))
        return false;
    const RepeatPolicy policy = again ? REPEATS_NEW : corrected ? REPEATS_CORRECTED : REPEATS_AUTO;
    const char *file_name = option_get_text(call, "from", from_file ? call->words[0] : nullptr);
    SheetComparison comparison;
    if (rows.response_values
            ? !factorial_observe_responses(call, &rows, file_name, policy, &comparison)
            : !compare_sheet(call->scratch, &call->study->factorial, &rows, file_name, policy,
                             &comparison, call->error))
        return false;
    const size_t correction_count = comparison.correction_count,
                 added_count = comparison.added.runs.count;
    /* A file that the study remembers stays in the script, as for `load`. */
    if (from_file && response_count == call->study->factorial.response_count &&
        (had_source || !call->study->factorial.data.source.options)) {
        const bool is_all_new = added_count == rows.runs.count && !comparison.late_count;
        call->script_line = format_inline_observe(call, &rows, is_all_new ? REPEATS_NEW : policy,
                                                  call->script_line);
    }
    if (correction_count && !rows.response_values &&
        !factorial_commit_corrections(call, comparison.corrections, correction_count))
        return false;
    if (correction_count && !added_count) {
        result_add_count(call->result, "stage", nullptr, call->study->factorial.stage_count);
        result_add_count(call->result, "added", nullptr, 0);
        result_add_count(call->result, "observations", nullptr,
                         call->study->factorial.data.runs.count);
    } else if (!rows.response_values &&
               !factorial_observe_rows(call, &comparison.added, file_name ? file_name : "typed")) {
        return false;
    }
    report_count(call->result, "Took", comparison.late_count, "late result",
                 comparison.late_count == 1 ? " for a run that had been counted as lost"
                                            : " for runs that had been counted as lost");
    report_count(call->result, "Passed over", comparison.unchanged_count, "result",
                 " that the study held already");
    report_count(call->result, "Passed over", comparison.superseded_count, "result",
                 " that had been corrected or excluded since");
    report_count(call->result, "Kept the value of", comparison.blank_count, "run",
                 " left empty here; `exclude` leaves a run out");
    factorial_report_correction_counts(call);
    return true;
}

static const Option observe_options[] = {
    {"response", VALUE_COLUMN, "the column of results; or several, between commas", nullptr},
    {"block", VALUE_COLUMN, "the column of blocks, or none; for typed runs, their blocks", nullptr},
    {"plot", VALUE_COLUMN, "the column of whole plots; for typed runs, their whole plots", nullptr},
    {"again", VALUE_BOOL, "add the results as new, even if they repeat earlier runs", nullptr},
    {"corrections", VALUE_BOOL, "take an ambiguous sheet as corrections", nullptr},
    {"numbers", VALUE_TEXT, "the sheet's numbers of typed runs, between commas", nullptr},
    {"from", VALUE_TEXT, "where typed results came from, for show stages", nullptr},
    {},
};

const Command factorial_observe_command = {
    .name = "observe",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DATA,
    .syntax = {"FILE|VALUE...|RUN:VALUE...", 0, UNLIMITED, .kind = VALUE_FILE},
    .summary = "add results as the next stage",
    .details = "Takes a filled-in run sheet, or any table with the factors and the response. Or "
               "type a value for each run in the order of show design; or runs with their values, "
               "as 0,high:5.2; or one run, as A=0 B=high y=5.2. An empty cell or NA is a lost run. "
               "If a sheet comes again, its late results are added, each to its own block, and its "
               "changed values or levels are applied as corrections.",
    .example = "model factorial; factors A:2 B:2; design runs=6; observe 4.1 5.0 NA 7.2 4.4 6.9",
    .options = observe_options,
    .shared_options = table_options,
    .any_options = true,
    .run = run_observe,
};

static bool run_show_stages(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    static const char *const columns[] = {"stage",    "runs",          "lost",
                                          "noise sd", "prediction sd", "source"};
    Observations sample;
    ResultTable *table = result_add_table(call->result, "stages", columns,
                                          study->stage_count ? COUNT_OF(columns) : 0, 0);
    if (!get_transformed_data(call->scratch, study, &sample, call->error) ||
        !add_stage_rows(call, table, sample))
        return false;
    const bool is_issued = study->design && study->design->numbers;
    const size_t pending_count =
        designs_count_runs(study->pending) + (is_issued ? study->design->runs.count : 0);
    report_pending(call, study->stage_count, pending_count, "run");
    factorial_report_correction_counts(call);
    result_explain(call->result,
                   "Each line is the fit to all runs up to that stage. The prediction "
                   "sd is the square root of I.");
    return true;
}

const Command factorial_show_stages_command = {
    .name = "show stages",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_STUDY,
    .summary = "what each stage added, and the precision after it",
    .example = "model factorial; load reactor; show stages",
    .run = run_show_stages,
};
