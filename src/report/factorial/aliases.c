/* The table and the figure of the correlations between terms. */
#include "report/factorial/show_matrices.h"

#include "factorial/analysis/aliases.h"
#include "factorial/analysis/correlations.h"
#include "report/factorial/diagnostics.h"
#include "report/factorial/generator_report.h"
#include "workflow/factorial/design_context.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Above this, interactions outside the model are not added. */
constexpr size_t MAX_MAPPED_PARAMETERS = 400;
constexpr size_t MAX_LISTED_PAIRS = 10000;
constexpr size_t MAX_SHOWN_GROUPS = 24;
constexpr size_t MAX_PARTNER_BYTES = 32;

typedef struct {
    Observations sample;
    const char *source_name;
    /* the model's terms, plus all two-factor interactions if within the limit */
    const LinearModel *model;
    const char *const *names;
    bool *in_model;
    const Matrix *correlations;
} AliasMap;

static const LinearModel *extend_model_with_2fi(Call *call)
{
    const FactorialStudy *study = &call->study->factorial;
    const LinearModel *current = study->layout;
    const LinearModel *pairs =
        factors_build_model(call->scratch, study->factors, TERMS_2FI, nullptr, 0, call->error);
    if (!pairs || pairs->parameter_count > MAX_MAPPED_PARAMETERS)
        return current;
    const LinearModel *combined = model_extend_to_order(call->scratch, current, 2, nullptr);
    return combined ? combined : current;
}

static bool build_alias_map(Call *call, AliasMap *map)
{
    const FactorialStudy *study = &call->study->factorial;
    Pool *pool = call->scratch;
    if (!require_factors(study, call->error))
        return false;
    const Observations sample = collect_all_runs(pool, study, study->design);
    if (!sample.runs.count)
        return FAIL(call->error, "there are no runs yet; make a design, or load data");
    const LinearModel *model = extend_model_with_2fi(call);
    *map = (AliasMap){
        sample,
        sample.runs.count == study->data.runs.count ? "the data"
        : study->data.runs.count                    ? "the data and the runs to come"
                                                    : "the design",
        model,
        get_term_names(pool, study->factors, model),
        NEW(pool, bool, model->term_count),
        compute_term_correlations(pool, model, compute_information_matrix(pool, model, sample)),
    };
    for (size_t t = 0; t < model->term_count; t++)
        map->in_model[t] =
            model_find_term(study->layout, &model->terms[t]) < study->layout->term_count;
    return true;
}

typedef struct {
    size_t first, second;
    double correlation;
} CorrelatedPair;

static int compare_correlations(const void *left, const void *right)
{
    const CorrelatedPair *a = left, *b = right;
    if (a->correlation != b->correlation)
        return a->correlation < b->correlation ? 1 : -1;
    return a->first != b->first ? (a->first > b->first) - (a->first < b->first)
                                : (a->second > b->second) - (a->second < b->second);
}

/* Reports one row per term and distinct correlation. */
static void report_correlation_groups(Call *call, const AliasMap *map,
                                      const CorrelatedPair *correlated, size_t count)
{
    static const char *const columns[] = {"term", "correlation", "with"};
    ResultTable *table = result_add_table(call->result, nullptr, columns,
                                          count ? COUNT_OF(columns) : 0, MAX_SHOWN_GROUPS);
    for (const CorrelatedPair *first = correlated, *next = first; first < correlated + count;
         first = next) {
        StringBuffer partners = {.pool = call->scratch};
        size_t omitted = 0;
        for (; next < correlated + count && next->first == first->first &&
               next->correlation == first->correlation;
             next++) {
            const char *name = map->names[next->second];
            if (next > first && (omitted || partners.length + strlen(name) > MAX_PARTNER_BYTES))
                omitted++;
            else
                buffer_append_format(&partners, "%s%s", next > first ? ", " : "", name);
        }
        if (omitted)
            buffer_append_format(&partners, " and %zu more", omitted);
        cell_add_string(table, map->names[first->first]);
        cell_add_number(table, first->correlation);
        cell_add_string(table, partners.bytes);
    }
}

