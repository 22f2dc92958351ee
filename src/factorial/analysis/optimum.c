#include "factorial/analysis/optimum.h"

#include "factorial/analysis/aliases.h"
#include "factorial/model/fast_transform.h"

#include <gsl/gsl_randist.h>
#include <math.h>
#include <string.h>

static constexpr size_t DRAW_COUNT = 4000;
static constexpr size_t LARGE_MODEL_PARAMETERS = 400; /* larger models use DRAW_COUNT / 4 draws */
static constexpr size_t DRAW_BATCH_SIZE = 100;
static constexpr size_t MAX_CELLS_PER_DRAW = 8192; /* limit for exhaustive search in every draw */
static constexpr size_t MAX_ENUMERATED_CELLS = 1 << 21;
static constexpr size_t RESTART_COUNT = 200;
static constexpr size_t STARTS_PER_DRAW = 3;

static constexpr double MIN_AGREEMENT = 0.9;

typedef struct {
    const LinearModel *model;
    const FactorialProblem *problem;
    bool is_inert[MAX_FACTORS]; /* in no term or constraint: fixed at level 0 */
    size_t *terms[MAX_FACTORS]; /* per factor: indices of the terms that contain it */
    size_t term_counts[MAX_FACTORS];
    size_t cell_count; /* 0 if the cells are not enumerated */
    bool *allowed;
    double *values;
    size_t capacity, count;
    RankedCombination *ranked;
} RankingState;

static void index_terms(Pool *pool, RankingState *state)
{
    const LinearModel *model = state->model;
    for (size_t f = 0; f < model->factor_count; f++) {
        state->terms[f] = NEW(pool, size_t, model->term_count);
        for (size_t t = 1; t < model->term_count; t++)
            if (memchr(model->terms[t].factors, (int)f, model->terms[t].order))
                state->terms[f][state->term_counts[f]++] = t;
        state->is_inert[f] = !state->term_counts[f];
        for (size_t i = 0; i < state->problem->forbidden_count; i++)
            state->is_inert[f] &= state->problem->forbidden[i].levels[f] == UINT16_MAX;
    }
}

static void list_cells(Pool *pool, RankingState *state)
{
    state->cell_count = model_count_cells(state->model);
    state->allowed = NEW(pool, bool, state->cell_count);
    state->values = NEW(pool, double, state->cell_count);
    for (size_t cell = 0; cell < state->cell_count; cell++) {
        uint8_t run[MAX_FACTORS] = {};
        model_decode_cell(state->model, cell, run);
        state->allowed[cell] = factorial_is_run_allowed(state->problem, run);
        for (size_t f = 0; f < state->model->factor_count; f++)
            state->allowed[cell] &= !state->is_inert[f] || !run[f];
    }
}

static double predict_response(const LinearModel *model, const double *u, const uint8_t *run)
{
    double row[MAX_PARAMETERS];
    model_compute_row(model, run, row);
    return cblas_ddot((int)model->parameter_count, row, 1, u, 1);
}

static RankedCombination *find_ranked(const RankingState *state, const uint8_t *run)
{
    for (size_t i = 0; i < state->count; i++)
        if (memcmp(state->ranked[i].run, run, state->model->factor_count) == 0)
            return &state->ranked[i];
    return nullptr;
}

static bool is_rankable(const RankingState *state, double value)
{
    return state->count < state->capacity || value > state->ranked[state->count - 1].value;
}

static void insert_ranked(RankingState *state, const uint8_t *run, double value)
{
    if (!is_rankable(state, value) || find_ranked(state, run))
        return;
    size_t position = state->count < state->capacity ? state->count++ : state->count - 1;
    for (; position && state->ranked[position - 1].value < value; position--)
        state->ranked[position] = state->ranked[position - 1];
    state->ranked[position] = (RankedCombination){.value = value};
    memcpy(state->ranked[position].run, run, state->model->factor_count);
}

/* Returns the sum of the terms containing factor `f` in the response at `run`. */
static double compute_factor_contribution(const RankingState *state, const double *u,
                                          const uint8_t *run, size_t f)
{
    double sum = 0, row[MAX_PARAMETERS];
    for (size_t i = 0; i < state->term_counts[f]; i++) {
        const size_t t = state->terms[f][i];
        /* all factors have two levels: the row is +1 or -1 */
        if (model_get_term_size(state->model, t) == 1) {
            const ModelTerm *term = &state->model->terms[t];
            int high = 0;
            for (size_t k = 0; k < term->order; k++)
                high ^= run[term->factors[k]];
            sum += (1 - 2 * high) * u[state->model->term_offsets[t]];
            continue;
        }
        const size_t size = compute_term_row(state->model, t, run, row);
        for (size_t j = 0; j < size; j++)
            sum += row[j] * u[state->model->term_offsets[t] + j];
    }
    return sum;
}

