/* The grid and preset commands. */
#include "gp/model/grid.h"
#include "command/common/commands.h"
#include "workflow/gp/model.h"

#include <math.h>
#include <string.h>

static bool check_grid_size(double count, Error *error)
{
    return count <= MAX_GRID_POINTS ||
           FAIL(error, "a grid may have at most %d times, not %.6g", MAX_GRID_POINTS, count);
}

/* Parses `text` as TIME, FROM:TO or FROM:TO:STEP. */
static bool parse_grid_range(Pool *pool, const char *text, Times *times, Error *error)
{
    size_t count;
    char **parts = text_split(pool, text, ":", &count);
    double numbers[] = {0, 0, 1};
    for (size_t i = 0; i < count; i++)
        if (i == COUNT_OF(numbers) || !text_parse_number(parts[i], &numbers[i]))
            return FAIL(error,
                        "'%.60s' is neither a time nor FROM:TO:STEP; write a grid as 0:21:1 "
                        "or 0,2,4,8",
                        text);
    const double from = numbers[0], to = count > 1 ? numbers[1] : from, step = numbers[2];
    if (!(step > 0) || to < from)
        return FAIL(error, "in '%.60s', the step must be above 0 and the end not before the start",
                    text);
    const double points = floor((to - from) / step + 1e-9) + 1;
    if (!check_grid_size(points, error))
        return false;
    *times = count > 1 ? grid_build_uniform(pool, from, step, (size_t)points)
                       : (Times){1, COPY(pool, double, &from, 1)};
    return true;
}

static bool parse_grid(Call *call, Times *grid)
{
    double *values = NEW(call->scratch, double, MAX_GRID_POINTS);
    size_t count = 0;
    for (size_t w = 0; w < call->word_count; w++) {
        size_t range_count;
        char **ranges = text_split(call->scratch, call->words[w], ",", &range_count);
        for (size_t p = 0; p < range_count; p++) {
            Times times;
            if (!*ranges[p] && range_count > 1) /* skip empty items, as in "0, 2, 4" */
                continue;
            if (!parse_grid_range(call->scratch, ranges[p], &times, call->error) ||
                !check_grid_size((double)(count + times.count), call->error))
                return false;
            memcpy(values + count, times.items, times.count * sizeof *values);
            count += times.count;
        }
    }
    *grid = times_sort_unique(call->study_pool, values, count);
    return count || FAIL(call->error, "the grid has no times");
}

/* Sets *grid to `count` evenly spaced times over the range of the data, or else of *grid. */
static bool make_even_grid(Call *call, size_t count, Times *grid)
{
    const GpData *data = call->study->gp.data;
    const Times range = call->word_count || !data->count
                            ? *grid
                            : (Times){data->distinct_count, data->distinct_times};
    if (range.count < 2 || count < 2)
        return FAIL(call->error, "points= needs 2 or more, and a range: load data, or give both "
                                 "ends, as in `grid 0,21 points=30`");
    if (!check_grid_size((double)count, call->error))
        return false;
    const double from = range.items[0], to = range.items[range.count - 1];
    *grid = grid_build_uniform(call->study_pool, from, (to - from) / (double)(count - 1), count);
    return true;
}

static bool check_grid_spacing(Times grid, Error *error)
{
    if (grid.count && !isfinite(grid_get_tolerance(grid)))
        return FAIL(error, "the grid's times are too far apart to compute with");
    for (size_t t = 1; t < grid.count; t++)
        if (grid.items[t] - grid.items[t - 1] <= 2 * grid_get_tolerance(grid))
            return FAIL(error, "the grid times %s and %s are too close to tell apart",
                        format_number_exact(grid.items[t - 1]).text,
                        format_number_exact(grid.items[t]).text);
    return true;
}

static bool run_grid(Call *call)
{
    const bool automatic = call->word_count == 1 && strcmp(call->words[0], "auto") == 0;
    const size_t points = option_get_count(call, "points", 0);
    Times grid = automatic ? (Times){} : call->study->gp.grid;
    if ((call->word_count && !automatic && !parse_grid(call, &grid)) ||
        (points && !make_even_grid(call, points, &grid)) || !check_grid_spacing(grid, call->error))
        return false;
    if (call->word_count || points)
        call_edit_study(call)->gp.grid = grid;
    const GpStudy *study = &call->study->gp;
    grid = gp_get_grid(call->scratch, study);
    result_add_numbers(call->result, "grid", grid.items, grid.count);
    result_add_note(call->result, "Grid: %s%s.", format_grid(call->scratch, grid, true),
                    !grid.count || study->grid.count ? ""
                    : study->simulator               ? ", from the population"
                                                     : ", from the data");
    const GpData *data = study->data;
    if (data->count && (grid.items[0] > data->distinct_times[data->distinct_count - 1] ||
                        grid.items[grid.count - 1] < data->distinct_times[0]))
        result_warn(call->result, "The data lie wholly outside it, from %s to %s.",
                    format_number_exact(data->distinct_times[0]).text,
                    format_number_exact(data->distinct_times[data->distinct_count - 1]).text);
    return true;
}

const Command grid_command = {
    .name = "grid",
    .models = FOR_GP,
    .topic = TOPIC_MODEL,
    .syntax = {"[TIMES|auto]", 0, .max_count = UNLIMITED},
    .summary = "show or set the candidate and target times",
    .details = "Times are listed as 0,2,4,8, or as FROM:TO:STEP, or both. With auto, the grid "
               "comes from the data: their own times if they follow a protocol, and otherwise "
               "round numbers. The data keep their own times whatever the grid.",
    .example = "load chickweight; grid 0:21:1",
    .options =
        (const Option[]){{"points", VALUE_COUNT, "so many times, evenly across the data", nullptr},
                         {}},
    .run = run_grid,
};

#define PAPER_ANNEALER_SETTINGS                                                                    \
    "neighbourhood=auto start_acceptance=auto cooling=auto patience=auto stop_acceptance=auto "    \
    "stop_window=auto"

static bool run_preset(Call *call)
{
    const bool paper = strcmp(call->words[0], "paper") == 0;
    const char *settings =
        paper ? "kernel=se c=1 criterion=kl method=paper"
              : "kernel=auto variance=auto length=auto c=auto criterion=auto method=anneal";
    const bool was_supplied = is_covariance_supplied(&call->study->gp.settings.fit.supplied);
    if (!call_run_nested(
            call, pool_format(call->scratch, "set %s " PAPER_ANNEALER_SETTINGS, settings), nullptr))
        return false;
    result_add_string(call->result, "settings", nullptr, settings);
    result_add_note(
        call->result, "Set %s.%s", settings,
        paper ? " The annealer has the paper's constants, and parameters given by hand stay." : "");
    if (was_supplied && !is_covariance_supplied(&call->study->gp.settings.fit.supplied))
        result_add_note(call->result, "The kernel replaces the covariance that you supplied, whose "
                                      "settings were reset; `undo` restores them.");
    result_add_hint(call->result, "Next: design subjects=5 visits=3.");
    return true;
}

const Command preset_command = {
    .name = "preset",
    .models = FOR_GP,
    .topic = TOPIC_MODEL,
    .syntax = {"paper|default", 1, 1, VALUE_CHOICE, "paper|default"},
    .summary = "choose the paper's whole method, or the default one",
    .details = "The paper's method is the se kernel with c=1, the smoothed sample mean, the kl "
               "criterion and its own annealer.",
    .example = "load chickweight; preset paper; design subjects=3 visits=3",
    .run = run_preset,
};
