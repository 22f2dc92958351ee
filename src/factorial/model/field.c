#include "factorial/model/field.h"

#include <math.h>
#include <pthread.h>

size_t find_prime_base(size_t number)
{
    if (number < 2)
        return 0;
    size_t prime = 2;
    while (number % prime)
        prime++;
    while (number % prime == 0)
        number /= prime;
    return number == 1 ? prime : 0;
}

size_t field_add(size_t prime, size_t a, int sign, size_t b)
{
    size_t sum = 0;
    for (size_t digit_weight = 1; a || b; digit_weight *= prime, a /= prime, b /= prime)
        sum += digit_weight * ((a + (sign > 0 ? b : prime - b % prime)) % prime);
    return sum;
}

/* Searches for a primitive polynomial x^m = lower: one for which x has order q - 1. */
void field_list_primitive_powers(size_t size, uint16_t *powers)
{
    const size_t prime = find_prime_base(size);
    for (size_t lower = 1; prime && lower < size; lower++) {
        size_t power = 1, count = 0;
        do {
            powers[count++] = (uint16_t)power;
            const size_t carry = power * prime / size;
            power = power * prime % size;
            for (size_t i = 0; i < carry; i++)
                power = field_add(prime, power, 1, lower);
        } while (power != 1 && count < size - 1);
        if (power == 1 && count == size - 1)
            return;
    }
}

static void fill_galois_tables(FiniteField *field)
{
    const size_t q = field->size, prime = field->prime;
    uint16_t powers[MAX_LEVELS] = {};
    field_list_primitive_powers(q, powers);
    for (size_t a = 0; a < q; a++)
        for (size_t b = 0; b < q; b++)
            field->sum[a][b] = (uint8_t)field_add(prime, a, 1, b);
    for (size_t i = 0; i + 1 < q; i++) {
        for (size_t j = 0; j + 1 < q; j++)
            field->product[powers[i]][powers[j]] = (uint8_t)powers[(i + j) % (q - 1)];
        uint8_t *trace = &field->trace[powers[i]];
        for (size_t exponent = 1; exponent < q; exponent *= prime)
            *trace = field->sum[*trace][powers[i * exponent % (q - 1)]];
    }
}

static void fill_modular_tables(FiniteField *field)
{
    for (uint8_t a = 0; a < field->size; a++) {
        field->trace[a] = a;
        for (uint8_t b = 0; b < field->size; b++) {
            field->sum[a][b] = (a + b) % field->size;
            field->product[a][b] = a * b % field->size;
        }
    }
}

static FiniteField fields[MAX_LEVELS + 1];

static void init_fields(void)
{
    for (size_t q = 2; q <= MAX_LEVELS; q++) {
        FiniteField *field = &fields[q];
        field->size = (uint8_t)q;
        field->prime = (uint8_t)find_prime_base(q);
        (field->prime ? fill_galois_tables : fill_modular_tables)(field);
        for (uint8_t a = 0; a < field->size; a++)
            for (uint8_t b = 0; b < field->size; b++) {
                if (field->sum[a][b] == 0)
                    field->negative[a] = b;
                if (field->product[a][b] == 1)
                    field->inverse[a] = b;
            }
    }
}

const FiniteField *field_get(size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, init_fields);
    return &fields[size];
}

double complex field_evaluate_character(const FiniteField *field, uint8_t a, uint8_t x)
{
    const unsigned period = field->prime ? field->prime : field->size;
    const unsigned step = field->trace[field->product[a][x]];
    if (2 * step % period == 0) /* return real values exactly */
        return step ? -1 : 1;
    return cexp(2 * M_PI * I * step / period);
}
