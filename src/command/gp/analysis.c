/* The GP fit, export trajectories, export mean and predict commands. */
#include "report/gp/analysis.h"
#include "command/common/commands.h"
#include "command/gp/curve_input.h"
#include "session/dispatch.h"
#include "session/output.h"

static bool run_fit(Call *call)
{
    return (!call->option_count || call_assign_settings(call)) && report_gp_fit(call);
}

const Command fit_command = {
    .name = "fit",
    .models = FOR_GP,
    .topic = TOPIC_MODEL,
    .summary = "show the covariance that was chosen, and why",
    .details = "Whatever needs a fit makes one; this only shows it. With kernel=auto it lists the "
               "covariances that were weighed, and how much subjects and measurements vary over "
               "time. With a named kernel it gives the variance, length and noise. Settings given "
               "here are kept, as with `set`.",
    .example = "load chickweight; fit",
    .takes_settings = true,
    .run = run_fit,
};

static bool write_curves(Call *call, const char *path, const CsvWriter *csv)
{
    return call_write_file(call, path, OUTPUT_DERIVED, csv->text.bytes, csv->text.length);
}

static bool run_export_trajectories(Call *call)
{
    CsvWriter csv = {.text.pool = call->scratch};
    return report_trajectories(call, call->words[0], &csv) &&
           write_curves(call, call->words[0], &csv);
}

static bool run_export_mean(Call *call)
{
    CsvWriter csv = {.text.pool = call->scratch};
    return report_mean_curve(call, call->words[0], &csv) &&
           write_curves(call, call->words[0], &csv);
}

static bool run_predict(Call *call)
{
    const char *path = option_get_text(call, "to", nullptr);
    CsvWriter csv = {.text.pool = call->scratch};
    CurveInput curves;
    return call_read_curves(call, call->words[0], CURVES_PREDICT, &curves) &&
           report_gp_predictions(call, &curves.rows, &curves.arms, path, &csv) &&
           (!path || write_curves(call, path, &csv));
}

const Command export_trajectories_command = {
    .name = "export trajectories",
    .models = FOR_GP,
    .topic = TOPIC_DATA,
    .syntax = {"FILE", 1, 1, .kind = VALUE_FILE},
    .summary = "write every subject's curve on the grid",
    .details = "The columns are subject, time, mean and sd, in the original units. The sd is that "
               "of the true curve, without measurement noise. After a transform, low and high give "
               "the 95% band, which is then lopsided.",
    .example = "load chickweight; export trajectories curves.csv",
    .shared_options = output_options,
    .run = run_export_trajectories,
};

const Command export_mean_command = {
    .name = "export mean",
    .models = FOR_GP,
    .topic = TOPIC_DATA,
    .syntax = {"FILE", 1, 1, .kind = VALUE_FILE},
    .summary = "write the population's mean curve on the grid",
    .details = "The columns are time, mean and sd, after the arm if there are arms. The sd is the "
               "doubt about the mean, not the "
               "spread of subjects.",
    .example = "load chickweight; export mean mean.csv",
    .shared_options = output_options,
    .run = run_export_mean,
};

const Command predict_command = {
    .name = "predict",
    .models = FOR_GP,
    .topic = TOPIC_MODEL,
    .syntax = {"FILE", 1, 1, .kind = VALUE_DATA},
    .summary = "work out whole curves for subjects outside the study",
    .details =
        "Reads measurements as `load` does, and gives each subject's curve on the grid from "
        "that subject's own visits and the study's fit. The columns are subject, time, mean, "
        "sd, and sd_observed, which includes the noise of a measurement. The study does not "
        "change.",
    .example = "load chickweight; predict chickweight to=curves.csv",
    .options = (const Option[]){{"to", VALUE_FILE, "write the curves to this file", nullptr},
                                OVERWRITE_OPTION,
                                {}},
    .shared_options = curve_options,
    .run = run_predict,
};
