/* Infers the roles of a table's columns, and reads a new experiment from it. */
#include "io/import/factorial_columns.h"
#include "io/import/factorial_responses.h"
#include "io/import/plot_column.h"
#include "io/table/conventions.h"
#include "io/table/table_filter.h"
#include "study/factorial_region.h"

#include <math.h>
#include <string.h>

constexpr size_t SAMPLE_ROWS = 100;
constexpr size_t MIN_TYPICAL_REPLICATES = 3;

typedef struct {
    const Table *table;
    FactorialImportOptions options;
    size_t response, block, plot, run; /* the last three are NOT_FOUND if absent */
    size_t factor_count, *factors;
    const bool *comment_rows;  /* flags rows that are not runs */
    bool *is_named_factor;     /* per column, so that it is not taken for the response */
    ResponseColumns responses; /* among them `response` */
    bool *is_bookkeeping;      /* per column: has a role only if an option gives it one */
} FactorialColumns;

static bool is_factor(const FactorialColumns *roles, size_t column)
{
    for (size_t f = 0; f < roles->factor_count; f++)
        if (roles->factors[f] == column)
            return true;
    return false;
}

static bool is_unassigned(const FactorialColumns *roles, size_t column)
{
    for (size_t k = 0; k < roles->responses.count; k++)
        if (roles->responses.items[k] == column)
            return false;
    return column != roles->block && column != roles->plot && column != roles->run &&
           !is_factor(roles, column) && !roles->is_bookkeeping[column];
}

static bool assign_specified_factors(Call *call, FactorialColumns *roles)
{
    const char *list = roles->options.factors;
    size_t count = 0;
    char **names = list ? text_split(call->scratch, list, ",", &count) : nullptr;
    for (size_t i = 0; i < count; i++) {
        const size_t column = table_find_column(roles->table, names[i], call->error);
        if (column == NOT_FOUND)
            return false;
        if (is_factor(roles, column))
            return FAIL(call->error, "factors= cannot take '%.60s' once more", names[i]);
        roles->factors[roles->factor_count++] = column;
    }
    return true;
}

static bool find_block_column(Call *call, FactorialColumns *roles)
{
    const char *name = roles->options.block;
    const size_t headed = find_column_by_name(roles->table, "block");
    if (!name && !is_factor(roles, headed))
        roles->block = headed;
    if (!name || strcmp(name, "none") == 0)
        return true;
    roles->block = table_find_column(roles->table, name, call->error);
    return roles->block != NOT_FOUND &&
           (!is_factor(roles, roles->block) ||
            FAIL(call->error, "'%.60s' cannot be both a factor and the blocks", name));
}

static bool is_declared_factor(const Call *call, const Table *table, size_t column)
{
    const FactorialStudy *study = &call->study->factorial;
    return study->declared &&
           factor_find(study->factors, table->names[column], nullptr) != NOT_FOUND;
}

static bool find_plot_column(Call *call, FactorialColumns *roles)
{
    const char *name = roles->options.plot;
    if (name && strcmp(name, "none") == 0)
        return true;
    const size_t column =
        name ? table_find_column(roles->table, name, call->error) : find_plot_header(roles->table);
    if (column == NOT_FOUND)
        return !name;
    if (!is_unassigned(roles, column))
        return !name || FAIL(call->error, "'%.60s' cannot be the whole plots as well", name);
    if (name || !is_declared_factor(call, roles->table, column))
        roles->plot = column;
    return true;
}

/* Finds a column that groups the runs with some factor constant in each group. Takes it as the
 * whole plots if its header suggests that, and otherwise fails with a question. */