static void report_correlations(Call *call, const AliasMap *map)
{
    const size_t count = map->model->term_count;
    CorrelatedPair *correlated = NEW(call->scratch, CorrelatedPair, count * count / 2);
    size_t found = 0;
    for (size_t a = 0; a < count; a++)
        for (size_t b = a + 1; b < count; b++) {
            const double correlation =
                /* rounded so that ties compare equal */
                round(1e9 * AT(map->correlations, a, b)) / 1e9;
            if (correlation > 0 && (map->in_model[a] || map->in_model[b]))
                correlated[found++] = (CorrelatedPair){a, b, correlation};
        }
    qsort(correlated, found, sizeof *correlated, compare_correlations);
    found = MIN(found, MAX_LISTED_PAIRS);
    json_t *list = json_array();
    for (const CorrelatedPair *pair = correlated; pair < correlated + found; pair++)
        json_array_append_new(list,
                              json_pack("{so so sf}", "term", text_to_json(map->names[pair->first]),
                                        "with", text_to_json(map->names[pair->second]),
                                        "correlation", pair->correlation));
    result_add_json(call->result, "correlations", list);
    report_correlation_groups(call, map, correlated, found);
    result_add_note(call->result,
                    found ? "A correlation of 1 is confounding; the largest come first."
                          : "Every term of the model is orthogonal to all other terms.");
}

bool show_aliases(Call *call, size_t order)
{
    const FactorialStudy *study = &call->study->factorial;
    AliasMap map;
    if (!build_alias_map(call, &map))
        return false;
    result_add_heading(call->result, "Aliases in %s", map.source_name);
    if (order > 3)
        return FAIL(call->error, "order= is at most 3");
    const FactorialDesign *design = study->design;
    if (design && design->generator && map.sample.runs.count == design->runs.count) {
        report_defining_relation(call, design->generator, design->runs, true);
        report_alias_sets(call, design->generator, design->runs, order, 0);
    } else {
        report_correlations(call, &map);
    }
    const LeastSquares *fit =
        least_squares_fit(call->scratch, study->layout, map.sample, call->monitor, call->error);
    if (fit)
        report_all_inestimable(call, fit);
    result_explain(call->result, "The correlation of two terms is the largest, over the runs, "
                                 "between a contrast of one and a contrast of the other.");
    result_add_hint(call->result, "Next: plot aliases, or foldover.");
    return fit;
}

bool draw_aliases(Call *call, Figure *figure)
{
    constexpr int MAX_DRAWN_TERMS = 200;
    AliasMap map;
    if (!build_alias_map(call, &map))
        return false;
    const size_t terms = map.model->term_count, side = MIN(terms, MAX_DRAWN_TERMS);
    double *x = NEW(figure->pool, double, side * side), *y = NEW(figure->pool, double, side * side);
    double *z = NEW(figure->pool, double, side * side);
    for (size_t row = 0, i = 0; row < side; row++)
        for (size_t column = 0; column < side; column++, i++) {
            x[i] = (double)column;
            y[i] = (double)row;
            z[i] = AT(map.correlations, row, column);
        }
    figure->title = pool_format(figure->pool, "Aliases in %s%s", map.source_name,
                                side < terms ? ", among the first terms" : "");
    figure->caption = "Off the diagonal, 0 is orthogonal and 1 is confounded.";
    figure->x = (Axis){.category_count = side, .categories = map.names};
    figure->y = (Axis){.reversed = true, .category_count = side, .categories = map.names};
    figure->z = (Axis){"correlation", .from_zero = true};
    figure_add_layer(figure, (Layer){LAYER_HEAT, .count = side * side, .x = x, .y = y, .z = z});
    return true;
}
