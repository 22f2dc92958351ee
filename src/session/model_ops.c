#include "session/model_ops.h"

#include "report/common/methods.h"
#include "session/design_cycle.h"
#include "study/factorial_responses.h"

constexpr size_t MAX_SHOWN_TABLE_ROWS = 4;

static ModelContents get_gp_contents(const Study *study)
{
    const GpStudy *gp = &study->gp;
    return (ModelContents){.source_name = gp->source.name,
                           .values = gp->data->values,
                           .observation_count = gp->data->count,
                           .stage_count = gp->stage_count,
                           .individual_count = gp->data->subject_count,
                           .has_design = gp->design,
                           .is_reportable = gp->data->count || gp->design || gp->power_request};
}

static ModelContents get_factorial_contents(const Study *study)
{
    const FactorialStudy *factorial = &study->factorial;
    return (ModelContents){.source_name =
                               factorial->stage_count ? factorial->stages[0].source : nullptr,
                           .values = factorial->data.values,
                           .observation_count = factorial->data.runs.count,
                           .stage_count = factorial->stage_count,
                           .individual_count = factorial->data.runs.count,
                           .has_design = factorial->design,
                           .is_reportable = factorial->layout};
}

static const char *get_gp_response_name(Pool *, const Study *study)
{
    return study->gp.source.value_name;
}

static const char *get_factorial_response_name(Pool *pool, const Study *study)
{
    return factorial_get_response_name(pool, &study->factorial);
}

static void reset_gp_structures(Pool *, Study *study)
{
    study->gp.grid = (Times){};
}

static void reset_factorial_structures(Pool *pool, Study *study)
{
    FactorialStudy *factorial = &study->factorial;
    factorial->terms = TERMS_MAIN;
    factorial->has_chosen_terms = false;
    factorial->factors.constraint_count = 0;
    if (factorial->layout)
        factorial->layout =
            factors_build_model(pool, factorial->factors, TERMS_MAIN, nullptr, 0, nullptr);
    factorial->prior = (EffectPrior){};
    factorial->forbidden_count = 0;
    factorial->goal = (Goal){};
    factorial->response_count = factorial->current_response = 0;
}

static bool has_same_gp_observations(const Study *a, const Study *b)
{
    return a->gp.data == b->gp.data;
}

/* Whether each response of `a` has the array of values of some response of `b`. */
static bool shares_value_arrays(const FactorialStudy *a, const FactorialStudy *b)
{
    for (size_t k = 0; k < factorial_count_responses(a); k++) {
        bool is_shared = false;
        for (size_t j = 0; j < factorial_count_responses(b); j++)
            is_shared |= factorial_get_response(a, k).data.values ==
                         factorial_get_response(b, j).data.values;
        if (!is_shared)
            return false;
    }
    return true;
}

static bool has_same_factorial_observations(const Study *a, const Study *b)
{
    return shares_value_arrays(&a->factorial, &b->factorial);
}

const ModelOps model_ops[MODEL_COUNT] = {
    [MODEL_GP] =
        {
            .name = "gp",
            .prompt = "gp> ",
            .select_command = "model gp",
            .title = "GP model",
            .heading = "GP model",
            .purpose = "GP sequential batch: when to measure the next subjects.",
            .first_step = "load to see the bundled studies",
            .study_kind = "longitudinal study",
            .settings = gp_setting_table,
            .settings_offset = offsetof(Study, gp.settings),
            .get_contents = get_gp_contents,
            .get_response_name = get_gp_response_name,
            .format_methods = gp_format_methods,
            .build_overview = gp_build_overview,
            .create_editor = gp_create_editor,
            .reset_structures = reset_gp_structures,
            .has_same_observations = has_same_gp_observations,
            .design_ops = &gp_design_ops,
        },
    [MODEL_FACTORIAL] =
        {
            .name = "factorial",
            .prompt = "factorial> ",
            .select_command = "model factorial",
            .title = "factorial model",
            .heading = "Factorial model",
            .purpose = "Orthonormal factorial: which level combinations to run.",
            .first_step = "factors A:2 B:2 C:3, or load",
            .study_kind = "factorial experiment",
            .settings = factorial_setting_table,
            .settings_offset = offsetof(Study, factorial.settings),
            .get_contents = get_factorial_contents,
            .get_response_name = get_factorial_response_name,
            .format_methods = factorial_format_methods,
            .build_overview = factorial_build_overview,
            .create_editor = factorial_create_editor,
            .reset_structures = reset_factorial_structures,
            .has_same_observations = has_same_factorial_observations,
            .design_ops = &factorial_design_ops,
        },
};

const char *study_format_setting(Pool *pool, const Study *study, const Setting *setting)
{
    const char *settings = (const char *)study + model_ops[study->model].settings_offset;
    if (setting->accepts_file) {
        const NumberTable *table = (const void *)(settings + setting->offset);
        if (table->row_count > MAX_SHOWN_TABLE_ROWS)
            return pool_format(pool, "(%zu x %zu matrix)", table->row_count, table->column_count);
    }
    return setting_format(pool, setting, settings);
}

bool study_assign_setting(Pool *pool, Study *study, const Setting *setting, const char *text,
                          Error *error)
{
    return setting_assign(pool, setting, (char *)study + model_ops[study->model].settings_offset,
                          text, error);
}
