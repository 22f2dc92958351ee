/* The forbid command. */
#include "workflow/factorial/forbid.h"
#include "command/common/commands.h"
#include "report/factorial/diagnostics.h"
#include "workflow/factorial/model.h"

#include <string.h>

static bool parse_rule(Call *call, ForbiddenCombination *rule)
{
    const Factors factors = call->study->factorial.factors;
    memset(rule, 0xff, sizeof *rule);
    for (const Argument *argument = call->options; argument < call->options + call->option_count;
         argument++) {
        const size_t f = factor_find(factors, argument->name, call->error);
        if (f == NOT_FOUND)
            return false;
        if (factor_is_numeric(&factors.items[f]))
            return FAIL(call->error,
                        "factor '%s' has no levels to forbid; `constraint` limits its settings",
                        factors.items[f].name);
        const bool is_single_label =
            level_find(&factors.items[f], argument->value, nullptr) != NOT_FOUND;
        size_t count;
        char **labels =
            text_split(call->scratch, argument->value, is_single_label ? "" : ",", &count);
        rule->levels[f] = 0;
        for (size_t i = 0; i < count; i++) {
            const size_t level = level_find(&factors.items[f], labels[i], call->error);
            if (level == NOT_FOUND)
                return false;
            rule->levels[f] |= (uint16_t)(1U << level);
        }
    }
    return true;
}

static bool add_forbidden_rule(Call *call)
{
    FactorialStudy *study = &call_edit_study(call)->factorial;
    if (study->forbidden_count == MAX_FORBIDDEN)
        return FAIL(call->error, "at most %d combinations can be forbidden", MAX_FORBIDDEN);
    ForbiddenCombination *rules =
        COPY(call->study_pool, ForbiddenCombination, study->forbidden, study->forbidden_count);
    study->forbidden = rules =
        RESIZE(call->study_pool, ForbiddenCombination, rules, ++study->forbidden_count);
    if (!parse_rule(call, &rules[study->forbidden_count - 1]))
        return false;
    bool all_forbidden;
    warn_about_forbidden_terms(call,
                               describe_forbidden_terms(call->scratch, study, &all_forbidden));
    if (study->design && count_forbidden_runs(study, study->design->runs))
        result_warn(call->result, "The current design has forbidden runs; make it again.");
    return !all_forbidden || FAIL(call->error, "this rule would forbid every run");
}

static bool run_forbid(Call *call)
{
    if (!require_factors(&call->study->factorial, call->error))
        return false;
    if (call->word_count)
        call_edit_study(call)->factorial.forbidden_count = 0;
    if (call->option_count && !add_forbidden_rule(call))
        return false;
    const FactorialStudy *study = &call->study->factorial;
    if (!study->forbidden_count)
        result_add_note(call->result, "Nothing is forbidden.");
    static const char *const columns[] = {"forbidden"};
    ResultTable *table =
        result_add_table(call->result, "forbidden", columns, study->forbidden_count > 0, 0);
    for (size_t i = 0; i < study->forbidden_count; i++)
        cell_add_string(table,
                        format_forbidden(call->scratch, study->factors, &study->forbidden[i]));
    result_add_hint(call->result, "Next: design runs=N.");
    return true;
}

const Command forbid_command = {
    .name = "forbid",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DESIGN,
    .syntax = {"[none] FACTOR=LEVELS...", 0, 1, VALUE_CHOICE, "none"},
    .summary = "rule out a combination of levels, or list the rules",
    .details =
        "No design will have a run with all the named factors at the named levels, nor will best "
        "choose one. Several levels go between commas. Each command adds a rule; none clears them.",
    .example = "model factorial; factors A:2 temp:150,175,200; forbid A=1 temp=175,200",
    .any_options = true,
    .run = run_forbid,
};
