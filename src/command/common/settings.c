/* The model, set, show, show settings and seed commands. */
#include "command/common/commands.h"
#include "session/dispatch.h"
#include "session/model_ops.h"

#include <math.h>
#include <string.h>

static bool run_model(Call *call)
{
    if (call->word_count) {
        const Model selected = (Model)choice_find(MODEL_NAMES, call->words[0]);
        if (selected != call->study->model)
            call_edit_study(call)->model = selected;
    }
    const ModelOps *ops = &model_ops[call->study->model];
    result_add_string(call->result, "model", nullptr, ops->name);
    result_add_note(call->result, "%s", ops->purpose);
    result_add_hint(call->result, "Next: show, or %s.", ops->first_step);
    return true;
}

const Command model_command = {
    .name = "model",
    .models = FOR_BOTH,
    .topic = TOPIC_MODEL,
    .syntax = {"[gp|factorial]", 0, 1, VALUE_CHOICE, MODEL_NAMES},
    .summary = "switch models; each keeps its state",
    .example = "model factorial",
    .run = run_model,
};

static bool run_show_settings(Call *call)
{
    static const char *const columns[] = {"setting", "value", "meaning"};
    ResultTable *table = result_add_table(call->result, "settings", columns, COUNT_OF(columns), 0);
    for (const Setting *setting = model_ops[call->study->model].settings; setting->name;
         setting++) {
        cell_add_string(table, setting->name);
        cell_add_string(table, study_format_setting(call->scratch, call->study, setting));
        cell_add_string(table, setting->summary);
    }
    result_add_hint(call->result, "Change any of them with set name=value.");
    return true;
}

const Command show_settings_command = {
    .name = "show settings",
    .models = FOR_BOTH,
    .topic = TOPIC_MODEL,
    .summary = "list the current model's settings",
    .example = "show settings",
    .run = run_show_settings,
};

static bool run_set(Call *call)
{
    if (!call->option_count)
        return run_show_settings(call);
    if (!call_assign_settings(call))
        return false;
    for (size_t i = 0; i < call->option_count; i++) {
        const Setting *setting = settings_find(model_ops[call->study->model].settings,
                                               call->options[i].name, call->error);
        result_add_string(call->result, setting->name, setting->name,
                          study_format_setting(call->scratch, call->study, setting));
    }
    return true;
}

const Command set_command = {
    .name = "set",
    .models = FOR_BOTH,
    .topic = TOPIC_MODEL,
    .summary = "change settings of the current model",
    .details =
        "Takes several name=value pairs at once; alone, it lists the settings. The value auto "
        "hands a parameter back to estimation, and returns any other setting to its default.",
    .example = "set kernel=matern52 noise=0.15",
    .takes_settings = true,
    .run = run_set,
};

static bool run_show(Call *call)
{
    const ModelOps *ops = &model_ops[call->study->model];
    const Overview overview = ops->build_overview(call->scratch, call->workspace, call->study);
    result_add_string(call->result, "model", "model", ops->name);
    result_add_count(call->result, "stage", "stage", overview.stage);
    for (size_t i = 0; i < overview.field_count; i++)
        result_add_string(call->result, overview.fields[i].label, overview.fields[i].label,
                          overview.fields[i].value);
    StringBuffer changed = {.pool = call->scratch};
    for (const Setting *setting = ops->settings; setting->name; setting++) {
        const char *value = study_format_setting(call->scratch, call->study, setting);
        if (strcmp(value, setting->default_text) != 0)
            buffer_append_format(&changed, "%s%s=%s", changed.length ? " " : "", setting->name,
                                 value);
    }
    result_add_string(call->result, "settings", "settings",
                      changed.length ? changed.bytes : "defaults");
    result_add_count(call->result, "seed", "seed", call->study->seed);
    result_add_hint(call->result, "More: show settings, show design, show stages.");
    return true;
}

const Command show_command = {
    .name = "show",
    .models = FOR_BOTH,
    .topic = TOPIC_STUDY,
    .summary = "say where the study stands",
    .example = "load chickweight; show",
    .run = run_show,
};

static bool run_seed(Call *call)
{
    double seed;
    if (call->word_count) {
        if (!text_parse_number(call->words[0], &seed) || seed < 0 || seed > (double)MAX_SEED ||
            seed != floor(seed))
            return FAIL(call->error, "a seed is a whole number from 0 to 2^53 - 1");
        call_edit_study(call)->seed = (uint64_t)seed;
    }
    result_add_count(call->result, "seed", "seed", call->study->seed);
    return true;
}

const Command seed_command = {
    .name = "seed",
    .models = FOR_BOTH,
    .topic = TOPIC_STUDY,
    .syntax = {"[N]", 0, .max_count = 1},
    .summary = "show or change the seed of all random choices",
    .example = "seed 7",
    .run = run_seed,
};
