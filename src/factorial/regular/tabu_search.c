/* Tabu search for generator matrices: remove the column in the most short words, and add the one
 * that creates the fewest. Each restart is greedy within a point set known to contain good
 * designs. */
#include "factorial/regular/partial_generator.h"

#include "base/random.h"

#include <string.h>

typedef struct {
    size_t count;
    const FieldVector *points;
} PointSet;

constexpr int MAX_POINT_SETS = 24;

typedef struct {
    PartialGenerator *partial;
    gsl_rng *rng;
    WordTable table;
    double pattern[MAX_FACTORS];
    size_t step, *point_tabu_until; /* step number per point */
    size_t factor_tabu_until[MAX_FACTORS];
} ColumnTabuSearch;

/* Returns the vectors whose lowest 4 or 5 bits are in `members`, one of two small maximal
 * resolution IV designs. Doubling those gives the best large designs. */
static PointSet build_doubled_points(Pool *pool, const VectorSpace *space, size_t modulus,
                                     uint32_t members)
{
    FieldVector *points = NEW(pool, FieldVector, space->size);
    size_t count = 0;
    for (size_t v = 1; v < space->size && modulus <= space->size; v++)
        if (members >> v % modulus & 1)
            points[count++] = (FieldVector)v;
    return (PointSet){count, points};
}

/* Returns the subgroup of GF(q^k) of index `stride`: the check matrix of a cyclic or constacyclic
 * code. Digits are read over GF(p), so for q = 4, 8, 9 it is only a heuristic. */
static PointSet build_cyclic_points(Pool *pool, const VectorSpace *space, const FieldVector *powers,
                                    size_t stride)
{
    const size_t count = space->point_count / stride;
    FieldVector *points = NEW(pool, FieldVector, count);
    for (size_t i = 0; i < count; i++)
        points[i] = space_normalize_vector(space, powers[i * stride]);
    return (PointSet){count, points};
}

static size_t list_point_sets(Pool *pool, const PartialGenerator *partial, PointSet *sets)
{
    const VectorSpace *space = partial->space;
    const size_t n = partial->factor_count;
    size_t count = 0;
    sets[count++] = (PointSet){space->point_count, space->points};
    if (space->field->size == 2) {
        const uint32_t five_point_cap = 1U << 1 | 1U << 2 | 1U << 4 | 1U << 8 | 1U << 15;
        const uint32_t nine_point_cap = 1U << 1 | 1U << 2 | 1U << 4 | 1U << 8 | 1U << 16 | 1U << 7 |
                                        1U << 11 | 1U << 19 | 1U << 29;
        const PointSet doubled[] = {
            {space->size / 2, space->points + space->size / 2 - 1}, /* no word of odd length */
            build_doubled_points(pool, space, 16, five_point_cap),
            build_doubled_points(pool, space, 32, nine_point_cap),
        };
        for (size_t i = 0; i < COUNT_OF(doubled); i++)
            if (doubled[i].count >= n || i == 0)
                sets[count++] = doubled[i];
    }
    FieldVector *powers = NEW(pool, FieldVector, space->size);
    field_list_primitive_powers(space->size, powers);
    for (size_t stride = space->point_count; stride > 1 && count < MAX_POINT_SETS; stride--)
        if (stride * n <= space->point_count && space->point_count % stride == 0 &&
            space->point_count / stride <= 3 * n)
            sets[count++] = build_cyclic_points(pool, space, powers, stride);
    return count;
}

/* Returns the feasible non-tabu point of `set` that adds least aberration, breaking ties at random;
 * 0 if there is none. */
static FieldVector find_best_point(ColumnTabuSearch *search, size_t factor, PointSet set)
{
    FieldVector best = 0;
    size_t ties = 0;
    for (size_t i = 0; i < set.count; i++) {
        const FieldVector point = set.points[i];
        const int order = best ? compare_patterns(word_table_get_added_words(&search->table, point),
                                                  word_table_get_added_words(&search->table, best),
                                                  search->table.length_count)
                               : -1;
        if (order > 0 || search->point_tabu_until[point] > search->step ||
            !partial_can_assign(search->partial, factor, point))
            continue;
        ties = order < 0 ? 1 : ties + 1;
        if (random_draw_index(search->rng, ties) == 0)
            best = point;
    }
    search->partial->work += 4 * (double)set.count;
    return best;
}

