#include "study/gp_arms.h"

#include "base/text.h"
#include "gp/model/stack.h"

#include <math.h>

/* A column is collinear if the earlier columns leave less than this fraction of its variance. */
static constexpr double MIN_RESIDUAL_FRACTION = 1e-8;

size_t gp_find_arm(const GpArms *arms, const char *name)
{
    for (size_t a = 0; a < arms->count; a++)
        if (strcmp(arms->names[a], name) == 0)
            return a;
    return NOT_FOUND;
}

const char *gp_format_arm_names(Pool *pool, const GpArms *arms)
{
    StringBuffer text = {.pool = pool};
    for (size_t a = 0; a < arms->count; a++)
        buffer_append_item(&text, ", ", arms->names[a]);
    return buffer_get_string(&text);
}

static size_t count_columns(const GpCovariate *covariate)
{
    return covariate->level_count > 1 ? covariate->level_count - 1 : 1;
}

size_t gp_count_covariate_columns(const GpArms *arms)
{
    size_t count = 0;
    for (size_t c = 0; c < arms->covariate_count; c++)
        count += count_columns(&arms->covariates[c]);
    return count;
}

size_t *gp_lookup_rows(Pool *pool, const GpArms *arms, const char *const *ids, size_t count)
{
    size_t *rows = NEW(pool, size_t, count), i = 0;
    /* The table usually lists the measured subjects first, in their order. */
    for (; i < count && i < arms->subject_count && strcmp(ids[i], arms->ids[i]) == 0; i++)
        rows[i] = i;
    SCOPED_POOL(scratch);
    InternTable table = {.pool = scratch};
    for (size_t row = 0; i < count && row < arms->subject_count; row++)
        intern_add_string(&table, arms->ids[row]);
    for (; i < count; i++)
        rows[i] = intern_find_string(&table, ids[i]);
    return rows;
}

GpArms gp_assign_subjects(Pool *pool, const GpArms *arms, const char *const *ids,
                          const uint8_t *arm_indices, const double *covariate_values, size_t count)
{
    SCOPED_POOL(scratch);
    const size_t *rows = gp_lookup_rows(scratch, arms, ids, count);
    const size_t old_count = arms->subject_count, width = arms->covariate_count;
    size_t added_count = 0, byte_count = 0;
    for (size_t i = 0; i < count; i++)
        if (rows[i] == NOT_FOUND) {
            added_count++;
            byte_count += strlen(ids[i]) + 1;
        }
    char *id_store = NEW(pool, char, byte_count);
    const char **all_ids = pool_extend(pool, arms->ids, old_count, added_count, sizeof *all_ids);
    uint8_t *indices = pool_extend(pool, arms->arm_indices, old_count, added_count, 1);
    double *values = pool_extend(pool, arms->covariate_values, old_count * width,
                                 added_count * width, sizeof *values);
    GpArms result = *arms;
    for (size_t i = 0; i < count; i++) {
        const bool is_new = rows[i] == NOT_FOUND;
        const size_t row = is_new ? result.subject_count++ : rows[i];
        if (is_new) {
            all_ids[row] = id_store;
            id_store = stpcpy(id_store, ids[i]) + 1;
        }
        if (is_new || arm_indices)
            indices[row] = arm_indices ? arm_indices[i] : NO_ARM;
        for (size_t c = 0; (is_new || covariate_values) && c < width; c++)
            values[row * width + c] = covariate_values ? covariate_values[i * width + c] : NAN;
    }
    result.ids = all_ids;
    result.arm_indices = indices;
    result.covariate_values = values;
    return result;
}

GpArms gp_assign_arms(Pool *pool, const GpArms *arms, const char *const *ids,
                      const uint8_t *arm_indices, size_t count)
{
    return gp_assign_subjects(pool, arms, ids, arm_indices, nullptr, count);
}

