/* The plot commands of the factorial model. */
#include "command/common/commands.h"
#include "report/factorial/plot_effects.h"

const Command plot_effects_command = {
    .name = "plot effects",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_PLOT,
    .summary = "each effect with its 95% interval",
    .example = "model factorial; load reactor; terms 2fi; plot effects",
    .draw = draw_effects,
};

static bool run_plot_half_normal(Call *call, Figure *figure)
{
    const int choice = choice_find("run|plot", option_get_text(call, "stratum", ""));
    return draw_half_normal(call, figure, choice < 0 ? STRATUM_COUNT : (Stratum)choice);
}

const Command plot_half_normal_command = {
    .name = "plot halfnormal",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_PLOT,
    .summary = "real effects against noise, with no replicates needed",
    .details = "Sizes are by least squares, with the large terms taken first if terms are partly "
               "aliased. A term with several degrees "
               "of freedom is one point, scaled to lie on the same line if it is only noise.",
    .example = "model factorial; load reactor; terms full; plot halfnormal",
    .options = (const Option[]){{"stratum", VALUE_CHOICE,
                                 "in a split plot, only the terms within or between whole plots",
                                 "run|plot"},
                                {}},
    .draw = run_plot_half_normal,
};

static bool run_plot_interactions(Call *call, Figure *figure)
{
    return draw_interactions(call, figure, call->words, call->word_count);
}

const Command plot_interactions_command = {
    .name = "plot interactions",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_PLOT,
    .syntax = {"[FACTOR [FACTOR]]", 0, 2, .kind = VALUE_FACTOR},
    .summary = "the mean response by one factor, or by two",
    .details = "Alone, it draws the strongest two-factor interaction of the model.",
    .example = "model factorial; load reactor; terms 2fi; plot interactions B D",
    .draw = run_plot_interactions,
};

static bool run_plot_residuals(Call *call, Figure *figure)
{
    const int axis = call->word_count ? choice_find(call->command->syntax.choices, call->words[0])
                                      : RESIDUALS_BY_FITTED;
    return draw_factorial_residuals(call, figure, (ResidualAxis)axis);
}

const Command factorial_plot_residuals_command = {
    .name = "plot residuals",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_PLOT,
    .syntax = {"[fitted|order|normal]", 0, 1, VALUE_CHOICE, "fitted|order|normal"},
    .summary = "what the model leaves unexplained",
    .details = "Against the fitted values, against the order of the observations, or against "
               "normal scores.",
    .example = "model factorial; load wool; plot residuals",
    .draw = run_plot_residuals,
};

const Command factorial_plot_variance_command = {
    .name = "plot variance",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_PLOT,
    .summary = "each term's sd: prior, posterior and after the design",
    .example = "model factorial; load cast-fatigue; design runs=8; plot variance",
    .draw = draw_term_sds,
};

const Command factorial_plot_design_command = {
    .name = "plot design",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_PLOT,
    .summary = "the level of each factor in each run",
    .example = "model factorial; factors A:2 B:2 C:3; design runs=12; plot design",
    .draw = draw_run_levels,
};
