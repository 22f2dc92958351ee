/* The step, resume, explain and lesson commands. */
#include "command/common/commands.h"
#include "session/lesson.h"
#include "session/search_job.h"

#include <math.h>
#include <string.h>

constexpr size_t MAX_STEPS = 1000000;
constexpr size_t MAX_LESSON_DEPTH = 8;

static bool require_paused(const Call *call)
{
    return call->workspace->paused_job ||
           FAIL(call->error, "no search is paused; start one with `design ... pause=yes`");
}

static void report_proposal(Result *result, const Proposal *proposal)
{
    const bool worse = proposal->utility_change < 0;
    result_add_string(result, "move", "move", proposal->move);
    result_add_number(result, "change", "change in utility", proposal->utility_change,
                      worse                          ? "worse"
                      : proposal->utility_change > 0 ? "better"
                                                     : "the same");
    result_add_number(result, "temperature", "temperature", proposal->temperature, nullptr);
    result_add_number(result, "probability", "acceptance probability", proposal->probability,
                      worse ? "exp(change / temperature)" : "as the move is no worse");
    result_add_number(result, "draw", "draw", proposal->uniform_draw,
                      proposal->accepted ? "below the probability: accepted"
                                         : "not below the probability: rejected");
    result_add_bool(result, "accepted", proposal->accepted);
    result_explain(result, "p = min(1, exp(change / temperature))");
    result_explain(result, "  = min(1, exp(%.4g / %.4g)) = %.4g", proposal->utility_change,
                   proposal->temperature, proposal->probability);
    result_explain(result, "The move is accepted if a uniform draw, here %.4g, falls below p.",
                   proposal->uniform_draw);
}

static bool run_step(Call *call)
{
    const bool until_cooling = call->word_count && strcmp(call->words[0], "temperature") == 0;
    const size_t requested = option_get_count(call, "count", 1);
    if (!require_paused(call))
        return false;
    SearchJob *job = call->workspace->paused_job;
    Search *search = job->search;
    Proposal last = {}, next;
    size_t proposal_count = 0, accepted = 0;
    for (size_t step_count = 0; step_count < requested && proposal_count < MAX_STEPS &&
                                !monitor_is_cancelled(call->monitor) &&
                                search_step(search, &next);) {
        last = next;
        proposal_count++;
        accepted += last.accepted;
        step_count += !until_cooling || last.ends_temperature;
    }
    if (!proposal_count)
        return FAIL(call->error, "this search has no annealing proposals left to show; "
                                 "`resume` finishes it");
    job->reproducible = false;
    call->session->traces[call->study->model] = search->trace;
    if (call->session->front_end.show_search)
        call->session->front_end.show_search(call->session->front_end.context, search);
    result_add_count(call->result, "proposals", nullptr, proposal_count);
    if (proposal_count > 1)
        result_add_note(call->result, "%zu proposals, %zu accepted. The last one:", proposal_count,
                        accepted);
    report_proposal(call->result, &last);
    result_add_number(call->result, "current", search->status.criterion, search->status.current,
                      pool_format(call->scratch, "best so far %.4g", search->status.best));
    result_add_number(call->result, "best", nullptr, search->status.best, nullptr);
    if (last.ends_temperature)
        result_add_note(call->result, "The temperature now falls.");
    result_add_hint(call->result, "Next: step, step temperature, or resume.");
    return true;
}

static const Option step_options[] = {
    {"count", VALUE_COUNT, "how many proposals or temperatures", nullptr},
    {},
};

const Command step_command = {
    .name = "step",
    .models = FOR_BOTH,
    .topic = TOPIC_TEACHING,
    .syntax = {"[proposal|temperature]", 0, 1, VALUE_CHOICE, "proposal|temperature"},
    .summary = "make one move of a paused search, and show it",
    .details = "Shows the move, the change in utility, the acceptance probability and the random "
               "draw. With temperature, it goes on until the annealer next cools.",
    .example = "load chickweight; design subjects=2 visits=3 method=paper pause=yes; step; step "
               "temperature",
    .options = step_options,
    .run = run_step,
};

