#include "study/factorial_responses.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

Response factorial_get_response(const FactorialStudy *study, size_t index)
{
    if (index != study->current_response)
        return study->responses[index];
    return (Response){study->response, study->settings,    study->terms,
                      study->layout,   study->prior,       study->goal,
                      study->data,     study->stage_count, study->stages};
}

static void install_response(Pool *pool, FactorialStudy *study, const Response *response)
{
    const FactorialSource source = study->data.source;
    study->response = response->name;
    study->settings.noise = response->settings.noise;
    study->settings.noise_known = response->settings.noise_known;
    study->settings.logarithmic = response->settings.logarithmic;
    study->settings.minimise = response->settings.minimise;
    study->terms = response->terms;
    /* The constraints may have changed since the response was current. */
    const LinearModel *layout = response->layout;
    if (layout && model_hash_region(0, layout) != model_hash_region(0, study->layout))
        layout =
            model_replace_terms(pool, study->layout, layout->terms, layout->term_count, nullptr);
    study->layout = layout;
    study->prior = response->prior;
    study->goal = response->goal;
    study->data = response->data;
    study->data.source = source;
    study->stage_count = response->stage_count;
    study->stages = response->stages;
}

void factorial_select_response(Pool *pool, FactorialStudy *study, size_t index)
{
    if (index == study->current_response)
        return;
    Response *responses = COPY(pool, Response, study->responses, study->response_count);
    responses[study->current_response] = factorial_get_response(study, study->current_response);
    study->responses = responses;
    study->current_response = index;
    install_response(pool, study, &responses[index]);
}

const FactorialStudy *factorial_view_response(Pool *pool, const FactorialStudy *study, size_t index)
{
    FactorialStudy *view = COPY(pool, FactorialStudy, study, 1);
    factorial_select_response(pool, view, index);
    return view;
}

const char **factorial_list_response_names(Pool *pool, const FactorialStudy *study)
{
    const char **names = NEW(pool, const char *, factorial_count_responses(study));
    for (size_t k = 0; k < factorial_count_responses(study); k++) {
        const char *name = factorial_get_response(study, k).name;
        names[k] = factorial_get_column_name(pool, study, name ? name : "y");
    }
    return names;
}

size_t factorial_find_response(const FactorialStudy *study, const char *name, Error *error)
{
    SCOPED_POOL(pool);
    const char **names = factorial_list_response_names(pool, study);
    StringBuffer list = {.pool = pool};
    for (size_t k = 0; k < factorial_count_responses(study); k++) {
        if (strcasecmp(names[k], name) == 0)
            return k;
        buffer_append_item(&list, ", ", names[k]);
    }
    error_set(error, "there is no response '%.60s'; the study has %s", name, list.bytes);
    return NOT_FOUND;
}

bool check_response_names(Factors factors, const char *const *names, size_t count, Error *error)
{
    for (size_t k = 0; k < count; k++) {
        if (!*names[k] || factor_find(factors, names[k], nullptr) != NOT_FOUND)
            return FAIL(error, "'%.60s' cannot name a response: it is %s", names[k],
                        *names[k] ? "a factor" : "empty");
        for (size_t j = 0; j < k; j++)
            if (strcasecmp(names[j], names[k]) == 0)
                return FAIL(error, "response '%.60s' is named twice", names[k]);
    }
    return check_limit(count, MAX_RESPONSES, "a study holds", "responses", error);
}

void factorial_copy_runs_as_lost(Pool *pool, FactorialStudy *study, const Response *source)
{
    study->data = source->data;
    study->stage_count = source->stage_count;
    study->stages = source->stages;
    SCOPED_POOL(scratch);
    const RunEntries runs = factorial_list_runs(scratch, study);
    FactorialStage *stages = COPY(pool, FactorialStage, study->stages, study->stage_count);
    RunRecord *lost_runs = NEW(pool, RunRecord, runs.count);
    for (size_t i = 0; i < runs.count; i++) {
        lost_runs[i] = runs.items[i].record;
        lost_runs[i].value = NAN;
        stages[lost_runs[i].stage].observation_count = 0;
        stages[lost_runs[i].stage].missing_count += runs.items[i].status != RUN_LOST;
    }
    study->stages = stages;
    study->data.runs.count = study->data.correction_count = 0;
    study->data.lost_run_count = runs.count;
    study->data.lost_runs = lost_runs;
}

