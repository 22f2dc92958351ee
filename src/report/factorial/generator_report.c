#include "report/factorial/generator_report.h"

#include "report/factorial/runs.h"

#include <math.h>

constexpr size_t MAX_WORDS = 15;
constexpr size_t MAX_BLOCK_WORDS = 8;
constexpr size_t MAX_BRIEF_WORDS = 5;
constexpr size_t MAX_ALIAS_SET_MEMBERS = 8;
constexpr size_t MAX_SHOWN_ALIASES = 8;

void report_generator(Call *call, const Generator *generator)
{
    const size_t factor_count = generator->factor_count;
    const bool is_compact = is_runs_table_too_wide(call);
    const bool name_in_use = factor_find(call->study->factorial.factors, "H", nullptr) != NOT_FOUND;
    const char *name = name_in_use ? "generator" : "H";
    ResultTable *table =
        is_compact ? add_digits_table(call, name, 0) : add_runs_table(call, nullptr, name, "", 0);
    for (size_t i = 0; i < generator->row_count; i++) {
        cell_add_string(table,
                        generator->row_levels[i] == generator->row_levels[0] && i
                            ? ""
                            : pool_format(call->scratch, "GF(%d)", generator->row_levels[i]));
        if (is_compact)
            cell_add_digits(call->scratch, table, generator->cells + i * factor_count,
                            factor_count);
        for (size_t f = 0; !is_compact && f < factor_count; f++)
            cell_add_exact(table, generator->cells[i * factor_count + f]);
    }
    result_add_json(
        call->result, "generator",
        runs_to_json((Runs){generator->row_count, generator->cells},
                     &(LinearModel){.factor_count = factor_count, .run_size = factor_count}));
}

static bool has_single_letter_names(Factors factors)
{
    for (size_t f = 0; f < factors.count; f++)
        if (factors.items[f].name[1])
            return false;
    return true;
}

/* Appends `frequency` as ABC if all factor names are single letters, else A:B:C; entries above 1
 * become exponents. */
static void append_word(StringBuffer *text, Factors factors, const uint8_t *frequency)
{
    const bool letters = has_single_letter_names(factors);
    bool empty = true;
    for (size_t f = 0; f < factors.count; f++) {
        if (!frequency[f])
            continue;
        buffer_append_format(text, "%s%s", empty || letters ? "" : ":", factors.items[f].name);
        if (frequency[f] > 1)
            buffer_append_format(text, "^%d", frequency[f]);
        empty = false;
    }
    if (empty)
        buffer_append_format(text, "%s",
                             factor_find(factors, "I", nullptr) == NOT_FOUND ? "I" : "1");
}

/* Whether the product of a two-level word's columns, coded -1 and 1, is -1 in this run. */
static bool is_word_negative(Factors factors, const uint8_t *frequency, const uint8_t *run)
{
    bool negative = false;
    for (size_t f = 0; f < factors.count; f++) {
        if (frequency[f] && factors.items[f].level_count != 2)
            return false;
        negative ^= frequency[f] && !run[f];
    }
    return negative;
}

/* Formats "first = -AB = CD", with signs determined by `runs`. */
static const char *format_alias_chain(Pool *pool, Factors factors, const uint8_t *first,
                                      Frequencies others, Runs runs)
{
    StringBuffer text = {.pool = pool};
    append_word(&text, factors, first);
    for (size_t i = 0; i < others.count; i++) {
        const uint8_t *word = others.entries + i * factors.count;
        const bool opposite_sign = is_word_negative(factors, word, runs.levels) !=
                                   is_word_negative(factors, first, runs.levels);
        buffer_append_format(&text, " = %s", opposite_sign ? "-" : "");
        append_word(&text, factors, word);
    }
    return text.bytes;
}

const char *format_roman(Pool *pool, size_t number)
{
    static const char *const numerals[] = {"I", "II", "III", "IV", "V", "VI", "VII", "VIII"};
    return number <= COUNT_OF(numerals) ? numerals[number - 1] : pool_format(pool, "%zu", number);
}

