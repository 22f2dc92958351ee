/* `correct`, `exclude` and `show corrections`. */
#include "command/gp/corrections.h"

#include "command/common/commands.h"
#include "report/common/counts.h"
#include "report/gp/data.h"
#include "study/gp_pending.h"

#include <math.h>
#include <string.h>

constexpr size_t MAX_SHOWN_CORRECTIONS = 40;
constexpr size_t MAX_LISTED_TIMES = 20;

bool gp_commit_corrections(Call *call, GpCorrections corrections, const char *source)
{
    GpStudy *study = &call_edit_study(call)->gp;
    const Transform transform = study->settings.fit.transform;
    for (size_t i = 0; i < corrections.count; i++) {
        const GpCorrection *item = &corrections.items[i];
        if (item->kind == GP_CORRECTED && !isfinite(transform_apply(transform, item->after.value)))
            return FAIL(call->error,
                        "subject %s: the value %s is outside the domain of transform=%s", item->id,
                        format_number_exact(item->after.value).text,
                        choice_get_name(call->scratch, TRANSFORM_NAMES, (int)transform));
    }
    const size_t first_index = study->corrections.count;
    gp_study_add_corrections(call->study_pool, study, corrections, source);
    if (!study->data->count)
        return FAIL(call->error, "that would exclude every measurement; `load` starts a new study");
    gp_report_corrections(call, first_index, MAX_SHOWN_CORRECTIONS);
    result_add_note(
        call->result,
        "Changed %zu measurement%s; the study keeps the original%s, and now uses %zu from "
        "%zu subject%s.",
        corrections.count, get_plural_suffix(corrections.count),
        get_plural_suffix(corrections.count), study->data->count, study->data->subject_count,
        get_plural_suffix(study->data->subject_count));
    return true;
}

/* The corrections that one command makes. */
typedef struct {
    Call *call;
    const GpRecordIndex *index;
    size_t count;
    GpCorrection *items;
    InternTable changed; /* keys of the records that `items` change */
} CorrectionRequest;

/* A word of the form ID, or ID@ITEM,ITEM... */
typedef struct {
    const char *id;
    GpRecords records;
    size_t item_count; /* 0 for a whole subject */
    char **items;
} SubjectSelection;

static bool parse_selection(const CorrectionRequest *request, const char *word,
                            SubjectSelection *selection)
{
    Pool *scratch = request->call->scratch;
    *selection =
        (SubjectSelection){.id = word, .records = gp_get_records(scratch, request->index, word)};
    const char *separator = strrchr(word, '@');
    if (!selection->records.count && separator) {
        selection->id = pool_format(scratch, "%.*s", (int)(separator - word), word);
        selection->records = gp_get_records(scratch, request->index, selection->id);
        selection->items = text_split(scratch, separator + 1, ",", &selection->item_count);
    }
    return selection->records.count ||
           FAIL(request->call->error, "the study has no measurements of a subject '%.60s'",
                selection->id);
}

/* TIME or TIME:VALUE. The value is NaN if there is none. */
static bool parse_item(Call *call, const char *text, GpMeasurement *item)
{
    size_t count;
    char **parts = text_split(call->scratch, text, ":", &count);
    item->value = NAN;
    return (count <= 2 && text_parse_number(parts[0], &item->time) &&
            (count == 1 || text_parse_number(parts[1], &item->value))) ||
           FAIL(call->error, "'%.60s' is not TIME or TIME:VALUE, in numbers", text);
}

static void set_missing_record_error(Call *call, const SubjectSelection *selection, double time)
{
    StringBuffer times = {.pool = call->scratch};
    for (size_t r = 0; r < selection->records.count && r < MAX_LISTED_TIMES; r++)
        buffer_append_format(&times, "%s%s", r ? ", " : "",
                             format_number_exact(selection->records.items[r].current.time).text);
    error_set(call->error, "subject %s has no measurement at time %s; it has %s%s", selection->id,
              format_number_exact(time).text, times.bytes,
              selection->records.count > MAX_LISTED_TIMES ? " and more" : "");
}

