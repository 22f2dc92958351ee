/* Decodes a GpStudy from a study file. */
#include "io/study_file/json_codec.h"

#include "base/hash.h"
#include "io/table/table.h"

#include <math.h>
#include <string.h>

enum {
    MAX_MEASUREMENTS = 4 * MAX_TABLE_ROWS,
    MAX_STAGES = 1000000,
    MAX_SIMULATOR_ITEMS = 50000000,
    /* per measurement, while unpacking; next, while sorting and storing */
    UNPACK_BYTES_PER_ROW = 20,
    DATA_BYTES_PER_ROW = 32,
    BYTES_PER_SUBJECT = 100,
};

void json_check_unique_texts(JsonCursor list, const char *const *texts, size_t count)
{
    SCOPED_POOL(scratch);
    InternTable seen = {.pool = scratch};
    for (size_t i = 0; i < count && json_is_ok(list); i++)
        if (!*texts[i] || intern_add_string(&seen, texts[i]) != i)
            json_set_error(json_get_item(list, i), "the id '%.60s' is empty or repeated", texts[i]);
}

/* Returns item `index` of `row`; errors in it are reported at the row. */
static JsonCursor get_row_item(JsonCursor row, size_t index)
{
    JsonCursor item = json_get_item(row, index);
    item.item = row.item;
    return item;
}

static size_t count_visits(JsonCursor list, size_t subject_count, size_t item_count)
{
    size_t count = 0;
    for (size_t i = 0; i < subject_count && json_is_ok(list); i++) {
        const JsonCursor row = json_get_item(list, i);
        const size_t visits = json_get_length(row, item_count) == item_count
                                  ? json_count_packed(get_row_item(row, 1))
                                  : 0;
        if (!visits)
            json_set_error(row, "expected an id and its times%s",
                           item_count > 2 ? " and values" : "");
        count += visits;
    }
    if (count > MAX_MEASUREMENTS)
        json_set_error(list, "more than %d measurements", MAX_MEASUREMENTS);
    return count;
}

static GpRows unpack_rows(Pool *pool, JsonCursor list, size_t subject_count, size_t count,
                          bool with_values)
{
    const char **ids = NEW(pool, const char *, subject_count);
    uint32_t *subject = NEW(pool, uint32_t, count);
    double *times = NEW(pool, double, count), *values = NEW(pool, double, count);
    StringBuffer all_ids = {.pool = pool};
    for (size_t i = 0, offset = 0; i < subject_count; i++) {
        const JsonCursor row = json_get_item(list, i);
        const size_t visits = json_count_packed(get_row_item(row, 1));
        const char *id = json_borrow_text(get_row_item(row, 0));
        buffer_append_bytes(&all_ids, id, strlen(id) + 1);
        json_unpack_numbers(get_row_item(row, 1), times + offset, visits);
        if (with_values)
            json_unpack_numbers(get_row_item(row, 2), values + offset, visits);
        for (size_t j = 0; j < visits; j++)
            subject[offset++] = (uint32_t)i;
    }
    for (size_t i = 0; i < subject_count; i++)
        ids[i] = i ? strchr(ids[i - 1], '\0') + 1 : all_ids.bytes;
    return (GpRows){subject_count, count, ids, subject, times, values};
}

/* Returns nullptr if there are no subjects. Clears the JSON `list`, which uses more memory than the
 * decoded data. */
static const GpData *decode_curves(JsonCursor list, bool with_values)
{
    const size_t subject_count = json_get_length(list, MAX_MEASUREMENTS);
    const size_t count = count_visits(list, subject_count, with_values ? 3 : 2);
    if (!count || !json_check_memory(list, count * UNPACK_BYTES_PER_ROW +
                                               subject_count * BYTES_PER_SUBJECT / 2))
        return nullptr;
    SCOPED_POOL(scratch);
    const GpRows rows = unpack_rows(scratch, list, subject_count, count, with_values);
    json_array_clear((json_t *)list.json);
    if (json_check_memory(list, count * DATA_BYTES_PER_ROW + subject_count * BYTES_PER_SUBJECT))
        json_check_unique_texts(list, rows.ids, subject_count);
    return json_is_ok(list) ? gp_data_add_rows(list.decoder->pool, &gp_empty_data, &rows) : nullptr;
}

static const GpDesign *decode_design(JsonCursor list)
{
    return json_is_absent(list) ? nullptr : decode_curves(list, false);
}

static void decode_import_options(JsonCursor object, GpSource *source)
{
    const JsonCursor options = json_get_field(object, "options"),
                     columns = json_get_field(object, "columns");
    if (!json_is_absent(options))
        source->options = json_decode_texts(options, MAX_TABLE_COLUMNS, &source->option_count);
    for (size_t i = 0; i < source->option_count && json_is_ok(options); i++)
        if (!strchr(source->options[i], '='))
            json_set_error(json_get_item(options, i), "expected name=value");
    if (!json_is_absent(columns))
        source->column_names = json_decode_texts(columns, MAX_TABLE_COLUMNS, &source->column_count);
    source->time_unit = json_decode_text_or_null(json_get_field(object, "time_unit"));
    source->value_unit = json_decode_text_or_null(json_get_field(object, "value_unit"));
}

