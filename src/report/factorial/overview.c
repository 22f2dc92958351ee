#include "workflow/factorial/editor.h"

#include "report/factorial/describe.h"
#include "report/factorial/diagnostics.h"
#include "workflow/factorial/design_context.h"

static void add_overview_fields(Pool *pool, Overview *overview, const FactorialStudy *study,
                                const EffectPosterior *posterior)
{
    const size_t count = study->data.runs.count, pending_count = designs_count_runs(study->pending);
    overview_add_field(pool, overview, "data",
                       count ? pool_format(pool, "%s: %zu run%s of %s", study->stages[0].source,
                                           count, get_plural_suffix(count),
                                           get_response_label(pool, study))
                       : study->simulator ? "none yet; simulated"
                                          : "none");
    overview_add_field(pool, overview, "factors",
                       study->layout ? pool_format(pool, "%zu, as %s", study->factors.count,
                                                   describe_levels(pool, study->factors))
                                     : "none");
    if (!study->layout)
        return;
    overview_add_field(pool, overview, "terms",
                       pool_format(pool, "%s; %zu parameters",
                                   study->terms == TERMS_LIST
                                       ? describe_terms(pool, study)
                                       : choice_get_name(pool, TERM_SET_NAMES, (int)study->terms),
                                   study->layout->parameter_count));
    overview_add_field(pool, overview, "prior", describe_prior(pool, &study->prior));
    if (posterior)
        overview_add_field(pool, overview, "noise", describe_noise(pool, posterior->noise));
    if (study->design)
        overview_add_field(pool, overview, "design",
                           pool_format(pool, "%zu run%s, %s%s", study->design->runs.count,
                                       get_plural_suffix(study->design->runs.count),
                                       choice_get_name(pool, DESIGN_KIND_NAMES,
                                                       (int)study->design->provenance.kind),
                                       study->design->numbers ? ", handed out" : ""));
    if (pending_count)
        overview_add_field(pool, overview, "planned",
                           pool_format(pool, "%zu earlier runs", pending_count));
    if (study->forbidden_count)
        overview_add_field(pool, overview, "forbidden",
                           pool_format(pool, "%zu combination%s", study->forbidden_count,
                                       get_plural_suffix(study->forbidden_count)));
}

Overview factorial_build_overview(Pool *pool, Workspace *workspace, const Study *whole_study)
{
    const FactorialStudy *study = &whole_study->factorial;
    Overview overview = {study->stage_count + 1,
                         .legend = build_factor_legend(
                             pool, study->factors, study->design ? study->design->runs : (Runs){})};
    const EffectPosterior *posterior = factorial_get_cached_fit(workspace, study, nullptr);
    add_overview_fields(pool, &overview, study, posterior);
    if (study->design) {
        const Runs runs = study->design->runs;
        const size_t factor_count = study->factors.count;
        overview.design =
            (DesignCells){runs.count, factor_count, runs_to_cells(pool, study->factors, runs)};
        overview.row_names = format_run_labels(pool, study);
    }
    if (!posterior || monitor_is_cancelled(&workspace->monitor))
        return overview;
    const EffectSds sds = compute_effect_sds(pool, study, posterior);
    overview.sd_name = "sd of each effect";
    overview.sd_count = sds.effects.count;
    overview.sd_before = sds.current;
    overview.sd_after = sds.after;
    overview.sd_labels = sds.names;
    return overview;
}
