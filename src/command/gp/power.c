/* The power, show power and plot power commands of the GP model. */
#include "report/gp/power.h"
#include "command/common/commands.h"

static const Option power_options[] = {
    {"difference", VALUE_NUMBER, "between an arm's target and the control's", nullptr},
    {"power", VALUE_POSITIVE, "the chance of a significant result (0.8)", nullptr},
    {"subjects", VALUE_COUNT, "in all arms together", nullptr},
    {"alpha", VALUE_POSITIVE, "the significance level of each comparison (0.05)", nullptr},
    {"sides", VALUE_CHOICE, "of the test (2)", "1|2"},
    {"test", VALUE_CHOICE, "z takes the covariance as known (t)", POWER_TEST_NAMES},
    {"times", VALUE_TEXT, "every subject's visits, as 0,2,5", nullptr},
    {"visits", VALUE_COUNT, "choose this many times from the grid", nullptr},
    {"pilot", VALUE_CHOICE, "internal: the study's subjects are in the trial", PILOT_ROLE_NAMES},
    {"difference_sd", VALUE_NUMBER, "sd of a prior on the difference, for assurance (0)", nullptr},
    {},
};

/* Returns the request in the call's options or, if there are none, the study's last one. */
static const PowerRequest *read_request(Call *call, Pool *pool)
{
    if (!has_any_option(call, power_options)) {
        if (!call->study->gp.power_request)
            error_set(call->error, "there is no power calculation yet; give two of difference=, "
                                   "subjects= and power=, as in `power difference=5 power=0.9`");
        return call->study->gp.power_request;
    }
    PowerRequest *request = NEW(pool, PowerRequest, 1);
    for (const Setting *setting = power_request_table; setting->name; setting++)
        if (!setting_assign(pool, setting, request,
                            option_get_text(call, setting->name, setting->default_text),
                            call->error))
            return nullptr;
    return request;
}

static bool run_power(Call *call)
{
    const PowerRequest *request = read_request(call, call->study_pool);
    PowerAnalysis analysis;
    if (!request || !analyse_power(call, request, &analysis))
        return false;
    report_power(call, &analysis);
    if (request != call->study->gp.power_request)
        call_edit_study(call)->gp.power_request = request;
    return true;
}

const Command gp_power_command = {
    .name = "power",
    .models = FOR_GP,
    .topic = TOPIC_DESIGN,
    .summary = "power, sample size or least detectable difference",
    .details =
        "Give two of difference, subjects and power for the third. It plans a new trial that "
        "compares the target of each arm with the control's; with no arms, there are two equal "
        "ones. The covariance comes from the data, or from `set sd= icc=` and the like. Without "
        "times or visits, every grid time is a visit or, if costs are set, the cheapest plan is "
        "found. Alone, it repeats the last calculation on the present data.",
    .example = "set sd=10 icc=0.5 target=slope; power difference=0.5 power=0.8 times=0,2,5",
    .options = power_options,
    .run = run_power,
};

static bool run_show_power(Call *call)
{
    const PowerRequest *request = read_request(call, call->scratch);
    PowerAnalysis analysis;
    if (!request || !analyse_power(call, request, &analysis))
        return false;
    report_power_justification(call, &analysis);
    return true;
}

const Command gp_show_power_command = {
    .name = "show power",
    .models = FOR_GP,
    .topic = TOPIC_DESIGN,
    .summary = "justify the sample size, as for a protocol",
    .details = "Gives the assumptions, analysis, result and sensitivity of the last `power`, on "
               "the present data and settings. The report includes it.",
    .example = "set sd=10 icc=0.5; power difference=5 times=0,6; show power",
    .run = run_show_power,
};

static bool plot_power(Call *call, Figure *figure)
{
    const PowerRequest *request = read_request(call, call->scratch);
    PowerAnalysis analysis;
    if (!request || !analyse_power(call, request, &analysis))
        return false;
    draw_power(&analysis, figure);
    return true;
}

const Command gp_plot_power_command = {
    .name = "plot power",
    .models = FOR_GP,
    .topic = TOPIC_PLOT,
    .summary = "power and assurance against the number of subjects",
    .details = "Takes the options of `power`; without any, it plots the last calculation.",
    .example = "set sd=10 icc=0.5; power difference=5 times=0,6; plot power",
    .options = power_options,
    .draw = plot_power,
};