bool factorial_set_responses(Pool *pool, FactorialStudy *study, const char *const *names,
                             size_t count, Error *error)
{
    if (!check_response_names(study->factors, names, count, error))
        return false;
    const Response current = factorial_get_response(study, study->current_response);
    FactorialStudy blank = *study;
    blank.settings = (FactorialSettings){.noise = NAN};
    blank.goal = (Goal){};
    factorial_copy_runs_as_lost(pool, &blank, &current);
    Response *responses = NEW(pool, Response, count);
    size_t observation_count = 0;
    for (size_t k = 0; k < count; k++) {
        const size_t old = !study->response ? (k ? NOT_FOUND : 0)
                                            : factorial_find_response(study, names[k], nullptr);
        responses[k] = old == NOT_FOUND ? factorial_get_response(&blank, blank.current_response)
                                        : factorial_get_response(study, old);
        responses[k].name = pool_copy_string(pool, names[k]);
        observation_count += responses[k].data.runs.count;
    }
    if (study->data.runs.count && !observation_count)
        return FAIL(error, "none of these responses has observations; keep '%.60s' in the list",
                    current.name);
    study->responses = count > 1 ? responses : nullptr;
    study->response_count = count > 1 ? count : 0;
    study->current_response = 0;
    install_response(pool, study, responses);
    factorial_select_observed_response(pool, study);
    return true;
}

void factorial_clear_observations(Pool *pool, FactorialStudy *study)
{
    Response *responses = COPY(pool, Response, study->responses, study->response_count);
    for (size_t k = 0; k < study->response_count; k++) {
        responses[k].data = (FactorialData){};
        responses[k].stage_count = 0;
    }
    study->responses = responses;
    study->data = (FactorialData){};
    study->stage_count = 0;
}

void factorial_select_observed_response(Pool *pool, FactorialStudy *study)
{
    for (size_t k = 0; !study->data.runs.count && k < study->response_count; k++)
        if (factorial_get_response(study, k).data.runs.count)
            factorial_select_response(pool, study, k);
}

FactorialRows factorial_select_row_values(Pool *pool, const FactorialRows *rows, size_t index,
                                          size_t owner)
{
    double *values = NEW(pool, double, rows->runs.count);
    for (size_t r = 0; r < rows->runs.count; r++)
        values[r] = rows->response_values && rows->response_values[r]
                        ? rows->response_values[r][index]
                    : index == owner ? rows->values[r]
                                     : NAN;
    FactorialRows selected = *rows;
    selected.values = values;
    return selected;
}

RunIndex factorial_index_runs(Pool *pool, const FactorialStudy *study)
{
    RunIndex index = {factorial_list_runs(pool, study), {.pool = pool}};
    for (size_t i = 0; i < index.runs.count; i++)
        intern_add(&index.ids, &index.runs.items[i].record.id, sizeof(uint32_t));
    return index;
}

const RunEntry *run_index_find(const RunIndex *index, uint32_t id)
{
    const size_t found = intern_find(&index->ids, &id, sizeof id);
    return found == NOT_FOUND ? nullptr : &index->runs.items[found];
}

/* The new rows, and the late results of the current response. */
static FactorialRows select_stage_rows(Pool *pool, const FactorialStudy *study,
                                       const FactorialRows *rows)
{
    const size_t run_size = factors_get_run_size(study->factors);
    const RunIndex index = factorial_index_runs(pool, study);
    RunRecord *records = NEW(pool, RunRecord, rows->runs.count);
    size_t count = 0;
    for (size_t r = 0; r < rows->runs.count; r++) {
        const RunRecord row = factorial_get_row(rows, run_size, r);
        const RunEntry *run = run_index_find(&index, row.id);
        if (!run || (run->status == RUN_LOST && !isnan(row.value)))
            records[count++] = row;
    }
    FactorialRows selected = factorial_collect_rows(pool, records, count, run_size);
    selected.is_planned = rows->is_planned;
    if (rows->blocks && !count) /* assigns the earlier runs to a block, as in the other responses */
        selected.blocks = rows->blocks;
    return selected;
}

bool factorial_add_shared_stage(Pool *pool, FactorialStudy *study, const FactorialRows *rows,
                                const char *source, Error *error)
{
    if (!study->response_count)
        return factorial_add_stage(pool, study, rows, source, error);
    const size_t owner = study->current_response;
    for (size_t k = 0; k < study->response_count; k++) {
        SCOPED_POOL(scratch);
        factorial_select_response(pool, study, k);
        const FactorialRows all = factorial_select_row_values(scratch, rows, k, owner);
        const FactorialRows selected = select_stage_rows(scratch, study, &all);
        if (!factorial_add_stage(pool, study, &selected, source, error) ||
            (rows->ids && !factorial_share_run_settings(pool, study, source, error)))
            return false;
    }
    factorial_select_response(pool, study, owner);
    factorial_select_observed_response(pool, study);
    return true;
}

