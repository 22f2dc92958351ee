/* Encodes and decodes the arms and covariates of a GP study. */
#include "io/study_file/json_codec.h"
#include "io/table/table.h"

#include <math.h>

constexpr size_t MAX_TABLE_SUBJECTS = 4 * (size_t)MAX_TABLE_ROWS;

static json_t *encode_covariate(const GpArms *arms, size_t index)
{
    SCOPED_POOL(pool);
    double *values = NEW(pool, double, arms->subject_count);
    double *unknown_rows = NEW(pool, double, arms->subject_count);
    size_t unknown_count = 0;
    for (size_t row = 0; row < arms->subject_count; row++) {
        const double value = arms->covariate_values[row * arms->covariate_count + index];
        if (isnan(value))
            unknown_rows[unknown_count++] = (double)row;
        else
            values[row] = value;
    }
    const GpCovariate *covariate = &arms->covariates[index];
    json_t *object = json_object();
    json_set_field(object, "name", text_to_json(covariate->name));
    json_set_field(object, "levels", json_encode_texts(covariate->levels, covariate->level_count));
    json_set_field(object, "values", json_encode_packed(values, arms->subject_count));
    json_set_field(object, "unknown", json_encode_packed(unknown_rows, unknown_count));
    return object;
}

json_t *gp_encode_arms(const GpArms *arms)
{
    SCOPED_POOL(pool);
    double *indices = NEW(pool, double, arms->subject_count);
    for (size_t row = 0; row < arms->subject_count; row++)
        indices[row] = arms->arm_indices[row] == NO_ARM ? -1 : arms->arm_indices[row];
    json_t *object = json_object(), *covariates = json_array();
    for (size_t c = 0; c < arms->covariate_count; c++)
        json_add_item(covariates, encode_covariate(arms, c));
    json_set_field(object, "names", json_encode_texts(arms->names, arms->count));
    json_set_field(object, "ratios",
                   arms->ratios ? numbers_to_json(arms->ratios, arms->count) : json_null());
    json_set_field(object, "column", text_to_json(arms->column));
    json_set_field(object, "ids", json_encode_texts(arms->ids, arms->subject_count));
    json_set_field(object, "assigned", json_encode_packed(indices, arms->subject_count));
    json_set_field(object, "covariates", covariates);
    return object;
}

static const char **decode_distinct_texts(JsonCursor list, size_t max_count, size_t *count)
{
    const char **texts = json_decode_texts(list, max_count, count);
    json_check_unique_texts(list, texts, *count);
    return texts;
}

/* Whether `number` is one of 0 to count - 1. */
static bool is_index(double number, size_t count)
{
    return number >= 0 && number < (double)count && number == floor(number);
}

static GpCovariate decode_covariate(JsonCursor object, const GpArms *arms, double *values)
{
    SCOPED_POOL(pool);
    GpCovariate covariate = {.name = json_decode_text(json_get_field(object, "name"))};
    covariate.levels = decode_distinct_texts(json_get_field(object, "levels"),
                                             MAX_COVARIATE_COLUMNS + 1, &covariate.level_count);
    const JsonCursor packed = json_get_field(object, "values");
    double *numbers = NEW(pool, double, arms->subject_count);
    json_unpack_numbers(packed, numbers, arms->subject_count);
    for (size_t row = 0; json_is_ok(object) && row < arms->subject_count; row++) {
        if (covariate.level_count && !is_index(numbers[row], covariate.level_count))
            json_set_error(packed, "there is no level %s", format_number_exact(numbers[row]).text);
        values[row * arms->covariate_count] = numbers[row];
    }
    const JsonCursor unknown = json_get_field(object, "unknown");
    size_t count;
    const double *rows = json_decode_packed(unknown, arms->subject_count, &count);
    for (size_t i = 0; json_is_ok(object) && i < count; i++)
        if (is_index(rows[i], arms->subject_count))
            values[(size_t)rows[i] * arms->covariate_count] = NAN;
        else
            json_set_error(unknown, "there is no row %s", format_number_exact(rows[i]).text);
    return covariate;
}

static const double *decode_ratios(JsonCursor list, size_t arm_count)
{
    if (json_is_absent(list))
        return nullptr;
    size_t count;
    const double *ratios = json_decode_numbers(list, MAX_ARMS, &count);
    bool is_valid = count && count == arm_count;
    for (size_t a = 0; is_valid && a < count; a++)
        is_valid = ratios[a] >= MIN_ARM_RATIO && ratios[a] <= MAX_ARM_RATIO;
    if (!is_valid)
        json_set_error(list, "expected a ratio from %g to %g for each arm", MIN_ARM_RATIO,
                       MAX_ARM_RATIO);
    return ratios;
}

static const uint8_t *decode_arm_indices(JsonCursor packed, const GpArms *arms)
{
    SCOPED_POOL(pool);
    double *numbers = NEW(pool, double, arms->subject_count);
    uint8_t *indices = NEW(packed.decoder->pool, uint8_t, arms->subject_count);
    json_unpack_numbers(packed, numbers, arms->subject_count);
    for (size_t row = 0; json_is_ok(packed) && row < arms->subject_count; row++)
        if (numbers[row] == -1 || is_index(numbers[row], arms->count))
            indices[row] = numbers[row] < 0 ? NO_ARM : (uint8_t)numbers[row];
        else
            json_set_error(packed, "there is no arm %s", format_number_exact(numbers[row]).text);
    return indices;
}

GpArms gp_decode_arms(JsonCursor object, const GpData *data)
{
    GpArms arms = {};
    if (json_is_absent(object))
        return arms;
    const JsonCursor names = json_get_field(object, "names");
    arms.names = decode_distinct_texts(names, MAX_ARMS, &arms.count);
    if (arms.count == 1)
        json_set_error(names, "expected no arms, or at least 2");
    arms.ratios = decode_ratios(json_get_field(object, "ratios"), arms.count);
    arms.column = json_decode_text_or_null(json_get_field(object, "column"));
    arms.ids = decode_distinct_texts(json_get_field(object, "ids"), MAX_TABLE_SUBJECTS,
                                     &arms.subject_count);
    arms.arm_indices = decode_arm_indices(json_get_field(object, "assigned"), &arms);

    const JsonCursor list = json_get_field(object, "covariates");
    arms.covariate_count = json_get_length(list, MAX_COVARIATE_COLUMNS);
    GpCovariate *covariates = NEW(object.decoder->pool, GpCovariate, arms.covariate_count);
    double *values = NEW(object.decoder->pool, double, (arms.subject_count * arms.covariate_count));
    for (size_t c = 0; c < arms.covariate_count; c++)
        covariates[c] = decode_covariate(json_get_item(list, c), &arms,
                                         arms.subject_count ? values + c : values);
    arms.covariates = covariates;
    arms.covariate_values = values;
    if (gp_count_covariate_columns(&arms) > MAX_COVARIATE_COLUMNS)
        json_set_error(list, "they have more than %d columns", MAX_COVARIATE_COLUMNS);
    Error error;
    if (json_is_ok(object) && !gp_check_subject_rows(&arms, data->ids, data->subject_count, &error))
        json_set_error(object, "%s", error.message);
    return json_is_ok(object) ? arms : (GpArms){};
}