static bool improve_factor(const RankingState *state, const double *u, uint8_t *run, size_t f)
{
    const uint8_t old = run[f];
    uint8_t best = old;
    double max_contribution = compute_factor_contribution(state, u, run, f);
    for (run[f] = 0; run[f] < state->model->levels[f]; run[f]++) {
        if (run[f] == old)
            continue;
        const double contribution = compute_factor_contribution(state, u, run, f);
        if (contribution > max_contribution + 1e-12 * fabs(max_contribution) &&
            factorial_is_run_allowed(state->problem, run)) {
            max_contribution = contribution;
            best = run[f];
        }
    }
    run[f] = best;
    return best != old;
}

static double run_coordinate_ascent(const RankingState *state, const double *u, uint8_t *run)
{
    const size_t count = state->model->factor_count;
    for (size_t f = 0, unchanged_count = 0, steps = 0;
         unchanged_count < count && steps < 100 * count; steps++) {
        unchanged_count = improve_factor(state, u, run, f) ? 1 : unchanged_count + 1;
        f = (f + 1) % count;
    }
    return predict_response(state->model, u, run);
}

static void rank_neighbours(RankingState *state, const double *u, RankedCombination centre)
{
    for (size_t f = 0; f < state->model->factor_count; f++) {
        const uint8_t old = centre.run[f];
        for (centre.run[f] = 0; !state->is_inert[f] && centre.run[f] < state->model->levels[f];
             centre.run[f]++)
            if (factorial_is_run_allowed(state->problem, centre.run))
                insert_ranked(state, centre.run, predict_response(state->model, u, centre.run));
        centre.run[f] = old;
    }
}

static void rank_by_local_search(RankingState *state, const double *u, const gsl_rng *rng)
{
    for (size_t tries = 0, starts = 0; starts < RESTART_COUNT && tries < 500 * RESTART_COUNT;
         tries++) {
        uint8_t run[MAX_FACTORS] = {};
        for (size_t f = 0; f < state->model->factor_count; f++)
            run[f] =
                state->is_inert[f] ? 0 : (uint8_t)random_draw_index(rng, state->model->levels[f]);
        if (!factorial_is_run_allowed(state->problem, run))
            continue;
        insert_ranked(state, run, run_coordinate_ascent(state, u, run));
        starts++;
    }
    for (size_t i = 0; i < state->count; i++)
        rank_neighbours(state, u, state->ranked[i]);
}

static void rank_all_cells(RankingState *state, const double *u)
{
    transform_predict_cells(state->model, u, state->values);
    for (size_t cell = 0; cell < state->cell_count; cell++)
        if (state->allowed[cell] && is_rankable(state, state->values[cell])) {
            uint8_t run[MAX_FACTORS] = {};
            model_decode_cell(state->model, cell, run);
            insert_ranked(state, run, state->values[cell]);
        }
}

static bool is_exhaustive(const RankingState *state)
{
    return state->cell_count && state->cell_count <= MAX_CELLS_PER_DRAW;
}

static RankedCombination find_optimum(const RankingState *state, const double *u)
{
    RankedCombination optimum = {.value = -INFINITY};
    if (is_exhaustive(state)) {
        transform_predict_cells(state->model, u, state->values);
        size_t best = 0;
        for (size_t cell = 0; cell < state->cell_count; cell++)
            if (state->allowed[cell] && state->values[cell] > optimum.value)
                optimum.value = state->values[best = cell];
        model_decode_cell(state->model, best, optimum.run);
        return optimum;
    }
    for (size_t i = 0; i < state->count && i < STARTS_PER_DRAW; i++) {
        RankedCombination candidate = state->ranked[i];
        candidate.value = run_coordinate_ascent(state, u, candidate.run);
        if (candidate.value > optimum.value)
            optimum = candidate;
    }
    return optimum;
}

/* Each draw samples its own noise variance, so the effects are Student's t. */
static void count_optimal_draws(const RankingState *state, const EffectPosterior *posterior,
                                const double *mean, const RankingRequest *request,
                                const bool *is_inert, size_t *agreement_counts)
{
    const gsl_rng *rng = request->rng;
    double mixed[MAX_PARAMETERS];
    SCOPED_POOL(pool);
    Matrix *draws = semidefinite_draw_normal(pool, &posterior->cholesky, rng, DRAW_BATCH_SIZE);
    const NoiseEstimate noise = posterior->noise;
    for (size_t i = 0; i < DRAW_BATCH_SIZE; i++) {
        const double inflation = isinf(noise.df) ? 1 : noise.df / gsl_ran_chisq(rng, noise.df);
        double *u = &AT(draws, i, 0);
        for (size_t j = 0; j < draws->size2; j++)
            u[j] = j ? mean[j] + sqrt(noise.variance * inflation) * u[j] : 0;
        if (request->aliases.count)
            draw_alias_coefficients(&request->aliases, u, rng, mixed);
        RankedCombination optimum = find_optimum(state, request->aliases.count ? mixed : u);
        for (size_t f = 0; f < state->model->factor_count; f++) {
            optimum.run[f] = is_inert[f] ? 0 : optimum.run[f];
            agreement_counts[f] += optimum.run[f] == state->ranked[0].run[f];
        }
        RankedCombination *entry = find_ranked(state, optimum.run);
        if (entry)
            entry->probability++;
    }
}

