#include "report/common/methods.h"

#include "base/text.h"
#include "config.h"
#include "study/design_inputs.h"
#include "study/factorial_corrections.h"
#include "study/factorial_region.h"
#include "study/factorial_responses.h"
#include "workflow/factorial/model.h"
#include "workflow/gp/model.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The text around a setting's value: "gap" gives "visits were at least 2 apart". */
typedef struct {
    const char *setting, *prefix, *suffix;
} SettingClause;

/* Appends one sentence from the `clauses` whose settings differ from their defaults, if any. */
static void add_clauses(StringBuffer *text, const GpSettings *settings, const char *start,
                        const SettingClause *clauses)
{
    const char *separator = start;
    for (const SettingClause *clause = clauses; clause->setting; clause++) {
        const Setting *setting = settings_find(gp_setting_table, clause->setting, nullptr);
        const char *value = setting_format(text->pool, setting, settings);
        if (strcmp(value, setting->default_text) == 0)
            continue;
        buffer_append_format(text, "%s%s", separator, clause->prefix);
        value = strcmp(value, "auto") == 0 ? "estimated from the data" : value;
        for (const char *cursor = value; *cursor; cursor++) {
            const bool range = cursor[0] == '.' && cursor[1] == '.';
            buffer_append_format(text, "%s",
                                 range            ? " to "
                                 : *cursor == ',' ? ", "
                                                  : (char[]){*cursor, '\0'});
            cursor += range;
        }
        buffer_append_format(text, "%s", clause->suffix);
        separator = "; ";
    }
    if (separator != start)
        buffer_append_format(text, ". ");
}

static bool has_known_criterion(const Provenance *provenance)
{
    return provenance && provenance->kind == DESIGN_SEARCHED &&
           provenance->input_hash != UNKNOWN_INPUT_HASH;
}

/* `objectives` has a phrase for each criterion. `provenance` is null if there is no design. */
static void add_criterion(StringBuffer *text, const char *const *objectives, int criterion,
                          const Provenance *provenance)
{
    const int searched_criterion =
        has_known_criterion(provenance) ? provenance->criterion : criterion;
    buffer_append_format(text, "The design criterion was to %s. ", objectives[searched_criterion]);
    if (searched_criterion != criterion)
        buffer_append_format(text,
                             "The study's own criterion, which the search did not use, is to %s. ",
                             objectives[criterion]);
}

/* Completes a sentence whose subject is the design. `input_hash` is that of the current study. */
static void add_provenance(StringBuffer *text, Provenance provenance, const char *search_name,
                           uint64_t input_hash)
{
    static const char *const kinds[] = {
        [DESIGN_UNKNOWN] = "was saved by an earlier version, which did not record how it was made",
        [DESIGN_SEARCHED] = "was found by ",
        [DESIGN_ORTHOGONAL] = "was constructed to be orthogonal",
        [DESIGN_FOLDOVER] = "is a foldover of earlier runs",
        [DESIGN_MANUAL] = "was given by hand",
        [DESIGN_CLASSICAL] = "is a classical response-surface design",
    };
    static const char *const outcomes[] = {
        [OUTCOME_UNKNOWN] = "",
        [OUTCOME_FINISHED] = "",
        [OUTCOME_PROVED] = ", which proved it optimal",
        [OUTCOME_TIMED] = ", run with a time limit",
        [OUTCOME_STOPPED] = ", which was stopped early",
    };
    const bool searched = provenance.kind == DESIGN_SEARCHED;
    buffer_append_format(text, "%s%s%s. ", kinds[provenance.kind], searched ? search_name : "",
                         searched ? outcomes[provenance.outcome] : "");
    if (provenance.kind == DESIGN_MANUAL || provenance.kind == DESIGN_CLASSICAL ||
        provenance.kind == DESIGN_FOLDOVER)
        return;
    if (provenance.input_hash == UNKNOWN_INPUT_HASH)
        buffer_append_format(
            text, "The settings and data that it was made for were not recorded; the figures "
                  "above score it under the present ones. ");
    else if (provenance.input_hash != input_hash)
        buffer_append_format(
            text, "The design was made before the latest changes to the settings or data; "
                  "the figures above score it under the present ones. ");
}

static const char *finish_paragraph(StringBuffer *text, const Study *study)
{
    buffer_append_format(text, "Computations used %s with seed %" PRIu64 ".", PACKAGE_STRING,
                         study->seed);
    return text->bytes;
}