static GpSource decode_source(JsonCursor object)
{
    GpSource source = {
        .name = json_decode_text_or_null(json_get_field(object, "name")),
        .subject_name = json_decode_text(json_get_field(object, "subject")),
        .time_name = json_decode_text(json_get_field(object, "time")),
        .value_name = json_decode_text(json_get_field(object, "value")),
        .dates = (DateScale)json_decode_choice(json_get_field(object, "dates"), DATE_SCALE_NAMES)};
    decode_import_options(object, &source);
    if (source.dates == DATES_CALENDAR)
        source.origin = json_decode_number(json_get_field(object, "origin"));
    if (source.dates == DATES_FIRST_VISIT) {
        const JsonCursor ids = json_get_field(object, "start_ids");
        source.start_ids = json_decode_texts(ids, MAX_MEASUREMENTS, &source.start_count);
        json_check_unique_texts(ids, source.start_ids, source.start_count);
        double *starts = NEW(object.decoder->pool, double, source.start_count);
        json_unpack_numbers(json_get_field(object, "starts"), starts, source.start_count);
        source.starts = starts;
    }
    return source;
}

static Times decode_times(JsonCursor list, size_t max_count)
{
    Times times;
    times.items = json_decode_numbers(list, max_count, &times.count);
    for (size_t i = 1; i < times.count; i++)
        if (times.items[i] <= times.items[i - 1])
            json_set_error(json_get_item(list, i), "the times must ascend");
    return times;
}

static void decode_stages(JsonCursor list, GpStudy *study)
{
    study->stage_count = json_get_length(list, MAX_STAGES);
    GpStage *stages = NEW(list.decoder->pool, GpStage, study->stage_count);
    size_t observations = 0;
    for (size_t i = 0; i < study->stage_count; i++) {
        const JsonCursor object = json_get_item(list, i);
        stages[i] = (GpStage){
            .subject_count = json_decode_count(json_get_field(object, "subjects"),
                                               i ? MAX_MEASUREMENTS : study->data->subject_count),
            .observation_count =
                json_decode_count(json_get_field(object, "observations"), MAX_MEASUREMENTS),
            .expected_kl = json_decode_number_or_nan(json_get_field(object, "expected_kl")),
            .realized_kl = json_decode_number_or_nan(json_get_field(object, "gained_kl")),
            .source = json_decode_text(json_get_field(object, "source"))};
        observations += stages[i].observation_count;
    }
    const size_t held_count =
        study->data->count + gp_count_corrections(study->corrections).excluded;
    if (observations != held_count)
        json_set_error(list, "they add up to %zu observations, but the data hold %zu", observations,
                       held_count);
    study->stages = stages;
}

static const GpDesign *decode_reported_visits(JsonCursor list, size_t stage_count)
{
    const GpDesign *visits = json_is_absent(list) ? nullptr : decode_curves(list, true);
    for (size_t row = 0; visits && row < visits->count; row++) {
        const double stage = visits->values[row];
        if (stage < 1 || stage > (double)stage_count || stage != floor(stage))
            json_set_error(list, "there is no stage %s", format_number_exact(stage).text);
    }
    return visits;
}

static GpCorrection decode_correction(JsonCursor object)
{
    const JsonCursor previous = json_get_field(object, "previous");
    GpCorrection item = {
        .kind = (GpCorrectionKind)json_decode_choice(json_get_field(object, "kind"),
                                                     GP_CORRECTION_KIND_NAMES),
        .id = json_decode_text(json_get_field(object, "subject")),
        .before = {json_decode_number(json_get_field(object, "old_time")),
                   json_decode_number(json_get_field(object, "old_value"))},
        .after = {json_decode_number(json_get_field(object, "new_time")),
                  json_decode_number(json_get_field(object, "new_value"))},
        .previous_index =
            json_is_absent(previous) ? NOT_FOUND : json_decode_count(previous, MAX_TABLE_ROWS),
        .stage_count = json_decode_count(json_get_field(object, "stage"), MAX_TABLE_ROWS),
        .source = json_decode_text(json_get_field(object, "source")),
        .reason = json_decode_text_or_null(json_get_field(object, "reason"))};
    if (!*item.id)
        json_set_error(object, "the subject is empty");
    return item;
}

static GpCorrections decode_corrections(JsonCursor list)
{
    const size_t count = json_is_absent(list) ? 0 : json_get_length(list, MAX_TABLE_ROWS);
    GpCorrection *items = NEW(list.decoder->pool, GpCorrection, count);
    for (size_t i = 0; i < count && json_is_ok(list); i++) {
        items[i] = decode_correction(json_get_item(list, i));
        const size_t previous = items[i].previous_index;
        if (previous != NOT_FOUND &&
            (previous >= i || strcmp(items[previous].id, items[i].id) != 0 ||
             gp_compare_measurements(&items[previous].after, &items[i].before) != 0))
            json_set_error(json_get_item(list, i),
                           "'previous' is not an earlier correction of the same measurement");
    }
    return (GpCorrections){json_is_ok(list) ? count : 0, items};
}

