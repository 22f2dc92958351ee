#include "factorial/regular/product.h"

#include "factorial/regular/columns.h"

#include <string.h>

constexpr int MAX_GENERATOR_ROWS = 14; /* 2^14 > MAX_DESIGN_RUNS */

/* The factors that have the same level count. */
typedef struct {
    const LinearModel *model;
    uint8_t factors[MAX_FACTORS];
    size_t row_count;
    ColumnSearchResult columns;
} LevelGroup;

typedef struct {
    ProductRequest request;
    size_t count;
    LevelGroup groups[MAX_LEVELS];
    bool exhaustive; /* every rejected size was proved infeasible */
} LevelGroups;

/* Each group's model consists of the projections of the terms onto its factors. */
static void group_factors_by_levels(Pool *pool, const LinearModel *model, LevelGroups *groups)
{
    for (size_t q = 2; q <= MAX_LEVELS; q++) {
        LevelGroup *group = &groups->groups[groups->count];
        uint8_t position[MAX_FACTORS] = {}, levels[MAX_FACTORS];
        size_t count = 0;
        for (size_t f = 0; f < model->factor_count; f++)
            if (model->levels[f] == q) {
                position[f] = (uint8_t)count;
                levels[count] = (uint8_t)q;
                group->factors[count++] = (uint8_t)f;
            }
        if (!count)
            continue;
        ModelTerm *projections = NEW(pool, ModelTerm, model->term_count);
        for (size_t t = 0; t < model->term_count; t++)
            for (size_t i = 0; i < model->terms[t].order; i++)
                if (model->levels[model->terms[t].factors[i]] == q)
                    projections[t].factors[projections[t].order++] =
                        position[model->terms[t].factors[i]];
        group->model =
            linear_model_new(pool, levels, count, projections, model->term_count, nullptr);
        groups->count++;
    }
}

static bool find_columns(LevelGroups *groups, LevelGroup *group, size_t rows)
{
    const size_t n = group->model->factor_count, q = group->model->levels[0];
    group->row_count = rows;
    if (rows >= n) {
        group->columns = (ColumnSearchResult){.found = true, .proved = true};
        for (size_t f = 0, unit = 1; f < n; f++, unit *= q)
            group->columns.columns[f] = (FieldVector)unit;
        return true;
    }
    if (!field_get(q)->prime)
        return false;
    const ProductRequest *request = &groups->request;
    group->columns = find_generator_columns(&(ColumnRequest){
        group->model, rows, request->min_resolution, request->effort, request->monitor});
    groups->exhaustive &= group->columns.found || group->columns.proved;
    return group->columns.found;
}

static bool find_smallest_product(LevelGroups *groups)
{
    size_t runs = 1;
    for (LevelGroup *group = groups->groups; group < groups->groups + groups->count; group++) {
        size_t rows = 0;
        do
            if ((runs *= group->model->levels[0]) > MAX_DESIGN_RUNS)
                return false;
        while (!find_columns(groups, group, ++rows));
    }
    return true;
}

/* Shares out exactly `runs` among the groups from `first` on, with each distinct run made
 * `replication` times: a group with more rows than factors repeats its runs. */
static bool share_runs(LevelGroups *groups, size_t first, size_t runs, size_t replication)
{
    if (first == groups->count)
        return runs == 1 && replication == 1;
    LevelGroup *group = &groups->groups[first];
    const size_t q = group->model->levels[0];
    for (size_t rows = 1; runs % q == 0; rows++) {
        runs /= q;
        if (rows > group->model->factor_count) {
            if (replication % q)
                return false;
            replication /= q;
        }
        if (share_runs(groups, first + 1, runs, replication) && find_columns(groups, group, rows))
            return true;
    }
    return false;
}

/* The product of exactly `runs` runs with the fewest replicates. */
static bool find_product_of_size(LevelGroups *groups, size_t runs)
{
    for (size_t replication = 1; replication < runs; replication++)
        if (runs % replication == 0 && share_runs(groups, 0, runs, replication))
            return true;
    return false;
}

static const Generator *assemble_generator(Pool *pool, const LinearModel *model,
                                           const LevelGroups *groups)
{
    const size_t n = model->factor_count;
    uint8_t *cells = NEW(pool, uint8_t, MAX_GENERATOR_ROWS * n),
            *row_levels = NEW(pool, uint8_t, MAX_GENERATOR_ROWS);
    size_t row = 0;
    for (const LevelGroup *group = groups->groups; group < groups->groups + groups->count;
         group++) {
        const size_t q = group->model->levels[0];
        memset(row_levels + row, (int)q, group->row_count);
        for (size_t f = 0; f < group->model->factor_count; f++)
            for (size_t i = 0, digits = group->columns.columns[f]; digits; i++, digits /= q)
                cells[(row + i) * n + group->factors[f]] = (uint8_t)(digits % q);
        row += group->row_count;
    }
    const Generator generator = {row, n, COPY(pool, uint8_t, model->levels, n), row_levels, cells};
    return generator_reduce_to_echelon(pool, &generator);
}

ProductDesign product_find_design(Pool *pool, const LinearModel *model, ProductRequest request)
{
    SCOPED_POOL(scratch);
    LevelGroups groups = {.request = request, .exhaustive = true};
    group_factors_by_levels(scratch, model, &groups);
    ProductDesign product = {};
    if (request.run_count ? find_product_of_size(&groups, request.run_count)
                          : find_smallest_product(&groups)) {
        product.generator = assemble_generator(pool, model, &groups);
        product.has_min_aberration = !request.run_count || groups.count == 1;
        for (size_t g = 0; g < groups.count; g++)
            product.has_min_aberration &= groups.groups[g].columns.proved;
    }
    product.is_smallest = groups.exhaustive && !(request.run_count && product.generator);
    return product;
}
