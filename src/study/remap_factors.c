/* Remaps a study's terms, prior, constraints and runs to a new factor list. */
#include "study/factorial_study.h"

#include "base/hash.h"
#include "base/text.h"
#include "study/factorial_responses.h"

#include <string.h>

/* The new index of each old factor and level; NOT_FOUND if it was removed. */
typedef struct {
    Factors old, new;
    size_t factor[MAX_FACTORS], level[MAX_FACTORS][MAX_LEVELS];
    bool same_levels[MAX_FACTORS]; /* same level count, and no level changed index */
    bool maps_all_runs;            /* every old factor and level has a new index */
    bool identical;                /* the factor lists differ in labels at most */
} FactorMap;

static bool have_same_coding(FactorRange a, FactorRange b)
{
    return a.kind == b.kind && a.low == b.low && a.high == b.high;
}

static FactorMap *build_factor_map(Pool *pool, Factors old, Factors new)
{
    FactorMap *map = NEW(pool, FactorMap, 1);
    map->old = old;
    map->new = new;
    map->maps_all_runs = old.count == new.count;
    map->identical = map->maps_all_runs && old.mixture_total == new.mixture_total;
    for (size_t f = 0; f < old.count; f++) {
        const size_t new_index = map->factor[f] = factor_find(new, old.items[f].name, nullptr);
        map->same_levels[f] =
            new_index != NOT_FOUND && new.items[new_index].level_count == old.items[f].level_count;
        if (new_index != NOT_FOUND &&
            (factor_is_numeric(&old.items[f]) || factor_is_numeric(&new.items[new_index]))) {
            memset(map->level[f], 0xff, sizeof map->level[f]); /* NOT_FOUND */
            map->same_levels[f] = have_same_coding(old.items[f].range, new.items[new_index].range);
            map->identical &= new_index == f && map->same_levels[f];
            continue;
        }
        for (size_t l = 0; l < old.items[f].level_count; l++) {
            const size_t level = map->level[f][l] =
                new_index == NOT_FOUND
                    ? new_index
                    : level_find(&new.items[new_index], old.items[f].labels[l], nullptr);
            map->maps_all_runs &= level != NOT_FOUND;
            map->same_levels[f] &= level == l || level == NOT_FOUND;
        }
        map->identical &= new_index == f && map->same_levels[f];
    }
    return map;
}

static bool remap_term(const FactorMap *map, const ModelTerm *old, ModelTerm *new)
{
    *new = (ModelTerm){};
    for (size_t i = 0; i < old->order; i++)
        if (map->factor[old->factors[i]] == NOT_FOUND ||
            !term_multiply(new, map->factor[old->factors[i]]))
            return false;
    return true;
}

static bool remap_terms(Pool *pool, const FactorMap *map, FactorialStudy *study)
{
    const size_t count = study->terms == TERMS_LIST ? study->layout->term_count : 0;
    ModelTerm *list = NEW(pool, ModelTerm, count);
    bool remapped = true;
    for (size_t t = 0; remapped && t < count; t++)
        remapped = remap_term(map, &study->layout->terms[t], &list[t]);
    study->layout = remapped
                        ? factors_build_model(pool, map->new, study->terms, list, count, nullptr)
                        : nullptr;
    if (study->layout)
        return true;
    study->terms = TERMS_MAIN;
    study->layout = factors_build_model(pool, map->new, TERMS_MAIN, nullptr, 0, nullptr);
    return false;
}

/* Prior means are per level, so an override with means is dropped if its term's parameters are
 * reordered. */
static bool remap_prior_override(const FactorMap *map, const TermPriorOverride *old,
                                 TermPriorOverride *new)
{
    *new = *old;
    if (old->applies_to_order)
        return true;
    if (!remap_term(map, &old->term, &new->term))
        return false;
    for (size_t i = 0; old->mean_count && i < old->term.order; i++) {
        const size_t factor = old->term.factors[i];
        if (!map->same_levels[factor] ||
            (old->mean_count > 1 && map->factor[factor] != new->term.factors[i]))
            return false;
    }
    return true;
}

