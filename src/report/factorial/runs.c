#include "report/factorial/runs.h"

#include "study/factorial_plots.h"

#include <string.h>

static constexpr size_t COMPACT_FACTOR_THRESHOLD = 12;
static constexpr int DIGIT_GROUP_SIZE = 10;

const char **get_run_column_names(Pool *pool, const FactorialStudy *study, const char *before,
                                  const char *after, size_t *count)
{
    size_t leading, trailing;
    char **first = text_split(pool, before, " ", &leading);
    char **last = text_split(pool, after, " ", &trailing);
    const char **names = NEW(pool, const char *, leading + study->factors.count + trailing);
    *count = 0;
    for (size_t i = 0; *before && i < leading; i++)
        names[(*count)++] = factorial_get_column_name(pool, study, first[i]);
    for (size_t f = 0; f < study->factors.count; f++)
        names[(*count)++] = study->factors.items[f].name;
    for (size_t i = 0; *after && i < trailing; i++)
        names[(*count)++] = factorial_get_column_name(pool, study, last[i]);
    return names;
}

const char *format_leading_columns(Pool *pool, const char *before, bool has_blocks, bool has_plots)
{
    return pool_format(pool, "%s%s%s", before, has_blocks ? " block" : "",
                       has_plots ? " " PLOT_COLUMN_NAME : "");
}

ResultTable *add_runs_table(Call *call, const char *key, const char *before, const char *after,
                            size_t max_rows)
{
    size_t count;
    const char **names =
        get_run_column_names(call->scratch, &call->study->factorial, before, after, &count);
    return result_add_table(call->result, key, names, count, max_rows);
}

void cell_add_run(ResultTable *table, Factors factors, const uint8_t *run)
{
    for (size_t f = 0; f < factors.count; f++) {
        const FactorRange range = factors.items[f].range;
        if (range.kind != FACTOR_CATEGORICAL) {
            cell_add_exact(table, run[f] == ANY_LEVEL
                                      ? range_round_setting(range, (range.low + range.high) / 2)
                                      : run_get_setting(run, factors.count, f));
            continue;
        }
        const char *label = run[f] == ANY_LEVEL ? "any" : factors.items[f].labels[run[f]];
        double number;
        if (text_parse_number(label, &number) &&
            strcmp(format_number_exact(number).text, label) == 0)
            cell_add_exact(table, number);
        else
            cell_add_string(table, label);
    }
}

bool is_runs_table_too_wide(const Call *call)
{
    const Factors factors = call->study->factorial.factors;
    size_t total_width = strlen("  run  block");
    for (const Factor *factor = factors.items; factor < factors.items + factors.count; factor++) {
        size_t max_width = strlen(factor->name);
        for (size_t l = 0; l < factor->level_count; l++)
            max_width = MAX(max_width, strlen(factor->labels[l]));
        total_width += 2 + max_width;
    }
    return !factors_have_region(factors) && factors.count > COMPACT_FACTOR_THRESHOLD &&
           total_width > call->terminal_width;
}

ResultTable *add_digits_table(Call *call, const char *before, size_t max_rows)
{
    const Factors factors = call->study->factorial.factors;
    size_t count;
    char **names = text_split(call->scratch, before, " ", &count);
    names = pool_extend(call->scratch, names, count, 1, sizeof *names);
    names[count] = pool_format(call->scratch, "a digit for each of %s to %s", factors.items[0].name,
                               factors.items[factors.count - 1].name);
    return result_add_table(call->result, nullptr, (const char *const *)names, count + 1, max_rows);
}

void cell_add_digits(Pool *pool, ResultTable *table, const uint8_t *run, size_t factor_count)
{
    const char *digits = runs_encode_hex(pool, (Runs){1, run}, factor_count);
    StringBuffer spaced = {.pool = pool};
    for (size_t f = 0; f < factor_count; f += DIGIT_GROUP_SIZE)
        buffer_append_format(&spaced, "%s%.*s", f ? " " : "", DIGIT_GROUP_SIZE, digits + f);
    cell_add_string(table, spaced.bytes);
}

json_t *runs_to_json(Runs runs, const LinearModel *model)
{
    json_t *list = json_array();
    for (size_t r = 0; r < runs.count; r++) {
        const uint8_t *run = model_get_run(model, runs, r);
        json_t *row = json_array();
        for (size_t f = 0; f < model->factor_count; f++)
            json_array_append_new(
                row, model_get_factor_kind(model, f) == FACTOR_CATEGORICAL
                         ? json_integer(run[f])
                         : number_to_json(run_get_setting(run, model->factor_count, f)));
        json_array_append_new(list, row);
    }
    return list;
}

void csv_add_setting(CsvWriter *csv, Factors factors, const uint8_t *run, size_t factor)
{
    if (run[factor] == ANY_LEVEL)
        csv_add_text(csv, "");
    else if (factor_is_numeric(&factors.items[factor]))
        csv_add_number(csv, run_get_setting(run, factors.count, factor));
    else
        csv_add_text(csv, factors.items[factor].labels[run[factor]]);
}
