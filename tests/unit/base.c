#include "support/suite.h"

#include "base/hash.h"
#include "base/matrix.h"
#include "base/parallel.h"
#include "base/small_cholesky.h"
#include "base/text.h"

#include <string.h>

TEST(base, numbers_round_trip_exactly)
{
    const double numbers[] = {0.1, 1.0 / 3, 1e13 + 100, -2.5e-9, 21};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        double parsed;
        ck_assert(text_parse_number(format_number_exact(numbers[i]).text, &parsed));
        ck_assert(parsed == numbers[i]);
    }
    ck_assert(strcmp(format_number_exact(0.1).text, "0.1") == 0);
    const char *const invalid_inputs[] = {"", "nan", "0x10", "1e999", "1 ", "<0.5", "1.2.3"};
    for (size_t i = 0; i < COUNT_OF(invalid_inputs); i++) {
        double ignored;
        ck_assert_msg(!text_parse_number(invalid_inputs[i], &ignored), "%s", invalid_inputs[i]);
    }
}

TEST(base, control_characters_are_sanitized)
{
    ck_assert_str_eq(text_sanitize(pool, "a\033[2J\xc2\x9b\xff größe"), "a?[2J?? größe");
    ck_assert_uint_eq(text_get_width("体重 kg"), 7);
    ck_assert_uint_eq(text_count_fitting_bytes("体重 kg", 3), 3);
}

TEST(base, intern_table_assigns_ids_in_insertion_order)
{
    InternTable intern_table = {.pool = pool};
    size_t *keys = NEW(pool, size_t, 3000);
    for (size_t i = 0; i < 3000; i++) {
        keys[i] = 7 * (i % 1000);
        ck_assert_uint_eq(intern_add(&intern_table, &keys[i], sizeof *keys), i % 1000);
    }
    const size_t absent = 1;
    ck_assert(intern_find(&intern_table, &absent, sizeof absent) == NOT_FOUND);
}

TEST(base, small_inverse_agrees_with_gsl)
{
    double a[] = {4, 1, 2, 1, 3, 0.5, 2, 0.5, 5}, inverse[9];
    const Matrix view = matrix_wrap_array(a, 3, 3);
    Matrix *factor = matrix_copy(pool, &view);
    ck_assert(cholesky_factorize(factor) && small_factorize_cholesky(a, 3));
    small_invert_cholesky(a, 3, inverse);
    const Matrix *expected = cholesky_invert(pool, factor);
    for (size_t i = 0; i < 9; i++)
        ck_assert_double_eq_tol(inverse[i], expected->data[i], 1e-14);
    gsl_matrix_set_all(factor, NAN);
    ck_assert(!cholesky_factorize(factor));
}

enum {
    OUTER_COUNT = 7,
    INNER_COUNT = 5
};

static void increment_cell(void *row, size_t column)
{
    ((size_t *)row)[column]++;
}

static void increment_row(void *cells, size_t row)
{
    parallel_for(INNER_COUNT, increment_cell, (size_t *)cells + row * INNER_COUNT);
}

TEST(base, nested_parallel_loops_do_each_item_once)
{
    size_t cells[OUTER_COUNT * INNER_COUNT] = {};
    parallel_init(4);
    for (size_t iteration = 1; iteration <= 2000; iteration++) {
        parallel_for(OUTER_COUNT, increment_row, cells);
        size_t correct_count = 0;
        for (size_t i = 0; i < COUNT_OF(cells); i++)
            correct_count += cells[i] == iteration;
        ck_assert_uint_eq(correct_count, COUNT_OF(cells));
    }
}