GpArms gp_replace_arms(Pool *pool, const GpArms *arms, const char *const *names, size_t count)
{
    const char **copies = NEW(pool, const char *, count);
    for (size_t a = 0; a < count; a++)
        copies[a] = pool_copy_string(pool, names[a]);
    GpArms result = *arms;
    result.count = count;
    result.names = copies;
    result.ratios = nullptr;
    result.column = count ? arms->column : nullptr;
    uint8_t *indices = NEW(pool, uint8_t, arms->subject_count);
    for (size_t row = 0; row < arms->subject_count; row++) {
        const uint8_t old = arms->arm_indices[row];
        const size_t arm = old == NO_ARM ? NOT_FOUND : gp_find_arm(&result, arms->names[old]);
        indices[row] = arm == NOT_FOUND ? NO_ARM : (uint8_t)arm;
    }
    result.arm_indices = indices;
    return gp_has_regressors(&result) ? result : (GpArms){};
}

uint8_t *gp_lookup_arms(Pool *pool, const GpArms *arms, const GpData *data)
{
    SCOPED_POOL(scratch);
    const size_t *rows = gp_lookup_rows(scratch, arms, data->ids, data->subject_count);
    uint8_t *indices = NEW(pool, uint8_t, data->subject_count);
    for (size_t i = 0; i < data->subject_count; i++)
        indices[i] = rows[i] == NOT_FOUND ? NO_ARM : arms->arm_indices[rows[i]];
    return indices;
}

/* Returns the subjects of `data` x the dummy-coded covariate columns, with NaN where unknown. */
static double *encode_covariates(Pool *pool, const GpArms *arms, const GpData *data)
{
    SCOPED_POOL(scratch);
    const size_t *rows = gp_lookup_rows(scratch, arms, data->ids, data->subject_count);
    double *matrix = NEW(pool, double, data->subject_count * gp_count_covariate_columns(arms));
    double *cell = matrix;
    for (size_t i = 0; i < data->subject_count; i++)
        for (size_t c = 0; c < arms->covariate_count; c++) {
            const GpCovariate *covariate = &arms->covariates[c];
            const double value = rows[i] == NOT_FOUND
                                     ? NAN
                                     : arms->covariate_values[rows[i] * arms->covariate_count + c];
            for (size_t level = 1; level <= count_columns(covariate); level++)
                *cell++ = !covariate->level_count || isnan(value) ? value : value == (double)level;
        }
    return matrix;
}

static double *standardize_covariates(Pool *pool, const GpArms *arms, const GpData *data,
                                      const GpArms *reference_arms, const GpData *reference)
{
    SCOPED_POOL(scratch);
    const size_t width = gp_count_covariate_columns(arms);
    const double *known = encode_covariates(scratch, reference_arms, reference);
    double *matrix = encode_covariates(pool, arms, data);
    for (size_t j = 0; j < width; j++) {
        double count = 0, mean = 0, sum_of_squares = 0;
        for (size_t i = 0; i < reference->subject_count; i++) {
            const double deviation = known[i * width + j] - mean;
            if (isnan(deviation))
                continue;
            mean += deviation / ++count;
            sum_of_squares += deviation * deviation * (count - 1) / count;
        }
        for (size_t i = 0; i < data->subject_count; i++) {
            const double score = (matrix[i * width + j] - mean) / sqrt(sum_of_squares / count);
            matrix[i * width + j] = isfinite(score) ? score : 0;
        }
    }
    return matrix;
}

const GpData *gp_attach_regressors(Pool *pool, const GpArms *arms, const GpData *data,
                                   const GpData *reference)
{
    return gp_attach_external_regressors(pool, arms, data, arms, reference);
}

