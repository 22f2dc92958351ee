/* The orthogonal command: finds a design for the terms, or builds one from a given generator
 * matrix. */
#include "command/common/commands.h"
#include "command/factorial/design_options.h"
#include "factorial/design/classical.h"
#include "report/factorial/design_report.h"
#include "report/factorial/generator_report.h"
#include "report/factorial/runs.h"
#include "session/design_cycle.h"
#include "session/dispatch.h"
#include "study/factorial_generators.h"
#include "workflow/factorial/forbid.h"

#include <ctype.h>
#include <string.h>

static bool parse_generator_row(Call *call, const char *word, uint8_t *row)
{
    const Factors factors = call->study->factorial.factors;
    StringBuffer digits = {.pool = call->scratch};
    size_t count;
    char **entries = text_split(call->scratch, word, ",", &count);
    for (size_t i = 0; i < count; i++) {
        double entry;
        if (count > 1 && text_parse_number(entries[i], &entry) && entry >= 10 && entry < MAX_LEVELS)
            buffer_append_format(&digits, "%x", (unsigned)entry);
        else
            buffer_append_format(&digits, "%s", entries[i]);
    }
    return (digits.length == factors.count && run_decode_hex(factors, digits.bytes, row)) ||
           FAIL(call->error,
                "'%.60s' is not a row of H: it needs an entry for each of the %zu factors, from 0 "
                "to one less than its number of levels",
                word, factors.count);
}

static bool parse_generator(Call *call, const LinearModel *model, OrthogonalDesign *design)
{
    size_t count = call->word_count;
    const char *const *rows = call->words;
    const char *text = option_get_text(call, "H", "");
    const char *comma = strchr(text, ',');
    /* Commas separate entries if the first comes within one row's length; otherwise they separate
     * rows. */
    const bool entries = comma && comma - text < (ptrdiff_t)model->factor_count;
    if (!count)
        rows =
            (const char *const *)text_split(call->scratch, text, entries ? "/ ;" : ",/ ;", &count);
    uint8_t *cells = NEW(call->scratch, uint8_t, size_multiply(count, model->factor_count));
    for (size_t i = 0; i < count; i++)
        if (!parse_generator_row(call, rows[i], cells + i * model->factor_count))
            return false;
    const Generator *generator = generator_new(call->scratch, model, cells, count, call->error);
    if (generator)
        *design = (OrthogonalDesign){ORTHOGONAL_REGULAR, generator, "your generator matrix",
                                     .runs = generator_build_runs(call->scratch, generator)};
    return generator;
}

static bool parse_resolution(Call *call, size_t *resolution)
{
    const char *text = option_get_text(call, "resolution", nullptr);
    for (size_t number = 1; text && number <= MAX_FACTORS; number++)
        if (strcasecmp(text, format_roman(call->scratch, number)) == 0 ||
            strcmp(text, pool_format(call->scratch, "%zu", number)) == 0) {
            *resolution = number;
            return true;
        }
    return !text ||
           FAIL(call->error, "a resolution is a number such as 4 or IV, not '%.60s'", text);
}

/* An option is a generator equation if it names a factor and its value starts as a word does. */
static size_t find_generated_factor(const Call *call, const Argument *argument)
{
    const Factors factors = call->study->factorial.factors;
    const bool is_declared = command_find_option(call->command, argument->name) ||
                             settings_find(factorial_setting_table, argument->name, nullptr);
    return is_declared &&
                   (strcmp(argument->name, "H") != 0 || isdigit((unsigned char)*argument->value))
               ? NOT_FOUND
               : factor_find(factors, argument->name, nullptr);
}

typedef struct {
    const LinearModel *model; /* with continuous factors at two levels */
    size_t equation_count;
    GeneratorEquation *equations;
    bool has_user_generator;
    OrthogonalRequest request;
    size_t block_count, center_count;
} FractionOptions;

