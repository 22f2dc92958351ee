#include "study/gp_pending.h"

#include "gp/model/row_buffer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static constexpr char NEW_PREFIX[] = "new";
constexpr size_t MAX_ID_DIGITS = 14; /* within a spreadsheet's precision, with a margin */

const GpDesign *gp_get_pending_visits(Pool *pool, const GpStudy *study)
{
    if (!study->design || !study->is_issued)
        return study->pending;
    const GpRows rows = gp_data_get_rows(pool, study->design);
    return study->pending ? gp_data_add_rows(pool, study->pending, &rows) : study->design;
}

const GpDesign *gp_study_get_pending_visits(Pool *pool, const GpStudy *study)
{
    GpStudy issued = *study;
    issued.is_issued = true;
    return gp_get_pending_visits(pool, &issued);
}

GpDesignIndex gp_index_design(Pool *pool, const GpDesign *design)
{
    return (GpDesignIndex){design, gp_data_build_id_table(pool, design ? design : &gp_empty_data)};
}

Times gp_get_visit_times(const GpDesignIndex *index, const char *id)
{
    const size_t subject = gp_find_subject(&index->ids, id);
    if (!index->plan || subject == NOT_FOUND)
        return (Times){};
    return (Times){gp_count_visits(index->plan, subject),
                   index->plan->times + index->plan->row_offsets[subject]};
}

bool times_contain(Times times, double time)
{
    const size_t rank = times_find_lower_bound(times, time);
    return rank < times.count && times.items[rank] == time;
}

void gp_archive_design(Pool *pool, GpStudy *study, bool replaced)
{
    if (!replaced)
        study->pending = gp_get_pending_visits(pool, study);
    study->design = nullptr;
    study->is_issued = false;
}

static bool is_numeric_id(const char *id)
{
    const size_t digits = strspn(id, "0123456789");
    return digits && digits <= MAX_ID_DIGITS && !id[digits];
}

/* The greater of `minimum` and the number in an id of the form 28 or new28. */
static size_t get_max_number(const char *id, size_t minimum)
{
    if (strncmp(id, NEW_PREFIX, strlen(NEW_PREFIX)) == 0)
        id += strlen(NEW_PREFIX);
    const size_t number = is_numeric_id(id) ? strtoull(id, nullptr, 10) : 0;
    return MAX(number, minimum);
}

static size_t get_max_id_number(const GpData *data, size_t minimum)
{
    for (size_t i = 0; data && i < data->subject_count; i++)
        minimum = get_max_number(data->ids[i], minimum);
    return minimum;
}

const char **gp_generate_ids(Pool *pool, const GpStudy *study, size_t count)
{
    const GpData *data = study->data;
    bool all_numeric = true;
    for (size_t i = 0; all_numeric && i < data->subject_count; i++)
        all_numeric = is_numeric_id(data->ids[i]);
    size_t minimum = MAX(study->last_issued_id, data->subject_count);
    for (size_t i = 0; i < study->corrections.count; i++)
        minimum = get_max_number(study->corrections.items[i].id, minimum);
    const size_t last = get_max_id_number(data, get_max_id_number(study->pending, minimum));
    const char **ids = NEW(pool, const char *, count);
    for (size_t i = 0; i < count; i++)
        ids[i] = pool_format(pool, "%s%zu", all_numeric ? "" : NEW_PREFIX, last + 1 + i);
    return ids;
}

void gp_issue_design(GpStudy *study)
{
    study->is_issued = true;
    study->last_issued_id = get_max_id_number(study->design, study->last_issued_id);
}

static size_t find_nearest_pending_visit(const GpDesign *design, const bool *observed,
                                         size_t subject, double time)
{
    size_t nearest = NOT_FOUND;
    for (size_t row = design->row_offsets[subject]; row < design->row_offsets[subject + 1]; row++)
        if (!observed[row] && (nearest == NOT_FOUND || fabs(design->times[row] - time) <
                                                           fabs(design->times[nearest] - time)))
            nearest = row;
    return nearest;
}

/* Returns `design` without the `observed` visits, or nullptr if none remain. */
static const GpDesign *remove_observed_visits(Pool *pool, const GpDesign *design,
                                              const bool *observed)
{
    SCOPED_POOL(scratch);
    GpRowBuffer remaining = gp_create_row_buffer(scratch);
    for (size_t i = 0; i < design->subject_count; i++)
        for (size_t row = design->row_offsets[i]; row < design->row_offsets[i + 1]; row++)
            if (!observed[row])
                gp_append_row(&remaining, design->ids[i], design->times[row], design->values[row]);
    if (remaining.count == design->count)
        return design;
    return remaining.count ? gp_add_buffered_rows(pool, &gp_empty_data, &remaining) : nullptr;
}

void gp_study_cancel_visits(Pool *pool, GpStudy *study, const char *id)
{
    const GpDesign **designs[] = {&study->pending, &study->design};
    SCOPED_POOL(scratch);
    for (size_t p = 0; p < COUNT_OF(designs); p++) {
        const GpDesignIndex index = gp_index_design(scratch, *designs[p]);
        const size_t subject = gp_find_subject(&index.ids, id);
        if (subject == NOT_FOUND)
            continue;
        bool *is_cancelled = NEW(scratch, bool, index.plan->count);
        for (size_t row = index.plan->row_offsets[subject];
             row < index.plan->row_offsets[subject + 1]; row++)
            is_cancelled[row] = true;
        *designs[p] = remove_observed_visits(pool, index.plan, is_cancelled);
    }
    study->is_issued &= study->design != nullptr;
}

