#include "study/gp_study.h"

#include "base/text.h"
#include "gp/model/grid.h"

#include <math.h>
#include <string.h>

#define OFFSET_OF(member) .offset = offsetof(GpSettings, member)
#define POSITIVE .excludes_min = true, .max = INFINITY
#define ESTIMATED .nan_keyword = "auto", POSITIVE
#define FRACTION .excludes_min = true, .excludes_max = true, .max = 1

#define SUPPLIED(member) SETTING_NUMBER, OFFSET_OF(fit.supplied.member), "none"
#define OPTIONAL .nan_keyword = "none", .data_specific = true

/* The forms of covariance, which replace one another. */
#define KERNEL_FORM "kernel|length"
#define CORRELATION_FORM "sd|icc|ar1"
#define RANDOM_EFFECTS_FORM "intercept_sd|slope_sd|slope_correlation"
#define REPLACES_SUPPLIED .replaces = CORRELATION_FORM "|" RANDOM_EFFECTS_FORM "|covariance"
#define REPLACES_FOR_CORRELATION(names)                                                            \
    .replaces = names "|noise|covariance|" KERNEL_FORM "|" RANDOM_EFFECTS_FORM
#define RANDOM_EFFECT_SD(variance_name)                                                            \
    OPTIONAL, .max = 1e100, .alias = (variance_name), .alias_exponent = 0.5,                       \
        .dependents = "noise", .replaces = "variance|covariance|" KERNEL_FORM "|" CORRELATION_FORM

static bool check_retention(NumberTable table, Error *error)
{
    for (size_t i = 0; i < table.row_count * table.column_count; i++) {
        const double value = table.values[i];
        if (!(value > 0 && value <= 1))
            return FAIL(error, "each value must be above 0 and at most 1, not %g", value);
        if (i % table.column_count && value > table.values[i - 1])
            return FAIL(error,
                        "the values must not increase, but %g follows %g; `missed` covers subjects "
                        "who return",
                        value, table.values[i - 1]);
    }
    return true;
}

static bool check_arm_dropout(NumberTable table, Error *error)
{
    for (size_t i = 0; i < table.column_count; i++)
        if (!(table.values[i] >= 0 && table.values[i] < 1))
            return FAIL(error, "each value must be from 0 and below 1, not %g", table.values[i]);
    return table.row_count == 1 || FAIL(error, "expected one value per arm, as in 0.1,0.3");
}

