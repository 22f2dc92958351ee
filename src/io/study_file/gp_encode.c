/* Encodes a GpStudy for a study file. */
#include "io/study_file/json_codec.h"

/* Encodes one row per subject: id, times and, if `with_values`, values. */
static json_t *encode_curves(const GpData *data, bool with_values)
{
    if (!data)
        return json_null();
    json_t *rows = json_array();
    for (size_t i = 0; i < data->subject_count; i++) {
        json_t *row = json_array();
        json_add_item(row, text_to_json(data->ids[i]));
        json_add_item(
            row, json_encode_packed(data->times + data->row_offsets[i], gp_count_visits(data, i)));
        if (with_values)
            json_add_item(row, json_encode_packed(data->values + data->row_offsets[i],
                                                  gp_count_visits(data, i)));
        json_add_item(rows, row);
    }
    return rows;
}

static json_t *encode_source(const GpSource *source)
{
    json_t *object = json_object();
    json_set_field(object, "name", text_to_json(source->name));
    json_set_field(object, "subject", text_to_json(source->subject_name));
    json_set_field(object, "time", text_to_json(source->time_name));
    json_set_field(object, "value", text_to_json(source->value_name));
    json_set_field(object, "dates", json_encode_choice(DATE_SCALE_NAMES, (int)source->dates));
    json_set_field(object, "options",
                   source->options ? json_encode_texts(source->options, source->option_count)
                                   : json_null());
    json_set_field(object, "columns",
                   json_encode_texts(source->column_names, source->column_count));
    json_set_field(object, "time_unit", text_to_json(source->time_unit));
    json_set_field(object, "value_unit", text_to_json(source->value_unit));
    if (source->dates == DATES_CALENDAR)
        json_set_field(object, "origin", number_to_json(source->origin));
    if (source->dates == DATES_FIRST_VISIT) {
        json_set_field(object, "start_ids",
                       json_encode_texts(source->start_ids, source->start_count));
        json_set_field(object, "starts", json_encode_packed(source->starts, source->start_count));
    }
    return object;
}

static json_t *encode_stages(const GpStudy *study)
{
    json_t *list = json_array();
    for (const GpStage *stage = study->stages; json_array_size(list) < study->stage_count;
         stage++) {
        json_t *object = json_object();
        json_set_field(object, "source", text_to_json(stage->source));
        json_set_field(object, "subjects", json_encode_count(stage->subject_count));
        json_set_field(object, "observations", json_encode_count(stage->observation_count));
        json_set_field(object, "expected_kl", number_to_json(stage->expected_kl));
        json_set_field(object, "gained_kl", number_to_json(stage->realized_kl));
        json_add_item(list, object);
    }
    return list;
}

static json_t *encode_corrections(GpCorrections corrections)
{
    json_t *list = json_array();
    for (size_t i = 0; i < corrections.count; i++) {
        const GpCorrection *item = &corrections.items[i];
        json_t *object = json_object();
        json_set_field(object, "kind",
                       json_encode_choice(GP_CORRECTION_KIND_NAMES, (int)item->kind));
        json_set_field(object, "subject", text_to_json(item->id));
        json_set_field(object, "old_time", number_to_json(item->before.time));
        json_set_field(object, "old_value", number_to_json(item->before.value));
        json_set_field(object, "new_time", number_to_json(item->after.time));
        json_set_field(object, "new_value", number_to_json(item->after.value));
        json_set_field(object, "previous",
                       item->previous_index == NOT_FOUND ? json_null()
                                                         : json_encode_count(item->previous_index));
        json_set_field(object, "stage", json_encode_count(item->stage_count));
        json_set_field(object, "source", text_to_json(item->source));
        json_set_field(object, "reason", text_to_json(item->reason));
        json_add_item(list, object);
    }
    return list;
}

static json_t *encode_simulator(const GpSimulator *simulator)
{
    const Population *population = &simulator->population;
    const size_t time_count = population->times.count;
    json_t *json = json_pack(
        "{so so sb so so so}", "seed", json_encode_hex(population->seed), "times",
        numbers_to_json(population->times.items, time_count), "real", population->is_empirical,
        "transform", json_encode_choice(TRANSFORM_NAMES, (int)population->transform), "rows",
        json_encode_packed(population->rows, population->row_count * time_count), "ids",
        json_encode_texts(simulator->ids, simulator->id_count));
    if (!population->is_empirical) {
        json_set_field(json, "mean", numbers_to_json(population->mean, time_count));
        json_set_field(json, "noise", numbers_to_json(population->noise, time_count));
    }
    if (population->arm_count) {
        json_set_field(json, "arms",
                       json_encode_texts(population->arm_names, population->arm_count));
        json_set_field(
            json, "effects",
            numbers_to_json(population->arm_effects, population->arm_count * time_count));
    }
    return json;
}

json_t *gp_encode_study(const GpStudy *study)
{
    json_t *object = json_object();
    json_set_field(object, "settings", json_encode_settings(gp_setting_table, &study->settings));
    json_set_field(object, "source", encode_source(&study->source));
    json_set_field(object, "grid", numbers_to_json(study->grid.items, study->grid.count));
    json_set_field(object, "stages", encode_stages(study));
    json_set_field(object, "design", encode_curves(study->design, false));
    json_set_field(object, "origin",
                   study->design ? json_encode_provenance(study->provenance, gp_provenance_names)
                                 : json_null());
    json_set_field(object, "handed_out", json_boolean(study->is_issued));
    json_set_field(object, "planned", encode_curves(study->pending, false));
    json_set_field(object, "reported", encode_curves(study->reported, true));
    json_set_field(object, "corrections", encode_corrections(study->corrections));
    json_set_field(object, "excluded_initial", json_encode_count(study->excluded_initial_count));
    json_set_field(object, "ids_issued", json_encode_count(study->last_issued_id));
    json_set_field(object, "power",
                   study->power_request
                       ? json_encode_settings(power_request_table, study->power_request)
                       : json_null());
    json_set_field(object, "truth",
                   study->simulator ? encode_simulator(study->simulator) : json_null());
    if (gp_has_regressors(&study->arms))
        json_set_field(object, "arms", gp_encode_arms(&study->arms));
    json_set_field(object, "data", encode_curves(study->data, true));
    return object;
}
