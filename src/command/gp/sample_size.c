/* The sweep, plot sweep and precision commands. */
#include "report/gp/sample_size.h"
#include "command/common/commands.h"

#include <math.h>

constexpr size_t STEPS_IN_RANGE = 12;

/* Parses option `name` as integers and ranges. A long range is subsampled in equal steps. */
static bool parse_counts(Call *call, const char *name, const char *default_text, size_t max_value,
                         CountList *counts)
{
    TimeSpans spans;
    if (!spans_parse(call->scratch, option_get_text(call, name, default_text), &spans,
                     call->error)) {
        error_add_prefix(call->error, "%s", name);
        return false;
    }
    size_t *items = NEW(call->scratch, size_t, spans.count * 2 * STEPS_IN_RANGE), count = 0;
    for (const TimeSpan *span = spans.items; span < spans.items + spans.count; span++) {
        if (span->from < 1 || span->to > (double)max_value || span->from != floor(span->from) ||
            span->to != floor(span->to))
            return FAIL(call->error, "%s must be whole numbers from 1 to %zu, as in %s=%s", name,
                        max_value, name, default_text);
        const size_t from = (size_t)span->from, to = (size_t)span->to;
        const size_t step = to - from < 2 * STEPS_IN_RANGE ? 1 : (to - from) / STEPS_IN_RANGE + 1;
        for (size_t number = from; number < to; number += step)
            items[count++] = number;
        items[count++] = to;
    }
    *counts = (CountList){count, items};
    return count || FAIL(call->error, "%s lists no numbers", name);
}

static bool run_sweep(Call *call)
{
    const GpCriterion criterion =
        option_get_choice(call, "criterion", (int)gp_get_criterion(&call->study->gp));
    CountList subjects, visits;
    SampleSizeSearch size_search;
    SampleSizeList sizes;
    const size_t arm_count = MAX(call->study->gp.arms.count, 1);
    if (!parse_counts(call, "subjects",
                      pool_format(call->scratch, "%zu..%zu", arm_count, 10 * arm_count),
                      MAX_BATCH_SUBJECTS, &subjects) ||
        !parse_counts(call, "visits", "3", MAX_VISITS, &visits) ||
        !init_size_search(call, criterion, false, &size_search) ||
        !sweep_sizes(&size_search, subjects, visits, &sizes))
        return false;
    report_sweep(&size_search, sizes, subjects.count * visits.count - sizes.count);
    return true;
}

const Command sweep_command = {
    .name = "sweep",
    .models = FOR_GP,
    .topic = TOPIC_DESIGN,
    .summary = "compare batches of different sizes",
    .details = "Searches briefly for the best batch of each size, under the constraints, and lists "
               "its cost, its utility and the errors that it leaves. With worth set, net is what "
               "the gain in the mean's precision is worth, less the cost.",
    .example = "load chickweight; sweep subjects=1..6 visits=2,3",
    .options = (const Option[]){{"subjects", VALUE_TEXT, "numbers of subjects, as 1..10 or 5,10,20",
                                 nullptr},
                                {"visits", VALUE_TEXT, "numbers of visits for each (3)", nullptr},
                                CRITERION_OPTION,
                                {}},
    .run = run_sweep,
};

static bool plot_sweep(Call *call, Figure *figure)
{
    return draw_sweep(call, figure,
                      call->word_count ? choice_find(SWEEP_PLOT_NAMES, call->words[0]) : 0);
}

const Command plot_sweep_command = {
    .name = "plot sweep",
    .models = FOR_GP,
    .topic = TOPIC_PLOT,
    .syntax = {"[" SWEEP_PLOT_NAMES "]", 0, 1, VALUE_CHOICE, SWEEP_PLOT_NAMES},
    .summary = "utility or error against batch size, from the last sweep",
    .example = "load chickweight; sweep subjects=1..6 visits=2,3; plot sweep",
    .draw = plot_sweep,
};

static bool run_precision(Call *call)
{
    static const GpCriterion criteria[] = {CRITERION_MEAN, CRITERION_RECOVERY,
                                           CRITERION_DIFFERENCE};
    if (!option_get_text(call, "of", nullptr) && !call->study->gp.arms.count)
        return FAIL(call->error, "say which precision: of=mean for the population's mean curve, or "
                                 "of=subject for a new subject's own");
    const GpCriterion criterion = criteria[option_get_choice(call, "of", 2)];
    double target_sd;
    SampleSizeSearch size_search;
    PrecisionResult found;
    if (!text_parse_number(call->words[0], &target_sd) ||
        !init_size_search(call, criterion, true, &size_search) ||
        !find_precision_size(&size_search, option_get_count(call, "visits", 3), target_sd, &found))
        return false;
    report_precision(&size_search, &found);
    return true;
}

const Command precision_command = {
    .name = "precision",
    .models = FOR_GP,
    .topic = TOPIC_DESIGN,
    .syntax = {"SD", 1, 1, .kind = VALUE_POSITIVE},
    .summary = "how many subjects reach a stated precision",
    .details =
        "Finds the fewest new subjects that bring the posterior sd of the mean curve, or of each "
        "new subject's own curve, down to SD. That is the root of the variance averaged over the "
        "grid, or that of the target if one is set; with transform=log it is a percentage. "
        "With arms it sizes the difference from control. The subjects so far count towards the "
        "precision, and it also gives the size without them. "
        "With an estimated covariance it adds a cautious size, at the upper 80% confidence limit "
        "of the variances. It refuses a target outside the times of the data, unless variance, "
        "length and noise are set.",
    .example = "load chickweight; precision 5 of=mean visits=3",
    .options = (const Option[]){{"of", VALUE_CHOICE, "whose curve (with arms, difference)",
                                 "mean|subject|difference"},
                                {"visits", VALUE_COUNT, "for each subject (3)", nullptr},
                                {}},
    .run = run_precision,
};