static void add_correction_counts(StringBuffer *text, const char *noun, size_t corrected_count,
                                  size_t excluded_count)
{
    if (corrected_count || excluded_count)
        buffer_append_format(
            text,
            "After data entry, %zu %s%s corrected and %zu excluded; the study file keeps the "
            "original values. ",
            corrected_count, noun, corrected_count == 1 ? " was" : "s were", excluded_count);
}

static void add_gp_model(StringBuffer *text, const GpStudy *study)
{
    static const char *const scales[] = {"", "the logarithm of ", "the square root of "};
    static const char *const kernels[] = {nullptr, "squared exponential", "exponential",
                                          "Matérn 3/2", "Matérn 5/2"};
    const FitSettings *fit = &study->settings.fit;
    buffer_append_format(
        text,
        "Each subject's curve of %s%s over %s was modelled as a Gaussian process about a "
        "population mean, itself a Gaussian process %s, and measured with independent "
        "Gaussian error. ",
        scales[fit->transform], study->source.value_name, study->source.time_name,
        isnan(fit->c) ? "with a wide prior of its own"
                      : "with the same covariance divided by a constant c");
    const GpArms *arms = &study->arms;
    if (arms->count)
        buffer_append_format(text,
                             "Each of the %zu arms had its own mean curve, with %s as the control, "
                             "and the arms shared one covariance. ",
                             arms->count, arms->names[0]);
    for (size_t c = 0; c < arms->covariate_count; c++)
        buffer_append_format(
            text, "%s%s%s", c ? ", " : "The mean was adjusted for ", arms->covariates[c].name,
            c + 1 < arms->covariate_count ? "" : ", with effects that may change over time. ");
    const GpData *data = study->data;
    if (data->count)
        buffer_append_format(
            text,
            "The model was fitted to %zu%s measurement%s of %zu subject%s, from %zu "
            "stage%s. ",
            data->count, study->simulator ? " (wholly or partly simulated)" : "",
            get_plural_suffix(data->count), data->subject_count,
            get_plural_suffix(data->subject_count), study->stage_count,
            get_plural_suffix(study->stage_count));
    const GpCorrectionCounts changes = gp_count_corrections(study->corrections);
    add_correction_counts(text, "measurement", changes.corrected, changes.excluded);
    const Outliers outliers =
        is_screening_outliers(fit) ? find_study_outliers(text->pool, study) : (Outliers){};
    const size_t value_count = outliers.count - outliers.subject_count;
    if (outliers.count)
        buffer_append_format(
            text,
            "As gross outliers, %zu measurement%s and %zu whole subject%s were left out "
            "of the fit. ",
            value_count, get_plural_suffix(value_count), outliers.subject_count,
            get_plural_suffix(outliers.subject_count));
    if (is_covariance_supplied(&fit->supplied))
        buffer_append_format(text, "The covariance was assumed, not estimated. ");
    else if (fit->kernel != KERNEL_AUTO)
        buffer_append_format(text, "The covariance kernel was %s%s. ", kernels[fit->kernel],
                             data->count && isnan(fit->variance + fit->length + fit->noise)
                                 ? ", and free parameters maximised the marginal likelihood"
                                 : "");
    else if (data->count)
        buffer_append_format(
            text, "The covariance was learned from the data: stationary and nonstationary "
                  "families were weighed by their evidence, and against a free-form "
                  "covariance by how well each predicted held-out subjects. ");
    static const SettingClause fixed[] = {
        {"variance", "the kernel's variance, at ", ""},
        {"length", "its length scale, at ", ""},
        {"sd", "the sd of a measurement, at ", ""},
        {"icc", "the intraclass correlation, at ", ""},
        {"ar1", "the AR(1) correlation, at ", ""},
        {"intercept_sd", "the sd of the random intercept, at ", ""},
        {"slope_sd", "the sd of the random slope, at ", ""},
        {"slope_correlation", "their correlation, at ", ""},
        {"covariance", "the covariance matrix, by rows, at ", ""},
        {"noise", "the error variance, at ", ""},
        {"c", "c, at ", ""},
        {"mean", "the prior mean, at ", ""},
        {}};
    add_clauses(text, &study->settings, "Fixed in advance: ", fixed);
}

