#include "gp/design/local_search.h"

#include <math.h>
#include <string.h>

constexpr int MAX_PASSES = 8;
constexpr int MAX_RESTARTS = 24;
constexpr int MAX_SHIFT_LENGTH = 12; /* in visits */

GpLocalSearch local_search_new(Pool *pool, const GpProblem *problem, const gsl_rng *rng)
{
    GpLocalSearch search = {gp_chain_new(pool, problem, rng), gp_problem_estimate_costs(problem),
                            .allowed = NEW(pool, bool, problem->rules->grid.count)};
    search.objective = criterion_allocate_objective(pool, search.state.criterion_state,
                                                    problem->criterion, !problem->is_grouped);
    return search;
}

static ScheduleGroup *get_selected_group(const GpLocalSearch *search)
{
    return &search->state.batch.groups[search->group_index];
}

static double score_group(const GpLocalSearch *search, const ScheduleGroup *group)
{
    return objective_score_schedule(search->objective, group->grid_indices, group->visit_count);
}

static ScheduleGroup *select_group_in_class(GpLocalSearch *search, size_t group_index,
                                            size_t class_index)
{
    GpChainState *state = &search->state;
    search->group_index = group_index;
    search->saved_gain = state->gain;
    group_assign(&search->saved_group, get_selected_group(search));
    gp_chain_remove_group(state, group_index);
    get_selected_group(search)->class_index = class_index;
    criterion_build_objective(state->criterion_state, state->problem->criterion,
                              get_selected_group(search), search->objective);
    search->work += search->costs.select_group_ns;
    return get_selected_group(search);
}

ScheduleGroup *local_search_select_group(GpLocalSearch *search, size_t group_index)
{
    return select_group_in_class(search, group_index,
                                 search->state.batch.groups[group_index].class_index);
}

void local_search_release_group(GpLocalSearch *search)
{
    gp_chain_insert_group(&search->state, search->group_index);
}

const double *local_search_scan_visit(GpLocalSearch *search, size_t visit)
{
    GpChainState *state = &search->state;
    const ScheduleGroup *group = get_selected_group(search);
    schedules_mark_feasible_points(&state->problem->schedules[group->class_index], group, visit,
                                   search->allowed);
    search->allowed[group->grid_indices[visit]] = false;
    size_t count = 0;
    for (size_t t = 0; t < search->objective->point_count; t++)
        count += search->allowed[t] = search->allowed[t] && gp_chain_has_capacity(state, group, t);
    state->best.evaluations += count;
    search->work += search->costs.scan_ns;
    return objective_scan_visit(search->objective, group, visit);
}

static bool move_visits(GpLocalSearch *search, double tolerance)
{
    ScheduleGroup *group = get_selected_group(search);
    bool moved = false;
    for (size_t visit = 0; visit < group->visit_count; visit++) {
        const double *gains = local_search_scan_visit(search, visit);
        size_t best = group->grid_indices[visit];
        for (size_t t = 0; t < search->objective->point_count; t++)
            if (search->allowed[t] && gains[t] > gains[best] + tolerance)
                best = t;
        moved = moved || best != group->grid_indices[visit];
        group_move_visit(group, visit, best);
    }
    return moved;
}

static bool has_capacity(const GpLocalSearch *search, const ScheduleGroup *candidate)
{
    for (size_t i = 0; i < candidate->visit_count; i++)
        if (!gp_chain_has_capacity(&search->state, get_selected_group(search),
                                   candidate->grid_indices[i]))
            return false;
    return true;
}

/* If `candidate` is feasible and exceeds *score by `tolerance`, assigns it to the selected group
 * and updates *score. */
static bool accept_if_better(GpLocalSearch *search, const ScheduleGroup *candidate, double *score,
                             double tolerance)
{
    ScheduleGroup *group = get_selected_group(search);
    if (!schedules_is_feasible(&search->state.problem->schedules[group->class_index], candidate) ||
        !has_capacity(search, candidate))
        return false;
    const double candidate_score = score_group(search, candidate);
    search->state.best.evaluations++;
    search->work += search->costs.score_ns;
    if (!(candidate_score > *score + tolerance))
        return false;
    *score = candidate_score;
    memcpy(group->grid_indices, candidate->grid_indices,
           group->visit_count * sizeof *group->grid_indices);
    return true;
}