static void record_reported_visits(Pool *pool, Pool *scratch, GpStudy *study, const GpRows *rows,
                                   const bool *was_pending, size_t repeated_batch)
{
    const GpDesignIndex reported = gp_index_design(scratch, study->reported);
    const size_t batch = repeated_batch ? repeated_batch : study->stage_count;
    GpRowBuffer visits = gp_create_row_buffer(scratch);
    for (size_t row = 0; row < rows->count; row++) {
        const char *id = rows->ids[rows->subject_indices[row]];
        const Times times = gp_get_visit_times(&reported, id);
        if (!times_contain(times, rows->times[row]) &&
            (was_pending[row] || (repeated_batch && times.count)))
            gp_append_row(&visits, id, rows->times[row], (double)batch);
    }
    if (visits.count)
        study->reported =
            gp_add_buffered_rows(pool, study->reported ? study->reported : &gp_empty_data, &visits);
}

void mark_visits_observed(Pool *pool, GpStudy *study, const GpRows *rows, size_t repeated_batch)
{
    const GpDesign *const design = study->design;
    const GpDesign **designs[] = {&study->pending, &study->design};
    SCOPED_POOL(scratch);
    bool *matched = NEW(scratch, bool, rows->count);
    const GpDesignIndex reported = gp_index_design(scratch, study->reported);
    for (size_t p = 0; p < COUNT_OF(designs); p++) {
        const GpDesign *plan = *designs[p];
        if (!plan)
            continue;
        const InternTable ids = gp_data_build_id_table(scratch, plan);
        bool *observed = NEW(scratch, bool, plan->count);
        for (size_t row = 0; row < rows->count; row++) {
            const char *id = rows->ids[rows->subject_indices[row]];
            const size_t subject = gp_find_subject(&ids, id);
            const size_t visit =
                matched[row] || subject == NOT_FOUND
                    ? NOT_FOUND
                    : find_nearest_pending_visit(plan, observed, subject, rows->times[row]);
            /* A late result of a reported visit must not mark another visit as observed. */
            if (visit != NOT_FOUND &&
                (plan->times[visit] == rows->times[row] ||
                 !times_contain(gp_get_visit_times(&reported, id), rows->times[row])))
                observed[visit] = matched[row] = true;
        }
        *designs[p] = remove_observed_visits(pool, plan, observed);
    }
    record_reported_visits(pool, scratch, study, rows, matched, repeated_batch);
    /* A partly observed design counts as issued. */
    if (study->design != design) {
        study->last_issued_id = get_max_id_number(design, study->last_issued_id);
        study->is_issued = study->design != nullptr;
    }
}

const char *format_schedule(Pool *pool, const GpDesign *design, size_t subject,
                            const char *separator)
{
    StringBuffer text = {.pool = pool};
    for (size_t row = design->row_offsets[subject]; row < design->row_offsets[subject + 1]; row++)
        buffer_append_format(&text, "%s%s", text.length ? separator : "",
                             format_number_exact(design->times[row]).text);
    return buffer_get_string(&text);
}

size_t count_same_schedules(const GpDesign *design, size_t subject)
{
    const size_t visits = gp_count_visits(design, subject);
    size_t end = subject + 1;
    while (end < design->subject_count && gp_count_visits(design, end) == visits &&
           memcmp(design->times + design->row_offsets[end],
                  design->times + design->row_offsets[subject],
                  visits * sizeof *design->times) == 0)
        end++;
    return end - subject;
}

const char *format_evaluate_command(Pool *pool, const GpStudy *study, const GpDesign *design,
                                    Provenance provenance, bool replace)
{
    const char **new_ids = gp_generate_ids(pool, study, design->subject_count);
    StringBuffer line = {.pool = pool};
    buffer_append_format(&line, "evaluate");
    const uint8_t *arms = gp_lookup_arms(pool, &study->arms, design);
    for (size_t i = 0; i < design->subject_count;) {
        if (arms[i] != NO_ARM) { /* the id fixes the subject's position in the randomisation */
            buffer_append_format(
                &line, " %s",
                command_quote(pool, pool_format(pool, "%s@%s:%s", design->ids[i],
                                                study->arms.names[arms[i]],
                                                format_schedule(pool, design, i, ","))));
            i++;
            continue;
        }
        const size_t run_length = count_same_schedules(design, i);
        const char *times = format_schedule(pool, design, i, ",");
        size_t copies = 0;
        for (; copies < run_length && strcmp(design->ids[i + copies], *new_ids) == 0; new_ids++)
            copies++;
        buffer_append_format(
            &line, " %s",
            command_quote(pool, copies > 1 ? pool_format(pool, "%sx%zu", times, copies)
                                : copies   ? times
                                           : pool_format(pool, "%s@%s", design->ids[i], times)));
        i += copies ? copies : 1;
    }
    return pool_format(pool, "%s %s", line.bytes,
                       format_keep_options(pool, provenance, gp_provenance_names, replace));
}