static bool check_grouping_columns(Call *call, FactorialColumns *roles)
{
    constexpr size_t MIN_FACTOR_GROUPS = 4;
    const Table *table = roles->table;
    size_t suspect = NOT_FOUND, constant = NOT_FOUND, suspect_group_count = 0;
    for (size_t c = 0; c < table->column_count; c++) {
        const bool is_default_factor = is_factor(roles, c) && !roles->options.factors &&
                                       !roles->is_named_factor[c] &&
                                       !is_declared_factor(call, table, c);
        if (!is_default_factor && !is_unassigned(roles, c))
            continue;
        const bool is_headed = is_ambiguous_plot_header(table->names[c]);
        size_t group_count;
        const size_t factor = find_constant_factor(
            table, c, is_headed || !is_default_factor ? roles->block : NOT_FOUND, roles->factors,
            roles->factor_count, &group_count);
        if (factor == NOT_FOUND)
            continue;
        if (is_headed) {
            size_t count = 0;
            for (size_t f = 0; f < roles->factor_count; f++)
                if (roles->factors[f] != c)
                    roles->factors[count++] = roles->factors[f];
            roles->factor_count = count;
            roles->plot = c;
            return true;
        }
        if (group_count > suspect_group_count &&
            (!is_default_factor || group_count >= MIN_FACTOR_GROUPS)) {
            suspect = c;
            constant = factor;
            suspect_group_count = group_count;
        }
    }
    return suspect == NOT_FOUND ||
           FAIL(call->error,
                "%s: column '%.60s' puts the runs in %zu groups, and '%.60s' is constant in each. "
                "Are these whole plots, with that factor set once for each group? If so add "
                "plot=%s; if the runs are independent, add plot=none",
                table->name, table->names[suspect], suspect_group_count, table->names[constant],
                command_quote(call->scratch, table->names[suspect]));
}

/* Tolerates a few non-numeric cells such as <0.5, so that parsing the response reports them. */
static bool is_mostly_numeric(const Table *table, size_t column)
{
    const size_t rows = MIN(table->row_count, SAMPLE_ROWS);
    size_t numbers = 0;
    for (size_t r = 0; r < rows; r++) {
        const char *text = table_get_text(table, r, column);
        const bool has_inner_hyphen = *text && strchr(text + 1, '-');
        numbers += !has_inner_hyphen && strpbrk(text, "0123456789") &&
                   !text[strspn(text, "0123456789+-.,")];
    }
    return 2 * numbers > rows || table_is_numeric(table, column);
}

/* The unassigned numeric column with the most distinct values; NOT_FOUND if that is ambiguous. */
static size_t find_most_distinct_column(const FactorialColumns *roles)
{
    const Table *table = roles->table;
    size_t best = NOT_FOUND, max_count = 0, second = 0;
    for (size_t c = 0; c < table->column_count; c++) {
        const size_t distinct_count =
            is_unassigned(roles, c) && !roles->is_named_factor[c] && is_mostly_numeric(table, c)
                ? count_distinct_values(table, c)
                : 0;
        second = distinct_count > max_count ? max_count
                 : distinct_count > second  ? distinct_count
                                            : second;
        if (distinct_count > max_count) {
            max_count = distinct_count;
            best = c;
        }
    }
    return max_count > second && second <= MAX_LEVELS ? best : NOT_FOUND;
}

/* Tries common response names first. A column y counts only if it is last, as it may be a factor
 * beside x and z. */
static size_t find_named_response(const FactorialColumns *roles)
{
    static const char *const response_names[] = {"response", "y", "value", "result"};
    for (size_t i = 0; i < COUNT_OF(response_names); i++) {
        const size_t column = find_column_by_name(roles->table, response_names[i]);
        if (column != NOT_FOUND && is_unassigned(roles, column) &&
            !roles->is_named_factor[column] &&
            (strcmp(response_names[i], "y") != 0 || column + 1 == roles->table->column_count))
            return column;
    }
    return NOT_FOUND;
}

/* Sets roles->response, or NOT_FOUND if it is ambiguous, and returns all responses. */
static ResponseColumns infer_responses(Call *call, FactorialColumns *roles)
{
    const Table *table = roles->table;
    bool *is_assigned = NEW(call->scratch, bool, table->column_count);
    for (size_t c = 0; c < table->column_count; c++)
        is_assigned[c] = !is_unassigned(roles, c) || roles->is_named_factor[c];
    const size_t named = find_named_response(roles);
    const ResponseColumns columns = named == NOT_FOUND || call->study->factorial.response_count
                                        ? infer_response_columns(call, table, is_assigned)
                                        : (ResponseColumns){};
    roles->response = named != NOT_FOUND ? named : find_most_distinct_column(roles);
    if (columns.count < 2)
        return (ResponseColumns){1, {roles->response}};
    /* The last column stays current if it is inferred alone, as those before may be covariates. */
    if (roles->response != columns.items[columns.count - 1])
        roles->response = columns.items[0];
    return columns;
}

