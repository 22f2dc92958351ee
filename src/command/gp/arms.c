/* The arms, estimate and plot difference commands. */
#include "report/gp/arms.h"
#include "command/common/commands.h"
#include "workflow/gp/arms.h"

/* Splits NAME:RATIO. A word that names an existing arm, or has no number after a colon, is a name;
 * its *ratio stays 0. */
static bool parse_arm(Call *call, const char *word, const char **name, double *ratio)
{
    const char *colon = strrchr(word, ':');
    *name = word;
    if (colon && gp_find_arm(&call->study->gp.arms, word) == NOT_FOUND &&
        text_parse_number(colon + 1, ratio)) {
        *name = pool_format(call->scratch, "%.*s", (int)(colon - word), word);
        if (*ratio < MIN_ARM_RATIO || *ratio > MAX_ARM_RATIO)
            return FAIL(call->error, "the ratio in %s must be from %g to %g", word, MIN_ARM_RATIO,
                        MAX_ARM_RATIO);
    }
    return **name || FAIL(call->error, "an arm needs a name");
}

static bool declare_arms(Call *call)
{
    const bool is_none = call->word_count == 1 && strcmp(call->words[0], NO_ARM_COLUMN) == 0;
    const size_t count = is_none ? 0 : call->word_count;
    if (count == 1 || count > MAX_ARMS)
        return FAIL(call->error, "a study needs 2 to %d arms, as in `arms placebo drug`", MAX_ARMS);
    const char *names[MAX_ARMS];
    double ratios[MAX_ARMS] = {};
    for (size_t a = 0; a < count; a++) {
        if (!parse_arm(call, call->words[a], &names[a], &ratios[a]))
            return false;
        if ((ratios[a] > 0) != (ratios[0] > 0))
            return FAIL(call->error,
                        "give a ratio for every arm or for none, as in `arms placebo:1 drug:2`");
        for (size_t b = 0; b < a; b++)
            if (strcmp(names[a], names[b]) == 0)
                return FAIL(call->error, "arm %s is listed twice", names[a]);
    }
    const GpStudy previous = call->study->gp;
    GpStudy *study = &call_edit_study(call)->gp;
    if (!gp_declare_arms(call->study_pool, study, names, ratios[0] > 0 ? ratios : nullptr, count,
                         call->error))
        return false;
    if (count && !previous.arms.count && study->data->count)
        result_add_note(call->result, "The subjects measured so far are taken to be in %s.",
                        names[0]);
    if (previous.design && !study->design)
        result_add_note(call->result, "The design was for other arms, and is discarded.");
    return true;
}

static bool run_arms(Call *call)
{
    if (call->word_count && !declare_arms(call))
        return false;
    report_arms(call);
    return true;
}

const Command arms_command = {
    .name = "arms",
    .models = FOR_GP,
    .topic = TOPIC_DATA,
    .syntax = {"[NAME[:RATIO]...]", 0, UNLIMITED},
    .summary = "declare the arms of a trial, or list them",
    .details = "The first arm is the control. Ratios fix the allocation, which `design` otherwise "
               "chooses. With loaded arms it changes the control, sets ratios or adds an arm. "
               "Subjects that were measured before there were arms become controls. `arms none` "
               "pools the arms into one population.",
    .example = "arms placebo:1 drug:2",
    .run = run_arms,
};

static bool run_estimate(Call *call)
{
    return report_estimates(call, option_get_choice(call, "by", 0) == 1);
}

const Command estimate_command = {
    .name = "estimate",
    .models = FOR_GP,
    .topic = TOPIC_MODEL,
    .summary = "estimate the target, and differences between arms",
    .details = "Gives the target of `set target= over=` for each arm, or for the one population, "
               "and each arm's difference from the control, with 95% intervals. They are adjusted "
               "for the covariates, and on the scale of any transform. With target=curve it gives "
               "the change from the first time to the last.",
    .example = "load cattle; set target=change over=0..98; estimate",
    .options =
        (const Option[]){
            {"by", VALUE_CHOICE, "a row for each arm, or for each subject", "arm|subject"}, {}},
    .run = run_estimate,
};

static bool plot_difference(Call *call, Figure *figure)
{
    return draw_differences(call, figure, option_get_choice(call, "of", 0) == 1);
}

const Command plot_difference_command = {
    .name = "plot difference",
    .models = FOR_GP,
    .topic = TOPIC_PLOT,
    .summary = "draw each arm's difference from control over time",
    .details = "The bands are pointwise 95% intervals, on the scale of any transform.",
    .example = "load cattle; plot difference",
    .options = (const Option[]){{"of", VALUE_CHOICE,
                                 "the value, or its change since the first time", "value|change"},
                                {}},
    .draw = plot_difference,
};