/* Moves the generator equations from the call's options to `options`. */
static bool extract_equations(Call *call, FractionOptions *options)
{
    Argument *others = NEW(call->scratch, Argument, call->option_count);
    size_t other_count = 0;
    options->equations = NEW(call->scratch, GeneratorEquation, call->option_count);
    for (const Argument *argument = call->options; argument < call->options + call->option_count;
         argument++) {
        const size_t factor = find_generated_factor(call, argument);
        if (factor != NOT_FOUND)
            options->equations[options->equation_count++] =
                (GeneratorEquation){factor, argument->value};
        else if (command_find_option(call->command, argument->name) ||
                 settings_find(factorial_setting_table, argument->name, nullptr))
            others[other_count++] = *argument;
        else
            return FAIL(call->error,
                        "'orthogonal' has no option '%.60s', and no factor has that name; it takes "
                        "runs, resolution, blocks, center, H, replace, or generators such as D=AB",
                        argument->name);
    }
    call->options = others;
    call->option_count = other_count;
    return true;
}

static bool read_fraction_options(Call *call, FractionOptions *options)
{
    *options = (FractionOptions){.request.run_count = option_get_count(call, "runs", 0),
                                 .block_count = option_get_count(call, "blocks", 0)};
    if (!require_factors(&call->study->factorial, call->error) ||
        !extract_equations(call, options) || !call_assign_settings(call) ||
        !read_center_option(call, &options->center_count))
        return false;
    const LinearModel *layout = call->study->factorial.layout;
    const bool has_rows = call->word_count || option_get_text(call, "H", nullptr);
    options->has_user_generator = has_rows || options->equation_count;
    if (has_rows && options->equation_count)
        return FAIL(call->error, "give generators or the rows of H, not both");
    if (options->has_user_generator &&
        (options->request.run_count || option_get_text(call, "resolution", nullptr) ||
         options->block_count > 1))
        return FAIL(call->error, "%s the design; leave out runs=, resolution= and blocks=",
                    has_rows ? "a given H determines" : "the generators determine");
    if (options->center_count && !layout->region)
        return FAIL(call->error,
                    "centre points need a continuous factor, such as `factors time:80..90`");
    return (options->model = model_convert_to_levels(call->scratch, layout, call->error)) &&
           parse_resolution(call, &options->request.min_resolution);
}

static bool find_fraction(Call *call, const FractionOptions *options, OrthogonalDesign *design)
{
    if (!options->has_user_generator)
        return orthogonal_find_blocked_design(call->scratch, options->model, options->request,
                                              options->block_count, call->monitor, design,
                                              call->error);
    if (!options->equation_count)
        return parse_generator(call, options->model, design);
    *design = (OrthogonalDesign){ORTHOGONAL_REGULAR, .origin = "your generators"};
    return build_generated_fraction(call->scratch, call->study->factorial.factors, options->model,
                                    options->equations, options->equation_count, &design->generator,
                                    &design->runs, call->error);
}

/* Moves `design` to another fraction of its family, to avoid forbidden runs or complement earlier
 * ones. *note says so, or is nullptr. The signs of generator equations are kept. */
static bool shift_fraction(Call *call, const FractionOptions *options, FactorialProblem problem,
                           OrthogonalDesign *design, const char **note)
{
    *note = nullptr;
    if (options->equation_count)
        return true;
    if (options->has_user_generator || problem.model->region)
        problem.observed = (Runs){};
    problem.model = options->model;
    problem.block_count = options->block_count;
    const bool has_forbidden = count_infeasible_runs(&problem, design->runs);
    const size_t width = options->model->factor_count;
    uint8_t shift[MAX_FACTORS];
    if (!orthogonal_reduce_aliasing(call->scratch, &problem, options->request.min_resolution,
                                    design, shift))
        return FAIL(call->error,
                    "this orthogonal design cannot avoid the forbidden combinations; "
                    "`design runs=%zu` finds the best runs that do",
                    design->runs.count);
    if (design->generator && memcmp(shift, (const uint8_t[MAX_FACTORS]){}, width) != 0)
        *note =
            pool_format(call->scratch, "To %s, the runs are x = rH + %s.",
                        has_forbidden ? "avoid what is forbidden" : "complement the earlier runs",
                        runs_encode_hex(call->scratch, (Runs){1, shift}, width));
    return true;
}