static void add_gp_criterion(StringBuffer *text, const GpStudy *study)
{
    const GpSettings *settings = &study->settings;
    static const char *const objectives[] = {
        "minimise the average posterior variance of the subjects' curves",
        ("maximise the expected Kullback-Leibler divergence from the current to the next posterior "
         "of the curves at unobserved times"),
        "maximise the mutual information between the new measurements and the curves",
        "minimise the average posterior variance of the population mean",
        "minimise the average posterior variance of the arms' differences from the control"};
    static const SettingClause target[] = {
        {"target", "the ", " of each curve"}, {"over", "times ", ""}, {}};
    static const SettingClause constraints[] = {
        {"require", "every subject is seen at ", ""},
        {"forbid", "nobody is seen at ", ""},
        {"windows", "every subject is seen within each of ", ""},
        {"gap", "a subject's visits are at least ", " apart"},
        {"capacity", "the visits at any one time number at most ", ""},
        {"schedules", "the distinct schedules number at most ", ""},
        {}};
    static const SettingClause missingness[] = {
        {"dropout", "the share of subjects gone by the last time was ", ""},
        {"arm_dropout", "the share gone by the last time in each arm was ", ""},
        {"retention", "the share still present at each grid time was ", ""},
        {"missed", "the chance of missing a visit was ", ""},
        {}};
    add_criterion(text, objectives, (int)gp_get_criterion(study),
                  study->design ? &study->provenance : nullptr);
    add_clauses(text, settings, "Its target: ", target);
    add_clauses(text, settings, "Constraints: ", constraints);
    add_clauses(text, settings, "In allowing for lost visits, ", missingness);
}

static void add_gp_design(StringBuffer *text, const Study *study)
{
    static const char *const searches[] = {"simulated annealing with a final local search",
                                           "simulated annealing", "exact search"};
    const GpDesign *design = study->gp.design;
    buffer_append_format(text, "The next batch has %zu subject%s and %zu visit%s in all, and ",
                         design->subject_count, get_plural_suffix(design->subject_count),
                         design->count, get_plural_suffix(design->count));
    const Provenance provenance = study->gp.provenance;
    add_provenance(text, provenance, searches[provenance.method],
                   hash_gp_design_inputs(&study->gp, provenance));
    if (study->gp.arms.count && provenance.kind == DESIGN_SEARCHED)
        buffer_append_format(text, "New subjects were randomised to the arms in permuted blocks. ");
}

const char *gp_format_methods(Pool *pool, const Study *study)
{
    const GpStudy *gp = &study->gp;
    const Times grid = gp_get_grid(pool, gp);
    StringBuffer text = {.pool = pool};
    add_gp_model(&text, gp);
    if (grid.count)
        buffer_append_format(&text, "Visits could be placed at %zu time%s from %s to %s. ",
                             grid.count, get_plural_suffix(grid.count),
                             format_number_exact(grid.items[0]).text,
                             format_number_exact(grid.items[grid.count - 1]).text);
    add_gp_criterion(&text, gp);
    if (gp->design)
        add_gp_design(&text, study);
    return finish_paragraph(&text, study);
}

static void add_factorial_region(StringBuffer *text, Factors factors)
{
    if (factors_count_kind(factors, FACTOR_CONTINUOUS))
        buffer_append_format(text,
                             "Continuous factors were coded from -1 to 1 over their ranges. ");
    if (factors_count_kind(factors, FACTOR_COMPONENT))
        buffer_append_format(text,
                             "Mixture components entered as proportions, in Scheffe's form. ");
    for (size_t c = 0; c < factors.constraint_count; c++)
        buffer_append_format(text, "%s%s%s", c ? " and " : "The region was restricted to ",
                             format_constraint(text->pool, factors, &factors.constraints[c]),
                             c + 1 == factors.constraint_count ? ". " : "");
}

static void add_factorial_prior(StringBuffer *text, const EffectPrior *prior)
{
    static const char *const kinds[] = {
        "zero-mean Gaussian priors that shrink higher interactions more", "a flat prior",
        "zero-mean Gaussian priors", "a Gaussian prior with a given covariance matrix"};
    buffer_append_format(text, "The effects had %s", kinds[prior->kind]);
    if (prior->kind == PRIOR_SD)
        buffer_append_format(text, " with standard deviation %s",
                             format_number_exact(prior->sd).text);
    buffer_append_format(text, "%s. ",
                         prior->override_count ? ", except as stated for particular terms" : "");
}

