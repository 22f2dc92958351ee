/* The factorial power and plot power commands. */
#include "command/factorial/power.h"

#include "command/common/commands.h"
#include "command/factorial/evaluate.h"
#include "report/factorial/power.h"
#include "session/input.h"
#include "workflow/factorial/whole_plots.h"

#include <math.h>

bool read_power_goal(Call *call, PowerGoal *goal)
{
    *goal = (PowerGoal){option_get_number(call, "effect", NAN), option_get_number(call, "sd", NAN),
                        .power = option_get_number(call, "power", 0.8)};
    const char *alpha = option_get_text(call, "alpha", "0.05");
    return (text_parse_number(alpha, &goal->alpha) ||
            FAIL(call->error, "alpha must be a number, not '%.60s'", alpha)) &&
           complete_power_goal(call, goal);
}

/* Uses the file, else the study's design, else the one last evaluated, after any earlier runs. Sets
 * *subject to a description. */
static bool read_power_basis(Call *call, PowerBasis *basis, const char **subject)
{
    const FactorialStudy *study = &call->study->factorial;
    const EffectPosterior *posterior = call_get_posterior(call);
    FactorialDesign supplied;
    if (!posterior || (call->word_count && !read_factorial_design(call, call->words[0], &supplied)))
        return false;
    const FactorialDesign *design = call->word_count ? &supplied
                                    : study->design  ? study->design
                                                     : get_last_evaluated(call);
    const size_t earlier_count = study->data.runs.count + designs_count_runs(study->pending);
    if (!design && !earlier_count)
        return FAIL(call->error, "there are no runs; make a design, name a file with one, or size "
                                 "one with `design power=0.8 effect=...`");
    const double ratio = option_get_number(call, "ratio", get_variance_ratio(study, posterior));
    if (ratio < 0 || ratio > 1e6)
        return FAIL(call->error, "ratio must be from 0 to 1e6, not %g", ratio);
    *basis = build_power_basis(call->scratch, study, design, ratio);
    *subject = call->word_count ? call->words[0]
               : study->design  ? "the study's design"
               : design         ? "the design last evaluated"
                                : "the study";
    if (design && earlier_count)
        *subject = pool_format(call->scratch, "%s and %zu earlier", *subject, earlier_count);
    return true;
}

static bool run_power(Call *call)
{
    PowerGoal goal;
    PowerBasis basis;
    const char *subject;
    if (!read_power_goal(call, &goal) || !read_power_basis(call, &basis, &subject))
        return false;
    result_add_heading(call->result, "Power of %zu run%s: %s", basis.run_count,
                       get_plural_suffix(basis.run_count), subject);
    report_term_power(call, &basis, goal);
    result_add_hint(call->result, "Next: plot power, or design power=0.8 effect=E.");
    return true;
}

static const Option power_options[] = {
    {"effect", VALUE_POSITIVE, "high minus low: twice a coded coefficient", nullptr},
    {"sd", VALUE_POSITIVE, "of one run, within a whole plot (from the noise)", nullptr},
    {"power", VALUE_POSITIVE, "for the least detectable effect (0.8)", nullptr},
    {"alpha", VALUE_POSITIVE, "the significance level (0.05)", nullptr},
    {"ratio", VALUE_NUMBER, "whole-plot over run variance (the setting)", nullptr},
    {},
};

const Command factorial_power_command = {
    .name = "power",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DESIGN,
    .syntax = {"[FILE]", 0, 1, .kind = VALUE_FILE},
    .summary = "each term's power, and its least detectable effect",
    .details = "For the runs in the file, else the study's design, else the design last evaluated, "
               "together with the data and any runs handed out. In a split plot, each term is "
               "tested on the degrees of freedom of its own stratum.",
    .example = "model factorial; factors A:2 B:2 C:3; design runs=12; power effect=2 sd=1",
    .options = power_options,
    .shared_options = table_options,
    .run = run_power,
};

static bool plot_power(Call *call, Figure *figure)
{
    PowerGoal goal;
    PowerBasis basis;
    const char *subject;
    return read_power_goal(call, &goal) && read_power_basis(call, &basis, &subject) &&
           draw_term_power(call, figure, &basis, goal);
}

const Command factorial_plot_power_command = {
    .name = "plot power",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_PLOT,
    .summary = "each term's power against the size of its effect",
    .details = "Takes the options of `power`. Terms with equal power share a curve.",
    .example = "model factorial; factors A:2 B:2 C:3; design runs=12; plot power sd=1",
    .options = power_options,
    .draw = plot_power,
};
