#include "io/import/factorial_kinds.h"

#include "base/hash.h"
#include "study/factorial_region.h"

#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

/* The distinct values of a column, ascending. */
typedef struct {
    size_t count, row_count; /* the latter without missing cells */
    double *values;
    size_t *frequencies;
    double centre; /* the value nearest to the mean */
} ValueTable;

static ValueTable tabulate_values(Pool *pool, const double *values, size_t row_count)
{
    ValueTable table = {};
    InternTable index = {.pool = pool};
    size_t *frequencies = NEW(pool, size_t, row_count);
    double *distinct = NEW(pool, double, row_count + 1), sum = 0;
    for (size_t r = 0; r < row_count; r++) {
        if (isnan(values[r]))
            continue;
        distinct[index.count] = values[r] + 0.0;
        frequencies[intern_add(&index, &distinct[index.count], sizeof *distinct)]++;
        sum += values[r];
        table.row_count++;
    }
    table.count = index.count;
    size_t *order = NEW(pool, size_t, table.count);
    gsl_sort_index(order, distinct, 1, table.count);
    table.values = NEW(pool, double, table.count + 1);
    table.frequencies = NEW(pool, size_t, table.count);
    const double mean = sum / (double)MAX(table.row_count, 1);
    for (size_t i = 0; i < table.count; i++) {
        table.values[i] = distinct[order[i]];
        table.frequencies[i] = frequencies[order[i]];
        if (!i || fabs(table.values[i] - mean) < fabs(table.centre - mean))
            table.centre = table.values[i];
    }
    return table;
}

static bool is_undecided(const FactorColumn *column)
{
    return column->values && !column->is_fixed && column->range.kind == FACTOR_CATEGORICAL;
}

static void set_kind(FactorColumn *column, FactorKind kind, const char *reason)
{
    if (is_undecided(column)) {
        column->range.kind = kind;
        column->reason = reason;
    }
}

/* Whether four fifths of the complete `sums` are `total`. */
static bool do_sums_match_total(const double *sums, size_t count, double total)
{
    size_t match_count = 0, complete_count = 0;
    for (size_t r = 0; r < count; r++) {
        complete_count += !isnan(sums[r]);
        match_count += fabs(sums[r] - total) <= MIXTURE_SUM_TOLERANCE * total;
    }
    return match_count > 2 && 5 * match_count >= 4 * complete_count;
}

/* Looks for adjacent columns that sum to 1 or 100. Some must be a blend, as indicator columns sum
 * to 1 too. */
static void find_mixture(FactorColumnSet *columns, const ValueTable *tables)
{
    SCOPED_POOL(pool);
    double *sums = NEW(pool, double, columns->row_count);
    for (size_t first = 0; first < columns->count; first++) {
        size_t end = 0;
        double min_sum = 0;
        bool has_blend = false;
        for (size_t c = first; c < columns->count && is_undecided(&columns->items[c]) &&
                               tables[c].count > 1 && tables[c].values[0] >= 0;
             c++) {
            has_blend |= tables[c].count > 2;
            if ((min_sum += tables[c].centre) > 200)
                break;
            for (size_t r = 0; r < columns->row_count; r++)
                sums[r] = (c > first ? sums[r] : 0) + columns->items[c].values[r];
            for (int total = 1; c > first && has_blend && total <= 100; total *= 100)
                if (do_sums_match_total(sums, columns->row_count, total)) {
                    end = c + 1;
                    columns->mixture_total = total;
                }
        }
        for (size_t c = first; c < end; c++)
            set_kind(&columns->items[c], FACTOR_COMPONENT, "their sum is constant");
        if (end)
            return;
    }
}

/* 1 or 100 if the median sum is near it, otherwise that median. */
static double estimate_mixture_total(const FactorColumnSet *columns)
{
    SCOPED_POOL(pool);
    double *sums = NEW(pool, double, columns->row_count + 1);
    size_t count = 0;
    for (size_t r = 0; r < columns->row_count; r++) {
        sums[count] = 0;
        for (size_t c = 0; c < columns->count; c++)
            if (columns->items[c].values && columns->items[c].range.kind == FACTOR_COMPONENT)
                sums[count] += columns->items[c].values[r];
        count += !isnan(sums[count]);
    }
    gsl_sort(sums, 1, count);
    const double median = count ? sums[count / 2] : 0;
    for (int total = 1; total <= 100; total *= 100)
        if (fabs(median - total) <= MIXTURE_SUM_TOLERANCE * total)
            return total;
    return range_round_setting((FactorRange){.high = 2 * median}, median);
}

