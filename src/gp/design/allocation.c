#include "gp/design/allocation.h"

#include <gsl/gsl_randist.h>
#include <math.h>

constexpr size_t MAX_UNIT_SIZE = 2 * MAX_ARMS;
constexpr size_t MAX_EXACT_UNIT_SIZE = 8;   /* up to this, exact proportions beat a shorter block */
constexpr size_t MAX_DOUBLED_UNIT_SIZE = 4; /* so short a block is easy to predict */

size_t allocation_count_subjects(const Allocation *allocation)
{
    size_t count = 0;
    for (size_t arm = 0; arm < MAX_ARMS; arm++)
        count += allocation->sizes[arm];
    return count;
}

Allocation batch_get_allocation(Batch batch, size_t arm_count)
{
    Allocation allocation = {};
    for (const ScheduleGroup *group = batch.groups; group < batch.groups + batch.count; group++)
        if (group->class_index < arm_count)
            allocation.sizes[group->class_index] += group->size;
    return allocation;
}

/* Gives each subject in turn to the arm where weight / size falls most (the Huntington-Hill
 * method). If `is_free`, an arm's size includes its entry of `past_sizes`, and has a lower bound.
 */
static Allocation apportion_subjects(size_t subject_count, size_t arm_count, const double *weights,
                                     const size_t *past_sizes, bool is_free)
{
    Allocation allocation = {.is_free = is_free,
                             .min_size =
                                 is_free ? allocation_get_min_size(subject_count, arm_count) : 0};
    for (size_t arm = 0; arm < arm_count; arm++)
        allocation.sizes[arm] = allocation.min_size;
    for (size_t i = arm_count * allocation.min_size; i < subject_count; i++) {
        size_t best_arm = 0;
        double min_cost = INFINITY;
        for (size_t arm = 0; arm < arm_count; arm++) {
            const double size = (double)(allocation.sizes[arm] + (is_free ? past_sizes[arm] : 0));
            const double cost = size * (size + 1) / weights[arm];
            if (cost < min_cost || (cost == min_cost && past_sizes[arm] < past_sizes[best_arm])) {
                min_cost = cost;
                best_arm = arm;
            }
        }
        allocation.sizes[best_arm]++;
    }
    return allocation;
}

Allocation allocate_by_ratio(size_t subject_count, size_t arm_count, const double *ratios,
                             const size_t *past_sizes)
{
    double weights[MAX_ARMS] = {};
    for (size_t arm = 0; arm < arm_count; arm++)
        weights[arm] = ratios ? pow(ratios[arm] / ratios[0], 2) : 1;
    return apportion_subjects(subject_count, arm_count, weights, past_sizes, false);
}

Allocation allocate_by_variance(size_t subject_count, size_t arm_count, double control_weight,
                                const size_t *past_sizes)
{
    double weights[MAX_ARMS] = {};
    for (size_t arm = 0; arm < arm_count; arm++)
        weights[arm] = arm ? 1 : control_weight;
    return apportion_subjects(subject_count, arm_count, weights, past_sizes, true);
}

/* True if repeating some block of `unit_size` subjects gives each arm its size, to within less than
 * `tolerance`. */
static bool is_proportional_unit(const Allocation *allocation, size_t unit_size, double tolerance)
{
    const double repeats = (double)allocation_count_subjects(allocation) / (double)unit_size;
    double total = 0;
    for (size_t arm = 0; arm < MAX_ARMS; arm++) {
        const double size = (double)allocation->sizes[arm], count = round(size / repeats);
        if (fabs(count * repeats - size) > tolerance - 1e-9)
            return false;
        total += count;
    }
    return total == (double)unit_size;
}

