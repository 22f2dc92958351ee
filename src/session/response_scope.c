#include "session/response_scope.h"

#include "study/factorial_responses.h"

#include <string.h>

#define SHARED_COMMANDS "terms|prior"
#define ANALYSIS_COMMANDS                                                                          \
    "fit|posterior|predict|ascent|export effects|plot effects|plot halfnormal|plot interactions"   \
    "|plot residuals|plot contour|plot profile"
#define OTHER_COMMANDS                                                                             \
    "set|best|exclude|exclude|power|aliases|show settings|show prior|show stages|plot variance"

static bool is_among(const Call *call, const char *names)
{
    return call->study->model == MODEL_FACTORIAL && choice_find(names, call->command->name) >= 0;
}

bool accepts_response_option(const Call *call)
{
    return is_among(call, SHARED_COMMANDS "|" ANALYSIS_COMMANDS "|" OTHER_COMMANDS);
}

/* Runs the command with response `index` current, and without the option response=. */
static bool run_for_response(Call *call, size_t index, Figure *figure,
                             bool (*run)(Call *, Figure *))
{
    const size_t current = call->study->factorial.current_response;
    Call inner = *call;
    Argument *options = NEW(call->scratch, Argument, call->option_count);
    inner.option_count = 0;
    for (size_t i = 0; i < call->option_count; i++)
        if (strcmp(call->options[i].name, "response") != 0)
            options[inner.option_count++] = call->options[i];
    inner.options = options;
    Study *view = COPY(call->study_pool, Study, call->study, 1);
    factorial_select_response(call->study_pool, &view->factorial, index);
    inner.study = view;
    inner.working_copy = nullptr;
    inner.names_response = true;
    if (!run(&inner, figure))
        return false;
    if (inner.working_copy) {
        factorial_select_response(call->study_pool, &inner.working_copy->factorial, current);
        *call_edit_study(call) = *inner.working_copy;
    }
    if (inner.script_line != call->line && inner.script_line)
        call->script_line =
            !option_get_text(call, "response", nullptr)
                ? inner.script_line
                : pool_format(call->scratch, "%s response=%s", inner.script_line,
                              command_quote(call->scratch, option_get_text(call, "response", "")));
    return true;
}

static bool run_for_other_responses(Call *call, bool (*run)(Call *, Figure *))
{
    Result *result = call->result;
    const size_t count = call->study->factorial.response_count;
    bool ok = true;
    for (size_t k = 0; ok && k < count; k++) {
        call->result = result_create(call->scratch);
        ok =
            k == call->study->factorial.current_response || run_for_response(call, k, nullptr, run);
        if (!ok)
            error_add_prefix(call->error, "response %s", call->study->factorial.responses[k].name);
    }
    call->result = result;
    result_add_note(result, "This applies to all %zu responses; response=NAME applies it to one.",
                    count);
    return ok;
}

/* A design is for the current response's terms. */
static void warn_about_unplanned_terms(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    for (size_t k = 0; k < study->response_count; k++) {
        const Response other = factorial_get_response(study, k);
        size_t t = 0;
        while (t < other.layout->term_count &&
               model_find_term(study->layout, &other.layout->terms[t]) < study->layout->term_count)
            t++;
        if (t < other.layout->term_count)
            result_warn(call->result,
                        "The design is for the terms of %s, but %s has others, such as %s; to "
                        "design for those, first type `response %s`.",
                        study->response, other.name,
                        format_term(call->scratch, study->factors, &other.layout->terms[t]),
                        command_quote(call->scratch, other.name));
    }
}

bool run_in_response_scope(Call *call, Figure *figure, bool (*run)(Call *, Figure *))
{
    const char *name =
        accepts_response_option(call) ? option_get_text(call, "response", nullptr) : nullptr;
    if (name) {
        const size_t index = factorial_find_response(&call->study->factorial, name, call->error);
        return index != NOT_FOUND && run_for_response(call, index, figure, run);
    }
    if (!run(call, figure))
        return false;
    const FactorialStudy *study = &call->study->factorial;
    if (is_among(call, "design|orthogonal"))
        warn_about_unplanned_terms(call);
    if (study->response_count && call->working_copy && is_among(call, SHARED_COMMANDS))
        return run_for_other_responses(call, run);
    if (study->response_count && !call->command->draw && is_among(call, ANALYSIS_COMMANDS "|set"))
        result_add_note(call->result, "The current response is %s; response=NAME selects another.",
                        study->response);
    return true;
}