static bool remap_prior(Pool *pool, const FactorMap *map, EffectPrior *prior)
{
    if (prior->kind == PRIOR_COVARIANCE && !map->identical) {
        *prior = (EffectPrior){};
        return false;
    }
    TermPriorOverride *overrides = NEW(pool, TermPriorOverride, prior->override_count);
    const size_t old_count = prior->override_count;
    prior->override_count = 0;
    for (size_t b = 0; b < old_count; b++)
        prior->override_count +=
            remap_prior_override(map, &prior->overrides[b], &overrides[prior->override_count]);
    prior->overrides = overrides;
    return prior->override_count == old_count;
}

static bool remap_rule(const FactorMap *map, const ForbiddenCombination *old,
                       ForbiddenCombination *new)
{
    memset(new, 0xff, sizeof *new);
    for (size_t f = 0; f < map->old.count; f++) {
        if (old->levels[f] == UINT16_MAX)
            continue;
        unsigned mask = 0;
        for (size_t l = 0; l < map->old.items[f].level_count; l++)
            if (old->levels[f] >> l & 1 && map->level[f][l] != NOT_FOUND)
                mask |= 1U << map->level[f][l];
        if (!mask)
            return false;
        new->levels[map->factor[f]] = (uint16_t)mask;
    }
    return true;
}

static bool remap_forbidden(Pool *pool, const FactorMap *map, FactorialStudy *study)
{
    const size_t old_count = study->forbidden_count;
    ForbiddenCombination *rules = NEW(pool, ForbiddenCombination, old_count);
    study->forbidden_count = 0;
    for (size_t i = 0; i < old_count; i++)
        study->forbidden_count +=
            remap_rule(map, &study->forbidden[i], &rules[study->forbidden_count]);
    study->forbidden = rules;
    return study->forbidden_count == old_count;
}

/* Carries over each constraint whose factors are all still numeric. */
static bool remap_constraints(Pool *pool, FactorMap *map)
{
    LinearConstraint *constraints = NEW(pool, LinearConstraint, map->old.constraint_count);
    size_t count = 0;
    for (size_t c = 0; c < map->old.constraint_count; c++) {
        const LinearConstraint *old = &map->old.constraints[c];
        constraints[count] = (LinearConstraint){.lower = old->lower, .upper = old->upper};
        bool is_kept = true;
        for (size_t f = 0; is_kept && f < map->old.count; f++) {
            if (old->coefficients[f] == 0)
                continue;
            is_kept =
                map->factor[f] != NOT_FOUND && factor_is_numeric(&map->new.items[map->factor[f]]);
            if (is_kept)
                constraints[count].coefficients[map->factor[f]] = old->coefficients[f];
        }
        count += is_kept;
    }
    map->new.constraints = constraints;
    map->new.constraint_count = count;
    return count == map->old.constraint_count;
}

/* Clears map->maps_all_runs if a label is no number, or a setting no level, of the new factor. */
static void remap_runs(Pool *pool, FactorMap *map, Runs *runs)
{
    const size_t old_size = factors_get_run_size(map->old),
                 new_size = factors_get_run_size(map->new);
    uint8_t *levels = NEW(pool, uint8_t, runs->count * new_size);
    SCOPED_POOL(scratch);
    for (size_t r = 0; r < runs->count; r++)
        for (size_t f = 0; f < map->old.count; f++) {
            const uint8_t *old = runs->levels + r * old_size;
            uint8_t *new = levels + r * new_size;
            const size_t index = map->factor[f];
            if (map->level[f][old[f]] != NOT_FOUND)
                new[index] = (uint8_t)map->level[f][old[f]];
            else
                map->maps_all_runs &= parse_setting(
                    map->new, index, format_setting(scratch, map->old, old, f), new, nullptr);
        }
    runs->levels = levels;
}