bool factorial_retains_responses(const FactorialStudy *current, const FactorialStudy *previous)
{
    SCOPED_POOL(pool);
    for (size_t k = 0; k < factorial_count_responses(previous); k++) {
        const FactorialStudy *old = factorial_view_response(pool, previous, k);
        bool is_retained = false;
        for (size_t j = 0; !is_retained && j < factorial_count_responses(current); j++)
            is_retained =
                factorial_has_observations(factorial_view_response(pool, current, j), old);
        if (!is_retained)
            return false;
    }
    return true;
}

/* Returns whether the levels or block of `source` differ from those of *record, and copies them. */
static bool copy_run_settings(RunRecord *record, RunRecord source, size_t run_size)
{
    const bool differs =
        memcmp(record->levels, source.levels, run_size) != 0 ||
        strcmp(get_run_block_name(record), get_run_block_name(&source)) != 0 ||
        strcmp(record->plot ? record->plot : "", source.plot ? source.plot : "") != 0;
    source.value = record->value;
    source.stage = record->stage;
    *record = source;
    return differs;
}

static bool adopt_run_settings(Pool *pool, FactorialStudy *study, const RunIndex *source,
                               const char *reason, Error *error)
{
    SCOPED_POOL(scratch);
    const size_t run_size = factors_get_run_size(study->factors);
    const RunEntries runs = factorial_list_runs(scratch, study);
    RunCorrection *changes = NEW(scratch, RunCorrection, runs.count),
                  *exclusions = NEW(scratch, RunCorrection, runs.count);
    RunRecord *lost_runs = NEW(pool, RunRecord, study->data.lost_run_count);
    size_t change_count = 0, exclusion_count = 0, lost_count = 0;
    for (const RunEntry *run = runs.items; run < runs.items + runs.count; run++) {
        const RunEntry *other = run_index_find(source, run->record.id);
        RunRecord after = run->record;
        const bool differs = other && other->status != RUN_LOST &&
                             copy_run_settings(&after, other->record, run_size);
        if (run->status == RUN_LOST)
            lost_runs[lost_count++] = after;
        else if (differs)
            changes[change_count++] = (RunCorrection){run->record, after, reason};
        if (differs && run->status == RUN_EXCLUDED) { /* a change restores the run */
            exclusions[exclusion_count] = (RunCorrection){after, after, reason};
            exclusions[exclusion_count++].after.value = NAN;
        }
    }
    study->data.lost_runs = lost_runs;
    return (!change_count ||
            factorial_apply_corrections(pool, study, changes, change_count, error)) &&
           (!exclusion_count ||
            factorial_apply_corrections(pool, study, exclusions, exclusion_count, error));
}

bool factorial_share_run_settings(Pool *pool, FactorialStudy *study, const char *reason,
                                  Error *error)
{
    if (!study->response_count)
        return true;
    SCOPED_POOL(scratch);
    const size_t owner = study->current_response;
    const RunIndex source = factorial_index_runs(scratch, study);
    for (size_t k = 0; k < study->response_count; k++) {
        factorial_select_response(pool, study, k);
        if (k != owner && !adopt_run_settings(pool, study, &source, reason, error))
            return false;
    }
    factorial_select_response(pool, study, owner);
    return true;
}

static int compare_run_order(const void *left, const void *right)
{
    const RunRecord *a = &((const RunEntry *)left)->record, *b = &((const RunEntry *)right)->record;
    return a->stage != b->stage ? (a->stage > b->stage) - (a->stage < b->stage)
                                : (a->id > b->id) - (a->id < b->id);
}

RunEntries factorial_list_shared_runs(Pool *pool, const FactorialStudy *study)
{
    const size_t count = factorial_count_responses(study);
    RunIndex indices[MAX_RESPONSES];
    for (size_t k = 0; k < count; k++)
        indices[k] = factorial_index_runs(pool, factorial_view_response(pool, study, k));
    const RunEntries runs = indices[study->current_response].runs;
    RunEntry *shared = COPY(pool, RunEntry, runs.items, runs.count);
    double *values = NEW(pool, double, runs.count * count);
    for (RunEntry *run = shared; run < shared + runs.count; run++, values += count) {
        const RunEntry *versions[MAX_RESPONSES];
        for (size_t k = 0; k < count; k++)
            if ((versions[k] = run_index_find(&indices[k], run->record.id))) {
                run->status = MIN(run->status, versions[k]->status);
                run->is_corrected |= versions[k]->is_corrected;
                run->record.stage = MIN(run->record.stage, versions[k]->record.stage);
            }
        for (size_t k = 0; k < count; k++)
            values[k] =
                versions[k] && versions[k]->status == run->status ? versions[k]->record.value : NAN;
        run->record.response_values = values;
    }
    if (count > 1)
        qsort(shared, runs.count, sizeof *shared, compare_run_order);
    return (RunEntries){runs.count, shared};
}