static void add_factorial_design(StringBuffer *text, const FactorialStudy *study)
{
    static const char *const criteria[] = {
        "maximise the log determinant of the effects' posterior precision (Bayesian D-optimality)",
        "minimise the sum of the effects' posterior variances (Bayesian A-optimality)",
        "minimise the average variance of prediction (Bayesian I-optimality)"};
    const FactorialDesign *design = study->design;
    add_criterion(text, criteria, (int)study->settings.criterion,
                  design ? &design->provenance : nullptr);
    if (study->forbidden_count)
        buffer_append_format(text, "Combinations of levels were excluded by %zu rule%s. ",
                             study->forbidden_count, get_plural_suffix(study->forbidden_count));
    if (!design)
        return;
    buffer_append_format(text, "The next design has %zu run%s%s, and ", design->runs.count,
                         get_plural_suffix(design->runs.count),
                         design->plots    ? " in whole plots"
                         : design->blocks ? " in blocks"
                                          : "");
    add_provenance(text, design->provenance, "search",
                   hash_factorial_design_inputs(study, design->provenance));
}

static void add_factorial_noise(StringBuffer *text, const FactorialStudy *study)
{
    Observations sample;
    const EffectPosterior *posterior =
        get_transformed_data(text->pool, study, &sample, nullptr)
            ? fit_study_posterior(text->pool, study, sample, nullptr, nullptr)
            : nullptr;
    const bool estimated = posterior && posterior->noise.source != NOISE_GIVEN;
    buffer_append_format(
        text, "The error variance was %s %s. ",
        estimated ? "estimated from the residuals, which contradicted the assumed value of"
                  : "fixed at",
        format_number_exact(study->settings.noise).text);
}

static void add_factorial_responses(StringBuffer *text, const FactorialStudy *study)
{
    bool has_goal = false;
    for (size_t k = 0; k < factorial_count_responses(study); k++)
        has_goal |= factorial_get_response(study, k).goal.kind != GOAL_NONE;
    if (study->response_count)
        buffer_append_format(
            text,
            "Each of the %zu responses was fitted separately, with its own terms and transform. ",
            study->response_count);
    if (has_goal && study->data.runs.count)
        buffer_append_format(text, "Settings were chosen by the desirability of Derringer and "
                                   "Suich (1980), with linear ramps. ");
}

const char *factorial_format_methods(Pool *pool, const Study *study)
{
    static const char *const terms[] = {"main effects",
                                        "main effects and two-factor interactions",
                                        "main effects and interactions of up to three factors",
                                        "main effects and all interactions",
                                        "selected terms",
                                        "a quadratic polynomial",
                                        "a special cubic polynomial",
                                        "a cubic polynomial"};
    const FactorialStudy *factorial = &study->factorial;
    const size_t count = factorial->data.runs.count;
    StringBuffer text = {.pool = pool};
    buffer_append_format(
        &text,
        "The %sresponse, %s, was described by a Bayesian linear model in %zu factor%s, "
        "with %s (%zu parameters, coded to sum to zero) and independent Gaussian error, in "
        "the orthonormal form of Ukita, Horii and Matsushima (2017). ",
        factorial->settings.logarithmic ? "logarithm of the " : "",
        factorial_get_response_name(pool, factorial), factorial->factors.count,
        get_plural_suffix(factorial->factors.count), terms[factorial->terms],
        factorial->layout->parameter_count);
    add_factorial_region(&text, factorial->factors);
    add_factorial_prior(&text, &factorial->prior);
    if (count)
        buffer_append_format(&text, "The model was fitted to %zu%s run%s, from %zu stage%s. ",
                             count, factorial->simulator ? " (wholly or partly simulated)" : "",
                             get_plural_suffix(count), factorial->stage_count,
                             get_plural_suffix(factorial->stage_count));
    const bool has_random_blocks = factorial->data.blocks && factorial->settings.random_blocks;
    if (factorial->data.plots || has_random_blocks)
        buffer_append_format(
            &text,
            "%s had random effects. Variances were estimated by REML, and effects by generalised "
            "least squares, with Satterthwaite's degrees of freedom. ",
            !factorial->data.plots ? "Blocks"
            : has_random_blocks    ? "Blocks and whole plots"
                                   : "Whole plots");
    const RunCorrectionCounts changes = factorial_count_corrections(factorial);
    add_correction_counts(&text, "run", changes.corrected, changes.excluded);
    if (!isnan(factorial->settings.noise))
        add_factorial_noise(&text, factorial);
    add_factorial_responses(&text, factorial);
    add_factorial_design(&text, factorial);
    return finish_paragraph(&text, study);
}
