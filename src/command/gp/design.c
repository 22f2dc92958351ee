/* The GP design command, which searches for the next batch. */
#include "command/common/commands.h"
#include "report/gp/design_report.h"
#include "report/gp/sample_size.h"
#include "report/gp/trial_design.h"
#include "session/design_cycle.h"
#include "session/search_job.h"
#include "study/gp_pending.h"
#include "workflow/gp/trial_design.h"

#include <math.h>
#include <string.h>

constexpr size_t DEFAULT_SUBJECTS = 5; /* per arm */
constexpr size_t DEFAULT_VISITS = 3;
constexpr int MAX_SHOWN_SCHEDULES = 8;

typedef struct {
    GpStudy study; /* a copy, with its design archived */
    bool replace;
    GpMethod method;
    GpDesignContext context;
    BatchRequest request;
    bool sized_by_cost;
} GpDesignJob;

static bool finish_design(Call *call, const SearchJob *job, SearchStopReason end)
{
    GpDesignJob *self = job->context;
    const GpSearch *search = (const GpSearch *)job->search;

    const Batch batch =
        self->method == METHOD_EXACT
            ? search->best.batch
            : prefer_common_schedule(job->pool, &self->context, &self->request, search->best.batch);
    const Batch *unconstrained =
        end == SEARCH_CANCELLED ? nullptr
                                : search_unconstrained(call, &self->context, self->request, batch);
    const GpDesign *design =
        build_randomized_design(call->study_pool, &self->context, batch, call->study->seed,
                                &call_edit_study(call)->gp.arms);
    const Provenance provenance = {DESIGN_SEARCHED, get_search_outcome(job, end), (int)self->method,
                                   (int)self->request.criterion,
                                   .sized_by_cost = self->sized_by_cost};
    if (!commit_design(call, design, provenance, self->replace, job->reproducible))
        return false;
    const GpStudy *study = &call->study->gp;
    /* Defer a late cancellation: the design is already found and must be stored. */
    const bool cancelled = atomic_exchange(&call->monitor->cancel, false);
    ScoredDesign scored;
    if (!prepare_design_scoring(call->scratch, call->workspace, study, &scored, call->error))
        return false;
    atomic_store(&call->monitor->cancel, cancelled);
    const char *outcome = job->search->status.is_proved_optimal ? "proved optimal"
                          : end == SEARCH_CANCELLED || self->method == METHOD_EXACT
                              ? "the best before stopping"
                              : "annealed";
    result_add_heading(call->result, "Stage %zu: %s; %s for %s", study->stage_count + 1,
                       format_batch_size(call->scratch, &scored), outcome,
                       criterion_get_name(self->request.criterion));
    result_add_string(call->result, "criterion", nullptr,
                      criterion_get_name(self->request.criterion));
    result_add_bool(call->result, "proved", job->search->status.is_proved_optimal);
    report_schedules(call, study, design, MAX_SHOWN_SCHEDULES);
    report_scores(call, &scored, unconstrained);
    report_randomization(call, &scored);
    result_add_hint(call->result, "Next: plot variance, then %s.",
                    study->simulator ? "observe simulated" : "export design batch.csv");
    return true;
}

static bool read_subject_count(Call *call, const GpDesign *previous, bool *is_automatic,
                               size_t *subjects)
{
    const char *text = option_get_text(call, "subjects", nullptr);
    const bool has_enrolled = option_get_text(call, "enrolled", nullptr),
               has_budget = option_get_text(call, "budget", nullptr);
    *is_automatic = text ? strcmp(text, "auto") == 0 : has_budget;
    double number = has_enrolled ? 0
                    : previous   ? (double)previous->subject_count
                                 : (double)(DEFAULT_SUBJECTS * MAX(call->study->gp.arms.count, 1));
    if (*is_automatic && !has_budget && isnan(call->study->gp.settings.halving_value))
        return FAIL(call->error,
                    "subjects=auto needs budget=, or `set worth=` for what halving the "
                    "mean's error is worth in the units of the costs");
    if (!*is_automatic && has_budget)
        return FAIL(call->error, "budget= chooses the number of subjects; leave out subjects=");
    if (!*is_automatic && text &&
        !(text_parse_number(text, &number) && number == floor(number) && number >= !has_enrolled))
        return FAIL(call->error, "subjects must be a whole number from 1, or auto, not '%.60s'",
                    text);
    *subjects = (size_t)fmin(number, MAX_BATCH_SUBJECTS + 1);
    return check_limit(*subjects, MAX_BATCH_SUBJECTS, "a batch may have", "new subjects",
                       call->error);
}

/* Sets the request's size from the cost settings. *is_worthwhile is false if no size has a positive
 * net benefit. */