/* Shares the ranked combinations of `state`, for draws in the alias mixture's extended model. */
static RankingState extend_ranking_state(Pool *pool, const RankingState *state,
                                         const LinearModel *model)
{
    RankingState extended = {model, state->problem, .count = state->count, .ranked = state->ranked};
    index_terms(pool, &extended);
    if (is_exhaustive(state))
        list_cells(pool, &extended);
    return extended;
}

static void mark_term_factors(OptimumRanking *ranking, const ModelTerm *term,
                              const size_t *agreement_counts)
{
    for (size_t k = 0; k < term->order; k++) {
        const size_t f = term->factors[k];
        ranking->undecided[f] =
            ranking->items[0].run[f] != ANY_LEVEL &&
            (double)agreement_counts[f] < MIN_AGREEMENT * (double)ranking->draw_count;
    }
}

/* Considers the significant alias sets: those with omitted terms, and those within the model. */
static void mark_undecided(Pool *pool, OptimumRanking *ranking, const EffectPosterior *posterior,
                           const AliasMixture *aliases, const size_t *agreement_counts)
{
    const LinearModel *model = posterior->model;
    for (size_t i = 0; i < aliases->count; i++)
        if (aliases->items[i].probability >= (1 - MIN_AGREEMENT) / 2) {
            mark_term_factors(ranking, &model->terms[aliases->items[i].alias->term],
                              agreement_counts);
            mark_term_factors(ranking, &aliases->items[i].alias->omitted, agreement_counts);
        }
    const double quantile = noise_compute_quantile(posterior->noise, 0.95);
    for (size_t t = 1; t < model->term_count; t++) {
        const AliasSum sum = aliases_estimate_sum(pool, posterior, t);
        if (!sum.count || !sum.is_complete || fabs(sum.estimate.mean) <= quantile * sum.estimate.sd)
            continue;
        mark_term_factors(ranking, &model->terms[t], agreement_counts);
        for (size_t i = 0; i < sum.count; i++)
            mark_term_factors(ranking, &model->terms[sum.partners[i].term], agreement_counts);
    }
}

bool rank_best_combinations(Pool *pool, const EffectPosterior *posterior, RankingRequest request,
                            Monitor *monitor, OptimumRanking *ranking, Error *error)
{
    const LinearModel *model = posterior->model;
    RankingState state = {model, request.problem, .capacity = request.count,
                          .ranked = NEW(pool, RankedCombination, request.count)};
    double *mean = COPY(pool, double, posterior->mean, model->parameter_count);
    mean[0] = 0;
    cblas_dscal((int)model->parameter_count, request.minimise ? -1 : 1, mean, 1);
    index_terms(pool, &state);
    if (model_count_cells(model) <= MAX_ENUMERATED_CELLS) {
        list_cells(pool, &state);
        rank_all_cells(&state, mean);
    } else {
        rank_by_local_search(&state, mean, request.rng);
    }
    const RankingState drawn =
        request.aliases.count ? extend_ranking_state(pool, &state, request.aliases.extended_model)
                              : state;
    size_t agreement_counts[MAX_FACTORS] = {};
    const size_t draws =
        drawn.model->parameter_count > LARGE_MODEL_PARAMETERS ? DRAW_COUNT / 4 : DRAW_COUNT;
    for (size_t done = 0; state.count && done < draws; done += DRAW_BATCH_SIZE) {
        if (!monitor_report_progress(monitor, "drawing", (double)done / (double)draws, error))
            return false;
        count_optimal_draws(&drawn, posterior, mean, &request, state.is_inert, agreement_counts);
    }
    for (RankedCombination *entry = state.ranked; entry < state.ranked + state.count; entry++) {
        entry->probability /= (double)draws;
        entry->value = predict_response(model, posterior->mean, entry->run);
        for (size_t f = 0; f < model->factor_count; f++)
            entry->run[f] = state.is_inert[f] ? ANY_LEVEL : entry->run[f];
    }
    const bool additive = drawn.model->terms[drawn.model->term_count - 1].order < 2 &&
                          !request.problem->forbidden_count;
    *ranking = (OptimumRanking){state.count, draws, state.ranked,
                                .is_exact = additive || is_exhaustive(&state)};
    if (ranking->count)
        mark_undecided(pool, ranking, posterior, &request.aliases, agreement_counts);
    return true;
}