static void report_word_lengths(Call *call, WordLengthPattern lengths, size_t factor_count)
{
    json_t *list = json_array();
    StringBuffer text = {.pool = call->scratch};
    for (size_t length = 1, shown = 0; length <= factor_count; length++) {
        const double count = lengths.counts[length];
        if (length >= 3)
            json_array_append_new(list, count < 0x1p53 ? json_integer((json_int_t)count)
                                                       : number_to_json(count));
        if (count > 0 && shown++ < 4)
            buffer_append_format(&text, "%s%.0f of length %zu", text.length ? ", " : "", count,
                                 length);
        else if (count > 0 && shown == 5)
            buffer_append_format(&text, " ...");
    }
    result_add_json(call->result, "word_lengths", list);
    if (text.length)
        result_add_string(call->result, nullptr, "words", text.bytes);
}

void report_defining_relation(Call *call, const Generator *generator, Runs runs, bool brief)
{
    Pool *pool = call->scratch;
    const Factors factors = call->study->factorial.factors;
    const WordLengthPattern lengths = generator_count_words(pool, generator);
    result_add_number(call->result, "resolution", nullptr,
                      lengths.resolution ? (double)lengths.resolution : NAN, nullptr);
    result_add_string(call->result, nullptr, "resolution",
                      lengths.resolution ? format_roman(pool, lengths.resolution) : "full");
    report_word_lengths(call, lengths, factors.count);
    if (!lengths.resolution)
        return;
    const uint8_t identity[MAX_FACTORS] = {};
    const Frequencies all = generator_list_words(pool, generator, MAX_WORDS);
    Frequencies words = all.count ? all : generator_list_basic_words(pool, generator);
    const char *relation =
        pool_format(pool, "%s%s", format_alias_chain(pool, factors, identity, words, runs),
                    all.count ? "" : ", and their products");
    result_add_string(call->result, "defining_relation", nullptr, relation);
    if (brief && !all.count && words.count > MAX_BRIEF_WORDS) {
        words.count = MAX_BRIEF_WORDS;
        relation = pool_format(pool, "%s ... (`show H`)",
                               format_alias_chain(pool, factors, identity, words, runs));
    }
    result_add_string(call->result, nullptr, "relation", relation);
}

static void report_block_words(Call *call, Frequencies words)
{
    const Factors factors = call->study->factorial.factors;
    StringBuffer text = {.pool = call->scratch};
    for (size_t i = 0; i < words.count && i < MAX_BLOCK_WORDS; i++) {
        buffer_append_format(&text, "%s", i ? ", " : "confounded with ");
        append_word(&text, factors, words.entries + i * factors.count);
    }
    if (words.count)
        result_add_string(call->result, "block_words", "blocks",
                          pool_format(call->scratch, "%s%s", text.bytes,
                                      words.count > MAX_BLOCK_WORDS ? " ..." : ""));
}

void report_alias_sets(Call *call, const Generator *generator, Runs runs, size_t order,
                       size_t max_rows)
{
    const FactorialStudy *study = &call->study->factorial;
    const AliasSet *sets;
    const size_t max_members =
        has_single_letter_names(study->factors) ? MAX_ALIAS_SET_MEMBERS : MAX_ALIAS_SET_MEMBERS / 2;
    const size_t count = generator_list_alias_sets(call->scratch, generator, study->layout, order,
                                                   max_members, &sets);
    if (!count && generator_list_basic_words(call->scratch, generator).count)
        result_add_note(call->result,
                        "No effect of the model is aliased with a term of up to %zu factor%s.",
                        order, get_plural_suffix(order));
    static const char *const columns[] = {"aliases"};
    ResultTable *table = result_add_table(call->result, "aliases", columns, count > 0, max_rows);
    for (const AliasSet *set = sets; set < sets + count; set++) {
        const uint8_t *first = set->members.entries;
        const Frequencies others = {set->members.count - 1, first + study->factors.count};
        const char *line = format_alias_chain(call->scratch, study->factors, first, others, runs);
        cell_add_string(table, set->omitted_count ? pool_format(call->scratch, "%s and %zu more",
                                                                line, set->omitted_count)
                                                  : line);
    }
}

void report_fraction_structure(Call *call, const OrthogonalDesign *design)
{
    if (design->generator) {
        report_generator(call, design->generator);
        report_defining_relation(call, design->generator, design->runs, true);
        report_block_words(call, design->block_words);
        report_alias_sets(call, design->generator, design->runs, 2, MAX_SHOWN_ALIASES);
        result_explain(call->result, "The runs are x = rH for every r. Frequencies a and a' are "
                                     "confounded just when Ha = Ha'.");
    } else {
        result_add_json(call->result, "generator", json_null());
        result_add_json(call->result, "resolution", json_null());
        result_add_json(call->result, "word_lengths", json_null());
    }
}