/* The columns that could belong to a design with a centre, and its runs by the number of those
 * columns that are off centre. */
typedef struct {
    size_t count, columns[MAX_FACTORS];
    size_t run_counts[MAX_FACTORS + 1];
} CentredLayout;

/* NOT_FOUND if a cell is missing. */
static size_t count_off_centre(const FactorColumnSet *columns, const ValueTable *tables,
                               const CentredLayout *layout, size_t row)
{
    size_t count = 0;
    for (const size_t *c = layout->columns; c < layout->columns + layout->count; c++) {
        const double *values = columns->items[*c].values;
        if (!values || isnan(values[row]))
            return NOT_FOUND;
        count += values[row] != tables[*c].centre;
    }
    return count;
}

static CentredLayout find_centred_layout(const FactorColumnSet *columns, const ValueTable *tables)
{
    CentredLayout layout = {};
    for (size_t c = 0; c < columns->count; c++) {
        const ValueTable *table = &tables[c];
        if ((is_undecided(&columns->items[c]) ||
             columns->items[c].range.kind == FACTOR_CONTINUOUS) &&
            table->count >= 3 && table->count <= 5 && table->centre > table->values[0] &&
            table->centre < table->values[table->count - 1])
            layout.columns[layout.count++] = c;
    }
    for (size_t r = 0; layout.count && r < columns->row_count; r++) {
        const size_t count = count_off_centre(columns, tables, &layout, r);
        if (count != NOT_FOUND)
            layout.run_counts[count]++;
    }
    return layout;
}

/* Whether the runs are only corners, axial points and centre points. */
static bool is_composite(const CentredLayout *layout)
{
    for (size_t i = 2; i < layout->count; i++)
        if (layout->run_counts[i])
            return false;
    return layout->count > 1 && layout->run_counts[layout->count];
}

/* Any two factors pass is_composite, so this tells a composite design from a two-way layout. */
static bool is_two_factor_composite(const FactorColumnSet *columns, const ValueTable *tables,
                                    const CentredLayout *layout)
{
    SCOPED_POOL(pool);
    InternTable cells = {.pool = pool};
    double *keys = NEW(pool, double, 2 * 26);
    size_t frequencies[26] = {}, max_frequency = 0;
    for (size_t r = 0; r < columns->row_count; r++) {
        const size_t count = count_off_centre(columns, tables, layout, r);
        double *key = keys + 2 * cells.count;
        for (size_t i = 0; i < 2; i++)
            key[i] = columns->items[layout->columns[i]].values[r] + 0.0;
        if (count && count != NOT_FOUND) {
            const size_t frequency = ++frequencies[intern_add(&cells, key, 2 * sizeof *key)];
            max_frequency = MAX(max_frequency, frequency);
        }
    }
    const bool has_outer_axial =
        tables[layout->columns[0]].count > 3 && tables[layout->columns[1]].count > 3;
    return cells.count <= 8 && (has_outer_axial || !layout->run_counts[1] ||
                                layout->run_counts[0] >= 2 * max_frequency);
}

static bool is_balanced(const ValueTable *tables, const CentredLayout *layout)
{
    for (const size_t *c = layout->columns; c < layout->columns + layout->count; c++)
        for (size_t i = 0; i < tables[*c].count; i++)
            for (size_t j = 0; j < i; j++)
                if (tables[*c].frequencies[i] > tables[*c].frequencies[j] + 1 ||
                    tables[*c].frequencies[j] > tables[*c].frequencies[i] + 1)
                    return false;
    return true;
}

/* Recognises a two-level design with centre points, and central composite, Box-Behnken and
 * definitive screening designs, but no full factorial or orthogonal array. */
