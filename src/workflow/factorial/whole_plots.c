#include "workflow/factorial/whole_plots.h"

#include "workflow/factorial/design_context.h"

#include <math.h>

bool has_whole_plots(const FactorialStudy *study, const FactorialDesign *design)
{
    bool has_plots = study->data.plots || (design && design->plots);
    for (size_t i = 0; i < study->pending.count; i++)
        has_plots |= study->pending.items[i].plots != nullptr;
    return has_plots;
}

double get_variance_ratio(const FactorialStudy *study, const EffectPosterior *posterior)
{
    const MixedFit *mixed = posterior->fit->mixed;
    if (!isnan(study->settings.ratio))
        return study->settings.ratio;
    if (!mixed || !mixed->is_reml || mixed->plots_are_blocks)
        return 1;
    const double *variances = mixed->components.variances;
    return variances[STRATUM_PLOT] > 0 ? fmin(variances[STRATUM_PLOT] / variances[STRATUM_RUN], 1e6)
                                       : 1;
}

Strata summarize_all_runs(Pool *pool, const FactorialStudy *study, const FactorialDesign *design)
{
    SCOPED_POOL(scratch);
    const Observations all = collect_all_runs(scratch, study, design);
    size_t count = study->data.runs.count;
    const Grouping observed = factorial_group_observations(scratch, study, count);
    uint32_t *plots =
        pool_extend(scratch, observed.plots, count, all.runs.count - count, sizeof *plots);
    size_t plot_count = observed.plot_count;
    for (size_t i = 0; i < study->pending.count + (design != nullptr); i++) {
        const FactorialDesign *next = i < study->pending.count ? &study->pending.items[i] : design;
        const Grouping planned = next->plots ? design_group_runs(scratch, next)
                                             : (Grouping){.plot_count = next->runs.count};
        for (size_t r = 0; r < next->runs.count; r++)
            plots[count++] = (uint32_t)(plot_count + (planned.plots ? planned.plots[r] : r));
        plot_count += planned.plot_count;
    }
    return summarize_design_strata(pool, study->layout, all.runs,
                                   (Grouping){plots, plot_count, all.blocks, false});
}

Matrix *compute_total_information(Pool *pool, const FactorialStudy *study,
                                  const FactorialDesign *design, double ratio)
{
    SCOPED_POOL(scratch);
    if (!has_whole_plots(study, design))
        return compute_information_matrix(pool, study->layout,
                                          collect_all_runs(scratch, study, design));
    const Strata strata = summarize_all_runs(scratch, study, design);
    return compute_plot_information(pool, &strata, ratio);
}