static bool choose_batch_size(Call *call, GpDesignJob *self, bool *is_worthwhile)
{
    const SampleSizeSearch size_search = {call, &self->context, self->request};
    SampleSizeResult best;
    if (!choose_sample_size(&size_search, option_get_count(call, "visits", 0),
                            option_get_number(call, "budget", INFINITY), &best))
        return false;
    self->sized_by_cost = true;
    self->request.subjects = best.subjects;
    self->request.visits = best.visits;
    *is_worthwhile = !(best.net_benefit <= 0);
    result_add_bool(call->result, "worthwhile", *is_worthwhile);
    if (!*is_worthwhile)
        result_add_note(call->result,
                        "No further stage is worth its cost: at best, it costs %.6g and its "
                        "precision is worth %.4g.",
                        best.cost, best.cost + best.net_benefit);
    else if (!option_get_text(call, "visits", nullptr) && self->study.settings.cost_subject == 0)
        result_add_note(call->result,
                        "Enrolling a subject is taken to cost nothing; see `set subject_cost=`.");
    return true;
}

/* Leaves job->search nullptr if no further stage is worthwhile. */
static bool prepare_job(Call *call, SearchJob *job)
{
    search_job_drop(call->session); /* so that the posterior can be cached */
    Pool *pool = job->pool;
    const GpStudy *study = &call->study->gp;
    GpDesignJob *self = job->context = NEW(pool, GpDesignJob, 1);
    *self = (GpDesignJob){
        *study, option_get_bool(call, "replace", false),
        (GpMethod)option_get_choice(call, "method", (int)study->settings.method),
        .request = {(GpCriterion)option_get_choice(call, "criterion", (int)gp_get_criterion(study)),
                    .effort = {call->study->seed, study->stage_count, 1, job->seconds}}};
    job->pace_seconds = study->settings.pace_seconds;
    job->finish = finish_design;
    BatchRequest *request = &self->request;
    const GpDesign *previous = self->study.design;
    bool is_automatic, is_worthwhile = true;
    gp_archive_design(pool, &self->study, self->replace);
    if (!read_subject_count(call, previous, &is_automatic, &request->subjects) ||
        !check_visit_count(&self->study, option_get_count(call, "visits", 1), call->error) ||
        !gp_init_context(pool, call->workspace, &self->study, &self->context, call->error))
        return false;
    const Times grid = self->context.targets;
    const size_t default_visits = previous ? previous->max_visit_count : DEFAULT_VISITS;
    const Constraints constraints = gp_get_constraints(&self->study);
    request->visits = option_get_count(call, "visits", MIN(default_visits, grid.count));
    request->rules = constraints_compile(pool, grid, &constraints, call->error);
    if (request->visits > grid.count)
        return FAIL(call->error,
                    "%zu visits do not fit on a grid of %zu time%s; ask for fewer, or set a "
                    "finer grid with `grid`",
                    request->visits, grid.count, get_plural_suffix(grid.count));
    if (!request->rules ||
        !select_enrolled_subjects(call, &self->context, request->rules,
                                  option_get_text(call, "enrolled", nullptr)) ||
        !compute_design_posterior(call->workspace, &self->context, call->error) ||
        (is_automatic && !choose_batch_size(call, self, &is_worthwhile)))
        return false;
    if (is_worthwhile &&
        check_arms_can_be_filled(self->context.posterior, request->subjects, call->error))
        job->search = (Search *)create_batch_search(call, &self->context, request, self->method);
    return job->search || !is_worthwhile;
}

static bool run_design(Call *call)
{
    return search_job_start(call, prepare_job);
}

static const Option design_options[] = {
    {"subjects", VALUE_TEXT, "new subjects in all (5 an arm, or as last time), or auto by worth",
     nullptr},
    {"visits", VALUE_COUNT, "for each subject (3, or as last time)", nullptr},
    {"enrolled", VALUE_TEXT, "subjects to visit again: all, or ids with commas", nullptr},
    {"budget", VALUE_POSITIVE, "choose the size that makes the most of this cost", nullptr},
    {"method", VALUE_CHOICE, "in the place of the setting", GP_METHOD_NAMES},
    CRITERION_OPTION,
    REPLACE_OPTION,
    {},
};

const Command gp_design_command = {
    .name = "design",
    .models = FOR_GP,
    .topic = TOPIC_DESIGN,
    .summary = "find the best visit times for the next batch",
    .details =
        "Searches the grid for the schedules that optimise the criterion, within the constraints "
        "that are set, given the data and any visits that are handed out. anneal is the default; "
        "paper is the paper's annealer; exact proves the optimum where it can. Enrolled subjects "
        "get up to so many visits, later than their last. With budget, and no visits, it chooses "
        "those too. With arms, the criteria difference and mean also choose the allocation unless "
        "`arms` fixes it, and the new subjects are randomised in permuted blocks. Ctrl-C stops the "
        "search and keeps its best design.",
    .example = "load chickweight; design subjects=5 visits=3",
    .options = design_options,
    .shared_options = search_options,
    .run = run_design,
};
