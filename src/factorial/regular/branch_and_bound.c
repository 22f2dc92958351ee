/* Branch and bound over generator matrices, up to a change of basis and permutation of exchangeable
 * factors.
 *
 * A column is the next unit vector or lies in the span of earlier columns; among exchangeable
 * factors, unit vectors come first. Other columns are tried in order of the words they add, and a
 * tried column is excluded for the rest of its class. */
#include "factorial/regular/partial_generator.h"

#include <stdlib.h>
#include <string.h>

/* The remaining symmetry of the coordinates, with one mask bit per coordinate. */
typedef struct {
    size_t rank;
    unsigned swappable_mask; /* coordinate can be swapped with the previous one */
    unsigned scalable_mask;  /* coordinate can be scaled */
} BasisSymmetry;

typedef struct {
    PartialGenerator *partial;
    WordTable table;
    double pattern[MAX_FACTORS];
    FieldVector *candidate_lists; /* candidate columns per depth */
    double work_limit;
    bool is_truncated;
} BranchAndBound;

static void search_subtree(BranchAndBound *search, size_t position, BasisSymmetry basis,
                           const FieldVector *candidates, size_t candidate_count);

static int compare_gains(const void *left, const void *right, void *context)
{
    const WordTable *table = context;
    const FieldVector a = *(const FieldVector *)left, b = *(const FieldVector *)right;
    const int order = compare_patterns(word_table_get_added_words(table, a),
                                       word_table_get_added_words(table, b), table->length_count);
    return order ? order : a - b;
}

/* Restricts `basis` to the stabiliser of `column`. Returns false if a symmetry maps `column` to a
 * smaller one. */
static bool stabilize_column(BasisSymmetry *basis, size_t q, size_t column)
{
    for (size_t i = 0, previous_digit = 0; i < basis->rank;
         i++, previous_digit = column % q, column /= q) {
        const size_t digit = column % q;
        const unsigned bit = 1U << i;
        if (((basis->swappable_mask & bit) && digit > previous_digit) ||
            ((basis->scalable_mask & bit) && digit > 1))
            return false;
        if (digit != previous_digit)
            basis->swappable_mask &= ~bit;
        if (digit)
            basis->scalable_mask &= ~bit;
    }
    return true;
}

static void try_column(BranchAndBound *search, size_t position, FieldVector column,
                       BasisSymmetry basis, const FieldVector *candidates, size_t candidate_count)
{
    PartialGenerator *partial = search->partial;
    WordTable *table = &search->table;
    const size_t factor = partial->order[position];
    pattern_add(search->pattern, 1, word_table_get_added_words(table, column), table->length_count);
    partial_assign_column(partial, table, factor, column);
    search_subtree(search, position + 1, basis,
                   partial->class_end[position] > position + 1 ? candidates : nullptr,
                   candidate_count);
    partial_unassign_column(partial, table, factor);
    pattern_add(search->pattern, -1, word_table_get_added_words(table, column),
                table->length_count);
}

/* Pruning test. Word counts are monotone, so the current gains of `columns` bound the final pattern
 * from below. */
static bool can_improve(const BranchAndBound *search, const FieldVector *columns, size_t count,
                        size_t step)
{
    const PartialGenerator *partial = search->partial;
    for (size_t length = 0; partial->best.found && length < search->table.length_count; length++) {
        double words = search->pattern[length];
        for (size_t i = 0; i < count; i++)
            words += word_table_get_added_words(&search->table, columns[i * step])[length];
        if (words != partial->best_pattern[length])
            return words < partial->best_pattern[length];
    }
    return !partial->best.found;
}

static void try_spanned_columns(BranchAndBound *search, size_t position, BasisSymmetry basis,
                                const FieldVector *candidates, size_t candidate_count)
{
    PartialGenerator *partial = search->partial;
    WordTable *table = &search->table;
    FieldVector *list = search->candidate_lists + position * partial->space->point_count;
    size_t count = 0;
    for (size_t i = 0; i < candidate_count; i++)
        if (partial_meets_resolution(partial, word_table_get_added_words(table, candidates[i]),
                                     table->length_count) &&
            partial_can_assign(partial, partial->order[position], candidates[i]))
            list[count++] = candidates[i];
    qsort_r(list, count, sizeof *list, compare_gains, table);
    partial->work += 60 * (double)count;

    const size_t remaining = partial->class_end[position] - position;
    const size_t step = partial->resolution > 2; /* 0 if a column may repeat */
    for (size_t i = 0; i + step * (remaining - 1) < count && !search->is_truncated; i++) {
        if (!can_improve(search, list + i, remaining, step))
            return;
        BasisSymmetry narrowed = basis;
        if (stabilize_column(&narrowed, partial->space->field->size, list[i]))
            try_column(search, position, list[i], narrowed, list + i + step, count - i - step);
    }
}

/* `candidates` is nullptr until the current class has a column that is not a unit vector. */
static void search_subtree(BranchAndBound *search, size_t position, BasisSymmetry basis,
                           const FieldVector *candidates, size_t candidate_count)
{
    PartialGenerator *partial = search->partial;
    const VectorSpace *space = partial->space;
    const size_t n = partial->factor_count, q = space->field->size;
    if (position == n) {
        partial_update_incumbent(partial, search->pattern, search->table.length_count);
        return;
    }
    if (partial_is_budget_exhausted(partial, search->work_limit)) {
        search->is_truncated = true;
        return;
    }
    if (!candidates) {
        size_t unit = 1;
        for (size_t i = 0; i < basis.rank; i++)
            unit *= q;
        if (basis.rank < space->dimension && can_improve(search, nullptr, 0, 0) &&
            partial_can_assign(partial, partial->order[position], (FieldVector)unit)) {
            const bool follows = position && partial->class_end[position - 1] > position;
            const BasisSymmetry extended = {basis.rank + 1,
                                            basis.swappable_mask | (unsigned)follows << basis.rank,
                                            basis.scalable_mask | 1U << basis.rank};
            try_column(search, position, (FieldVector)unit, extended, nullptr, 0);
        }
        candidates = space->points;
        candidate_count = (unit - 1) / (q - 1);
    }
    if (basis.rank + n - partial->class_end[position] >= space->dimension)
        try_spanned_columns(search, position, basis, candidates, candidate_count);
}

bool search_columns_exact(PartialGenerator *partial, double work_limit)
{
    SCOPED_POOL(pool);
    const size_t n = partial->factor_count, point_count = partial->space->point_count;
    BranchAndBound search = {
        .partial = partial,
        .table = word_table_new(pool, partial->space, partial->exact_lengths),
        .candidate_lists = NEW(pool, FieldVector, n * point_count),
        .work_limit = work_limit,
    };
    search_subtree(&search, 0, (BasisSymmetry){}, nullptr, 0);
    /* Ties at lengths beyond exact_lengths are unresolved, unless all such designs are
     * equivalent. */
    const bool no_ties = partial->exact_lengths == n || !partial->best.found ||
                         (partial->resolution > 2 && n + 2 >= point_count);
    return !search.is_truncated && no_ties;
}