const Setting gp_setting_table[] = {
    {"kernel", SETTING_CHOICE, OFFSET_OF(fit.kernel), "auto", "covariance of a subject's curve",
     .choices = "auto|se|exponential|matern32|matern52", REPLACES_SUPPLIED},
    {"variance", SETTING_NUMBER, OFFSET_OF(fit.variance), "auto",
     "variance of a named kernel; or subject_sd", .alias = "subject_sd", .alias_exponent = 2,
     .dependents = "noise", .replaces = "sd|covariance|" RANDOM_EFFECTS_FORM, ESTIMATED,
     .data_specific = true},
    {"length", SETTING_NUMBER, OFFSET_OF(fit.length), "auto", "length scale of a named kernel",
     REPLACES_SUPPLIED, ESTIMATED, .data_specific = true},
    {"noise", SETTING_NUMBER, OFFSET_OF(fit.noise), "auto",
     "variance of measurement error; or noise_sd", .alias = "noise_sd", .alias_exponent = 2,
     ESTIMATED, .data_specific = true},
    {"sd", SUPPLIED(sd), "sd of a measurement, with icc or ar1", OPTIONAL, POSITIVE,
     .replaces = "variance|covariance|" KERNEL_FORM "|" RANDOM_EFFECTS_FORM},
    {"icc", SUPPLIED(icc), "correlation of any two visits", OPTIONAL, .excludes_max = true,
     .max = 1, REPLACES_FOR_CORRELATION("ar1")},
    {"ar1", SUPPLIED(ar1), "correlation of visits one time unit apart", OPTIONAL,
     .excludes_max = true, .max = 1, REPLACES_FOR_CORRELATION("icc")},
    {"intercept_sd", SUPPLIED(intercept_sd), "sd of a random intercept, at time 0",
     RANDOM_EFFECT_SD("intercept_variance")},
    {"slope_sd", SUPPLIED(slope_sd), "sd of a random slope", RANDOM_EFFECT_SD("slope_variance")},
    {"slope_correlation", SETTING_NUMBER, OFFSET_OF(fit.supplied.slope_correlation), "0",
     "correlation of intercept and slope", .min = -1, .max = 1, .data_specific = true},
    {"covariance", SETTING_TABLE, OFFSET_OF(fit.supplied.matrix), "none",
     "covariance matrix on the grid", .data_specific = true, .check_table = supplied_check_matrix,
     .accepts_file = true, .dependents = "noise",
     .replaces = "variance|" KERNEL_FORM "|" CORRELATION_FORM "|" RANDOM_EFFECTS_FORM},
    {"c", SETTING_NUMBER, OFFSET_OF(fit.c), "auto", "ties the mean's prior to K / c (the paper)",
     ESTIMATED},
    {"mean", SETTING_NUMBER, OFFSET_OF(fit.mean), "auto", "prior mean mu0, a constant",
     .nan_keyword = "auto", .min = -INFINITY, .max = INFINITY, .data_specific = true},
    {"transform", SETTING_CHOICE, OFFSET_OF(fit.transform), "none",
     "scale on which values are modelled", .choices = TRANSFORM_NAMES, .data_specific = true},
    {"outliers", SETTING_CHOICE, OFFSET_OF(fit.outliers), "auto", "keep: fit gross outliers too",
     .choices = "auto|keep", .data_specific = true},
    {"criterion", SETTING_CHOICE, OFFSET_OF(criterion_choice), "auto",
     "auto: recovery, or with arms difference", .choices = "auto|" GP_CRITERION_NAMES},
    {"target", SETTING_CHOICE, OFFSET_OF(target), "curve", "what recovery and mean are about",
     .choices = TARGET_NAMES, .data_specific = true},
    {"over", SETTING_SPANS, OFFSET_OF(target_span), "none",
     "times that the target covers, as 5..10", .data_specific = true},
    {"require", SETTING_SPANS, OFFSET_OF(require), "none", "visits that every subject makes",
     .data_specific = true},
    {"forbid", SETTING_SPANS, OFFSET_OF(forbid), "none", "times with no visits, as 3,5..7",
     .data_specific = true},
    {"windows", SETTING_SPANS, OFFSET_OF(windows), "none", "ranges that must each hold a visit",
     .data_specific = true},
    {"gap", SETTING_NUMBER, OFFSET_OF(min_gap), "0", "least time between a subject's visits",
     .max = INFINITY, .data_specific = true},
    {"capacity", SETTING_INTEGER, OFFSET_OF(capacity), "none", "most visits at one time in a batch",
     .nan_keyword = "none", .min = 1, .max = 1e9},
    {"schedules", SETTING_INTEGER, OFFSET_OF(max_schedules), "none",
     "most distinct schedules in a batch", .nan_keyword = "none", .min = 1, .max = 1e9},
    {"dropout", SETTING_NUMBER, OFFSET_OF(dropout), "0", "share of subjects gone by the last time",
     .replaces = "arm_dropout|retention", .nan_keyword = "auto", .excludes_max = true, .max = 1,
     .data_specific = true},
    {"arm_dropout", SETTING_TABLE, OFFSET_OF(arm_dropout), "none",
     "dropout of each arm, as 0.1,0.3", .data_specific = true, .check_table = check_arm_dropout,
     .replaces = "dropout|retention"},
    {"retention", SETTING_TABLE, OFFSET_OF(retention), "none",
     "share still present at each grid time", .data_specific = true, .check_table = check_retention,
     .replaces = "dropout|arm_dropout"},
    {"missed", SETTING_NUMBER, OFFSET_OF(missed), "0", "chance that any one visit is missed",
     .nan_keyword = "auto", .excludes_max = true, .max = 1, .data_specific = true},
    {"subject_cost", SETTING_NUMBER, OFFSET_OF(cost_subject), "0", "cost of enrolling a subject",
     .max = INFINITY},
    {"visit_cost", SETTING_NUMBER, OFFSET_OF(cost_visit), "1", "cost of a visit", .max = INFINITY},
    {"stage_cost", SETTING_NUMBER, OFFSET_OF(cost_stage), "0", "fixed cost of running a stage",
     .max = INFINITY},
    {"worth", SETTING_NUMBER, OFFSET_OF(halving_value), "none",
     "what halving the mean's sd is worth", .nan_keyword = "none", POSITIVE},
    {"method", SETTING_CHOICE, OFFSET_OF(method), "anneal", "how design searches",
     .choices = GP_METHOD_NAMES},
    {"pace", SETTING_NUMBER, OFFSET_OF(pace_seconds), "0",
     "seconds to stretch a search over, for watching", .max = 3600},
    {"neighbourhood", SETTING_CHOICE, OFFSET_OF(paper.neighbourhood), "schedule",
     "paper: what one move redraws", .choices = "schedule|visit"},
    {"start_acceptance", SETTING_NUMBER, OFFSET_OF(paper.start_acceptance), "0.7",
     "paper: first chance of a worse move", FRACTION},
    {"cooling", SETTING_NUMBER, OFFSET_OF(paper.cooling), "0.95",
     "paper: factor on the temperature", FRACTION},
    {"patience", SETTING_INTEGER, OFFSET_OF(paper.stall_limit), "10",
     "paper: fruitless moves before cooling", .min = 1, .max = 1e9},
    {"stop_acceptance", SETTING_NUMBER, OFFSET_OF(paper.stop_acceptance), "0.2",
     "paper: stop when fewer worse moves pass", FRACTION},
    {"stop_window", SETTING_INTEGER, OFFSET_OF(paper.stop_window), "100",
     "paper: worse moves counted for stopping", .min = 1, .max = 1e6},
    {},
};

