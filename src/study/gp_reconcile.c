#include "study/gp_reconcile.h"

#include "base/text.h"
#include "gp/model/row_buffer.h"
#include "study/gp_pending.h"

#include <math.h>
#include <stdlib.h>

/* Limit on rows times records of one subject; larger series are matched by time only. */
constexpr size_t MAX_COMPARISON_COUNT = 100'000'000;

typedef enum {
    ROW_UNMATCHED,
    ROW_PLANNED, /* new, at the time of a pending visit */
    ROW_UNCHANGED,
    ROW_SUPERSEDED,
    ROW_CORRECTION,
} RowStatus;

typedef struct {
    GpMeasurement measurement;
    size_t sheet_index;
    RowStatus status;
    size_t record_index;    /* with ROW_CORRECTION */
    bool has_outdated_time; /* an earlier correction changed it, and stays in force */
} SheetRow;

typedef struct {
    const char *id;
    size_t row_count;
    SheetRow *rows; /* by time, then by value */
    GpRecords records;
    bool *is_matched; /* for each record */
    size_t *batches;  /* for each record: as in GpStudy.reported, or 0 if it was not planned */
    Times pending, reported;
} SheetSubject;

/* Numbers of records. Batch 0 counts only those of the sheet's subjects. */
typedef struct {
    size_t total, matched, same_value;
} BatchCounts;

typedef struct {
    Pool *pool;
    const GpStudy *study;
    size_t subject_count;
    SheetSubject *subjects;
    BatchCounts *batch_counts;
    const GpRecordIndex *index;
} MeasurementMatcher;

static void match_row(SheetSubject *subject, SheetRow *row, size_t record_index, RowStatus status)
{
    subject->is_matched[record_index] = true;
    row->record_index = record_index;
    row->status = status;
}