bool report_confounded(Call *call, const Generator *generator)
{
    const FactorialStudy *study = &call->study->factorial;
    const char **names = get_term_names(call->scratch, study->factors, study->layout);
    const ConfoundedPair *pairs = nullptr;
    const size_t count =
        generator ? generator_find_confounded(call->scratch, generator, study->layout, &pairs) : 0;
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_pack("[oo]", text_to_json(names[pairs[i].first]),
                                              text_to_json(names[pairs[i].second])));
    result_add_json(call->result, "confounded", list);
    result_add_bool(call->result, "orthogonal", !count);
    return !count;
}

void report_closed_form(Call *call, const FactorialProblem *problem, size_t run_count)
{
    Pool *pool = call->scratch;
    const LinearModel *model = problem->model;
    Matrix *precision = matrix_copy(pool, problem->precision);
    matrix_add(precision, (double)run_count / problem->noise, model_compute_moments(pool, model));
    if (!cholesky_factorize(precision))
        return;
    const Matrix *covariance = cholesky_invert(pool, precision);
    double *variances = NEW(pool, double, model->parameter_count);
    double *means = NEW(pool, double, model->term_count);
    for (size_t t = 0; t < model->term_count; t++)
        for (size_t j = model->term_offsets[t]; j < model->term_offsets[t + 1]; j++)
            means[t] +=
                (variances[j] = AT(covariance, j, j)) / (double)model_get_term_size(model, t);
    result_add_numbers(call->result, "posterior_variance", variances, model->parameter_count);
    static const char *const columns[] = {"terms", "posterior variance of u"};
    ResultTable *table = result_add_table(call->result, nullptr, columns, COUNT_OF(columns), 8);
    for (size_t from = 0, to; from < model->term_count; from = to + 1) {
        for (to = from; to + 1 < model->term_count && fabs(means[to + 1] / means[from] - 1) < 1e-9;)
            to++;
        cell_add_string(table,
                        format_term_range(pool, call->study->factorial.factors, model, from, to));
        cell_add_number(table, means[from]);
    }
    result_explain(call->result,
                   "The runs are orthogonal, Phi* Phi = N I, so X'X = N (M^-1)* M^-1 with N = %zu.",
                   run_count);
}

void report_optimality(Call *call, const OrthogonalDesign *design, bool is_fixed_size)
{
    static const char *const kinds[] = {"regular fraction", "product of regular fractions",
                                        "orthogonal array"};
    const char *kind = kinds[design->kind];
    result_add_string(call->result, "kind", nullptr, kind);
    result_add_bool(call->result, "smallest", design->is_smallest);
    result_add_bool(call->result, "least_aberration", design->has_min_aberration);
    const bool fraction =
        design->generator && generator_list_basic_words(call->scratch, design->generator).count;
    if (design->is_smallest)
        result_add_note(call->result, "No %s for these terms has fewer runs%s.", kind,
                        fraction && design->has_min_aberration ? ", or as few and less aberration"
                                                               : "");
    else if (!is_fixed_size)
        result_add_note(call->result, "This is the smallest %s found; minimality is not proved.",
                        kind);
    else if (fraction && design->has_min_aberration)
        result_add_note(call->result, "No %s of this size for these terms has less aberration.",
                        kind);
    if (fraction && !design->has_min_aberration)
        result_add_note(call->result, "Its aberration is not proved to be the least.");
}

void suggest_hadamard_design(Call *call, size_t run_count)
{
    const FactorialStudy *study = &call->study->factorial;
    const size_t min_runs = (study->layout->parameter_count + 3) / 4 * 4;
    OrthogonalDesign design;
    if (study->terms == TERMS_MAIN && !has_multilevel_factor(study->layout) &&
        min_runs < run_count &&
        orthogonal_find_design(call->scratch, study->layout,
                               (OrthogonalRequest){.run_count = min_runs}, call->monitor, &design,
                               nullptr))
        result_add_note(
            call->result,
            "`orthogonal runs=%zu` gives a smaller array that is not regular; it partly "
            "confounds each main effect with many interactions.",
            min_runs);
}