static bool run_orthogonal(Call *call)
{
    FractionOptions options;
    OrthogonalDesign design;
    if (!read_fraction_options(call, &options) || !find_fraction(call, &options, &design))
        return false;
    FactorialStudy archived = call->study->factorial;
    FactorialProblem problem;
    const size_t count = design.runs.count, block_count = MAX(options.block_count, 1);
    const bool replace = option_get_bool(call, "replace", false);
    const bool is_categorical = !archived.layout->region;
    const char *shift_note;
    if (!check_design_size(count + block_count * options.center_count, block_count, call->error) ||
        !factorial_archive_design(call->scratch, &archived, replace, call->error) ||
        !build_factorial_problem(call->scratch, call->workspace, &archived, options.block_count > 0,
                                 &problem, call->error) ||
        !shift_fraction(call, &options, problem, &design, &shift_note))
        return false;
    const Runs runs = convert_levels_to_settings(call->scratch, archived.layout, design.runs,
                                                 block_count, options.center_count);
    if (!check_constructed_runs(call, runs, "this fraction"))
        return false;
    result_add_heading(call->result, "%zu runs from %s%s", count, design.origin,
                       options.center_count ? pool_format(call->scratch, ", and %zu at the centre",
                                                          runs.count - count)
                                            : "");
    result_add_string(call->result, "origin", nullptr, design.origin);
    const bool orthogonal = report_confounded(call, design.generator);
    const FactorialDesign adopted = {
        {.kind = orthogonal ? DESIGN_ORTHOGONAL : DESIGN_MANUAL},
        runs,
        assign_consecutive_blocks(call->scratch, runs.count, options.block_count),
        .generator = is_categorical ? design.generator : nullptr};
    if (!commit_design(call, &adopted, adopted.provenance, replace, true))
        return false;
    if (shift_note)
        result_add_note(call->result, "%s", shift_note);
    report_runs(call, &adopted, MAX_SHOWN_RUNS);
    report_fraction_structure(call, &design);
    if (!options.has_user_generator) {
        report_optimality(call, &design, options.request.run_count > 0);
        if (!call->option_count && is_categorical)
            suggest_hadamard_design(call, count);
    }
    if (!orthogonal)
        result_warn(call->result, "This H is not orthogonal for the model's terms.");
    else if (is_categorical)
        report_closed_form(call, &problem, count);
    report_design_quality(call, &problem, &adopted, nullptr);
    result_add_hint(call->result, "Next: export design runs.csv, show aliases, or compare.");
    return true;
}

static const Option orthogonal_options[] = {
    {"runs", VALUE_COUNT, "exactly this many runs, not the fewest", nullptr},
    {"resolution", VALUE_TEXT, "at least this resolution, such as 4 or IV", nullptr},
    {"blocks", VALUE_COUNT, "in this many blocks, confounded with no term", nullptr},
    {"center", VALUE_NUMBER, "add this many centre runs to each block", nullptr},
    {"H", VALUE_TEXT, "your own rows, between commas", nullptr},
    REPLACE_OPTION,
    {},
};

const Command orthogonal_command = {
    .name = "orthogonal",
    .models = FOR_FACTORIAL,
    .topic = TOPIC_DESIGN,
    .syntax = {"[ROW...|FACTOR=WORD...]", 0, .max_count = MAX_FACTORS},
    .summary = "the smallest orthogonal design for the terms",
    .details =
        "Finds the generator matrix H with the fewest rows, and among those the least aberration; "
        "the runs are x = rH. Mixed levels get a product of such designs or an orthogonal array. "
        "Or give generators, as in D=AB E=-AC, or the rows of your own H, each a digit for each "
        "factor, to see what they confound. Continuous factors take their two limits.",
    .example = "model factorial; factors A:2 B:2 C:2 D:2; terms main A:B A:C A:D; orthogonal; "
               "orthogonal 0011 0101 1000; orthogonal D=BC",
    .options = orthogonal_options,
    .takes_settings = true,
    .any_options = true,
    .run = run_orthogonal,
};
