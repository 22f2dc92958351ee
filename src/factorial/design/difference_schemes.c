#include "factorial/design/difference_schemes.h"

#include "factorial/model/field.h"

#include <string.h>

constexpr int SEARCHED_ORDER = 12;

/* Power and logarithm tables of a field larger than MAX_LEVELS. */
typedef struct {
    size_t size, prime;
    uint16_t powers[MAX_SCHEME_ORDER], logs[MAX_SCHEME_ORDER];
} LargeField;

static LargeField build_large_field(size_t size)
{
    LargeField field = {.size = size, .prime = find_prime_base(size)};
    field_list_primitive_powers(size, field.powers);
    for (size_t i = 0; i + 1 < size; i++)
        field.logs[field.powers[i]] = (uint16_t)i;
    return field;
}

static size_t gf_multiply(const LargeField *field, size_t a, size_t b)
{
    return a && b ? field->powers[(field->logs[a] + field->logs[b]) % (field->size - 1)] : 0;
}

static size_t gf_divide(const LargeField *field, size_t a, size_t b)
{
    return gf_multiply(field, a,
                       field->powers[(field->size - 1 - field->logs[b]) % (field->size - 1)]);
}

static size_t gf_add(const LargeField *field, size_t a, size_t b)
{
    return field_add(field->prime, a, 1, b);
}

static bool is_extension_size(size_t levels, size_t size)
{
    return size % levels == 0 && find_prime_base(size);
}

static bool is_paley_one(size_t order)
{
    return order % 4 == 0 && find_prime_base(order - 1);
}

static bool is_paley_two(size_t order)
{
    return order % 8 == 4 && find_prime_base(order / 2 - 1);
}

/* True for the two schemes of order 12 that are found by search instead of a formula. */
static bool requires_search(size_t levels, size_t order)
{
    return order == SEARCHED_ORDER && (levels == 3 || levels == 4);
}

bool scheme_is_available(size_t levels, size_t order)
{
    if (order > MAX_SCHEME_ORDER)
        return false;
    if (order == 1 || is_extension_size(levels, order) || requires_search(levels, order))
        return true;
    if (levels == 2)
        return is_paley_one(order) || is_paley_two(order) ||
               (order % 8 == 0 && scheme_is_available(2, order / 2));
    return order % 2 == 0 && is_extension_size(levels, order / 2);
}

/* Writes the multiplication table of GF(order), reduced to its low digits: an additive homomorphism
 * onto GF(levels). */
static void fill_multiplication_table(uint8_t *cells, size_t levels, size_t order)
{
    const LargeField field = build_large_field(order);
    for (size_t x = 0; x < order; x++)
        for (size_t y = 0; y < order; y++)
            cells[x * order + y] = (uint8_t)(gf_multiply(&field, x, y) % levels);
}

/* The Addelman-Kempthorne construction, for an odd field with a non-square k. The difference of
 * columns from different halves is a quadratic in x: a constant plus the squares in the upper rows,
 * and the same constant plus the non-squares in the lower. */
static void fill_addelman_kempthorne(uint8_t *cells, size_t levels, size_t order)
{
    const size_t half = order / 2;
    const LargeField field = build_large_field(half), *f = &field;
    const size_t k = field.powers[1];
    const size_t right = gf_divide(f, field_add(field.prime, k, -1, 1), 4 % field.prime);
    const size_t left = gf_divide(f, right, k);
    for (size_t x = 0; x < half; x++)
        for (size_t y = 0; y < half; y++) {
            const size_t xy = gf_multiply(f, x, y), yy = gf_multiply(f, y, y);
            const size_t shifted = gf_add(f, xy, gf_multiply(f, x, x));
            uint8_t *upper = cells + x * order + y, *lower = upper + half * order;
            upper[0] = (uint8_t)(xy % levels);
            upper[half] = (uint8_t)(shifted % levels);
            lower[0] = (uint8_t)(gf_add(f, xy, gf_multiply(f, left, yy)) % levels);
            lower[half] =
                (uint8_t)(gf_add(f, gf_multiply(f, k, shifted), gf_multiply(f, right, yy)) %
                          levels);
        }
}

/* True if off-diagonal entry (i, j) of Paley's conference matrix is -1; index 0 is the border. */
static bool is_conference_entry_negative(const LargeField *field, size_t i, size_t j)
{
    if (!i || !j)
        return i && field->size % 4 == 3;
    return field->logs[field_add(field->prime, i - 1, -1, j - 1)] % 2;
}

static void fill_paley(uint8_t *cells, size_t order)
{
    const bool first = is_paley_one(order);
    const LargeField field = build_large_field(first ? order - 1 : order / 2 - 1);
    for (size_t i = 0; i < order; i++)
        for (size_t j = 0; j < order; j++)
            if (first)
                cells[i * order + j] = i != j && is_conference_entry_negative(&field, i, j);
            else if (i / 2 == j / 2)
                cells[i * order + j] = (i | j) & 1;
            else
                cells[i * order + j] =
                    is_conference_entry_negative(&field, i / 2, j / 2) ^ (i & j & 1);
}