/* The index of the first row whose time is not before `time`. */
static size_t find_first_row(const SheetSubject *subject, double time)
{
    size_t low = 0;
    for (size_t high = subject->row_count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (subject->rows[middle].measurement.time < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* An unmatched row equal to `key`, or nullptr. A NaN value matches any. */
static SheetRow *find_unmatched_row(const SheetSubject *subject, GpMeasurement key)
{
    for (size_t i = find_first_row(subject, key.time);
         i < subject->row_count && subject->rows[i].measurement.time == key.time; i++)
        if (subject->rows[i].status == ROW_UNMATCHED &&
            (isnan(key.value) || subject->rows[i].measurement.value == key.value))
            return &subject->rows[i];
    return nullptr;
}

/* An unmatched row equal to an earlier version of `record`, or nullptr. */
static SheetRow *find_outdated_row(const MeasurementMatcher *matcher, const SheetSubject *subject,
                                   const GpRecord *record, bool any_value)
{
    const GpCorrection *log = matcher->study->corrections.items;
    SheetRow *row = nullptr;
    for (size_t i = record->correction_index; !row && i != NOT_FOUND; i = log[i].previous_index)
        row = find_unmatched_row(
            subject, (GpMeasurement){log[i].before.time, any_value ? NAN : log[i].before.value});
    return row;
}

static void match_identical_rows(const MeasurementMatcher *matcher, SheetSubject *subject)
{
    const GpRecords *records = &subject->records;
    for (size_t r = 0; r < records->count; r++) {
        SheetRow *row = find_unmatched_row(subject, records->items[r].current);
        if (row)
            match_row(subject, row, r,
                      records->items[r].is_excluded ? ROW_SUPERSEDED : ROW_UNCHANGED);
    }
    for (size_t r = 0; r < records->count; r++) {
        SheetRow *row = subject->is_matched[r]
                            ? nullptr
                            : find_outdated_row(matcher, subject, &records->items[r], false);
        if (row)
            match_row(subject, row, r, ROW_SUPERSEDED);
    }
    for (size_t i = 0; records->is_subject_excluded && i < subject->row_count; i++)
        subject->rows[i].status = ROW_SUPERSEDED;
    for (size_t i = 0; i < subject->pending.count; i++) {
        SheetRow *row =
            find_unmatched_row(subject, (GpMeasurement){subject->pending.items[i], NAN});
        if (row)
            row->status = ROW_PLANNED;
    }
}

static bool match_changed_values(const MeasurementMatcher *matcher, SheetSubject *subject,
                                 Error *error)
{
    const GpRecords *records = &subject->records;
    double matched_time = NAN;
    for (size_t r = 0; r < records->count; r++) {
        if (subject->is_matched[r])
            continue;
        const GpRecord *record = &records->items[r];
        const double time = record->current.time;
        SheetRow *row = find_unmatched_row(subject, (GpMeasurement){time, NAN});
        if (!row && time == matched_time)
            return FAIL(error,
                        "subject %s has several values at time %s, and a row could correct any "
                        "of them; use `correct` with was=, or again=yes for a further replicate",
                        subject->id, format_number_exact(time).text);
        if (row)
            matched_time = time;
        else if ((row = find_outdated_row(matcher, subject, record, true)))
            row->has_outdated_time = true;
        if (row)
            match_row(subject, row, r, ROW_CORRECTION);
    }
    return true;
}

static bool is_repeated_batch(const MeasurementMatcher *matcher, size_t batch)
{
    const BatchCounts *counts = &matcher->batch_counts[batch];
    if (batch)
        return counts->matched || counts->same_value == counts->total;
    /* A follow-up file may repeat the baseline, so unplanned rows need a majority. */
    return counts->matched && 2 * (counts->matched + counts->same_value) > counts->total;
}

/* The nearest unmatched record with the value of `row`, or NOT_FOUND. */
static size_t find_same_value(const MeasurementMatcher *matcher, const SheetSubject *subject,
                              const SheetRow *row, bool in_repeated_batch)
{
    size_t nearest = NOT_FOUND;
    double min_distance = INFINITY;
    for (size_t r = 0; r < subject->records.count; r++) {
        const GpMeasurement *recorded = &subject->records.items[r].current;
        const double distance = fabs(recorded->time - row->measurement.time);
        if (recorded->value == row->measurement.value && !subject->is_matched[r] &&
            distance < min_distance &&
            (!in_repeated_batch || is_repeated_batch(matcher, subject->batches[r]))) {
            nearest = r;
            min_distance = distance;
        }
    }
    return nearest;
}

/* Whether `record` is at `time`, or was before a correction. */
static bool has_version_at_time(const MeasurementMatcher *matcher, const GpRecord *record,
                                double time)
{
    const GpCorrection *log = matcher->study->corrections.items;
    for (size_t i = record->correction_index; i != NOT_FOUND; i = log[i].previous_index)
        if (log[i].before.time == time)
            return true;
    return record->current.time == time;
}

/* The distance from `time` to the nearest of `visits` that has neither a row nor a record. */
static double compute_distance_to_unfilled(const MeasurementMatcher *matcher,
                                           const SheetSubject *subject, Times visits, double time)
{
    double distance = INFINITY;
    for (size_t v = 0; v < visits.count; v++) {
        const size_t row = find_first_row(subject, visits.items[v]);
        bool is_filled =
            row < subject->row_count && subject->rows[row].measurement.time == visits.items[v];
        for (size_t r = 0; !is_filled && r < subject->records.count; r++)
            is_filled = has_version_at_time(matcher, &subject->records.items[r], visits.items[v]);
        distance = is_filled && visits.items[v] != time
                       ? distance
                       : fmin(distance, fabs(visits.items[v] - time));
    }
    return distance;
}

/* The unmatched record just before or after `row` in time, if no expected visit is nearer. */
static size_t find_adjacent_record(const MeasurementMatcher *matcher, const SheetSubject *subject,
                                   const SheetRow *row)
{
    const GpRecords *records = &subject->records;
    const double time = row->measurement.time;
    size_t next = 0, nearest = NOT_FOUND;
    while (next < records->count && records->items[next].current.time < time)
        next++;
    double min_distance =
        fmin(compute_distance_to_unfilled(matcher, subject, subject->pending, time),
             compute_distance_to_unfilled(matcher, subject, subject->reported, time));
    for (size_t r = next ? next - 1 : 0; r <= next && r < records->count; r++) {
        const double distance = fabs(records->items[r].current.time - time);
        if (!subject->is_matched[r] && !records->items[r].is_excluded &&
            is_repeated_batch(matcher, subject->batches[r]) && distance < min_distance) {
            nearest = r;
            min_distance = distance;
        }
    }
    return nearest;
}

static bool is_comparable(const SheetSubject *subject)
{
    return subject->row_count * subject->records.count <= MAX_COMPARISON_COUNT;
}

/* Adds the subject's records to the batch counts. Returns how many unmatched rows have the value
 * of an unmatched record that is nearer than any pending visit. */
static size_t count_matches(const MeasurementMatcher *matcher, const SheetSubject *subject)
{
    for (size_t r = 0; r < subject->records.count; r++) {
        matcher->batch_counts[subject->batches[r]].matched += subject->is_matched[r];
        matcher->batch_counts[0].total += !subject->batches[r];
    }
    if (!subject->records.count || !is_comparable(subject))
        return 0;
    SheetSubject trial = *subject;
    trial.is_matched = COPY(matcher->pool, bool, subject->is_matched, subject->records.count);
    size_t count = 0;
    for (const SheetRow *row = subject->rows; row < subject->rows + subject->row_count; row++) {
        const double time = row->measurement.time;
        const size_t r =
            row->status == ROW_UNMATCHED ? find_same_value(matcher, &trial, row, false) : NOT_FOUND;
        if (r == NOT_FOUND ||
            compute_distance_to_unfilled(matcher, subject, subject->pending, time) <
                fabs(subject->records.items[r].current.time - time))
            continue;
        trial.is_matched[r] = true;
        matcher->batch_counts[subject->batches[r]].same_value++;
        count++;
    }
    return count;
}

static void match_changed_times(const MeasurementMatcher *matcher, SheetSubject *subject)
{
    for (int pass = 0; pass < 2 && is_comparable(subject); pass++)
        for (SheetRow *row = subject->rows; row < subject->rows + subject->row_count; row++) {
            if (row->status != ROW_UNMATCHED)
                continue;
            const size_t r = pass ? find_adjacent_record(matcher, subject, row)
                                  : find_same_value(matcher, subject, row, true);
            if (r != NOT_FOUND)
                match_row(subject, row, r,
                          subject->records.items[r].is_excluded ? ROW_SUPERSEDED : ROW_CORRECTION);
        }
}

/* The batch in which `record` was reported, under its current time or an earlier one. */
static size_t find_batch(const GpStudy *study, Times reported, const GpRecord *record)
{
    double time = record->current.time;
    for (size_t i = record->correction_index; reported.count;) {
        const size_t visit = times_find_lower_bound(reported, time);
        if (visit < reported.count && reported.items[visit] == time)
            return (size_t)study->reported->values[reported.items - study->reported->times + visit];
        if (i == NOT_FOUND)
            break;
        time = study->corrections.items[i].before.time;
        i = study->corrections.items[i].previous_index;
    }
    return 0;
}

static void count_planned_records(const MeasurementMatcher *matcher)
{
    const GpDesign *reported = matcher->study->reported;
    for (size_t i = 0; reported && i < reported->subject_count; i++) {
        const GpRecords records = gp_get_records(matcher->pool, matcher->index, reported->ids[i]);
        const Times times = {gp_count_visits(reported, i),
                             reported->times + reported->row_offsets[i]};
        for (size_t r = 0; r < records.count; r++) {
            const size_t batch = find_batch(matcher->study, times, &records.items[r]);
            matcher->batch_counts[batch].total += batch != 0;
        }
    }
}

static MeasurementMatcher create_matcher(Pool *pool, const GpStudy *study, const GpRows *rows)
{
    const MeasurementMatcher matcher = {pool,
                                        study,
                                        rows->subject_count,
                                        NEW(pool, SheetSubject, rows->subject_count),
                                        NEW(pool, BatchCounts, study->stage_count + 1),
                                        gp_index_records(pool, study->data, study->corrections)};
    const GpDesignIndex pending = gp_index_design(pool, gp_study_get_pending_visits(pool, study));
    const GpDesignIndex reported = gp_index_design(pool, study->reported);
    for (size_t i = 0; i < rows->count; i++)
        matcher.subjects[rows->subject_indices[i]].row_count++;
    SheetRow *next_row = NEW(pool, SheetRow, rows->count);
    for (size_t i = 0; i < rows->subject_count; i++) {
        const char *id = rows->ids[i];
        SheetSubject *subject = &matcher.subjects[i];
        const size_t row_count = subject->row_count;
        *subject = (SheetSubject){.id = id,
                                  .rows = next_row,
                                  .records = gp_get_records(pool, matcher.index, id),
                                  .pending = gp_get_visit_times(&pending, id),
                                  .reported = gp_get_visit_times(&reported, id)};
        next_row += row_count;
        if (!subject->records.count)
            continue;
        subject->is_matched = NEW(pool, bool, subject->records.count);
        subject->batches = NEW(pool, size_t, subject->records.count);
        for (size_t r = 0; r < subject->records.count; r++)
            subject->batches[r] = find_batch(study, subject->reported, &subject->records.items[r]);
    }
    for (size_t i = 0; i < rows->count; i++) {
        SheetSubject *subject = &matcher.subjects[rows->subject_indices[i]];
        subject->rows[subject->row_count++] =
            (SheetRow){.measurement = {rows->times[i], rows->values[i]}, .sheet_index = i};
    }
    for (size_t i = 0; i < rows->subject_count; i++)
        qsort(matcher.subjects[i].rows, matcher.subjects[i].row_count, sizeof(SheetRow),
              gp_compare_measurements);
    count_planned_records(&matcher);
    return matcher;
}

static bool has_same_measurements(const SheetSubject *subject, GpRecords records)
{
    bool is_same = subject->row_count == records.count;
    for (size_t r = 0; is_same && r < records.count; r++)
        is_same = gp_compare_measurements(&subject->rows[r], &records.items[r]) == 0;
    return is_same;
}

/* Fails if a re-imported sheet renames a subject, which would then be counted twice. */
static bool check_changed_ids(const MeasurementMatcher *matcher, Error *error)
{
    const GpDesign *reported = matcher->study->reported;
    InternTable sheet_ids = {.pool = matcher->pool};
    for (size_t i = 0; reported && i < matcher->subject_count; i++)
        intern_add_string(&sheet_ids, matcher->subjects[i].id);
    for (size_t old = 0; reported && old < reported->subject_count; old++) {
        const char *id = reported->ids[old];
        const size_t batch = (size_t)reported->values[reported->row_offsets[old]];
        if (!matcher->batch_counts[batch].matched || gp_find_subject(&sheet_ids, id) != NOT_FOUND)
            continue;
        const GpRecords records = gp_get_records(matcher->pool, matcher->index, id);
        for (size_t i = 0;
             records.count && !records.is_subject_excluded && i < matcher->subject_count; i++) {
            const SheetSubject *subject = &matcher->subjects[i];
            if (!subject->records.count && !subject->pending.count && !subject->reported.count &&
                has_same_measurements(subject, records))
                return FAIL(error,
                            "the new subject %s has the measurements of subject %s, which is "
                            "absent; if that id was wrong, `exclude` it first",
                            subject->id, id);
        }
    }
    return true;
}

static GpCorrection create_row_correction(const SheetSubject *subject, const SheetRow *row)
{
    GpCorrection correction =
        gp_create_correction(GP_CORRECTED, subject->id, &subject->records.items[row->record_index]);
    correction.after.value = row->measurement.value;
    if (!row->has_outdated_time)
        correction.after.time = row->measurement.time;
    return correction;
}

static GpReconciliation collect_result(const MeasurementMatcher *matcher, const GpRows *rows)
{
    Pool *pool = matcher->pool;
    GpReconciliation result = {};
    GpCorrection *corrections = nullptr;
    bool *is_new = NEW(pool, bool, rows->count);
    for (size_t i = 0, capacity = 0; i < matcher->subject_count; i++) {
        const SheetSubject *subject = &matcher->subjects[i];
        for (const SheetRow *row = subject->rows; row < subject->rows + subject->row_count; row++) {
            is_new[row->sheet_index] = row->status == ROW_UNMATCHED || row->status == ROW_PLANNED;
            result.unchanged_count += row->status == ROW_UNCHANGED;
            result.superseded_count += row->status == ROW_SUPERSEDED;
            if (row->status != ROW_CORRECTION)
                continue;
            if (result.corrections.count == capacity)
                corrections = RESIZE(pool, GpCorrection, corrections, capacity = 2 * capacity + 8);
            corrections[result.corrections.count++] = create_row_correction(subject, row);
        }
    }
    result.corrections.items = corrections;
    GpRowBuffer added = gp_create_row_buffer(pool);
    for (size_t i = 0; i < rows->count; i++)
        if (is_new[i])
            gp_append_row(&added, rows->ids[rows->subject_indices[i]], rows->times[i],
                          rows->values[i]);
    result.added = gp_get_buffered_rows(&added);
    result.repeats_earlier_rows = added.count < rows->count;
    for (size_t batch = 1; batch <= matcher->study->stage_count; batch++)
        if (matcher->batch_counts[batch].matched)
            result.batch = batch;
    return result;
}

bool gp_reconcile_rows(Pool *pool, const GpStudy *study, const GpRows *rows, bool is_sheet,
                       GpReconciliation *result, Error *error)
{
    const MeasurementMatcher matcher = create_matcher(pool, study, rows);
    size_t same_value_count = 0, matched_count = 0;
    for (size_t i = 0; i < matcher.subject_count; i++) {
        match_identical_rows(&matcher, &matcher.subjects[i]);
        if (!match_changed_values(&matcher, &matcher.subjects[i], error))
            return false;
        same_value_count += count_matches(&matcher, &matcher.subjects[i]);
    }
    for (size_t batch = 0; batch <= study->stage_count; batch++)
        matched_count += matcher.batch_counts[batch].matched;
    for (size_t i = 0; (is_sheet || matched_count) && i < matcher.subject_count; i++)
        match_changed_times(&matcher, &matcher.subjects[i]);
    *result = collect_result(&matcher, rows);

    const BatchCounts *unplanned = &matcher.batch_counts[0];
    if (is_sheet && !result->repeats_earlier_rows && same_value_count == rows->count &&
        (!unplanned->same_value || unplanned->same_value == unplanned->total))
        return FAIL(error, "every value equals one that its subject already has at another time; "
                           "to change a time, use `correct ID@TIME time=NEW`; if these are new "
                           "measurements, add again=yes");
    return check_changed_ids(&matcher, error);
}