static const double *decode_time_vector(JsonCursor list, size_t time_count)
{
    size_t count = 0;
    const double *numbers = json_decode_numbers(list, time_count, &count);
    if (count != time_count)
        json_set_error(list, "there must be a number for each of the %zu times", time_count);
    return numbers;
}

static const GpSimulator *decode_simulator(JsonCursor value)
{
    GpSimulator *simulator = NEW(value.decoder->pool, GpSimulator, 1);
    Population *population = &simulator->population;
    population->seed = json_decode_hex(json_get_field(value, "seed"));
    population->times = decode_times(json_get_field(value, "times"), MAX_SIMULATOR_ITEMS);
    const size_t time_count = population->times.count;
    size_t cell_count;
    population->is_empirical = json_decode_bool(json_get_field(value, "real"));
    population->transform =
        (Transform)json_decode_choice(json_get_field(value, "transform"), TRANSFORM_NAMES);
    population->rows =
        json_decode_packed(json_get_field(value, "rows"), MAX_SIMULATOR_ITEMS, &cell_count);
    simulator->ids =
        json_decode_texts(json_get_field(value, "ids"), MAX_SIMULATOR_ITEMS, &simulator->id_count);
    if (!population->is_empirical) {
        population->mean = decode_time_vector(json_get_field(value, "mean"), time_count);
        population->noise = decode_time_vector(json_get_field(value, "noise"), time_count);
    }
    const JsonCursor arm_names = json_get_field(value, "arms");
    if (!json_is_absent(arm_names)) {
        population->arm_names = json_decode_texts(arm_names, MAX_ARMS, &population->arm_count);
        population->arm_effects = decode_time_vector(json_get_field(value, "effects"),
                                                     population->arm_count * time_count);
        if (population->arm_count < 2)
            json_set_error(arm_names, "there must be at least 2 arms");
        json_check_unique_texts(arm_names, population->arm_names, population->arm_count);
    }
    if (!time_count || !cell_count || cell_count % time_count) {
        json_set_error(json_get_field(value, "rows"),
                       "there must be whole rows, a number for each time");
        return nullptr;
    }
    population->row_count = cell_count / time_count;
    for (size_t t = 0; json_is_ok(value) && !population->is_empirical && t < time_count; t++)
        if (population->noise[t] < 0)
            json_set_error(json_get_field(value, "noise"), "a variance cannot be negative");
    json_check_unique_texts(json_get_field(value, "ids"), simulator->ids, simulator->id_count);
    return json_is_ok(value) ? simulator : nullptr;
}

void gp_decode_study(JsonCursor object, GpStudy *study)
{
    json_decode_settings(json_get_field(object, "settings"), gp_setting_table, &study->settings);
    study->source = decode_source(json_get_field(object, "source"));
    study->grid = decode_times(json_get_field(object, "grid"), MAX_GRID_POINTS);
    const GpData *data = decode_curves(json_get_field(object, "data"), true);
    study->data = data ? data : &gp_empty_data;
    study->arms = gp_decode_arms(json_get_field(object, "arms"), study->data);
    study->corrections = decode_corrections(json_get_field(object, "corrections"));
    decode_stages(json_get_field(object, "stages"), study);
    const JsonCursor excluded = json_get_field(object, "excluded_initial");
    study->excluded_initial_count =
        json_is_absent(excluded) ? 0 : json_decode_count(excluded, MAX_MEASUREMENTS);
    study->reported =
        decode_reported_visits(json_get_field(object, "reported"), study->stage_count);
    study->design = decode_design(json_get_field(object, "design"));
    study->provenance = json_decode_provenance(json_get_field(object, "origin"),
                                               gp_provenance_names, DESIGN_UNKNOWN);
    study->is_issued = json_decode_bool(json_get_field(object, "handed_out"));
    study->pending = decode_design(json_get_field(object, "planned"));
    study->last_issued_id = json_decode_count(json_get_field(object, "ids_issued"), SIZE_MAX);
    const JsonCursor power = json_get_field(object, "power");
    PowerRequest *request =
        json_is_absent(power) ? nullptr : NEW(object.decoder->pool, PowerRequest, 1);
    if (request)
        json_decode_settings(power, power_request_table, request);
    study->power_request = request;
    const JsonCursor simulator = json_get_field(object, "truth");
    study->simulator = json_is_absent(simulator) ? nullptr : decode_simulator(simulator);
    if (study->design && study->design->subject_count > MAX_BATCH_SUBJECTS)
        json_set_error(json_get_field(object, "design"), "more than %d subjects",
                       MAX_BATCH_SUBJECTS);
}