static bool find_response_column(Call *call, FactorialColumns *roles)
{
    const Table *table = roles->table;
    const char *name = roles->options.response;
    if (!name)
        roles->responses = infer_responses(call, roles);
    else if (find_listed_columns(call, table, name, &roles->responses))
        roles->response = roles->responses.items[0];
    else
        return false;
    if (roles->response == NOT_FOUND)
        return FAIL(call->error,
                    "%s: it is not clear which column is the response; name it, as in "
                    "response=%s",
                    table->name,
                    command_quote(call->scratch, table->names[table->column_count - 1]));
    for (size_t k = 0; k < roles->responses.count; k++) {
        const size_t column = roles->responses.items[k];
        if (is_factor(roles, column) || column == roles->block || column == roles->plot)
            return FAIL(call->error, "'%.60s' cannot be the response as well",
                        table->names[column]);
        roles->run = roles->run == column ? NOT_FOUND : roles->run;
    }
    return true;
}

static void mark_bookkeeping_columns(Call *call, FactorialColumns *roles)
{
    const Table *table = roles->table;
    roles->is_bookkeeping = NEW(call->scratch, bool, table->column_count);
    for (size_t c = 0; c < table->column_count; c++)
        roles->is_bookkeeping[c] = table_get_convention(table, c)->kind == CONVENTION_BOOKKEEPING &&
                                   !roles->is_named_factor[c] &&
                                   !is_declared_factor(call, table, c);
}

static void report_bookkeeping_columns(Call *call, const FactorialColumns *roles)
{
    StringBuffer names = {.pool = call->scratch};
    const char *source = nullptr;
    for (size_t c = 0; c < roles->table->column_count; c++)
        if (roles->is_bookkeeping[c] && !is_factor(roles, c) && c != roles->block &&
            c != roles->response) {
            source = source ? source : table_get_convention(roles->table, c)->source;
            buffer_append_item(&names, ", ", roles->table->names[c]);
        }
    if (source)
        result_add_note(call->result, "%s convention: left out %s as bookkeeping.", source,
                        names.bytes);
}

static bool assign_roles(Call *call, FactorialColumns *roles)
{
    const Table *table = roles->table;
    roles->response = roles->block = roles->plot = roles->run = NOT_FOUND;
    roles->factors = NEW(call->scratch, size_t, table->column_count);
    roles->is_named_factor = NEW(call->scratch, bool, table->column_count);
    for (size_t c = 0; c < table->column_count; c++)
        roles->is_named_factor[c] = is_named_factor_column(call, table, roles->options, c);
    mark_bookkeeping_columns(call, roles);
    if (!assign_specified_factors(call, roles) || !find_block_column(call, roles) ||
        !find_plot_column(call, roles))
        return false;
    const size_t run = find_column_by_name(table, "run");
    roles->run = run != NOT_FOUND && is_unassigned(roles, run) ? run : NOT_FOUND;
    if (!find_response_column(call, roles))
        return false;
    bool *has_role = NEW(call->scratch, bool, table->column_count);
    for (size_t c = 0; c < table->column_count; c++)
        has_role[c] = !is_unassigned(roles, c) || roles->is_named_factor[c] ||
                      is_declared_factor(call, table, c);
    if (!check_kind_columns(table, has_role, call->error))
        return false;
    for (size_t c = 0; !roles->options.factors && c < table->column_count; c++)
        if (is_unassigned(roles, c) && c != find_column_by_name(table, "block") &&
            (c != find_plot_header(table) || is_declared_factor(call, table, c)))
            roles->factors[roles->factor_count++] = c;
    if (roles->factor_count > MAX_FACTORS)
        return factors_check((Factors){.count = roles->factor_count}, call->error);
    roles->comment_rows = find_comment_rows(call->scratch, table, roles->responses, roles->factors,
                                            roles->factor_count);
    return roles->options.plot || roles->plot != NOT_FOUND || check_grouping_columns(call, roles);
}