static void fill_doubled(Pool *pool, uint8_t *cells, size_t order)
{
    const size_t half = order / 2;
    const uint8_t *half_scheme = scheme_new(pool, 2, half);
    for (size_t i = 0; i < half; i++)
        for (size_t j = 0; j < half; j++) {
            uint8_t *top = cells + i * order + j, *bottom = top + half * order;
            top[0] = top[half] = bottom[0] = half_scheme[i * half + j];
            bottom[half] = !top[0];
        }
}

typedef struct {
    uint8_t entries[SEARCHED_ORDER];
} SchemeColumn;

static bool has_balanced_difference(const FiniteField *field, const SchemeColumn *a,
                                    const SchemeColumn *b)
{
    uint8_t counts[MAX_LEVELS] = {};
    for (size_t i = 0; i < SEARCHED_ORDER; i++)
        if (++counts[field->sum[a->entries[i]][field->negative[b->entries[i]]]] * field->size >
            SEARCHED_ORDER)
            return false;
    return true;
}

/* Appends at `end` every completion of `column` that has each value equally often. Returns the new
 * end. */
static SchemeColumn *list_balanced_columns(size_t levels, SchemeColumn column, size_t filled,
                                           SchemeColumn *end)
{
    if (filled == SEARCHED_ORDER)
        *end++ = column;
    for (uint8_t value = 0; filled < SEARCHED_ORDER && value < levels; value++) {
        size_t count = 0;
        for (size_t i = 0; i < filled; i++)
            count += column.entries[i] == value;
        column.entries[filled] = value;
        if (count * levels < SEARCHED_ORDER)
            end = list_balanced_columns(levels, column, filled + 1, end);
    }
    return end;
}

/* Backtracks over the candidates `first` .. `end`, which are compatible with the first
 * `column_count` columns. Memory after `end` holds the filtered lists. */
static bool search_columns(const FiniteField *field, uint8_t *cells, size_t column_count,
                           const SchemeColumn *first, SchemeColumn *end)
{
    for (;
         column_count < SEARCHED_ORDER && end - first >= (ptrdiff_t)(SEARCHED_ORDER - column_count);
         first++) {
        SchemeColumn *next = end;
        for (const SchemeColumn *other = first + 1; other < end; other++)
            if (has_balanced_difference(field, first, other))
                *next++ = *other;
        for (size_t i = 0; i < SEARCHED_ORDER; i++)
            cells[i * SEARCHED_ORDER + column_count] = first->entries[i];
        if (search_columns(field, cells, column_count + 1, end, next))
            return true;
    }
    return column_count == SEARCHED_ORDER;
}

/* The first row and column are zero, so there are at most 11! / (2! 3! 3! 3!) candidate columns. */
static void fill_by_search(uint8_t *cells, size_t levels)
{
    SCOPED_POOL(pool);
    SchemeColumn *columns = NEW(pool, SchemeColumn, (size_t)2 * 92400);
    search_columns(field_get(levels), cells, 1, columns,
                   list_balanced_columns(levels, (SchemeColumn){}, 1, columns));
}

const uint8_t *scheme_new(Pool *pool, size_t levels, size_t order)
{
    uint8_t *cells = NEW(pool, uint8_t, order * order);
    if (order == 1)
        return cells;
    if (levels == 2 && (is_paley_one(order) || is_paley_two(order)))
        fill_paley(cells, order);
    else if (is_extension_size(levels, order))
        fill_multiplication_table(cells, levels, order);
    else if (requires_search(levels, order))
        fill_by_search(cells, levels);
    else if (levels == 2)
        fill_doubled(pool, cells, order);
    else
        fill_addelman_kempthorne(cells, levels, order);
    const FiniteField *field = field_get(levels);
    for (uint8_t *row = cells; row < cells + order * order; row += order)
        for (size_t j = order; j-- > 0;)
            row[j] = field->sum[row[j]][field->negative[row[0]]];
    return cells;
}

static bool is_paley_conference(size_t order)
{
    return order >= 4 && order % 2 == 0 && find_prime_base(order - 1);
}

bool conference_matrix_is_available(size_t order)
{
    return order <= MAX_SCHEME_ORDER &&
           (is_paley_conference(order) || (order % 8 == 0 && is_paley_one(order / 2)));
}

/* A skew conference matrix C doubles to [C, C + I; C - I, -C]. */
const int8_t *conference_matrix_new(Pool *pool, size_t order)
{
    const size_t base = is_paley_conference(order) ? order : order / 2;
    const LargeField field = build_large_field(base - 1);
    int8_t *cells = NEW(pool, int8_t, order * order);
    for (size_t i = 0; i < order; i++)
        for (size_t j = 0; j < order; j++) {
            const int sign = i >= base && j >= base ? -1 : 1;
            cells[i * order + j] =
                (int8_t)(i % base == j % base ? (i < j) - (i > j)
                         : is_conference_entry_negative(&field, i % base, j % base) ? -sign
                                                                                    : sign);
        }
    return cells;
}
