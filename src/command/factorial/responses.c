/* The responses, response and goal commands. */
#include "report/factorial/responses.h"

#include "command/common/commands.h"
#include "study/factorial_responses.h"
#include "workflow/factorial/model.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <string.h>

static void report_current_response(Call *call)
{
    report_responses(call);
    result_add_string(call->result, "response", "current",
                      factorial_get_response_name(call->scratch, &call->study->factorial));
}

static bool run_responses(Call *call)
{
    const FactorialStudy previous = call->study->factorial;
    if (!require_factors(&previous, call->error) ||
        (call->word_count &&
         !factorial_set_responses(call->study_pool, &call_edit_study(call)->factorial, call->words,
                                  call->word_count, call->error)))
        return false;
    report_current_response(call);
    for (size_t k = 0; k < previous.response_count; k++) {
        const Response old = factorial_get_response(&previous, k);
        if (old.data.runs.count &&
            factorial_find_response(&call->study->factorial, old.name, nullptr) == NOT_FOUND)
            result_warn(call->result, "The observations of %s are gone unless you `undo`.",
                        old.name);
    }
    return true;
}

const Command responses_command = {
    .name = "responses",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_MODEL,
    .syntax = {"[NAME...]", 0, MAX_RESPONSES},
    .summary = "name the responses that each run measures",
    .details =
        "Run sheets get a column for each. A response that keeps its name keeps its data and "
        "model; a new one lacks a value in the runs so far. Alone, it lists them.",
    .example = "model factorial; factors time:80..90 temp:170..180; responses yield viscosity",
    .run = run_responses,
};

static bool run_response(Call *call)
{
    FactorialStudy *study = &call_edit_study(call)->factorial;
    const size_t index = factorial_find_response(study, call->words[0], call->error);
    if (index == NOT_FOUND)
        return false;
    if (study->data.runs.count && !factorial_get_response(study, index).data.runs.count)
        return FAIL(call->error, "response '%.60s' has no observations yet", call->words[0]);
    factorial_select_response(call->study_pool, study, index);
    report_current_response(call);
    return true;
}

const Command response_command = {
    .name = "response",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_MODEL,
    .syntax = {"NAME", 1, 1},
    .summary = "choose the response that commands analyse",
    .details = "The current response is the one that fit, posterior, predict, set, design and the "
               "plots use. All of these but design take response=NAME for one use. terms and prior "
               "change every response, unless response= names one.",
    .example = "model factorial; load tire-tread; response hardness; fit",
    .run = run_response,
};

/* Parses "LOW..HIGH", of which either may be empty. */
static bool parse_limits(char *text, Goal *goal)
{
    char *dots = strstr(text, "..");
    *dots = '\0';
    return (!*text || text_parse_number(text, &goal->low)) &&
           (!dots[2] || text_parse_number(dots + 2, &goal->high));
}

static bool parse_aim(const char *text, Goal *goal)
{
    if (text_parse_number(text, &goal->target))
        goal->kind = goal->target == goal->high  ? GOAL_HIGHEST
                     : goal->target == goal->low ? GOAL_LOWEST
                                                 : GOAL_TARGET;
    else if (choice_find("highest|lowest", text) >= 0)
        goal->kind = (GoalKind)choice_find(GOAL_KINDS, text);
    return goal->kind != GOAL_RANGE;
}

/* The range of the observations, widened by a twentieth and rounded outwards, so that no limit is
 * an individual measurement. */
static void set_default_limits(const FactorialData *data, Goal *goal)
{
    double min, max;
    gsl_stats_minmax(&min, &max, data->values, 1, data->runs.count);
    if (!(max > min))
        return;
    const double margin = (max - min) / 20, unit = pow(10, floor(log10(max - min)) - 1);
    const FactorRange range = {.low = min - margin - unit, .high = max + margin + unit};
    goal->low = range_round_setting(range, floor((min - margin) / unit) * unit);
    goal->high = range_round_setting(range, ceil((max + margin) / unit) * unit);
}

static bool parse_goal(Pool *pool, const FactorialData *data, const char *text, Goal *goal,
                       Error *error)
{
    *goal = (Goal){};
    if (strcmp(text, "none") == 0)
        return true;
    size_t count;
    char **fields = text_split(pool, text, ":", &count);
    *goal = (Goal){GOAL_RANGE, -INFINITY, INFINITY, .weight = 1};
    const size_t aim = strstr(fields[0], "..") ? 1 : 0;
    if (!aim && data->runs.count)
        set_default_limits(data, goal);
    if ((aim && !parse_limits(fields[0], goal)) || (count > aim && !parse_aim(fields[aim], goal)) ||
        (count > aim + 1 && !text_parse_number(fields[aim + 1], &goal->weight)) || count > aim + 2)
        return FAIL(
            error,
            "'%.60s' is not a goal such as 120..170:highest, 1..3:lowest, 400..600:500 or 60..75",
            text);
    if (!aim && !isfinite(goal->low))
        return FAIL(error,
                    "without observations that vary, a goal needs limits, as in 120..170:highest");
    return goal_check(*goal, error);
}

static bool run_goal(Call *call)
{
    if (!require_factors(&call->study->factorial, call->error))
        return false;
    if (call->word_count || call->option_count) {
        FactorialStudy *study = &call_edit_study(call)->factorial;
        const size_t current = study->current_response;
        for (size_t k = 0; call->word_count && k < factorial_count_responses(study); k++) {
            factorial_select_response(call->study_pool, study, k);
            study->goal = (Goal){};
        }
        for (const Argument *option = call->options; option < call->options + call->option_count;
             option++) {
            const size_t index = factorial_find_response(study, option->name, call->error);
            if (index == NOT_FOUND)
                return false;
            factorial_select_response(call->study_pool, study, index);
            if (!parse_goal(call->scratch, &study->data, option->value, &study->goal,
                            call->error)) {
                error_add_prefix(call->error, "%s", option->name);
                return false;
            }
        }
        factorial_select_response(call->study_pool, study, current);
    }
    report_responses(call);
    result_add_hint(call->result, "Next: best.");
    return true;
}

const Command goal_command = {
    .name = "goal",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_MODEL,
    .syntax = {"[none|RESPONSE=GOAL...]", 0, 1, VALUE_CHOICE, "none"},
    .summary = "say what is desirable in each response",
    .details =
        "A goal is LOW..HIGH:highest, LOW..HIGH:lowest or LOW..HIGH:TARGET, optionally "
        "followed by :WEIGHT. Without limits, they lie just beyond the observations. LOW..HIGH "
        "alone accepts any value in that range, and either limit may be omitted. best then "
        "maximises the weighted geometric mean of the desirabilities. none removes a goal, "
        "or all of them.",
    .example =
        "model factorial; load tire-tread; goal abrasion=120..170:highest hardness=60..75:67.5",
    .any_options = true,
    .run = run_goal,
};
