#include "workflow/gp/arms.h"

#include "base/text.h"
#include "study/gp_pending.h"

#include <math.h>

const GpData *gp_get_data_with_regressors(Pool *pool, const GpStudy *study)
{
    return gp_attach_regressors(pool, &study->arms, study->data, study->data);
}

size_t gp_get_min_arm_size(const GpStudy *study, bool with_empty_arms)
{
    SCOPED_POOL(pool);
    size_t counts[MAX_ARMS], min_size = study->arms.count ? study->data->subject_count : 0;
    gp_count_arm_subjects(gp_get_data_with_regressors(pool, study), counts);
    for (size_t a = 0; a < study->arms.count; a++)
        if (counts[a] || with_empty_arms)
            min_size = MIN(min_size, counts[a]);
    return min_size;
}

bool gp_check_arm_sizes(const GpArms *arms, const GpData *data, Error *error)
{
    SCOPED_POOL(pool);
    const uint8_t *indices = arms->count ? gp_lookup_arms(pool, arms, data) : nullptr;
    for (size_t a = 0; a < arms->count; a++)
        if (!memchr(indices, (int)a, data->subject_count))
            return FAIL(error, "arm %s has no subjects with measurements", arms->names[a]);
    return true;
}

static void intern_subjects(InternTable *ids, const GpData *data)
{
    for (size_t i = 0; data && i < data->subject_count; i++)
        intern_add_string(ids, data->ids[i]);
}

/* The ids in three ranges: observed or excluded, issued on a sheet, and in an unissued design. The
 * table's other rows are left from designs that were replaced. */
typedef struct {
    InternTable ids;
    size_t observed_end, issued_end;
} KnownSubjects;

static KnownSubjects list_known_subjects(Pool *pool, const GpStudy *study)
{
    KnownSubjects known = {gp_data_build_id_table(pool, study->data), 0, 0};
    for (size_t i = 0; i < study->corrections.count; i++)
        intern_add_string(&known.ids, study->corrections.items[i].id);
    known.observed_end = known.ids.count;
    intern_subjects(&known.ids, study->reported);
    intern_subjects(&known.ids, gp_get_pending_visits(pool, study));
    known.issued_end = known.ids.count;
    intern_subjects(&known.ids, study->design);
    return known;
}

static const char *format_covariate(Pool *pool, const GpCovariate *covariate, double value)
{
    return covariate->level_count ? covariate->levels[(size_t)value]
                                  : pool_copy_string(pool, format_number_exact(value).text);
}

bool gp_merge_subject_rows(Pool *pool, const GpStudy *study, const GpArms *added, GpArms *merged,
                           Error *error)
{
    const GpArms *arms = &study->arms;
    *merged = *arms;
    if (!gp_has_regressors(arms))
        return true;
    SCOPED_POOL(scratch);
    const size_t count = added->subject_count, width = arms->covariate_count;
    const KnownSubjects known = list_known_subjects(scratch, study);
    const size_t *rows = gp_lookup_rows(scratch, arms, added->ids, count);
    uint8_t *indices = COPY(scratch, uint8_t, added->arm_indices, count);
    double *values = COPY(scratch, double, added->covariate_values, (count * width));
    bool is_changed = false;
    for (size_t i = 0; i < count; i++) {
        const size_t rank = intern_find_string(&known.ids, added->ids[i]);
        if (rank == NOT_FOUND || rows[i] == NOT_FOUND) {
            is_changed = true;
            continue;
        }
        const uint8_t old_arm = arms->arm_indices[rows[i]];
        indices[i] = indices[i] == NO_ARM ? old_arm : indices[i];
        if (indices[i] != old_arm && old_arm != NO_ARM && rank < known.issued_end)
            return FAIL(error, "subject %s would be in two arms: it is in %s, but is given as %s",
                        added->ids[i], arms->names[old_arm], arms->names[indices[i]]);
        is_changed |= indices[i] != old_arm;
        for (size_t c = 0; c < width; c++) {
            const double old = arms->covariate_values[rows[i] * width + c];
            double *value = &values[i * width + c];
            *value = isnan(*value) ? old : *value;
            if (isnan(*value) || *value == old)
                continue;
            const GpCovariate *covariate = &arms->covariates[c];
            if (!isnan(old) && rank < known.observed_end)
                return FAIL(error,
                            "subject %s has %s for %s, but is given %s; a covariate must be "
                            "constant within a subject",
                            added->ids[i], format_covariate(scratch, covariate, old),
                            covariate->name, format_covariate(scratch, covariate, *value));
            is_changed = true;
        }
    }
    if (is_changed)
        *merged = gp_assign_subjects(pool, arms, added->ids, indices, values, count);
    return true;
}

