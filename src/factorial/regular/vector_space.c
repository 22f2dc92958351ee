#include "factorial/regular/vector_space.h"

static void tabulate_sums(Pool *pool, VectorSpace *space)
{
    const size_t prime = space->field->prime;
    size_t half = 1;
    while (half * half < space->size)
        half *= prime;
    FieldVector *sums = NEW(pool, FieldVector, half * half);
    for (size_t a = 0; a < half; a++)
        for (size_t b = 0; b < half; b++)
            sums[a * half + b] =
                (FieldVector)(sums[a / prime * half + b / prime] * prime + (a + b) % prime);
    space->half_size = (uint32_t)half;
    space->sums = sums;
}

VectorSpace space_new(Pool *pool, size_t levels, size_t rows)
{
    VectorSpace space = {.field = field_get(levels), .dimension = rows, .size = 1};
    for (size_t i = 0; i < rows; i++)
        space.size *= levels;
    FieldVector *multiples = NEW(pool, FieldVector, space.size * levels);
    for (size_t v = 1; v < space.size; v++)
        for (size_t c = 1; c < levels; c++)
            multiples[v * levels + c] = (FieldVector)(multiples[v / levels * levels + c] * levels +
                                                      space.field->product[c][v % levels]);
    FieldVector *points = NEW(pool, FieldVector, space.size);
    for (size_t digit_weight = 1; digit_weight < space.size; digit_weight *= levels)
        for (size_t v = digit_weight; v < 2 * digit_weight; v++)
            points[space.point_count++] = (FieldVector)v;
    space.multiples = multiples;
    space.points = points;
    if (space.field->prime != 2)
        tabulate_sums(pool, &space);
    return space;
}

FieldVector space_normalize_vector(const VectorSpace *space, FieldVector v)
{
    size_t leading_digit = v;
    while (leading_digit >= space->field->size)
        leading_digit /= space->field->size;
    return space_scale(space, space->field->inverse[leading_digit], v);
}

WordTable word_table_new(Pool *pool, const VectorSpace *space, size_t lengths)
{
    WordTable table = {space, lengths, NEW(pool, double, space->size * lengths)};
    table.counts[0] = 1;
    return table;
}

/* Adds to each of a coset's `members` the other members' counts of the next lower weight. */
static inline void add_to_coset(double *const *members, size_t q, size_t lengths)
{
    for (size_t weight = lengths - 1; weight > 0; weight--) {
        double sum = 0;
        for (size_t c = 0; c < q; c++)
            sum += members[c][weight - 1];
        for (size_t c = 0; c < q; c++)
            members[c][weight] += sum - members[c][weight - 1];
    }
}

static inline void remove_from_coset(double *const *members, size_t q, size_t lengths)
{
    for (size_t weight = 1; weight < lengths; weight++) {
        double sum = 0;
        for (size_t c = 0; c < q; c++)
            sum += members[c][weight - 1];
        for (size_t c = 0; c < q; c++)
            members[c][weight] -= sum - members[c][weight - 1];
    }
}

/* Visits each coset of the span of `column` by its representative with a zero at the column's
 * leading digit. */
static inline __attribute__((always_inline)) void
update_cosets(WordTable *table, FieldVector column, size_t q, bool adding)
{
    const VectorSpace *space = table->space;
    size_t digit_weight = 1;
    while (digit_weight * q <= column)
        digit_weight *= q;
    for (size_t high = 0; high < space->size; high += digit_weight * q)
        for (size_t v = high; v < high + digit_weight; v++) {
            double *members[MAX_LEVELS];
            for (size_t c = 0; c < q; c++)
                members[c] =
                    table->counts + table->length_count * space_add(space, (FieldVector)v,
                                                                    space_scale(space, c, column));
            if (adding)
                add_to_coset(members, q, table->length_count);
            else
                remove_from_coset(members, q, table->length_count);
        }
}

/* Specialises update_cosets for q = 2 and 3, so that its loops have constant length. */
static void update_column(WordTable *table, FieldVector column, bool adding)
{
    const size_t q = table->space->field->size;
    if (q == 2)
        update_cosets(table, column, 2, adding);
    else if (q == 3)
        update_cosets(table, column, 3, adding);
    else
        update_cosets(table, column, q, adding);
}

void word_table_add(WordTable *table, FieldVector column)
{
    update_column(table, column, true);
}

void word_table_remove(WordTable *table, FieldVector column)
{
    update_column(table, column, false);
}

size_t word_table_count_exact_lengths(size_t levels, size_t column_count)
{
    double frequencies = 1; /* count of those with weight `lengths` */
    size_t lengths = 0;
    for (; lengths < column_count; lengths++) {
        frequencies *= (double)((column_count - lengths) * (levels - 1)) / (double)(lengths + 1);
        if (frequencies >= 0x1p53)
            break;
    }
    return lengths;
}

/* Applies the recurrence of word_table_remove to the span of `column` only. */
void word_table_count_column_words(const WordTable *table, FieldVector column, double *pattern)
{
    const double q = table->space->field->size,
                 *column_counts = word_table_get_added_words(table, column);
    double zero_count = 1;
    pattern[0] = 0;
    for (size_t weight = 1; weight < table->length_count; weight++) {
        pattern[weight] = column_counts[weight] - zero_count - (q - 2) * pattern[weight - 1];
        zero_count = table->counts[weight] - (q - 1) * pattern[weight - 1];
    }
}
