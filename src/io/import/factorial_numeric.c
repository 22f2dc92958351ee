/* Reads the columns of continuous factors and mixture components. */
#include "io/import/factorial_columns.h"
#include "io/import/factorial_kinds.h"

#include <math.h>

static constexpr int KIND_COUNT = 3;

/* Indexed by FactorKind. */
static const char *const OPTION_NAMES[] = {"categorical", "continuous", "mixture"};

static const char *get_kind_option(FactorialImportOptions options, FactorKind kind)
{
    return (const char *[]){options.categorical, options.continuous, options.mixture}[kind];
}

static const Factor *find_declared_factor(const Call *call, const char *name)
{
    const FactorialStudy *study = &call->study->factorial;
    const size_t index = study->declared ? factor_find(study->factors, name, nullptr) : NOT_FOUND;
    return index == NOT_FOUND ? nullptr : &study->factors.items[index];
}

bool is_named_factor_column(const Call *call, const Table *table, FactorialImportOptions options,
                            size_t column)
{
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        const char *list = get_kind_option(options, kind);
        size_t count = 0;
        char **names = list ? text_split(call->scratch, list, ",", &count) : nullptr;
        for (size_t i = 0; i < count; i++)
            if (strcasecmp(names[i], table->names[column]) == 0)
                return true;
    }
    const Factor *declared = find_declared_factor(call, table->names[column]);
    return declared && factor_is_numeric(declared);
}

const double *read_setting_column(Pool *pool, const Table *table, size_t column,
                                  const bool *ignored, Error *error)
{
    double *settings = table_read_numbers(pool, table, column, error);
    if (!settings && ignored && memchr(ignored, true, table->row_count)) { /* a comment is text */
        settings = NEW(pool, double, table->row_count);
        for (size_t r = 0; r < table->row_count; r++)
            if (ignored[r] || table_is_missing(table, r, column))
                settings[r] = NAN;
            else if (!text_parse_number(table_get_text(table, r, column), &settings[r]))
                return nullptr;
    }
    for (size_t r = 0; settings && r < table->row_count; r++)
        if (ignored && ignored[r]) {
            settings[r] = NAN;
        } else if (fabs(settings[r]) > MAX_SETTING) {
            error_set(error, "the setting of '%s' exceeds %g in magnitude", table->names[column],
                      MAX_SETTING);
            table_locate_error(table, r, error);
            return nullptr;
        }
    return settings;
}

static bool apply_kind_option(Call *call, const Table *table, const char *list, FactorKind kind,
                              const size_t *columns, FactorColumnSet *set)
{
    size_t count = 0;
    char **names = list ? text_split(call->scratch, list, ",", &count) : nullptr;
    for (size_t i = 0; i < count; i++) {
        const size_t column = table_find_column(table, names[i], call->error);
        if (column == NOT_FOUND)
            return false;
        size_t f = 0;
        while (f < set->count && columns[f] != column)
            f++;
        if (f == set->count || set->items[f].is_fixed)
            return FAIL(call->error, "%s= names '%.60s', which is %s", OPTION_NAMES[kind], names[i],
                        f == set->count ? "not among the factors" : "given a kind twice");
        set->items[f] = (FactorColumn){.is_fixed = true, .range.kind = kind};
    }
    return true;
}

/* Whether `factor` has numbers for labels, which are not value labels of a statistics file. */
static bool has_numeric_labels(const Factor *factor)
{
    double number;
    for (size_t l = 0; factor->level_count <= MAX_LEVELS && l < factor->level_count; l++)
        if (!text_parse_number(factor->labels[l], &number))
            return false;
    return true;
}

/* Flags the columns of mostly distinct values that follow the response or lead up to it, unless all
 * columns do; and a first column that only increases. */
static void flag_possible_responses(const Table *table, size_t response, const size_t *columns,
                                    const Factor *factors, FactorColumnSet *set)
{
    size_t first = set->count;
    while (first &&
           (columns[first - 1] > response || 2 * factors[first - 1].level_count > table->row_count))
        first--;
    for (size_t f = first; f < set->count; f++)
        set->items[f].may_be_response =
            columns[0] < response ? first || columns[f] > response
                                  : 2 * factors[f].level_count > table->row_count &&
                                        2 * factors[set->count - 1].level_count <= table->row_count;
    const double *values = set->items[0].values;
    bool is_increasing = values && set->count > 1;
    for (size_t r = 1; is_increasing && r < set->row_count; r++)
        is_increasing = values[r] > values[r - 1];
    set->items[0].may_be_response |= is_increasing;
}