/* A declared factor keeps its levels if `column` contains no others. */
static bool read_factor(Call *call, const FactorialColumns *roles, size_t column, Factor *factor)
{
    const Table *table = roles->table;
    const FactorialStudy *study = &call->study->factorial;
    const size_t declared_index =
        study->declared ? factor_find(study->factors, table->names[column], nullptr) : NOT_FOUND;
    if (declared_index != NOT_FOUND) {
        *factor = study->factors.items[declared_index];
        if (factor_is_numeric(factor) || read_level_column(table, column, roles->comment_rows,
                                                           factor, &(uint8_t){}, 0, call->error))
            return true;
    }
    return read_factor_column(call->study_pool, table, column, roles->comment_rows, factor,
                              call->error);
}

/* Returns why an automatically selected column is not a factor, or nullptr if it is one. */
static const char *get_exclusion_reason(const Call *call, const FactorialColumns *roles,
                                        const Factor *factor)
{
    const FactorialStudy *study = &call->study->factorial;
    if (roles->options.factors)
        return nullptr;
    if (factor->level_count < 2)
        return factor->level_count ? "has only one level, so it has no effect to estimate"
                                   : "is empty";
    const bool declared =
        study->declared && factor_find(study->factors, factor->name, nullptr) != NOT_FOUND;
    return !declared && roles->factor_count > 1 && factor->level_count > 3 &&
                   factor->level_count == roles->table->row_count
               ? "differs in every row, like a label or another response; factors= can name it"
               : nullptr;
}

static bool read_factors(Call *call, FactorialColumns *roles, Factors *factors)
{
    const Table *table = roles->table;
    Factor *list = NEW(call->study_pool, Factor, roles->factor_count);
    size_t count = 0;
    double total;
    for (size_t f = 0; f < roles->factor_count; f++)
        if (!read_factor(call, roles, roles->factors[f], &list[f]))
            return false;
    if (!assign_factor_kinds(call, table, roles->options, roles->response, roles->factors,
                             roles->comment_rows, roles->factor_count, list, &total))
        return false;
    for (size_t f = 0; f < roles->factor_count; f++) {
        list[count] = list[f];
        if (list[f].level_count > MAX_LEVELS)
            return FAIL(call->error,
                        "%s: column '%s' has %zu different values, and a factor at most %d "
                        "levels; if it is no factor, name those that are with factors=A,B, and if "
                        "it is continuous, add continuous=%s",
                        table->name, list[f].name, list[f].level_count, MAX_LEVELS,
                        command_quote(call->scratch, list[f].name));
        const char *reason = get_exclusion_reason(call, roles, &list[count]);
        if (reason)
            result_warn(call->result, "Left out column '%s': it %s.", list[count].name, reason);
        else
            roles->factors[count++] = roles->factors[f];
    }
    roles->factor_count = count;
    *factors = (Factors){count, list, .mixture_total = total};
    if (!count)
        return FAIL(call->error, "%s has no column with two or more levels to be a factor",
                    table->name);
    if (factors_check(*factors, call->error) && factors_check_region(*factors, call->error))
        return true;
    error_add_prefix(call->error, "%s", table->name);
    return false;
}

/* Warns about a level that occurs once while all others are replicated: a probable entry error. */
static void warn_about_singleton_level(Call *call, const Table *table, Factors factors, Runs runs,
                                       size_t f)
{
    const size_t run_size = factors_get_run_size(factors);
    size_t counts[UINT8_MAX + 1] = {}, rows[UINT8_MAX + 1], rare_count = 0, singleton = NOT_FOUND;
    for (size_t r = 0; r < runs.count; r++) {
        const uint8_t level = runs.levels[r * run_size + f];
        counts[level]++;
        rows[level] = r;
    }
    const Factor *factor = &factors.items[f];
    for (size_t l = 0; l < factor->level_count; l++) {
        rare_count += counts[l] < MIN_TYPICAL_REPLICATES;
        singleton = counts[l] == 1 ? l : singleton;
    }
    if (singleton != NOT_FOUND && rare_count == 1 && factor->level_count > 2)
        result_warn(
            call->result,
            "Only line %zu has the level '%s' of '%s'. If that is a misspelling, correct the file.",
            table_get_line(table, rows[singleton]), factor->labels[singleton], factor->name);
}

