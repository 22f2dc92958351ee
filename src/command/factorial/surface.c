/* The ascent command, and the plots over a region. */
#include "command/common/commands.h"
#include "command/factorial/arguments.h"
#include "report/factorial/optimum.h"
#include "report/factorial/plot_surface.h"

constexpr size_t MAX_PATH_STEPS = 100;

static bool require_region(const Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    return require_factors(study, call->error) &&
           (study->layout->region ||
            FAIL(call->error,
                 "`%s` needs continuous factors or a mixture; `load` takes continuous=NAME,NAME",
                 call->command->name));
}

static bool run_ascent(Call *call)
{
    if (!require_region(call))
        return false;
    const FactorialStudy *study = &call->study->factorial;
    const bool minimise = call->word_count ? strcmp(call->words[0], "lowest") == 0
                          : study->goal.kind == GOAL_LOWEST || study->goal.kind == GOAL_HIGHEST
                              ? study->goal.kind == GOAL_LOWEST
                              : study->settings.minimise;
    const size_t count = option_get_count(call, "steps", 10);
    const double step =
        option_get_number(call, "step", model_has_mixture(study->layout) ? 0.05 : 0.5);
    if (step < 1e-6 || step > 100)
        return FAIL(call->error, "step must be from 1e-6 to 100 coded units");
    return check_limit(count, MAX_PATH_STEPS, "a path has", "steps", call->error) &&
           report_ascent_path(call, minimise, step, count);
}

static const Option ascent_options[] = {
    {"step", VALUE_POSITIVE, "between points, in coded units (0.5; mixtures 0.05)", nullptr},
    {"steps", VALUE_COUNT, "how many points follow the centre (10)", nullptr},
    {},
};

const Command ascent_command = {
    .name = "ascent",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_MODEL,
    .syntax = {"[highest|lowest]", 0, 1, VALUE_CHOICE, "highest|lowest"},
    .summary = "the path of steepest ascent, or descent",
    .details = "Lists the best point at each distance from the centre of the region. For a "
               "first-order model the path is straight; for a quadratic one it is the ridge.",
    .example = "model factorial; load chemreact; terms main; ascent",
    .options = ascent_options,
    .run = run_ascent,
};

static bool read_view(Call *call, SurfaceView *view)
{
    uint8_t *fixed = NEW(call->scratch, uint8_t, MAX_RUN_SIZE);
    size_t fixed_count;
    if (!require_region(call) || !parse_run_options(call, nullptr, fixed, &fixed_count))
        return false;
    *view = (SurfaceView){(SurfaceQuantity)option_get_choice(call, "of", QUANTITY_MEAN),
                          call->word_count, .fixed = fixed};
    for (size_t i = 0; i < call->word_count; i++) {
        if ((view->factors[i] = factor_find(call->study->factorial.factors, call->words[i],
                                            call->error)) == NOT_FOUND)
            return false;
        for (size_t j = 0; j < i; j++)
            if (view->factors[j] == view->factors[i])
                return FAIL(call->error, "factor '%.60s' is given twice", call->words[i]);
    }
    return true;
}

static const Option view_options[] = {
    {"of", VALUE_CHOICE, "the quantity to draw (mean)", SURFACE_QUANTITIES},
    {},
};

static bool run_plot_contour(Call *call, Figure *figure)
{
    SurfaceView view;
    return read_view(call, &view) && draw_contours(call, figure, view);
}

const Command plot_contour_command = {
    .name = "plot contour",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_PLOT,
    .syntax = {"[FACTOR...] [FACTOR=VALUE...]", 0, 3, .kind = VALUE_FACTOR},
    .summary = "the surface over two factors, or three components",
    .details = "Other factors are held at their best settings unless given. of=variance draws the "
               "prediction variance over the noise, after the planned runs, through the centre.",
    .example = "model factorial; load chemreact; plot contour",
    .options = view_options,
    .any_options = true,
    .draw = run_plot_contour,
};

static bool run_plot_profile(Call *call, Figure *figure)
{
    SurfaceView view;
    return read_view(call, &view) && draw_profiles(call, figure, view);
}

const Command plot_profile_command = {
    .name = "plot profile",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_PLOT,
    .syntax = {"[FACTOR] [FACTOR=VALUE...]", 0, 1, .kind = VALUE_FACTOR},
    .summary = "the surface along each factor, or along one",
    .details = "Other factors are held as in plot contour. A single factor is drawn in its own "
               "units, with a 95% interval.",
    .example = "model factorial; load chemreact; plot profile Time",
    .options = view_options,
    .any_options = true,
    .draw = run_plot_profile,
};

const Command plot_fds_command = {
    .name = "plot fds",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_PLOT,
    .summary = "prediction variance by fraction of the design space",
    .details = "The variance of the predicted mean over the noise, after the planned runs, at 4000 "
               "uniform points of the region in ascending order. Lower and flatter is better.",
    .example = "model factorial; load chemreact; plot fds",
    .draw = draw_design_space_fraction,
};
