#include "command/factorial/design_options.h"

#include "base/text.h"
#include "factorial/design/classical.h"
#include "factorial/model/point_space.h"
#include "report/factorial/classical_report.h"
#include "session/design_cycle.h"
#include "workflow/factorial/design_context.h"
#include "workflow/factorial/forbid.h"

#include <math.h>

static bool parse_integer(const char *text, double min_value, size_t *value)
{
    double number;
    if (!text_parse_number(text, &number) || number != floor(number) || number < min_value ||
        number > MAX_DESIGN_RUNS)
        return false;
    *value = (size_t)number;
    return true;
}

bool read_block_option(Call *call, Pool *pool, BlockOption *blocks)
{
    *blocks = (BlockOption){};
    const char *text = option_get_text(call, "blocks", nullptr);
    if (!text)
        return true;
    size_t count, total = 0;
    char **words = text_split(call->scratch, text, ",", &count);
    size_t *sizes = NEW(pool, size_t, count);
    bool is_valid = count > 0;
    for (size_t b = 0; is_valid && b < count; b++) {
        is_valid = parse_integer(words[b], 1, &sizes[b]);
        total += sizes[b];
    }
    if (!is_valid)
        return FAIL(call->error,
                    "blocks= takes a number of blocks, or their sizes as in 6,6,4, each from 1 to "
                    "%d; not '%.60s'",
                    MAX_DESIGN_RUNS, text);
    *blocks = count == 1 ? (BlockOption){.count = total} : (BlockOption){count, sizes, total};
    return true;
}

bool read_center_option(Call *call, size_t *count)
{
    const char *text = option_get_text(call, "center", nullptr);
    return !text || parse_integer(text, 0, count) ||
           FAIL(call->error, "center= takes a number of runs from 0 to %d, not '%.60s'",
                MAX_DESIGN_RUNS, text);
}

static bool read_hard_factors(Call *call, Factors factors, FactorialProblem *problem)
{
    const char *text = option_get_text(call, "hard", nullptr);
    problem->plot_count = option_get_count(call, "plots", 0);
    if (!text != !problem->plot_count)
        return FAIL(call->error,
                    "a split plot needs both hard= and plots=, as in `design runs=20 "
                    "hard=%s plots=5`",
                    factors.items[0].name);
    if (text && problem->block_count)
        return FAIL(
            call->error,
            "hard= does not go with blocks=; whole plots in blocks can be given to `evaluate`");
    size_t count = 0;
    char **names = text ? text_split(call->scratch, text, ",", &count) : nullptr;
    for (size_t i = 0; i < count; i++) {
        const size_t f = factor_find(factors, names[i], call->error);
        if (f == NOT_FOUND)
            return false;
        problem->is_hard[f] = true;
    }
    return !text || count || FAIL(call->error, "hard= needs the name of a factor");
}

static bool are_sizes_default(BlockOption blocks)
{
    for (size_t b = 0, end = 0; b < blocks.count; b++) {
        end += blocks.sizes[b];
        if (end != ((b + 1) * blocks.run_count + blocks.count - 1) / blocks.count)
            return false;
    }
    return true;
}

bool read_design_structure(Call *call, const FactorialStudy *study, BlockOption blocks,
                           FactorialProblem *problem)
{
    problem->block_count = blocks.count;
    problem->block_sizes = blocks.sizes && !are_sizes_default(blocks) ? blocks.sizes : nullptr;
    problem->run_count = option_get_count(call, "runs", blocks.run_count);
    if (blocks.sizes && problem->run_count != blocks.run_count)
        return FAIL(call->error, "the sizes in blocks= sum to %zu, not to runs=%zu",
                    blocks.run_count, problem->run_count);
    if (!read_center_option(call, &problem->center_count) ||
        !read_hard_factors(call, study->factors, problem))
        return false;
    if (problem->run_count)
        return true;
    const size_t plot_count = problem->plot_count;
    const size_t count =
        get_default_run_count(call->scratch, study, MAX(blocks.count, plot_count)) +
        problem->center_count;
    problem->run_count = plot_count ? (count + plot_count - 1) / plot_count * plot_count : count;
    return true;
}

bool check_constructed_runs(Call *call, Runs runs, const char *design_name)
{
    const FactorialStudy *study = &call->study->factorial;
    const PointSpace *space = point_space_new(call->scratch, study->layout);
    for (size_t r = 0; r < runs.count; r++) {
        const uint8_t *run = model_get_run(study->layout, runs, r);
        double point[MAX_FACTORS];
        model_decode_run(study->layout, run, point);
        bool violates_constraint = false;
        for (size_t row = 0; row < space->coded.row_count; row++)
            violates_constraint |= space_compute_slack(space, row, point) < -1e-9;
        if (violates_constraint || count_forbidden_runs(study, (Runs){1, run}))
            return FAIL(call->error,
                        "%s needs the run %.400s, which %s; `design runs=%zu` finds the best runs "
                        "that are allowed",
                        design_name, format_run(call->scratch, study->factors, run),
                        violates_constraint ? "violates a constraint" : "is forbidden", runs.count);
    }
    return true;
}

static bool read_axial_distance(Call *call, ClassicalRequest *request)
{
    const char *text = option_get_text(call, "alpha", "face");
    request->axial_distance = strcasecmp(text, "rotatable") == 0 ? 0 : 1;
    return request->axial_distance == 0 || strcasecmp(text, "face") == 0 ||
           (text_parse_number(text, &request->axial_distance) && request->axial_distance >= 0.1 &&
            request->axial_distance <= 10) ||
           FAIL(call->error, "alpha= takes face, rotatable or a number from 0.1 to 10, not '%.60s'",
                text);
}

static bool read_classical_request(Call *call, ClassicalRequest *request)
{
    static const char *const search_only[] = {"replicates", "goal",  "seconds", "pause", "hard",
                                              "plots",      "power", "effect",  "sd"};
    for (size_t i = 0; i < COUNT_OF(search_only); i++)
        if (option_get_text(call, search_only[i], nullptr))
            return FAIL(call->error, "type= determines the runs; leave out %s=", search_only[i]);
    *request = (ClassicalRequest){(ClassicalKind)option_get_choice(call, "type", 0), SIZE_MAX,
                                  .run_count = option_get_count(call, "runs", 0)};
    BlockOption blocks;
    if (!read_block_option(call, call->scratch, &blocks) ||
        !read_center_option(call, &request->center_count) || !read_axial_distance(call, request))
        return false;
    request->is_blocked = blocks.count > 1;
    return !request->is_blocked ||
           (request->kind == CLASSICAL_CENTRAL_COMPOSITE && blocks.count == 2 && !blocks.sizes) ||
           FAIL(call->error, "type= takes only blocks=1, or blocks=2 for the cube and the axial "
                             "points of type=ccd; `design` without type= takes any blocks");
}

bool run_classical_design(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    ClassicalRequest request;
    ClassicalDesign classical;
    if (!require_factors(study, call->error) || !read_classical_request(call, &request) ||
        !build_classical_design(call->scratch, study->layout, request, &classical, call->error) ||
        !check_constructed_runs(call, classical.runs, classical.name))
        return false;
    FactorialDesign design = {
        {.kind = DESIGN_CLASSICAL}, classical.runs, .blocks = classical.blocks};
    if (!design.blocks && option_get_text(call, "blocks", nullptr))
        design.blocks = assign_consecutive_blocks(call->scratch, design.runs.count, 1);
    if (!commit_design(call, &design, design.provenance, option_get_bool(call, "replace", false),
                       true))
        return false;
    return report_classical_design(call, &design, &classical);
}
