#include "report/gp/arms.h"

#include "workflow/gp/arms.h"

static void count_subjects(const GpStudy *study, size_t *counts)
{
    SCOPED_POOL(pool);
    gp_count_arm_subjects(gp_get_data_with_regressors(pool, study), counts);
}

static void report_covariates(Call *call)
{
    const GpArms *arms = &call->study->gp.arms;
    StringBuffer text = {.pool = call->scratch};
    json_t *names = json_array();
    for (size_t c = 0; c < arms->covariate_count; c++) {
        const GpCovariate *covariate = &arms->covariates[c];
        json_array_append_new(names, text_to_json(covariate->name));
        buffer_append_item(&text, ", ", covariate->name);
        if (covariate->level_count)
            buffer_append_format(&text, " (%zu levels)", covariate->level_count);
        else
            buffer_append_format(&text, " (numeric)");
    }
    result_add_json(call->result, "covariates", names);
    if (text.length)
        result_add_note(call->result, "Covariates: %s.", text.bytes);
}

void report_arms(Call *call)
{
    const GpArms *arms = &call->study->gp.arms;
    size_t counts[MAX_ARMS];
    count_subjects(&call->study->gp, counts);
    static const char *const columns[] = {"name", "subjects", "ratio"};
    ResultTable *table = result_add_table(call->result, "arms", columns,
                                          !arms->count   ? 0
                                          : arms->ratios ? 3
                                                         : 2,
                                          0);
    for (size_t a = 0; a < arms->count; a++) {
        cell_add_string(table, arms->names[a]);
        cell_add_exact(table, (double)counts[a]);
        if (arms->ratios)
            cell_add_exact(table, arms->ratios[a]);
    }
    if (arms->count) {
        result_add_string(call->result, "control", nullptr, arms->names[0]);
        result_add_note(call->result, "%s is the control. %s", arms->names[0],
                        arms->ratios ? "The allocation ratio is fixed."
                                     : "`design` chooses the allocation.");
    } else {
        result_add_note(call->result, "The study has no arms: its subjects are one population.");
        result_add_hint(call->result, "Declare some with `arms placebo drug`.");
    }
    report_covariates(call);
}

void report_loaded_arms(Call *call)
{
    const GpArms *arms = &call->study->gp.arms;
    if (!gp_has_regressors(arms))
        return;
    size_t counts[MAX_ARMS];
    count_subjects(&call->study->gp, counts);
    StringBuffer text = {.pool = call->scratch};
    for (size_t a = 0; a < arms->count; a++)
        buffer_append_format(&text, "%s%s (%s%zu subject%s)", a ? ", " : "", arms->names[a],
                             a ? "" : "the control, ", counts[a], get_plural_suffix(counts[a]));
    result_add_json(call->result, "arms", json_encode_texts(arms->names, arms->count));
    if (arms->count)
        result_add_note(call->result, "Arms, %s%s: %s.", arms->column ? "from " : "as declared",
                        arms->column ? arms->column : "", text.bytes);
    report_covariates(call);
}

void warn_about_explanatory_columns(Call *call, const CurveFile *file, const GpArms *arms)
{
    Pool *pool = call->scratch;
    size_t count;
    const ExplanatoryColumn *columns = find_explanatory_columns(pool, file, arms, &count);
    for (const ExplanatoryColumn *column = columns; column < columns + count; column++) {
        const char *name = command_quote(pool, column->name);
        const bool can_be_arm =
            !arms->count && column->level_count && column->level_count <= MAX_ARMS;
        const bool can_be_covariate = column->level_count <= MAX_COVARIATE_COLUMNS + 1;
        result_warn(
            call->result,
            "%s is not used, but explains about %.0f%% of the variation between subjects.%s",
            column->name, 100 * column->explained_fraction,
            can_be_arm
                ? pool_format(pool, " To use it, load with arm=%s or covariates=%s.", name, name)
            : can_be_covariate
                ? pool_format(pool, " To adjust for it, load with covariates=%s.", name)
                : "");
    }
}