/* Tries shifting visits `first` .. `last` together by `step`; coupled visits cannot improve one at
 * a time. */
static bool shift_visit_range(GpLocalSearch *search, size_t first, size_t last, int step,
                              double *score, double tolerance)
{
    ScheduleGroup shifted;
    group_assign(&shifted, get_selected_group(search));
    for (size_t i = first; i <= last; i++)
        shifted.grid_indices[i] = (uint16_t)(shifted.grid_indices[i] + step);
    return accept_if_better(search, &shifted, score, tolerance);
}

static bool shift_visit_ranges(GpLocalSearch *search, double tolerance)
{
    const ScheduleGroup *group = get_selected_group(search);
    double score = score_group(search, group);
    const bool is_expensive =
        search->costs.score_ns * (double)group->visit_count > 20 * search->costs.scan_ns;
    const size_t max_length = is_expensive ? 2 : MAX_SHIFT_LENGTH;
    bool moved = false;
    for (size_t first = 0; group->visit_count <= 2 * MAX_SHIFT_LENGTH && first < group->visit_count;
         first++)
        for (size_t last = first + 1; last < group->visit_count && last < first + max_length;
             last++)
            for (int step = -1; step <= 1; step += 2)
                while (shift_visit_range(search, first, last, step, &score, tolerance))
                    moved = true;
    return moved;
}

static void run_coordinate_ascent(GpLocalSearch *search, double tolerance)
{
    for (size_t pass = 0; pass < MAX_PASSES && (move_visits(search, tolerance) ||
                                                shift_visit_ranges(search, tolerance));)
        pass++;
}

/* Restarts coordinate ascent from random schedules: on a fine grid, an ascent is cheap relative to
 * building the objective. */
static void run_random_restarts(GpLocalSearch *search, double tolerance)
{
    ScheduleGroup *group = get_selected_group(search), saved, start;
    const double ascent_cost = MAX_PASSES * (double)group->visit_count * search->costs.scan_ns;
    const size_t starts =
        (size_t)fmin(search->costs.objective_ns / (3 * ascent_cost), MAX_RESTARTS);
    for (size_t i = 0; i < starts; i++) {
        group_assign(&saved, group);
        group_assign(&start, group);
        schedules_sample(&search->state.problem->schedules[group->class_index], search->state.rng,
                         start.grid_indices);
        if (!has_capacity(search, &start))
            continue;
        group_assign(group, &start);
        run_coordinate_ascent(search, tolerance);
        if (!(score_group(search, group) > score_group(search, &saved) + tolerance))
            group_assign(group, &saved);
    }
}

/* Tries the previous group's schedule, which may be a better local optimum of a similar
 * objective. */
static bool try_previous_schedule(GpLocalSearch *search, double tolerance)
{
    const Batch batch = search->state.batch;
    const ScheduleGroup *group = get_selected_group(search);
    const ScheduleGroup *previous =
        &batch.groups[(search->group_index + batch.count - 1) % batch.count];
    double score = score_group(search, group);
    return previous->visit_count == group->visit_count &&
           accept_if_better(search, previous, &score, tolerance);
}

static void enumerate_schedules(GpLocalSearch *search, double tolerance)
{
    GpChainState *state = &search->state;
    ScheduleGroup *group = get_selected_group(search);
    for (size_t t = 0; t < search->objective->point_count; t++)
        search->allowed[t] = gp_chain_has_capacity(state, group, t);
    ScheduleEnumeration enumeration = {&state->problem->schedules[group->class_index],
                                       search->allowed,
                                       score_group(search, group),
                                       tolerance,
                                       group->grid_indices,
                                       0};
    uint16_t grid_indices[MAX_VISITS];
    objective_enumerate_schedules(search->objective, &enumeration, grid_indices, 0);
    state->best.evaluations += enumeration.evaluations;
    search->work += (double)enumeration.evaluations * search->costs.leaf_ns;
}