const char *gp_format_changed_settings(Pool *pool, const GpStudy *study, const char *names)
{
    size_t count;
    char **name = text_split(pool, names, " ", &count);
    StringBuffer text = {.pool = pool};
    for (size_t i = 0; i < count; i++) {
        const Setting *setting = settings_find(gp_setting_table, name[i], nullptr);
        const char *value = setting_format(pool, setting, &study->settings);
        if (strcmp(value, setting->default_text) != 0)
            buffer_append_format(&text, "%s%s=%s", text.length ? " " : "", name[i], value);
    }
    return buffer_get_string(&text);
}

Times gp_get_grid(Pool *pool, const GpStudy *study)
{
    if (study->grid.count)
        return study->grid;
    if (study->simulator && study->simulator->population.times.count <= MAX_GRID_POINTS)
        return study->simulator->population.times;
    return grid_build_default(pool, study->data);
}

void gp_study_load(Pool *pool, GpStudy *study, const GpData *data, GpSource source)
{
    GpStage *first = NEW(pool, GpStage, 1);
    *first = (GpStage){data->subject_count, data->count, NAN, NAN, source.name};
    *study = (GpStudy){.settings = study->settings,
                       .source = source,
                       .data = data,
                       .grid = study->grid,
                       .stage_count = 1,
                       .stages = first};
}

void gp_study_add_corrections(Pool *pool, GpStudy *study, GpCorrections added, const char *source)
{
    const GpData *previous = study->data;
    const GpCorrections earlier = study->corrections;
    study->data = gp_apply_corrections(pool, previous, earlier, added);
    SCOPED_POOL(scratch);
    const InternTable ids = gp_data_build_id_table(scratch, study->data);
    GpStage *stages = COPY(pool, GpStage, study->stages, study->stage_count);
    for (size_t i = 0; i < study->stages[0].subject_count; i++)
        if (gp_find_subject(&ids, previous->ids[i]) == NOT_FOUND) {
            stages[0].subject_count--;
            study->excluded_initial_count++;
        }
    study->stages = stages;

    GpCorrection *items =
        RESIZE(pool, GpCorrection, COPY(pool, GpCorrection, earlier.items, earlier.count),
               earlier.count + added.count);
    source = pool_copy_string(pool, source);
    for (size_t i = 0; i < added.count; i++) {
        GpCorrection *item = &items[earlier.count + i];
        *item = added.items[i];
        item->id = pool_copy_string(pool, item->id);
        item->reason = item->reason ? pool_copy_string(pool, item->reason) : nullptr;
        item->source = source;
        item->stage_count = study->stage_count;
    }
    study->corrections = (GpCorrections){earlier.count + added.count, items};
}

/* Both visit lists are sorted, so one merge pass tests inclusion. */
static size_t count_retained_visits(const GpData *current, size_t subject, const GpData *previous,
                                    size_t old_subject)
{
    size_t count = 0, i = current->row_offsets[subject];
    for (size_t row = previous->row_offsets[old_subject];
         row < previous->row_offsets[old_subject + 1]; row++) {
        bool found = false;
        for (; !found && i < current->row_offsets[subject + 1] &&
               current->times[i] <= previous->times[row];
             i++)
            found = current->times[i] == previous->times[row] &&
                    current->values[i] == previous->values[row];
        count += found;
    }
    return count;
}

double gp_compute_retained_share(const GpData *current, const GpData *previous)
{
    SCOPED_POOL(scratch);
    const InternTable ids = gp_data_build_id_table(scratch, current);
    size_t count = 0;
    for (size_t old_subject = 0; old_subject < previous->subject_count; old_subject++) {
        const size_t subject = gp_find_subject(&ids, previous->ids[old_subject]);
        count += subject == NOT_FOUND
                     ? 0
                     : count_retained_visits(current, subject, previous, old_subject);
    }
    return previous->count ? (double)count / (double)previous->count : 1;
}

bool gp_has_observations(const GpStudy *current, const GpStudy *previous)
{
    SCOPED_POOL(pool);
    const GpData *held = gp_add_superseded_rows(pool, current->data, current->corrections);
    return gp_corrections_start_with(current->corrections, previous->corrections) &&
           gp_compute_retained_share(held, previous->data) == 1;
}