const GpData *gp_attach_external_regressors(Pool *pool, const GpArms *arms, const GpData *data,
                                            const GpArms *reference_arms, const GpData *reference)
{
    if (!gp_has_regressors(arms))
        return data;
    uint8_t *indices = arms->count ? gp_lookup_arms(pool, arms, data) : nullptr;
    for (size_t i = 0; indices && i < data->subject_count; i++)
        indices[i] = indices[i] == NO_ARM ? 0 : indices[i];
    return gp_data_set_regressors(
        pool, data,
        (GpRegressors){arms->count, gp_count_covariate_columns(arms), indices,
                       arms->covariate_count
                           ? standardize_covariates(pool, arms, data, reference_arms, reference)
                           : nullptr});
}

bool gp_check_subject_rows(const GpArms *arms, const char *const *ids, size_t count, Error *error)
{
    if (!gp_has_regressors(arms))
        return true;
    SCOPED_POOL(pool);
    const size_t *rows = gp_lookup_rows(pool, arms, ids, count);
    for (size_t i = 0; i < count; i++) {
        if (arms->count && (rows[i] == NOT_FOUND || arms->arm_indices[rows[i]] == NO_ARM))
            return FAIL(error, "subject %s has no arm; give one of %s in a column headed %s",
                        ids[i], gp_format_arm_names(pool, arms),
                        arms->column ? arms->column : "arm");
        for (size_t c = 0; c < arms->covariate_count; c++)
            if (rows[i] == NOT_FOUND ||
                isnan(arms->covariate_values[rows[i] * arms->covariate_count + c]))
                return FAIL(error,
                            "subject %s has no value for the covariate %s; give it in a column "
                            "with that header",
                            ids[i], arms->covariates[c].name);
    }
    return true;
}

bool gp_check_covariate_rank(const GpArms *arms, const GpData *data, Error *error)
{
    if (!arms->covariate_count || !data->subject_count)
        return true;
    SCOPED_POOL(pool);
    const GpRegressors *regressors = &gp_attach_regressors(pool, arms, data, data)->regressors;
    const size_t size = gp_count_mean_curves(regressors);
    Matrix *products = matrix_new(pool, size, size);
    gp_sum_regressor_products(regressors, data->subjects_by_pattern, data->subject_count,
                              products->data);
    const Matrix *original = matrix_copy(pool, products);
    /* Gaussian elimination: each pivot is a column's residual sum of squares. */
    for (size_t j = 0; j < size; j++)
        for (size_t row = j + 1; AT(products, j, j) > 0 && row < size; row++)
            for (size_t column = j + 1; column < size; column++)
                AT(products, row, column) -=
                    AT(products, row, j) * AT(products, j, column) / AT(products, j, j);
    for (size_t c = 0, j = gp_count_arm_curves(regressors); c < arms->covariate_count; c++)
        for (const size_t end = j + count_columns(&arms->covariates[c]); j < end; j++) {
            const char *name = arms->covariates[c].name;
            if (AT(original, j, j) == 0)
                return FAIL(error, "covariate %s %s; leave it out of covariates=", name,
                            arms->covariates[c].level_count > 2
                                ? "has a level with no measured subjects"
                                : "is the same for every subject");
            if (AT(products, j, j) < MIN_RESIDUAL_FRACTION * AT(original, j, j))
                return FAIL(error,
                            "covariate %s is collinear with %s%s%s, so their effects cannot be "
                            "separated; leave it out of covariates=",
                            name, arms->count ? "the arms" : "", arms->count && c ? " and " : "",
                            c || !arms->count ? "the covariates before it" : "");
        }
    return true;
}

uint64_t gp_hash_arms(uint64_t hash, const GpArms *arms, const GpData *data)
{
    if (!gp_has_regressors(arms))
        return hash;
    for (size_t a = 0; a < arms->count; a++)
        hash = hash_bytes(hash, arms->names[a], strlen(arms->names[a]) + 1);
    hash = hash_bytes(hash, arms->ratios, arms->ratios ? arms->count * sizeof *arms->ratios : 0);
    SCOPED_POOL(pool);
    return gp_hash_regressors(hash, gp_attach_regressors(pool, arms, data, data));
}