bool local_search_reassign_group(GpLocalSearch *search, size_t group_index, size_t arm,
                                 double max_work)
{
    GpChainState *state = &search->state;
    ScheduleGroup *group = select_group_in_class(search, group_index, arm);
    const double tolerance = get_gain_tolerance(state->gain);
    if (!search->objective->missingness &&
        state->problem->schedules[group->class_index].count * search->costs.leaf_ns <= max_work) {
        enumerate_schedules(search, tolerance);
    } else {
        run_coordinate_ascent(search, tolerance);
        run_random_restarts(search, tolerance);
        if (try_previous_schedule(search, tolerance))
            run_coordinate_ascent(search, tolerance);
    }
    local_search_release_group(search);
    if (state->gain > search->saved_gain + tolerance)
        return true;
    if (arm == search->saved_group.class_index && state->gain >= search->saved_gain - tolerance)
        return false;
    /* `arm` is no better or, with dropout, the group objective only approximates the batch
     * criterion: revert. */
    gp_chain_remove_group(state, group_index);
    group_assign(group, &search->saved_group);
    gp_chain_insert_group(state, group_index);
    return false;
}

/* A row's groups change together, which no ScheduleObjective describes, so each candidate is scored
 * by applying it. */
static bool try_row_schedule(GpLocalSearch *search, size_t group_index,
                             const ScheduleGroup *candidate)
{
    GpMove move;
    return gp_move_set_schedule(&search->state, group_index, candidate, &move) &&
           local_search_try_move(search, &move, 0, nullptr);
}

static bool optimize_row_schedule(GpLocalSearch *search, size_t group_index, double max_work)
{
    const ScheduleGroup *group = &search->state.batch.groups[group_index];
    const ScheduleSpace *schedules = &search->state.problem->schedules[SUBJECT_CLASS_NEW];
    const size_t points = schedules->rules->grid.count;
    ScheduleGroup candidate;
    group_assign(&candidate, group);
    bool improved = false;
    if (schedules->count <=
        fmax(max_work / search->costs.joint_move_ns, (double)(group->visit_count * points))) {
        for (size_t rank = 0; rank < (size_t)schedules->count; rank++) {
            schedules_unrank(schedules, (double)rank, candidate.grid_indices);
            improved |= try_row_schedule(search, group_index, &candidate);
        }
        return improved;
    }
    for (size_t visit = 0; visit < group->visit_count; visit++) {
        ScheduleGroup start;
        group_assign(&start, group);
        for (size_t t = 0; t < points; t++)
            if (!group_has_point(&start, t)) {
                group_assign(&candidate, &start);
                group_move_visit(&candidate, visit, t);
                improved |= try_row_schedule(search, group_index, &candidate);
            }
    }
    return improved;
}

/* Transfers subjects of `group_index` to the other arms of its row and to its arm in other rows, in
 * steps that double while the gain increases. */
static bool optimize_group_size(GpLocalSearch *search, size_t group_index)
{
    const GpProblem *problem = search->state.problem;
    const size_t length = problem->row_length;
    bool improved = false;
    GpMove move;
    for (size_t g = 0; g < problem->new_group_count; g++) {
        if ((g / length == group_index / length) == (g % length == group_index % length))
            continue;
        for (size_t step = 1; step;) {
            const bool is_better =
                gp_move_transfer_subjects(&search->state, group_index, g, step, &move) &&
                local_search_try_move(search, &move, 0, nullptr);
            step = is_better ? 2 * step : step / 2;
            improved |= is_better;
        }
    }
    return improved;
}

bool local_search_optimize_group(GpLocalSearch *search, size_t group_index, double max_work)
{
    const GpProblem *problem = search->state.problem;
    if (!gp_problem_is_in_row(problem, group_index))
        return local_search_reassign_group(
            search, group_index, search->state.batch.groups[group_index].class_index, max_work);
    const bool improved = group_index % problem->row_length == 0 &&
                          optimize_row_schedule(search, group_index, max_work);
    return optimize_group_size(search, group_index) || improved;
}

bool local_search_try_move(GpLocalSearch *search, GpMove *move, double temperature,
                           Proposal *proposal)
{
    GpChainState *state = &search->state;
    const double previous_gain = state->gain;
    gp_chain_apply_move(state, move);
    search->work += search->costs.joint_move_ns;
    const double change = state->gain - previous_gain;
    const bool accepted = temperature > 0
                              ? apply_metropolis_rule(proposal, state->rng, change, temperature)
                              : change > get_gain_tolerance(previous_gain);
    if (!accepted)
        gp_chain_undo_move(state, move, previous_gain);
    return accepted;
}
