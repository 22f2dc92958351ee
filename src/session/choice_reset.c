#include "session/choice_reset.h"

#include "session/model_ops.h"

#include <string.h>

/* New data that retain this fraction of the previous observations are a copy of them. */
constexpr double MIN_COPY_FRACTION = 0.75;

typedef struct {
    const char *name;
    const char *text; /* for replies: "noise=4", "the grid" */
} Choice;

typedef struct {
    size_t count;
    const Choice *items;
} Choices;

/* The settings and model structures that differ from their defaults. */
static Choices list_choices(Pool *pool, const Study *study)
{
    const FactorialStudy *factorial = &study->factorial;
    const EffectPrior *prior = &factorial->prior;
    const bool gp = study->model == MODEL_GP;
    const struct {
        bool is_chosen;
        Choice choice;
    } structures[] = {
        {gp && study->gp.grid.count, {"grid", "the grid"}},
        {!gp && factorial->terms != TERMS_MAIN, {"terms", "the terms"}},
        {!gp && (prior->kind != PRIOR_AUTO || prior->rho > 0 || prior->override_count),
         {"prior", "the prior"}},
        {!gp && factorial->goal.kind != GOAL_NONE, {"goal", "the goals"}},
        {!gp && factorial->forbidden_count, {"forbid", "the forbidden combinations"}},
        {!gp && factorial->factors.constraint_count, {"constraint", "the constraints"}},
    };
    const Setting *table = model_ops[study->model].settings;
    size_t setting_count = 0, count = 0;
    while (table[setting_count].name)
        setting_count++;
    Choice *choices = NEW(pool, Choice, COUNT_OF(structures) + setting_count);
    for (size_t i = 0; i < COUNT_OF(structures); i++)
        if (structures[i].is_chosen)
            choices[count++] = structures[i].choice;
    for (const Setting *setting = table; setting->name; setting++) {
        const char *value = study_format_setting(pool, study, setting);
        if (strcmp(value, setting->default_text) != 0)
            choices[count++] =
                (Choice){setting->name, pool_format(pool, "%s=%s", setting->name, value)};
    }
    return (Choices){count, choices};
}

static void reset_data_specific_choices(Pool *pool, Study *study)
{
    for (const Setting *setting = model_ops[study->model].settings; setting->name; setting++)
        if (setting->data_specific)
            study_assign_setting(pool, study, setting, setting->default_text, nullptr);
    model_ops[study->model].reset_structures(pool, study);
}

void reset_choices_for_load(Call *call, double retained_fraction)
{
    if (!option_get_bool(call, "keep", retained_fraction >= MIN_COPY_FRACTION))
        reset_data_specific_choices(call->study_pool, call_edit_study(call));
}

static bool has_choice(Choices choices, const Choice *choice)
{
    for (size_t i = 0; i < choices.count; i++)
        if (strcmp(choices.items[i].text, choice->text) == 0)
            return true;
    return false;
}

void report_choice_changes(Call *call, const Study *previous)
{
    const Choices before = list_choices(call->scratch, previous);
    const Choices after = list_choices(call->scratch, call->study);
    StringBuffer reset = {.pool = call->scratch}, kept = {.pool = call->scratch};
    json_t *reset_names = json_array(), *kept_names = json_array();
    for (size_t i = 0; i < before.count; i++) {
        const Choice *choice = &before.items[i];
        if (option_get_text(call, choice->name, nullptr))
            continue;
        const bool is_kept = has_choice(after, choice);
        buffer_append_item(is_kept ? &kept : &reset, "; ", choice->text);
        json_array_append_new(is_kept ? kept_names : reset_names, text_to_json(choice->name));
    }
    result_add_json(call->result, "reset", reset_names);
    result_add_json(call->result, "kept", kept_names);
    if (reset.length)
        result_add_note(call->result, "Reset, as chosen for the previous data: %s.%s", reset.bytes,
                        strcmp(call->command->name, "load") != 0 ||
                                option_get_text(call, "keep", nullptr)
                            ? ""
                            : " `load` keeps them with keep=yes.");
    if (kept.length)
        result_add_note(call->result, "Kept from the previous data: %s.", kept.bytes);
}