/* Names the columns that were inferred to be of `kind`, and the option that overrides that. */
static void report_inferred_kind(Call *call, const FactorColumnSet *set, const Factor *factors,
                                 FactorKind kind)
{
    StringBuffer names = {.pool = call->scratch};
    const char *reason = nullptr;
    for (size_t f = 0; f < set->count; f++) {
        const FactorColumn *column = &set->items[f];
        const size_t level_count = factors[f].level_count;
        if (column->is_fixed || !column->values || column->range.kind != kind ||
            (kind == FACTOR_CATEGORICAL &&
             (level_count < 3 || level_count > MAX_LEVELS || level_count == set->row_count)))
            continue;
        buffer_append_item(&names, ",", factors[f].name);
        reason = column->reason;
    }
    const char *list = names.length ? command_quote(call->scratch, names.bytes) : nullptr;
    if (list && kind == FACTOR_CATEGORICAL)
        result_add_note(call->result,
                        "Numbers are taken as categories; continuous=%s changes that.", list);
    else if (list)
        result_add_note(call->result, "Taken as %s, since %s; categorical=%s changes that.",
                        kind == FACTOR_COMPONENT ? "a mixture" : "continuous", reason, list);
}

/* Two levels are categories, and so are few levels in very many rows. */
static bool needs_inference(const Table *table, const Factor *factors, const FactorColumnSet *set)
{
    const size_t min_count = table->row_count > MAX_DESIGN_RUNS ? MAX_LEVELS + 1 : 3;
    for (size_t f = 0; f < set->count; f++)
        if (factors[f].level_count >= min_count || set->items[f].range.kind != FACTOR_CATEGORICAL)
            return true;
    return false;
}

bool assign_factor_kinds(Call *call, const Table *table, FactorialImportOptions options,
                         size_t response, const size_t *columns, const bool *ignored, size_t count,
                         Factor *factors, double *mixture_total)
{
    SCOPED_POOL(pool);
    FactorColumnSet set = {count, table->row_count, .items = NEW(pool, FactorColumn, count)};
    *mixture_total = 0;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (!apply_kind_option(call, table, get_kind_option(options, kind), kind, columns, &set))
            return false;
    for (size_t f = 0; f < count; f++) {
        FactorColumn *column = &set.items[f];
        const Factor *declared = find_declared_factor(call, factors[f].name);
        if (declared && declared->labels == factors[f].labels && !column->is_fixed)
            *column = (FactorColumn){.is_fixed = true, .range = declared->range};
        if (factors[f].range.kind == FACTOR_COMPONENT && column->range.kind == FACTOR_COMPONENT)
            set.mixture_total = call->study->factorial.factors.mixture_total;
        if (factor_is_numeric(&factors[f]) && column->range.kind == FACTOR_CATEGORICAL &&
            !read_factor_column(call->study_pool, table, columns[f], ignored, &factors[f],
                                call->error))
            return false;
    }
    if (!needs_inference(table, factors, &set))
        return true;
    for (size_t f = 0; f < count; f++) {
        const bool is_numeric = set.items[f].range.kind != FACTOR_CATEGORICAL;
        if (is_numeric || (!set.items[f].is_fixed && has_numeric_labels(&factors[f])))
            set.items[f].values =
                read_setting_column(pool, table, columns[f], ignored, call->error);
        if (is_numeric && !set.items[f].values)
            return false;
    }
    if (!options.factors)
        flag_possible_responses(table, response, columns, factors, &set);
    infer_factor_kinds(&set);
    for (int kind = KIND_COUNT; kind-- > 0;)
        report_inferred_kind(call, &set, factors, kind);
    for (size_t f = 0; f < count; f++)
        if (set.items[f].range.kind != factors[f].range.kind)
            factors[f] = make_numeric_factor(call->study_pool, factors[f].name, set.items[f].range);
    *mixture_total = set.mixture_total;
    return true;
}