static size_t find_worst_factor(ColumnTabuSearch *search)
{
    const PartialGenerator *partial = search->partial;
    const size_t lengths = search->table.length_count;
    double worst[MAX_FACTORS] = {-1}, column_words[MAX_FACTORS];
    size_t chosen = random_draw_index(search->rng, partial->factor_count), ties = 0;
    if (random_draw_index(search->rng, 16) == 0)
        return chosen;
    for (size_t f = 0; f < partial->factor_count; f++) {
        if (search->factor_tabu_until[f] > search->step)
            continue;
        word_table_count_column_words(&search->table, partial->columns[f], column_words);
        const int order = compare_patterns(column_words, worst, lengths);
        ties = order > 0 ? 1 : ties + (order == 0);
        if (order >= 0 && random_draw_index(search->rng, ties) == 0) {
            chosen = f;
            memcpy(worst, column_words, lengths * sizeof *column_words);
        }
    }
    search->partial->work += (double)(2 * partial->factor_count * lengths);
    return chosen;
}

static void assign_point(ColumnTabuSearch *search, size_t factor, FieldVector point)
{
    pattern_add(search->pattern, 1, word_table_get_added_words(&search->table, point),
                search->table.length_count);
    partial_assign_column(search->partial, &search->table, factor, point);
}

static void unassign_point(ColumnTabuSearch *search, size_t factor)
{
    partial_unassign_column(search->partial, &search->table, factor);
    pattern_add(search->pattern, -1,
                word_table_get_added_words(&search->table, search->partial->columns[factor]),
                search->table.length_count);
}

static void run_tabu_step(ColumnTabuSearch *search, PointSet set)
{
    const size_t factor = find_worst_factor(search), n = search->partial->factor_count;
    const FieldVector old = search->partial->columns[factor];
    unassign_point(search, factor);
    search->step++;
    search->point_tabu_until[old] = search->step + 1 + random_draw_index(search->rng, 4);
    search->factor_tabu_until[factor] =
        search->step + 1 + random_draw_index(search->rng, n / 4 + 1);
    const FieldVector point = find_best_point(search, factor, set);
    assign_point(search, factor, point ? point : old);
}

static void search_from_point_set(ColumnTabuSearch *search, PointSet set, double work_limit)
{
    PartialGenerator *partial = search->partial;
    const PointSet all_points = {partial->space->point_count, partial->space->points};
    const size_t n = partial->factor_count, lengths = search->table.length_count;
    size_t assigned_count = 0;
    for (search->step += MAX_FACTORS; assigned_count < n; assigned_count++) {
        const size_t factor = partial->order[assigned_count];
        FieldVector point = assigned_count < set.count ? find_best_point(search, factor, set) : 0;
        if (!point && !(point = find_best_point(search, factor, all_points)))
            break;
        assign_point(search, factor, point);
    }
    double best[MAX_FACTORS];
    memcpy(best, search->pattern, sizeof best);
    for (size_t stall_count = 0; assigned_count == n && stall_count < 8 * n; stall_count++) {
        if (compare_patterns(search->pattern, best, lengths) < 0) {
            memcpy(best, search->pattern, sizeof best);
            stall_count = 0;
        }
        partial_update_incumbent(partial, search->pattern, lengths);
        if (partial_is_budget_exhausted(partial, work_limit))
            break;
        run_tabu_step(search, set.count > n && stall_count < 4 * n ? set : all_points);
    }
    while (assigned_count > 0)
        unassign_point(search, partial->order[--assigned_count]);
}

void search_columns_tabu(PartialGenerator *partial, const FieldVector *hint, gsl_rng *rng,
                         double work_limit)
{
    SCOPED_POOL(pool);
    const VectorSpace *space = partial->space;
    const size_t lengths = space->dimension + 2;
    ColumnTabuSearch search = {
        .partial = partial,
        .rng = rng,
        .table = word_table_new(pool, space, MIN(lengths, partial->exact_lengths)),
        .point_tabu_until = NEW(pool, size_t, space->size),
    };
    PointSet sets[MAX_POINT_SETS + 1];
    size_t count = 0;
    if (hint)
        sets[count++] = (PointSet){partial->factor_count, hint};
    count += list_point_sets(pool, partial, sets + count);
    for (size_t restart = count - 1; !partial_is_budget_exhausted(partial, work_limit); restart++)
        search_from_point_set(&search, sets[restart % count], work_limit);
}
