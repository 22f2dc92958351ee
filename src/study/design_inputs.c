#include "study/design_inputs.h"

#include "study/factorial_plots.h"

#include <string.h>

/* The hash for a design that depends on no input. */
static constexpr uint64_t NO_INPUT_HASH = 1;

static uint64_t hash_string(uint64_t hash, const char *text)
{
    return hash_bytes(hash, text, strlen(text));
}

/* Skips the settings named in `ignored_names`, as "a|b|c". */
static uint64_t hash_settings(uint64_t hash, const Setting *table, const void *settings,
                              const char *ignored_names)
{
    SCOPED_POOL(pool);
    uint64_t sum = 0; /* independent of the order of the table */
    for (const Setting *setting = table; setting->name; setting++) {
        const char *value = setting_format(pool, setting, settings);
        if (choice_find(ignored_names, setting->name) < 0 &&
            strcmp(value, setting->default_text) != 0)
            sum += hash_string(hash_string(0, setting->name), value);
    }
    return hash_word(hash, sum);
}

uint64_t hash_gp_design_inputs(const GpStudy *study, Provenance provenance)
{
    if (provenance.kind != DESIGN_SEARCHED)
        return NO_INPUT_HASH;
    SCOPED_POOL(pool);
    const bool uses_target =
        provenance.sized_by_cost || provenance.criterion == CRITERION_RECOVERY ||
        provenance.criterion == CRITERION_MEAN || provenance.criterion == CRITERION_DIFFERENCE;
    const char *ignored_names = pool_format(
        pool,
        "criterion|method|pace|neighbourhood|start_acceptance|cooling|patience|stop_acceptance|"
        "stop_window%s%s",
        uses_target ? "" : "|target|over",
        provenance.sized_by_cost ? "" : "|subject_cost|visit_cost|stage_cost|worth");
    const Times grid = gp_get_grid(pool, study);
    uint64_t hash =
        hash_bytes(study->data->fingerprint, grid.items, grid.count * sizeof *grid.items);
    hash = gp_hash_arms(hash, &study->arms, study->data);
    hash = hash_word(hash, study->pending ? study->pending->fingerprint : 0);
    return hash_settings(hash, gp_setting_table, &study->settings, ignored_names);
}

uint64_t hash_effect_prior(const EffectPrior *prior)
{
    const double numbers[] = {prior->kind, prior->kind == PRIOR_SD ? prior->sd : 0, prior->rho};
    uint64_t hash = hash_bytes(0, numbers, sizeof numbers);
    const Matrix *covariance = prior->covariance;
    for (size_t i = 0; covariance && i < covariance->size1; i++)
        hash = hash_bytes(hash, &AT(covariance, i, 0), covariance->size2 * sizeof(double));
    for (size_t b = 0; b < prior->override_count; b++) {
        const TermPriorOverride *override = &prior->overrides[b];
        hash = hash_word(hash, override->applies_to_order ? override->term.order : 0);
        hash = hash_bytes(hash, override->term.factors,
                          override->applies_to_order ? 0 : override->term.order);
        hash = hash_bytes(hash, &override->sd, sizeof(double));
        hash = hash_bytes(hash, override->means, override->mean_count * sizeof(double));
    }
    return hash;
}

static uint64_t hash_terms(uint64_t hash, const LinearModel *model)
{
    for (size_t t = 0; t < model->term_count; t++)
        hash = hash_bytes(hash, model->terms[t].factors, model->terms[t].order);
    return hash;
}

static uint64_t hash_runs(uint64_t hash, Runs runs, const uint16_t *blocks, size_t run_size)
{
    hash = hash_bytes(hash, runs.levels, runs.count * run_size);
    return hash_bytes(hash, blocks, blocks ? runs.count * sizeof *blocks : 0);
}

/* Returns `hash` if the study has no whole plots. */
static uint64_t hash_plots(uint64_t hash, const FactorialStudy *study)
{
    hash = hash_plot_names(hash, &study->data);
    for (size_t i = 0; i < study->pending.count; i++) {
        const FactorialDesign *design = &study->pending.items[i];
        if (design->plots)
            hash = hash_bytes(hash, design->plots, design->runs.count * sizeof *design->plots);
    }
    return hash;
}

uint64_t hash_factorial_design_inputs(const FactorialStudy *study, Provenance provenance)
{
    const size_t factor_count = study->factors.count;
    uint64_t hash =
        model_hash_region(hash_bytes(0, study->layout->levels, factor_count), study->layout);
    if (provenance.kind == DESIGN_ORTHOGONAL)
        return hash_terms(hash, study->layout);
    if (provenance.kind != DESIGN_SEARCHED)
        return NO_INPUT_HASH; /* a foldover stays the fold of the runs that it was made from */
    const FactorialData *data = &study->data;
    hash = hash_runs(hash_terms(hash, study->layout), data->runs, data->blocks,
                     study->layout->run_size);
    hash = hash_bytes(hash, data->values, data->runs.count * sizeof *data->values);
    for (size_t i = 0; i < study->pending.count; i++)
        hash = hash_runs(hash, study->pending.items[i].runs, study->pending.items[i].blocks,
                         study->layout->run_size);
    for (size_t i = 0; i < study->forbidden_count; i++)
        hash = hash_bytes(hash, study->forbidden[i].levels, factor_count * sizeof(uint16_t));
    hash = hash_word(hash_plots(hash, study), hash_effect_prior(&study->prior));
    return hash_settings(hash, factorial_setting_table, &study->settings, "criterion|best|pace");
}