static void remap_record(Pool *pool, FactorMap *map, RunRecord *record)
{
    Runs run = {1, record->levels};
    remap_runs(pool, map, &run);
    record->levels = run.levels;
}

static void remap_data(Pool *pool, FactorMap *map, FactorialData *data)
{
    remap_runs(pool, map, &data->runs);
    RunRecord *lost_runs = COPY(pool, RunRecord, data->lost_runs, data->lost_run_count);
    for (size_t i = 0; i < data->lost_run_count; i++)
        remap_record(pool, map, &lost_runs[i]);
    RunCorrection *corrections =
        COPY(pool, RunCorrection, data->corrections, data->correction_count);
    for (size_t c = 0; c < data->correction_count; c++) {
        remap_record(pool, map, &corrections[c].before);
        remap_record(pool, map, &corrections[c].after);
    }
    data->lost_runs = lost_runs;
    data->corrections = corrections;
}

static const FactorialDesign *remap_designs(Pool *pool, FactorMap *map, const FactorialDesign *old,
                                            size_t count)
{
    FactorialDesign *designs = COPY(pool, FactorialDesign, old, count);
    for (size_t i = 0; i < count; i++) {
        remap_runs(pool, map, &designs[i].runs);
        designs[i].generator = nullptr;
    }
    return count ? designs : nullptr;
}

static void append_loss(StringBuffer *lost, bool is_lost, const char *description)
{
    if (is_lost)
        buffer_append_item(lost, "; ", description);
}

static const char *remap_current_response(Pool *pool, FactorialStudy *study, Factors factors,
                                          bool keep_runs)
{
    SCOPED_POOL(scratch);
    FactorMap *map = build_factor_map(scratch, study->factors, factors);
    StringBuffer lost = {.pool = pool};
    append_loss(&lost, !remap_constraints(pool, map), "constraints");
    append_loss(&lost, !remap_terms(pool, map, study), "the terms, which are now the main effects");
    append_loss(&lost, !remap_prior(pool, map, &study->prior), "the prior of particular effects");
    append_loss(&lost, !remap_forbidden(pool, map, study), "forbidden combinations");
    if (keep_runs && map->maps_all_runs && !map->identical) {
        remap_data(pool, map, &study->data);
        study->design = remap_designs(pool, map, study->design, study->design != nullptr);
        study->previous_designs.items =
            remap_designs(pool, map, study->previous_designs.items, study->previous_designs.count);
        study->pending.items = remap_designs(pool, map, study->pending.items, study->pending.count);
    }
    if (!keep_runs || !map->maps_all_runs) {
        append_loss(&lost, keep_runs && study->data.runs.count, "the observations");
        append_loss(&lost, study->pending.count || (study->design && study->design->numbers),
                    "the runs that were handed out");
        study->data = (FactorialData){};
        study->stage_count = 0;
        study->previous_designs = study->pending = (DesignList){};
        study->response = nullptr;
        study->design = nullptr;
        study->simulator = nullptr;
    } else if (!map->identical) {
        append_loss(&lost, study->simulator != nullptr, "the simulated truth");
        study->simulator = nullptr;
    }
    study->factors = map->new;
    return buffer_get_string(&lost);
}

const char *factorial_set_factors(Pool *pool, FactorialStudy *study, Factors factors,
                                  bool keep_runs)
{
    const FactorialStudy old = *study;
    const char *lost = remap_current_response(pool, study, factors, keep_runs);
    Response *responses = NEW(pool, Response, old.response_count);
    for (size_t k = 0; k < old.response_count; k++) {
        FactorialStudy view = *factorial_view_response(pool, &old, k);
        const char *name = view.response,
                   *lost_here = remap_current_response(pool, &view, factors, keep_runs);
        lost = strlen(lost_here) > strlen(lost) ? lost_here : lost;
        view.response = name;
        responses[k] = factorial_get_response(&view, k);
    }
    study->responses = responses;
    study->response = old.response_count ? old.response : study->response;
    return lost;
}