/* Only a declared region can exclude a run; inferred ranges follow the data. */
static bool check_loaded_run(const Call *call, Factors factors, const uint8_t *run)
{
    const FactorialStudy *study = &call->study->factorial;
    if (!factors_check_mixture_sum(factors, run, call->error))
        return false;
    if (!study->declared)
        return true;
    const Factors declared = study->factors;
    uint8_t reordered[MAX_RUN_SIZE];
    memset(reordered, 0, compute_run_size(declared.count, true));
    for (size_t d = 0; d < declared.count; d++) {
        if (!factor_is_numeric(&declared.items[d]))
            continue;
        const size_t f = factor_find(factors, declared.items[d].name, nullptr);
        if (f == NOT_FOUND || factors.items[f].range.kind != declared.items[d].range.kind)
            return true;
        run_set_setting(reordered, declared.count, d, run_get_setting(run, factors.count, f));
    }
    return factors_check_run(declared, reordered, true, call->error);
}

static bool read_rows(Call *call, const FactorialColumns *roles, Factors factors,
                      FactorialRows *rows)
{
    const Table *table = roles->table;
    const size_t count = table->row_count, factor_count = factors.count,
                 run_size = factors_get_run_size(factors);
    FactorialRows measured = {};
    double *values = read_response_values(call, table, roles->responses, &measured);
    Runs runs;
    if (!values ||
        !read_runs_from_columns(call, table, factors, roles->factors, roles->comment_rows, &runs))
        return false;
    for (size_t f = 0; f < factor_count; f++)
        warn_about_singleton_level(call, table, factors, runs, f);
    const double **row_values =
        measured.response_values
            ? COPY(call->scratch, const double *, measured.response_values, count)
            : nullptr;
    size_t incomplete = 0, first = 0, kept = 0;
    for (size_t r = 0; r < count; r++) {
        if (!isnan(values[r]) && memchr(runs.levels + r * run_size, ANY_LEVEL, factor_count)) {
            first = incomplete++ ? first : r;
            if (row_values)
                row_values[r] = nullptr;
            values[r] = NAN;
        }
        if (!isnan(values[r]) && run_size > factor_count &&
            !check_loaded_run(call, factors, runs.levels + r * run_size))
            return table_locate_error(table, r, call->error);
        kept += !isnan(values[r]);
    }
    if (incomplete)
        result_warn(call->result, "Left out %zu row%s with a missing level, the first on line %zu.",
                    incomplete, get_plural_suffix(incomplete), table_get_line(table, first));
    *rows = (FactorialRows){
        runs, values, .response_values = row_values,
        .numbers = read_run_numbers(call->scratch, table, roles->run, roles->comment_rows)};
    if (!kept)
        return FAIL(call->error, "%s: no row has both its levels and a value of '%s'", table->name,
                    table->names[roles->response]);
    if (roles->block != NOT_FOUND &&
        !(rows->blocks =
              read_block_column(call->scratch, table, roles->block, values, call->error)))
        return false;
    if (roles->plot != NOT_FOUND &&
        !(rows->plots = read_plot_column(call->scratch, table, roles->plot, values, call->error)))
        return false;
    factorial_drop_rows(call->scratch, rows, run_size, roles->comment_rows);
    return true;
}

bool import_factorial_table(Call *call, const Table *table, FactorialImportOptions options,
                            FactorialImport *import)
{
    FactorialColumns roles = {.table = table, .options = options};
    if (!assign_roles(call, &roles) || !read_factors(call, &roles, &import->factors) ||
        !read_rows(call, &roles, import->factors, &import->rows))
        return false;
    report_bookkeeping_columns(call, &roles);
    bool *is_used = NEW(call->scratch, bool, table->column_count);
    for (size_t c = 0; c < table->column_count; c++)
        is_used[c] = !is_unassigned(&roles, c);
    import->unused_names = table_list_columns(call->scratch, table, is_used, SIZE_MAX);
    import->response_column = roles.response;
    import->responses = roles.responses;
    import->block_column = roles.block;
    import->plot_column = roles.plot;
    return true;
}