static bool run_resume(Call *call)
{
    if (!require_paused(call))
        return false;
    if (!option_get_bool(call, "stop", false))
        return search_job_resume(call);
    atomic_store(&call->monitor->cancel, true);
    const bool ok = search_job_resume(call);
    atomic_store(&call->monitor->cancel, false);
    return ok;
}

static const Option resume_options[] = {
    {"stop", VALUE_BOOL, "search no further, and keep the best design so far", nullptr},
    {},
};

const Command resume_command = {
    .name = "resume",
    .models = FOR_BOTH,
    .topic = TOPIC_TEACHING,
    .summary = "finish a paused search",
    .details = "A paused search is forgotten when the study changes.",
    .example = "load chickweight; design subjects=2 visits=3 pause=yes; step; resume",
    .options = resume_options,
    .run = run_resume,
};

static bool run_explain(Call *call)
{
    const char *explanation = cache_get(&call->session->explanation, 0);
    if (!explanation)
        return FAIL(call->error, "nothing has been computed yet; try `design` or `fit` first");
    size_t count;
    char **lines = text_split(call->scratch, explanation, "\n", &count);
    for (size_t i = 0; i < count; i++)
        result_add_note(call->result, "%s", lines[i]);
    return true;
}

const Command explain_command = {
    .name = "explain",
    .models = FOR_BOTH,
    .topic = TOPIC_TEACHING,
    .summary = "give the formula behind the last result",
    .example = "load chickweight; design subjects=2 visits=3; explain",
    .run = run_explain,
};

static bool list_lessons(Call *call)
{
    static const char *const columns[] = {"number", "name", "title"};
    size_t count;
    const Lesson *lessons = lesson_list(call->scratch, &count);
    ResultTable *table = result_add_table(call->result, "lessons", columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < count; i++) {
        cell_add_string(table, lessons[i].number);
        cell_add_string(table, lessons[i].name);
        cell_add_string(table, lessons[i].title);
    }
    result_add_hint(call->result, "Type `lesson 1` to begin. Your own study is left as it is.");
    return true;
}

static bool run_lesson(Call *call)
{
    if (!call->word_count)
        return list_lessons(call);
    if (call->session->script_depth >= MAX_LESSON_DEPTH)
        return FAIL(call->error, "lessons and scripts are nested too deeply");
    const char *word = call->words[0];
    size_t count, index = 0;
    const Lesson *lessons = lesson_list(call->scratch, &count);
    while (index < count && strcmp(word, lessons[index].number) != 0 &&
           strcmp(word, lessons[index].name) != 0)
        index++;
    const char *script = file_read(call->scratch, index < count ? lessons[index].path : word,
                                   MAX_LESSON_LENGTH, nullptr, call->error);
    if (!script && !strpbrk(word, "./"))
        return FAIL(call->error, "there is no lesson '%s'; `lesson` lists them", word);
    bool finished = false;
    if (!script || !lesson_play(call, word, skip_byte_order_mark(script), &finished))
        return false;
    result_add_note(call->result, "%s Your own study is as you left it.",
                    finished ? "That is the end of the lesson." : "You have left the lesson.");
    result_add_bool(call->result, "finished", finished);
    if (finished && index + 1 < count)
        result_add_hint(call->result, "Next is `lesson %s`: %s.", lessons[index + 1].number,
                        lessons[index + 1].title);
    return true;
}

const Command lesson_command = {
    .name = "lesson",
    .models = FOR_BOTH,
    .topic = TOPIC_TEACHING,
    .syntax = {"[NUMBER|NAME|FILE]", 0, 1, .kind = VALUE_LESSON},
    .summary = "list the guided lessons, or take one",
    .details =
        "A lesson works on a study of its own, so yours is left as it is. At a pause, Enter "
        "goes on, any command tries something on the lesson's study, and `quit` leaves. To write "
        "one, make a script: its comments are shown as text, and a line `# ---` is a pause.",
    .example = "lesson 1",
    .run = run_lesson,
};