size_t allocation_choose_block_size(const Allocation *allocation)
{
    const size_t subject_count = allocation_count_subjects(allocation);
    size_t used_arm_count = 0;
    for (size_t arm = 0; arm < MAX_ARMS; arm++)
        used_arm_count += allocation->sizes[arm] > 0;
    static const struct {
        size_t max_size;
        double tolerance;
    } passes[] = {{MAX_EXACT_UNIT_SIZE, 0.01}, {MAX_UNIT_SIZE, 1}};
    for (size_t p = 0; p < COUNT_OF(passes); p++)
        for (size_t size = MAX(used_arm_count, 1); size <= MIN(subject_count, passes[p].max_size);
             size++)
            if (is_proportional_unit(allocation, size, passes[p].tolerance))
                return MIN(size <= MAX_DOUBLED_UNIT_SIZE ? 2 * size : size, subject_count);
    return MIN(4 * used_arm_count, subject_count);
}

/* Writes a sequence of arms whose every prefix is as near to the proportions of `allocation` as the
 * greedy rule gives. */
static void interleave_arms(const Allocation *allocation, uint8_t *arms)
{
    const size_t count = allocation_count_subjects(allocation);
    ptrdiff_t deficits[MAX_ARMS] = {}; /* in units of 1 / count */
    for (size_t i = 0; i < count; i++) {
        arms[i] = 0;
        for (uint8_t arm = 0; arm < MAX_ARMS; arm++) {
            deficits[arm] += (ptrdiff_t)allocation->sizes[arm];
            if (deficits[arm] > deficits[arms[i]])
                arms[i] = arm;
        }
        deficits[arms[i]] -= (ptrdiff_t)count;
    }
}

/* Lays out whole blocks with the same proportions while they last, then the remainder. */
static uint8_t *draw_arm_sequence(Pool *pool, Allocation allocation, const gsl_rng *rng)
{
    const size_t count = allocation_count_subjects(&allocation),
                 block_size = allocation_choose_block_size(&allocation);
    uint8_t *arms = NEW(pool, uint8_t, count);
    size_t first = 0;
    if (count && is_proportional_unit(&allocation, block_size, 1)) {
        Allocation block = {};
        size_t block_count = SIZE_MAX;
        for (size_t arm = 0; arm < MAX_ARMS; arm++) {
            block.sizes[arm] =
                (size_t)round((double)(allocation.sizes[arm] * block_size) / (double)count);
            if (block.sizes[arm])
                block_count = MIN(block_count, allocation.sizes[arm] / block.sizes[arm]);
        }
        for (; first < block_count * block_size; first += block_size)
            interleave_arms(&block, arms + first);
        for (size_t arm = 0; arm < MAX_ARMS; arm++)
            allocation.sizes[arm] -= block_count * block.sizes[arm];
    }
    interleave_arms(&allocation, arms + first);
    for (first = 0; first < count; first += block_size)
        gsl_ran_shuffle(rng, arms + first, MIN(block_size, count - first), sizeof *arms);
    return arms;
}

Batch batch_randomize(Pool *pool, Batch batch, size_t arm_count, const gsl_rng *rng)
{
    SCOPED_POOL(scratch);
    const Allocation allocation = batch_get_allocation(batch, arm_count);
    const size_t new_count = allocation_count_subjects(&allocation);
    Batch ordered = {new_count, NEW(pool, ScheduleGroup, batch_count_subjects(batch))};
    size_t *group_indices[MAX_ARMS] = {}, counts[MAX_ARMS] = {};
    for (size_t arm = 0; arm < arm_count; arm++)
        group_indices[arm] = NEW(scratch, size_t, allocation.sizes[arm]);
    for (size_t g = 0; g < batch.count; g++) {
        const size_t class_index = batch.groups[g].class_index;
        if (class_index >= arm_count)
            group_assign(&ordered.groups[ordered.count++], &batch.groups[g]);
        for (size_t i = 0; class_index < arm_count && i < batch.groups[g].size; i++)
            group_indices[class_index][counts[class_index]++] = g;
    }
    for (size_t arm = 0; arm < arm_count; arm++)
        if (counts[arm])
            gsl_ran_shuffle(rng, group_indices[arm], counts[arm], sizeof(size_t));
    const uint8_t *arms = draw_arm_sequence(scratch, allocation, rng);
    for (size_t i = 0; i < new_count; i++) {
        group_assign(&ordered.groups[i], &batch.groups[group_indices[arms[i]][--counts[arms[i]]]]);
        ordered.groups[i].size = 1;
    }
    return ordered;
}
