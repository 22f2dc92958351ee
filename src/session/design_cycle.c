#include "session/design_cycle.h"

#include "session/model_ops.h"
#include "study/design_inputs.h"
#include "study/factorial_pending.h"
#include "study/gp_pending.h"
#include "workflow/gp/model.h"

typedef struct {
    size_t earlier_count; /* units issued before the current design */
    size_t current_count; /* units in the current design; 0 if there is none */
    bool is_issued;       /* of the current design */
} PendingCounts;

struct DesignOps {
    const char *unit_name;
    PendingCounts (*count_pending)(const Study *study);
    bool (*store_design)(Call *call, const void *design, Provenance provenance, bool replace);
    const char *(*format_command)(Pool *pool, const Study *study, bool replace);
    bool (*issue_design)(Call *call, bool shuffle);
    void (*discard_pending)(Study *study, bool includes_current);
};

static PendingCounts count_pending_visits(const Study *study)
{
    const GpStudy *gp = &study->gp;
    return (PendingCounts){gp->pending ? gp->pending->count : 0, gp->design ? gp->design->count : 0,
                           gp->is_issued};
}

static bool store_visits(Call *call, const void *design, Provenance provenance, bool replace)
{
    GpStudy *study = &call_edit_study(call)->gp;
    gp_archive_design(call->study_pool, study, replace);
    if (!provenance.input_hash)
        provenance.input_hash = hash_gp_design_inputs(study, provenance);
    study->provenance = provenance;
    study->design = design;
    return true;
}

static const char *format_visits(Pool *pool, const Study *study, bool replace)
{
    return format_evaluate_command(pool, &study->gp, study->gp.design, study->gp.provenance,
                                   replace);
}

static bool issue_visits(Call *call, bool)
{
    if (!gp_require_design(&call->study->gp, call->error))
        return false;
    if (!call->study->gp.is_issued)
        gp_issue_design(&call_edit_study(call)->gp);
    return true;
}

static void discard_visits(Study *study, bool includes_current)
{
    study->gp.pending = nullptr;
    if (includes_current)
        gp_archive_design(nullptr, &study->gp, true);
}

const DesignOps gp_design_ops = {"visit",       count_pending_visits, store_visits,
                                 format_visits, issue_visits,         discard_visits};

static PendingCounts count_pending_runs(const Study *study)
{
    const FactorialDesign *design = study->factorial.design;
    return (PendingCounts){designs_count_runs(study->factorial.pending),
                           design ? design->runs.count : 0, design && design->numbers};
}

static bool store_runs(Call *call, const void *design, Provenance provenance, bool replace)
{
    FactorialStudy *study = &call_edit_study(call)->factorial;
    if (replace && study->design && study->design->numbers)
        result_add_note(call->result, "Discarded the %zu run%s handed out before.",
                        study->design->runs.count, get_plural_suffix(study->design->runs.count));
    if (!factorial_archive_design(call->study_pool, study, replace, call->error))
        return false;
    FactorialDesign stored = *(const FactorialDesign *)design;
    stored.provenance = provenance;
    factorial_set_design(call->study_pool, study, &stored);
    return true;
}

static const char *format_runs(Pool *pool, const Study *study, bool replace)
{
    return format_design_command(pool, study->factorial.factors, study->factorial.design, replace);
}

static bool issue_runs(Call *call, bool shuffle)
{
    const FactorialDesign *design = call->study->factorial.design;
    if (!design)
        return FAIL(call->error, "there is no design yet; make one with `design` or `orthogonal`");
    if (call->study->factorial.last_run_number + design->runs.count > MAX_RUN_NUMBER)
        return FAIL(call->error, "the run numbers have reached their limit, %d", MAX_RUN_NUMBER);
    if (!design->numbers)
        factorial_issue_design(call->study_pool, &call_edit_study(call)->factorial,
                               call->study->seed, shuffle);
    return true;
}

static void discard_runs(Study *study, bool includes_current)
{
    study->factorial.pending = (DesignList){};
    if (includes_current)
        study->factorial.design = nullptr;
}

const DesignOps factorial_design_ops = {"run",       count_pending_runs, store_runs,
                                        format_runs, issue_runs,         discard_runs};

bool commit_design(Call *call, const void *design, Provenance provenance, bool replace,
                   bool is_reproducible)
{
    const DesignOps *ops = model_ops[call->study->model].design_ops;
    if (!ops->store_design(call, design, provenance, replace))
        return false;
    if (!is_reproducible)
        call->script_line = ops->format_command(call->scratch, call->study, replace);
    return true;
}

bool issue_design(Call *call)
{
    const bool shuffle = option_get_bool(call, "shuffle", true);
    call->script_line = shuffle ? "plan" : "plan shuffle=no";
    return model_ops[call->study->model].design_ops->issue_design(call, shuffle);
}

void report_exported_sheet(Call *call, const char *path)
{
    const DesignOps *ops = model_ops[call->study->model].design_ops;
    const size_t earlier_count = ops->count_pending(call->study).earlier_count;
    if (earlier_count)
        result_add_note(
            call->result,
            "This sheet comes on top of %zu %s%s handed out before. If it should take their "
            "place, `discard` and design again.",
            earlier_count, ops->unit_name, get_plural_suffix(earlier_count));
    result_add_hint(call->result, "Next: observe %s", command_quote(call->scratch, path));
}

bool run_discard(Call *call)
{
    const DesignOps *ops = model_ops[call->study->model].design_ops;
    const PendingCounts pending = ops->count_pending(call->study);
    const bool keeps_current = pending.current_count && pending.earlier_count && !pending.is_issued;
    const size_t count = pending.earlier_count + (keeps_current ? 0 : pending.current_count);
    if (!count)
        return FAIL(call->error, "there is no design, and nothing is handed out");
    ops->discard_pending(call_edit_study(call), !keeps_current);
    result_add_count(call->result, "discarded", nullptr, count);
    result_add_note(call->result, "Forgot %zu %s%s that had not been observed.%s", count,
                    ops->unit_name, get_plural_suffix(count),
                    keeps_current ? " The current design was made to go with them." : "");
    result_add_hint(call->result, "Next: design.");
    return true;
}