static bool has_centre_points(const FactorColumnSet *columns, const ValueTable *tables,
                              const CentredLayout *layout)
{
    const size_t k = layout->count;
    if (k < 2)
        return false;
    if (k == 2)
        return is_composite(layout) && is_two_factor_composite(columns, tables, layout);
    if (!layout->run_counts[0])
        return is_composite(layout) && layout->run_counts[1] > k;
    size_t shell_count = 0;
    for (size_t i = 1; i <= k; i++)
        shell_count += layout->run_counts[i] > 0;
    const bool is_screening =
        k > 3 && shell_count == 2 && layout->run_counts[k] && layout->run_counts[k - 1];
    return is_composite(layout) ||
           ((shell_count == 1 || is_screening) && !is_balanced(tables, layout));
}

/* Nearly consecutive integers are labels, such as those of varieties or rows. */
static bool is_index(const ValueTable *table)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->values[i] != round(table->values[i]))
            return false;
    return table->values[0] >= 0 &&
           table->values[table->count - 1] - table->values[0] < 1.25 * (double)table->count;
}

/* Whether the values lie in two to five tight clusters, as readings of nominal settings do. */
static bool is_clustered(const ValueTable *table)
{
    const double width = table->values[table->count - 1] - table->values[0];
    size_t gap_count = 0;
    double gap_sum = 0;
    for (size_t i = 1; i < table->count; i++) {
        const double gap = table->values[i] - table->values[i - 1];
        gap_count += gap > 0.1 * width;
        gap_sum += gap > 0.1 * width ? gap : 0;
    }
    return gap_count && gap_count < 5 && 2 * (gap_count + 1) <= table->row_count &&
           gap_sum > 0.8 * width;
}

static bool has_measured_settings(const FactorColumn *column, const ValueTable *table)
{
    size_t singleton_count = 0;
    for (size_t i = 0; i < table->count; i++)
        singleton_count += table->frequencies[i] == 1;
    if (table->count < 4 || (table->count <= MAX_LEVELS && singleton_count < 2) || is_index(table))
        return false;
    return !column->may_be_response || is_clustered(table);
}

/* The limits are the extreme values; in a composite design, those of its corners. */
static void set_limits(FactorColumnSet *columns, const ValueTable *tables,
                       const CentredLayout *layout)
{
    for (size_t c = 0; c < columns->count; c++)
        if (columns->items[c].range.kind != FACTOR_CATEGORICAL && tables[c].count) {
            columns->items[c].range.low = tables[c].values[0];
            columns->items[c].range.high = tables[c].values[tables[c].count - 1];
        }
    bool has_outer_axial = is_composite(layout);
    for (size_t i = 0; i < layout->count; i++)
        has_outer_axial &= tables[layout->columns[i]].count > 3;
    for (size_t i = 0; has_outer_axial && i < layout->count; i++) {
        FactorColumn *column = &columns->items[layout->columns[i]];
        double low = INFINITY, high = -INFINITY;
        for (size_t r = 0; r < columns->row_count; r++)
            if (count_off_centre(columns, tables, layout, r) == layout->count) {
                low = fmin(low, column->values[r]);
                high = fmax(high, column->values[r]);
            }
        const double centre = tables[layout->columns[i]].centre;
        if (column->range.kind == FACTOR_CONTINUOUS && low < centre && centre < high) {
            column->range.low = low;
            column->range.high = high;
        }
    }
}

void infer_factor_kinds(FactorColumnSet *columns)
{
    SCOPED_POOL(pool);
    ValueTable *tables = NEW(pool, ValueTable, columns->count);
    bool has_components = false;
    for (size_t c = 0; c < columns->count; c++) {
        if (columns->items[c].values)
            tables[c] = tabulate_values(pool, columns->items[c].values, columns->row_count);
        has_components |= columns->items[c].range.kind == FACTOR_COMPONENT;
    }
    if (!has_components)
        find_mixture(columns, tables);
    else if (!(columns->mixture_total > 0))
        columns->mixture_total = estimate_mixture_total(columns);
    const CentredLayout layout = find_centred_layout(columns, tables);
    const bool is_centred = has_centre_points(columns, tables, &layout);
    for (size_t i = 0; is_centred && i < layout.count; i++)
        set_kind(&columns->items[layout.columns[i]], FACTOR_CONTINUOUS,
                 "the design has centre or axial points");
    for (size_t c = 0; c < columns->count; c++)
        if (has_measured_settings(&columns->items[c], &tables[c]))
            set_kind(&columns->items[c], FACTOR_CONTINUOUS, "few settings are repeated");
    set_limits(columns, tables, &layout);
}