/* The index of the record at `time`. Among replicates, was= decides, and then `is_excluded`. */
static size_t find_record(Call *call, const SubjectSelection *selection, double time,
                          bool is_excluded)
{
    const double value = option_get_number(call, "was", NAN);
    const GpRecord *records = selection->records.items;
    size_t found = NOT_FOUND;
    bool has_time = false, is_ambiguous = false;
    for (size_t r = 0; r < selection->records.count; r++) {
        if (records[r].current.time != time)
            continue;
        has_time = true;
        if (!isnan(value) && records[r].current.value != value)
            continue;
        if (found != NOT_FOUND && records[found].is_excluded == records[r].is_excluded) {
            is_ambiguous |= records[found].current.value != records[r].current.value;
        } else if (found == NOT_FOUND || records[r].is_excluded == is_excluded) {
            found = r;
            is_ambiguous = false;
        }
    }
    if (!has_time)
        set_missing_record_error(call, selection, time);
    else if (found == NOT_FOUND)
        error_set(call->error, "subject %s has no value %s at time %s", selection->id,
                  format_number_exact(value).text, format_number_exact(time).text);
    else if (is_ambiguous)
        error_set(call->error, "subject %s has several values at time %s; say which, as in was=%s",
                  selection->id, format_number_exact(time).text,
                  format_number_exact(records[found].current.value).text);
    return is_ambiguous ? NOT_FOUND : found;
}

/* Returns the new correction, or nullptr if the command already changes that record. */
static GpCorrection *add_correction(CorrectionRequest *request, GpCorrectionKind kind,
                                    const SubjectSelection *selection, size_t record_index)
{
    Call *call = request->call;
    const GpRecord *record = &selection->records.items[record_index];
    const char *key = pool_format(call->scratch, "%zu@%s", record_index, selection->id);
    if (intern_add_string(&request->changed, key) != request->count) {
        error_set(call->error, "subject %s at time %s is named twice", selection->id,
                  format_number_exact(record->current.time).text);
        return nullptr;
    }
    request->items = RESIZE(call->scratch, GpCorrection, request->items, request->count + 1);
    GpCorrection *correction = &request->items[request->count++];
    *correction = gp_create_correction(kind, selection->id, record);
    correction->reason = option_get_text(call, "reason", nullptr);
    return correction;
}

static bool check_not_excluded(Call *call, const SubjectSelection *selection)
{
    return !selection->records.is_subject_excluded ||
           FAIL(call->error, "subject %s is excluded; `exclude ID restore=yes` ends that",
                selection->id);
}

static bool correct_selection(CorrectionRequest *request, const SubjectSelection *selection)
{
    Call *call = request->call;
    const double new_time = option_get_number(call, "time", NAN);
    if (!check_not_excluded(call, selection))
        return false;
    if (!selection->item_count)
        return FAIL(call->error, "give a time and the right value, as in %s@%s:105", selection->id,
                    format_number_exact(selection->records.items[0].current.time).text);
    if (!isnan(new_time) && (call->word_count > 1 || selection->item_count > 1))
        return FAIL(call->error, "time= applies to one measurement, but several are named");
    for (size_t i = 0; i < selection->item_count; i++) {
        GpMeasurement item;
        if (!parse_item(call, selection->items[i], &item))
            return false;
        if (isnan(item.value) && isnan(new_time))
            return FAIL(call->error,
                        "give the right value, as in %s@%s:105, or the right time=", selection->id,
                        selection->items[i]);
        const size_t r = find_record(call, selection, item.time, false);
        GpCorrection *correction =
            r == NOT_FOUND ? nullptr : add_correction(request, GP_CORRECTED, selection, r);
        if (!correction)
            return false;
        correction->after =
            (GpMeasurement){isnan(new_time) ? item.time : new_time,
                            isnan(item.value) ? correction->before.value : item.value};
        if (!selection->records.items[r].is_excluded &&
            gp_compare_measurements(&correction->before, &correction->after) == 0)
            return FAIL(call->error, "subject %s already has the value %s at time %s",
                        selection->id, format_number_exact(correction->before.value).text,
                        format_number_exact(item.time).text);
    }
    return true;
}

/* Restoring leaves out what had been excluded singly, unless there is nothing else. */
static bool exclude_subject(CorrectionRequest *request, const SubjectSelection *selection,
                            bool restore)
{
    Call *call = request->call;
    const GpRecords *records = &selection->records;
    const GpCorrection *log = call->study->gp.corrections.items;
    const size_t count_before = request->count;
    for (size_t r = 0; r < records->count; r++) {
        const GpRecord *record = &records->items[r];
        if (record->is_excluded != restore ||
            (restore && records->is_subject_excluded &&
             log[record->correction_index].kind != GP_SUBJECT_EXCLUDED))
            continue;
        if (!add_correction(request, restore ? GP_RESTORED : GP_SUBJECT_EXCLUDED, selection, r))
            return false;
    }
    if (request->count == count_before)
        return FAIL(call->error, "subject %s is %s excluded", selection->id,
                    restore ? "not" : "already");
    if (restore)
        return true;
    const GpDesignIndex pending = gp_index_design(
        call->scratch, gp_study_get_pending_visits(call->scratch, &call->study->gp));
    report_count(call->result, "Cancelled", gp_get_visit_times(&pending, selection->id).count,
                 "planned visit", pool_format(call->scratch, " of subject %s", selection->id));
    gp_study_cancel_visits(call->study_pool, &call_edit_study(call)->gp, selection->id);
    return true;
}

