#include "workflow/gp/trial_design.h"

#include "base/random.h"

#include <stdlib.h>
#include <string.h>

constexpr size_t MAX_COMMON_CANDIDATES = 8;
/* From this many new subjects, one protocol is worth this relative increase of the variance. */
constexpr size_t MIN_PROTOCOL_SUBJECTS = 20;
constexpr double PROTOCOL_TOLERANCE = 1e-3;
constexpr double TIE_TOLERANCE = 1e-9;

Allocation choose_allocation(const GpStudy *study, const DesignPosterior *posterior,
                             GpCriterion criterion, size_t subject_count)
{
    const size_t arms = posterior->arm_count;
    if (arms == 1 || study->arms.ratios || !criterion_is_about_means(criterion))
        return allocate_by_ratio(subject_count, arms, study->arms.ratios,
                                 posterior->past_arm_sizes);
    /* The control is in each of the arms - 1 differences. */
    return allocate_by_variance(subject_count, arms,
                                criterion == CRITERION_DIFFERENCE ? (double)(arms - 1) : 1,
                                posterior->past_arm_sizes);
}

bool check_arms_can_be_filled(const DesignPosterior *posterior, size_t subject_count, Error *error)
{
    size_t empty_count = 0;
    for (size_t arm = 0; posterior->arm_count > 1 && arm < posterior->arm_count; arm++)
        empty_count += !posterior->past_arm_sizes[arm];
    return subject_count >= empty_count ||
           FAIL(error,
                "subjects=%zu leaves an arm with no subjects; subjects= counts all arms together, "
                "and must be at least %zu",
                subject_count, empty_count);
}

static int compare_sizes_descending(const void *left, const void *right)
{
    const ScheduleGroup *a = left, *b = right;
    return a->size != b->size
               ? (a->size < b->size) - (a->size > b->size)
               : memcmp(a->grid_indices, b->grid_indices, a->visit_count * sizeof *a->grid_indices);
}

/* Returns a group for each distinct schedule of the new subjects, the most frequent first. */
static Batch list_new_schedules(Pool *pool, Batch batch, size_t arm_count)
{
    Batch schedules = batch_copy(pool, batch);
    for (ScheduleGroup *group = schedules.groups; group < schedules.groups + batch.count; group++) {
        group->size = group->class_index < arm_count ? group->size : 0;
        group->class_index = SUBJECT_CLASS_NEW;
    }
    batch_merge_groups(&schedules);
    qsort(schedules.groups, schedules.count, sizeof *schedules.groups, compare_sizes_descending);
    return schedules;
}

Batch prefer_common_schedule(Pool *pool, const GpDesignContext *context,
                             const BatchRequest *request, Batch batch)
{
    const size_t arm_count = context->posterior->arm_count;
    if (arm_count == 1 || !criterion_is_about_means(request->criterion))
        return batch;
    const Batch schedules = list_new_schedules(pool, batch, arm_count);
    if (schedules.count < 2)
        return batch;
    const Scorer *scorer = scorer_new_for_batch(pool, context->posterior, batch);
    CriterionState *state = criterion_state_new(pool, scorer, false, request->visits);
    double limit =
        batch_evaluate(state, scorer, batch).value[request->criterion] *
        (1 + (request->subjects >= MIN_PROTOCOL_SUBJECTS ? PROTOCOL_TOLERANCE : TIE_TOLERANCE));
    Batch best = batch;
    for (size_t s = 0; s < MIN(schedules.count, MAX_COMMON_CANDIDATES); s++) {
        const Batch common = batch_copy(pool, batch);
        for (ScheduleGroup *group = common.groups; group < common.groups + common.count; group++)
            if (group->class_index < arm_count)
                group_copy_schedule(group, &schedules.groups[s]);
        const double value = batch_evaluate(state, scorer, common).value[request->criterion];
        if (value < limit && !constraints_find_violation(pool, request->rules, common, arm_count)) {
            limit = value;
            best = common;
        }
    }
    return best;
}

const GpDesign *build_randomized_design(Pool *pool, const GpDesignContext *context, Batch batch,
                                        uint64_t seed, GpArms *arms)
{
    SCOPED_POOL(scratch);
    batch = batch_copy(scratch, batch);
    batch_merge_groups(&batch);
    if (!arms->count)
        return batch_to_design(pool, context, batch);
    /* Each batch of a study has its own stream. */
    const uint64_t stream =
        hash_word(context->input.past->fingerprint, context->study->last_issued_id);
    batch = batch_randomize(scratch, batch, arms->count,
                            random_new_stream(scratch, seed, context->study->stage_count, stream));
    const GpDesign *design = batch_to_design(pool, context, batch);
    uint8_t *arm_indices = NEW(scratch, uint8_t, batch.count);
    size_t new_count = 0;
    for (; new_count < batch.count && batch.groups[new_count].class_index < arms->count;
         new_count++)
        arm_indices[new_count] = (uint8_t)batch.groups[new_count].class_index;
    *arms = gp_assign_arms(pool, arms, design->ids, arm_indices, new_count);
    return design;
}

/* Returns the arm that is furthest behind its ratio, and counts a subject for it in `sizes`. */
static uint8_t select_next_arm(const GpArms *arms, size_t *sizes)
{
    uint8_t best_arm = 0;
    for (size_t arm = 1; arm < arms->count; arm++)
        if (((double)sizes[arm] + 0.5) *
                (arms->ratios ? arms->ratios[best_arm] / arms->ratios[arm] : 1) <
            (double)sizes[best_arm] + 0.5)
            best_arm = (uint8_t)arm;
    sizes[best_arm]++;
    return best_arm;
}

bool assign_design_arms(Pool *pool, GpStudy *study, const GpDesign *design,
                        const uint8_t *requested_arms, Error *error)
{
    const GpArms *arms = &study->arms;
    if (!arms->count)
        return true;
    SCOPED_POOL(scratch);
    const InternTable measured = gp_data_build_id_table(scratch, study->data);
    const InternTable pending =
        gp_data_build_id_table(scratch, study->pending ? study->pending : &gp_empty_data);
    uint8_t *arm_indices = gp_lookup_arms(scratch, arms, design);
    size_t sizes[MAX_ARMS] = {};
    for (size_t i = 0; i < design->subject_count; i++) {
        const char *id = design->ids[i];
        const uint8_t current = arm_indices[i], requested = requested_arms[i];
        const bool is_enrolled = gp_find_subject(&measured, id) != NOT_FOUND ||
                                 gp_find_subject(&pending, id) != NOT_FOUND;
        if (is_enrolled && current != NO_ARM && requested < arms->count && requested != current)
            return FAIL(error, "subject %s is in arm %s, and cannot also be in arm %s", id,
                        arms->names[current], arms->names[requested]);
        if (requested < arms->count)
            arm_indices[i] = requested;
        else if (current == NO_ARM || requested == NEXT_ARM)
            arm_indices[i] = select_next_arm(arms, sizes);
    }
    study->arms = gp_assign_arms(pool, arms, design->ids, arm_indices, design->subject_count);
    return true;
}