/* Returns `arms` with each of `ids` in arm 0. */
static GpArms assign_controls(Pool *pool, const GpArms *arms, const char *const *ids, size_t count)
{
    SCOPED_POOL(scratch);
    return gp_assign_arms(pool, arms, ids, NEW(scratch, uint8_t, count), count);
}

GpArms gp_inherit_arms(Pool *pool, const GpStudy *previous, const GpArms *loaded,
                       const GpData *data, bool has_control_option)
{
    const GpArms *declared = &previous->arms;
    bool is_subset = declared->count && !previous->stage_count;
    for (size_t a = 0; a < loaded->count; a++)
        is_subset &= gp_find_arm(declared, loaded->names[a]) != NOT_FOUND;
    if (!is_subset ||
        (has_control_option && loaded->count && gp_find_arm(declared, loaded->names[0]) != 0))
        return *loaded;
    GpArms arms = gp_replace_arms(pool, loaded, declared->names, declared->count);
    arms.ratios = declared->ratios;
    return loaded->count ? arms : assign_controls(pool, &arms, data->ids, data->subject_count);
}

static bool check_arms_retained(const GpStudy *study, const GpArms *replaced, Error *error)
{
    SCOPED_POOL(pool);
    const GpArms *arms = &study->arms;
    const KnownSubjects known = list_known_subjects(pool, study);
    for (size_t row = 0; row < arms->subject_count; row++)
        if (arms->arm_indices[row] != NO_ARM && replaced->arm_indices[row] == NO_ARM &&
            intern_find_string(&known.ids, arms->ids[row]) < known.issued_end)
            return FAIL(error,
                        "arm %s has subjects, such as %s, so it must be listed; `arms none` pools "
                        "all arms",
                        arms->names[arms->arm_indices[row]], arms->ids[row]);
    return true;
}

bool gp_declare_arms(Pool *pool, GpStudy *study, const char *const *names, const double *ratios,
                     size_t count, Error *error)
{
    GpArms arms = gp_replace_arms(pool, &study->arms, names, count);
    if (count && !check_arms_retained(study, &arms, error))
        return false;
    arms.ratios = ratios ? COPY(pool, double, ratios, count) : nullptr;
    if (count && !study->arms.count) {
        SCOPED_POOL(scratch);
        size_t id_count = study->data->subject_count;
        const char **ids =
            pool_extend(scratch, study->data->ids, id_count, study->corrections.count, sizeof *ids);
        InternTable seen = gp_data_build_id_table(scratch, study->data);
        for (size_t i = 0; i < study->corrections.count; i++)
            if (intern_add_string(&seen, study->corrections.items[i].id) == id_count)
                ids[id_count++] = study->corrections.items[i].id;
        arms = assign_controls(pool, &arms, ids, id_count);
    }
    bool has_same_arms = count == study->arms.count;
    for (size_t a = 0; a < count; a++)
        has_same_arms &= gp_find_arm(&study->arms, names[a]) != NOT_FOUND;
    if (!has_same_arms && !study->is_issued)
        study->design = nullptr;
    study->arms = arms;
    return true;
}
