#include "workflow/factorial/reported_effects.h"

#include "base/text.h"
#include "factorial/analysis/aliases.h"

#include <math.h>

static constexpr size_t MAX_SHOWN_PARTNERS = 3;

/* True if the two levels are ascending numbers; otherwise effect names must state the levels. */
static bool has_ascending_levels(const Factor *factor)
{
    double first, second;
    return text_parse_number(factor->labels[0], &first) &&
           text_parse_number(factor->labels[1], &second) && first < second;
}

const char *describe_sign_convention(Factors factors)
{
    for (const Factor *factor = factors.items; factor < factors.items + factors.count; factor++)
        if (factor->level_count == 2 && !has_ascending_levels(factor))
            return "Two-level effects are the second level minus the first.";
    return "Two-level effects are high minus low.";
}

static const char *format_single_effect(Pool *pool, const FactorialStudy *study,
                                        const Effect *effect)
{
    const char *name = format_effect(pool, study->factors, study->layout, effect);
    const ModelTerm *term = &study->layout->terms[effect->term];
    const Factor *factor = &study->factors.items[term->factors[0]];
    if (!effect->high_minus_low || term->order > 1 || has_ascending_levels(factor))
        return name;
    return pool_format(pool, "%s (%s vs %s)", name, factor->labels[1], factor->labels[0]);
}

static const char *format_alias_sum(Pool *pool, const FactorialStudy *study, size_t term,
                                    AliasSum sum)
{
    const LinearModel *model = study->layout;
    StringBuffer name = {.pool = pool};
    buffer_append_format(&name, "%s", format_term(pool, study->factors, &model->terms[term]));
    for (size_t i = 0; i < sum.count && i < MAX_SHOWN_PARTNERS; i++) {
        const double weight = sum.partners[i].weight;
        buffer_append_format(&name, " %c ", weight < 0 ? '-' : '+');
        if (fabs(fabs(weight) - 1) > 1e-6)
            buffer_append_format(&name, "%.2g ", fabs(weight));
        buffer_append_format(
            &name, "%s", format_term(pool, study->factors, &model->terms[sum.partners[i].term]));
    }
    buffer_append_format(&name, "%s", sum.count > MAX_SHOWN_PARTNERS ? " ..." : "");
    return name.bytes;
}

const char *format_term_sum(Pool *pool, const FactorialStudy *study,
                            const EffectPosterior *posterior, size_t term)
{
    const AliasSum sum = aliases_estimate_sum(pool, posterior, term);
    return format_alias_sum(pool, study, term, sum.is_complete ? sum : (AliasSum){});
}

ReportedEffects get_reported_effects(Pool *pool, const FactorialStudy *study,
                                     const EffectPosterior *posterior, bool keep_separate)
{
    const Effects effects = effects_list(pool, posterior->model);
    const bool vague = study->prior.kind == PRIOR_AUTO && !study->prior.override_count;
    ReportedEffect *list = NEW(pool, ReportedEffect, effects.count);
    bool *absorbed = NEW(pool, bool, posterior->model->term_count);
    ReportedEffects reported = {.items = list};
    for (const Effect *effect = effects.items; effect < effects.items + effects.count; effect++) {
        if (absorbed[effect->term])
            continue;
        ReportedEffect *row = &list[reported.count++];
        *row = (ReportedEffect){*effect, format_single_effect(pool, study, effect),
                                effect_estimate(posterior, effect)};
        const bool inestimable = isnan(row->estimate.sd);
        const AliasSum sum = !keep_separate && (vague || inestimable)
                                 ? aliases_estimate_sum(pool, posterior, effect->term)
                                 : (AliasSum){};
        if (sum.count && (sum.is_complete || inestimable) && !isnan(sum.estimate.sd)) {
            *row = (ReportedEffect){*effect, format_alias_sum(pool, study, effect->term, sum),
                                    sum.estimate};
            reported.has_sums = true;
            for (size_t i = 0; sum.is_complete && i < sum.count; i++)
                absorbed[sum.partners[i].term] = true;
        }
        if (fabs(row->estimate.mean) < 1e-12 * row->estimate.sd)
            row->estimate.mean = 0;
    }
    return reported;
}

bool is_effect_significant(const ReportedEffect *reported, const FactorialAnalysis *analysis)
{
    return reported->effect.term &&
           fabs(reported->estimate.mean) > compute_margin(analysis, reported->estimate);
}