static bool exclude_selection(CorrectionRequest *request, const SubjectSelection *selection)
{
    Call *call = request->call;
    const bool restore = option_get_bool(call, "restore", false);
    if (!selection->item_count)
        return option_get_text(call, "was", nullptr)
                   ? FAIL(call->error, "was= needs a time, as in %s@12", selection->id)
                   : exclude_subject(request, selection, restore);
    if (!check_not_excluded(call, selection))
        return false;
    for (size_t i = 0; i < selection->item_count; i++) {
        double time;
        if (!text_parse_number(selection->items[i], &time))
            return FAIL(call->error, "'%.60s' is not a time", selection->items[i]);
        const size_t r = find_record(call, selection, time, restore);
        if (r == NOT_FOUND)
            return false;
        if (selection->records.items[r].is_excluded != restore)
            return FAIL(call->error, "subject %s at time %s is %s excluded", selection->id,
                        selection->items[i], restore ? "not" : "already");
        if (!add_correction(request, restore ? GP_RESTORED : GP_EXCLUDED, selection, r))
            return false;
    }
    return true;
}

static bool run_on_selections(Call *call,
                              bool (*apply)(CorrectionRequest *, const SubjectSelection *))
{
    const GpStudy *study = &call->study->gp;
    if (!study->data->count)
        return FAIL(call->error, "there are no data yet; load some first");
    CorrectionRequest request = {
        .call = call,
        .index = gp_index_records(call->scratch, study->data, study->corrections),
        .changed.pool = call->scratch};
    for (size_t w = 0; w < call->word_count; w++) {
        SubjectSelection selection;
        if (!parse_selection(&request, call->words[w], &selection) || !apply(&request, &selection))
            return false;
    }
    if (!gp_commit_corrections(call, (GpCorrections){request.count, request.items}, "typed"))
        return false;
    gp_report_totals(call);
    result_add_hint(call->result,
                    "`show corrections` lists all changes, and `undo` reverts this one.");
    return true;
}

static bool run_correct(Call *call)
{
    return run_on_selections(call, correct_selection);
}

static bool run_exclude(Call *call)
{
    return run_on_selections(call, exclude_selection);
}

static const Option selection_options[] = {
    {"was", VALUE_NUMBER, "the present value, to choose among replicates", nullptr},
    {"reason", VALUE_TEXT, "kept with the change, for show corrections", nullptr},
    {},
};

const Command gp_correct_command = {
    .name = "correct",
    .models = FOR_GP,
    .topic = TOPIC_DATA,
    .syntax = {"ID@TIME:VALUE...", 1, .max_count = UNLIMITED},
    .summary = "change a measurement of any stage, keeping the original",
    .details = "ID@12:105,14:120 changes a subject's values at those times, and ID@12 time=13 "
               "changes a time. The original stays in the study, and a sheet that still has it "
               "does not bring it back.",
    .example = "load chickweight; correct 22@12:105",
    .options = (const Option[]){{"time", VALUE_NUMBER, "the right time", nullptr}, {}},
    .shared_options = selection_options,
    .run = run_correct,
};

const Command gp_exclude_command = {
    .name = "exclude",
    .models = FOR_GP,
    .topic = TOPIC_DATA,
    .syntax = {"ID[@TIME]...", 1, .max_count = UNLIMITED},
    .summary = "leave a measurement or a subject out of the analysis",
    .details = "Excluded measurements stay in the study, but no fit, design or export uses them. "
               "Excluding a subject also cancels its planned visits, and skips its rows in later "
               "files.",
    .example = "load chickweight; exclude 22@12 18",
    .options = (const Option[]){{"restore", VALUE_BOOL, "include them again", nullptr}, {}},
    .shared_options = selection_options,
    .run = run_exclude,
};

static bool run_show_corrections(Call *call)
{
    gp_report_corrections(call, 0, 0);
    gp_report_correction_counts(call, true);
    if (!call->study->gp.corrections.count)
        result_add_note(call->result, "Nothing has been corrected or excluded.");
    return true;
}

const Command gp_show_corrections_command = {
    .name = "show corrections",
    .models = FOR_GP,
    .topic = TOPIC_STUDY,
    .summary = "every correction and exclusion, with the original",
    .example = "load chickweight; correct 22@12:105; show corrections",
    .run = run_show_corrections,
};
