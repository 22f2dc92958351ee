/* The GP plot commands. */
#include "base/hash.h"
#include "command/common/commands.h"
#include "report/gp/analysis.h"

constexpr int MAX_NAMED_SUBJECTS = 6;

static bool parse_subjects(Call *call, SubjectList *subjects)
{
    const GpData *data = call->study->gp.data;
    size_t *indices = NEW(call->scratch, size_t, call->word_count);
    const InternTable ids = gp_data_build_id_table(call->scratch, data);
    *subjects = (SubjectList){call->word_count, indices};
    for (size_t w = 0; w < call->word_count; w++)
        if ((indices[w] = gp_find_subject(&ids, call->words[w])) == NOT_FOUND)
            return FAIL(call->error, "the study has no subject '%s'%s%s", call->words[w],
                        data->count ? "; its first is " : "", data->count ? data->ids[0] : "");
    return true;
}

static bool plot_trajectories(Call *call, Figure *figure)
{
    SubjectList named;
    return parse_subjects(call, &named) && draw_trajectories(call, figure, named);
}

const Command plot_trajectories_command = {
    .name = "plot trajectories",
    .models = FOR_GP,
    .topic = TOPIC_PLOT,
    .syntax = {"[SUBJECT...]", 0, .max_count = MAX_NAMED_SUBJECTS},
    .summary = "draw subjects' curves and the mean, with bands",
    .details = "Of many subjects it draws a high, a middling and a low one over a grey band that "
               "holds the middle 90% of all the curves. Name up to six subjects to see those. With "
               "no data it draws curves from the prior.",
    .example = "load chickweight; plot trajectories",
    .draw = plot_trajectories,
};

static bool plot_truth(Call *call, Figure *figure)
{
    if (!call->study->gp.simulator)
        return FAIL(call->error,
                    "only a simulated study has a known truth; start one with `simulate`");
    SubjectList named;
    return parse_subjects(call, &named) && draw_truth(call, figure, named);
}

const Command plot_truth_command = {
    .name = "plot truth",
    .models = FOR_GP,
    .topic = TOPIC_TEACHING,
    .syntax = {"[SUBJECT...]", 0, .max_count = MAX_NAMED_SUBJECTS},
    .summary = "reveal the simulated truth against the posterior",
    .details = "Draws the population mean and the newest subject, or the subjects named, and "
               "says how far all the curves are from the truth and how often their bands hold it.",
    .example = "simulate; plot truth",
    .draw = plot_truth,
};

static bool plot_covariance(Call *call, Figure *figure)
{
    return draw_covariance(call, figure, option_get_choice(call, "as", 0) == 1);
}

const Command plot_covariance_command = {
    .name = "plot covariance",
    .models = FOR_GP,
    .topic = TOPIC_PLOT,
    .summary = "draw the fitted covariance as a heat map",
    .details =
        "The covariance of a subject's true curve between two times, without noise, averaged "
        "over the plausible models.",
    .example = "load chickweight; plot covariance as=correlation",
    .options =
        (const Option[]){{"as", VALUE_CHOICE, "what the colours show", "covariance|correlation"},
                         {}},
    .draw = plot_covariance,
};

const Command plot_components_command = {
    .name = "plot components",
    .models = FOR_GP,
    .topic = TOPIC_PLOT,
    .summary = "draw the main ways in which subjects differ",
    .details =
        "The leading eigenfunctions of the fitted covariance over the span of the grid, each "
        "scaled to one standard deviation.",
    .example = "load chickweight; plot components",
    .draw = draw_components,
};

static bool plot_residuals(Call *call, Figure *figure)
{
    return draw_gp_residuals(call, figure, option_get_choice(call, "against", 0) == 1);
}

const Command plot_residuals_command = {
    .name = "plot residuals",
    .models = FOR_GP,
    .topic = TOPIC_PLOT,
    .summary = "draw how far each measurement is from its forecast",
    .details = "Each measurement is foreseen from its subject's other visits, and the miss is "
               "divided by the forecast's sd. A funnel against the value calls for a transform. Of "
               "a large study it shows an even share of the subjects.",
    .example = "load chickweight; plot residuals against=value",
    .options =
        (const Option[]){{"against", VALUE_CHOICE, "what runs along the x axis", "time|value"}, {}},
    .draw = plot_residuals,
};

static bool plot_variance(Call *call, Figure *figure)
{
    const int selection = call->word_count ? choice_find("subject|mean", call->words[0]) : -1;
    return draw_gp_variance(call, figure, selection != 1, selection != 0);
}

const Command gp_plot_variance_command = {
    .name = "plot variance",
    .models = FOR_GP,
    .topic = TOPIC_PLOT,
    .syntax = {"[subject|mean]", 0, 1, VALUE_CHOICE, "subject|mean"},
    .summary = "posterior uncertainty before and after the design",
    .example = "load chickweight; design subjects=5 visits=3; plot variance",
    .draw = plot_variance,
};

const Command gp_plot_design_command = {
    .name = "plot design",
    .models = FOR_GP,
    .topic = TOPIC_PLOT,
    .summary = "the design's visits, subject by time",
    .example = "load chickweight; design subjects=5 visits=3; plot design",
    .draw = draw_gp_design,
};
