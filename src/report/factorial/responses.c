#include "report/factorial/responses.h"

#include "study/factorial_responses.h"

#include <math.h>

const char *format_goal(Pool *pool, Goal goal)
{
    if (goal.kind == GOAL_NONE)
        return "none";
    StringBuffer text = {.pool = pool};
    buffer_append_format(&text, "%s..%s",
                         isfinite(goal.low) ? format_number_exact(goal.low).text : "",
                         isfinite(goal.high) ? format_number_exact(goal.high).text : "");
    if (goal.kind != GOAL_RANGE)
        buffer_append_format(&text, ":%s",
                             goal.kind == GOAL_TARGET
                                 ? format_number_exact(goal.target).text
                                 : choice_get_name(pool, GOAL_KINDS, (int)goal.kind));
    if (goal.kind != GOAL_RANGE && goal.weight != 1)
        buffer_append_format(&text, ":%s", format_number_exact(goal.weight).text);
    return text.bytes;
}

void report_responses(Call *call)
{
    static const char *const columns[] = {"response", "observations", "terms", "transform", "goal"};
    const FactorialStudy *study = &call->study->factorial;
    const char **names = factorial_list_response_names(call->scratch, study);
    ResultTable *table = result_add_table(call->result, "responses", columns, COUNT_OF(columns), 0);
    for (size_t k = 0; k < factorial_count_responses(study); k++) {
        const Response response = factorial_get_response(study, k);
        cell_add_string(table, names[k]);
        cell_add_exact(table, (double)response.data.runs.count);
        cell_add_string(table, choice_get_name(call->scratch, TERM_SET_NAMES, (int)response.terms));
        cell_add_string(table, response.settings.logarithmic ? "log" : "none");
        cell_add_string(table, format_goal(call->scratch, response.goal));
    }
}
