#include "session/html_report.h"

#include "io/import/catalogue.h"
#include "io/study_file/study_file.h"
#include "plot/gnuplot.h"
#include "report/common/render.h"
#include "report/gp/data.h"
#include "session/model_ops.h"
#include "session/output.h"
#include "session/redaction.h"
#include "study/factorial_responses.h"
#include "study/gp_pending.h"
#include "workflow/factorial/optimisation.h"
#include "workflow/gp/arms.h"

#include <gsl/gsl_statistics_double.h>
#include <string.h>

constexpr int MAX_SECTION_COMMANDS = 6;
constexpr int MAX_SHOWN_COMMAND_LENGTH = 300;

/* A mean over fewer subjects or runs than this is close to an individual's values. */
static constexpr size_t MIN_AGGREGATE_COUNT = 5;

typedef enum {
    NEEDS_NOTHING,
    NEEDS_DATA,
    NEEDS_DESIGN,
    NEEDS_POWER,
    NEEDS_ARM_DATA,
    NEEDS_SURFACE, /* data, and a region or a goal */
} SectionRequirement;

/* A report section, made of the output of `commands`. It is omitted unless `requirement` is met. */
typedef struct {
    const char *title;
    SectionRequirement requirement;
    const char *commands[MAX_SECTION_COMMANDS];
} ReportSection;

static const ReportSection *const sections[MODEL_COUNT] = {
    [MODEL_GP] =
        (const ReportSection[]){
            {"Overview", NEEDS_NOTHING, {"show"}},
            {"Data", NEEDS_DATA, {"show stages", "plot trajectories"}},
            {"Model", NEEDS_NOTHING, {"fit", "plot covariance"}},
            {"Estimates", NEEDS_ARM_DATA, {"estimate", "plot difference"}},
            {"Design", NEEDS_DESIGN, {"show design", "plot design", "plot variance"}},
            {"Sample-size justification", NEEDS_POWER, {"show power", "plot power"}},
            {},
        },
    [MODEL_FACTORIAL] =
        (const ReportSection[]){
            {"Overview", NEEDS_NOTHING, {"show"}},
            {"Data", NEEDS_DATA, {"show stages"}},
            {"Model", NEEDS_NOTHING, {"factors", "show prior"}},
            {"Analysis", NEEDS_DATA, {"fit", "plot effects", "plot halfnormal", "plot residuals"}},
            {"Optimum", NEEDS_SURFACE, {"best", "plot contour", "plot profile"}},
            {"Design", NEEDS_DESIGN, {"show design", "plot design", "plot variance"}},
            {},
        },
};

static const char page_start[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n<style>\n"
    "body { font: 16px/1.5 system-ui, sans-serif; max-width: 52em; margin: 2em auto; "
    "padding: 0 1em; color: #222; background: #fff }\n"
    "h2 { border-bottom: 1px solid #ccc; margin-top: 1.8em }\n"
    "h2, h3 { break-after: avoid }\ntable { break-inside: avoid }\n"
    "table { border-collapse: collapse; margin: 1em 0 }\n"
    "th, td { padding: .15em .7em; text-align: left; border-bottom: 1px solid #e4e4e4 }\n"
    ".n { text-align: right; font-variant-numeric: tabular-nums }\n"
    "dl { display: grid; grid-template-columns: max-content auto; gap: .1em 1.5em }\n"
    "dt, figcaption { color: #555 }\ndd { margin: 0 }\n"
    "figure { margin: 1.5em 0; break-inside: avoid }\nimg { max-width: 100% }\n"
    "pre { white-space: pre-wrap; overflow-wrap: anywhere; background: #f5f5f5; padding: .7em }\n"
    ".warning { border-left: 4px solid #d55e00; padding-left: .7em }\n"
    "</style>\n";

typedef struct {
    Call *call;
    const Redactor *redactor; /* nullptr with individuals=yes */
    ModelContents contents;
    StringBuffer page;
    size_t plot_count;
    bool has_plot_failed;
} HtmlReport;

static void add_plot(HtmlReport *report, const Figure *figure)
{
    Call *call = report->call;
    StringBuffer svg = {.pool = call->scratch};
    Error cause;
    if (report->has_plot_failed)
        return;
    Figure uncaptioned = *figure;
    uncaptioned.caption = nullptr; /* the caption is rendered as HTML below the image */
    if (gnuplot_render_image(&uncaptioned, (ImageOptions){.format = IMAGE_SVG}, call->monitor, &svg,
                             &cause)) {
        html_add_figure(&report->page, buffer_get_string(&svg), figure->title, figure->caption);
        report->plot_count++;
    } else {
        result_warn(call->result, "The report lacks plots: %s.", cause.message);
        report->has_plot_failed = true;
    }
}

/* `plot trajectories` draws the population mean, and nothing else, in colour 0. */
static void keep_population_mean(Figure *figure)
{
    size_t count = 0;
    for (size_t i = 0; i < figure->layer_count; i++)
        if (figure->layers[i].colour == 0 && figure->layers[i].kind != LAYER_POINTS)
            figure->layers[count++] = figure->layers[i];
    figure->layer_count = count;
    figure->title = pool_format(figure->pool, "The population mean of %s", figure->y.label);
    figure->caption = "The estimated mean curve, with its 95% band.";
}

/* With arms it draws their means, over a faint band of the subjects' curves. */
static void keep_arm_means(Figure *figure)
{
    size_t count = 0;
    for (size_t i = 0; i < figure->layer_count; i++)
        if (figure->layers[i].colour != COLOUR_FAINT)
            figure->layers[count++] = figure->layers[i];
    figure->layer_count = count;
}

/* Returns false if the whole figure is withheld. */
static bool redact_figure(const HtmlReport *report, const char *command, Figure *figure)
{
    const GpStudy *gp = &report->call->study->gp;
    if (strcmp(command, "plot trajectories") == 0 && gp->arms.count) {
        keep_arm_means(figure);
        return gp_get_min_arm_size(gp, false) >= MIN_AGGREGATE_COUNT;
    }
    if (strcmp(command, "plot trajectories") == 0) {
        keep_population_mean(figure);
        return report->contents.individual_count >= MIN_AGGREGATE_COUNT;
    }
    if (report->call->study->model == MODEL_GP &&
        figure->y.categories) { /* a row for each subject */
        const char **numbers = NEW(figure->pool, const char *, figure->y.category_count);
        for (size_t i = 0; i < figure->y.category_count; i++)
            numbers[i] = pool_format(figure->pool, "%zu", i + 1);
        figure->y.categories = numbers;
        figure->y.label = "position in the batch";
    }
    return strcmp(command, "plot residuals") != 0; /* fitted value + residual = measurement */
}

/* Runs `command` on a copy of the call, so that the report cannot edit the study. */
static void add_command_output(HtmlReport *report, const char *command)
{
    Call isolated = *report->call;
    isolated.study_pool = isolated.scratch;
    Figure figure = {};
    const bool is_plot = strncmp(command, "plot", strlen("plot")) == 0;
    const Result *result = call_run_nested(&isolated, command, &figure);
    const Redactor *redactor = report->redactor;
    if (is_plot) {
        if (result && (!redactor || redact_figure(report, command, &figure)))
            add_plot(report, &figure);
    } else if (result) {
        html_add_result(&report->page, redactor ? redact_result(redactor, result) : result);
    } else {
        /* An error message may quote a measurement in any form. */
        html_add_element(
            &report->page, "p class=warning",
            redactor
                ? pool_format(isolated.scratch, "Not available: `%s` fails for this study.",
                              command)
                : pool_format(isolated.scratch, "Not available: %s.", isolated.error->message));
    }
}

/* Replaces the table of `show design`, which has the ids. */
static void add_schedule_counts(StringBuffer *page, const GpStudy *study)
{
    Result *result = result_create(page->pool);
    const char *const columns[] = {"subjects",
                                   pool_format(page->pool, "visits (%s)", study->source.time_name)};
    ResultTable *table = result_add_table(result, nullptr, columns, COUNT_OF(columns), 0);
    for (size_t i = 0, count; i < study->design->subject_count; i += count) {
        count = count_same_schedules(study->design, i);
        cell_add_exact(table, (double)count);
        cell_add_string(table, format_schedule(page->pool, study->design, i, ", "));
    }
    html_add_result(page, result);
}

static void add_value_summary(HtmlReport *report, const char *name)
{
    const double *values = report->contents.values;
    const size_t count = report->contents.observation_count;
    StringBuffer sentence = {.pool = report->page.pool};
    if (!count || (report->redactor && report->contents.individual_count < MIN_AGGREGATE_COUNT))
        return;
    buffer_append_format(&sentence, "The %zu value%s of %s: mean %s, sd %s", count,
                         get_plural_suffix(count), name,
                         format_number_brief(gsl_stats_mean(values, 1, count)).text,
                         format_number_brief(gsl_stats_sd(values, 1, count)).text);
    if (!report->redactor)
        buffer_append_format(&sentence, ", from %s to %s",
                             format_number_exact(gsl_stats_min(values, 1, count)).text,
                             format_number_exact(gsl_stats_max(values, 1, count)).text);
    buffer_append_format(&sentence, ".");
    html_add_element(&report->page, "p", sentence.bytes);
}

static void add_data_summary(HtmlReport *report, const char *response_name)
{
    const Study *study = report->call->study;
    StringBuffer *page = &report->page;
    const char *name = report->contents.source_name;
    const DataSet *set = name ? catalogue_find(page->pool, study->model, name) : nullptr;
    if (set)
        html_add_element(page, "p", catalogue_format_credit(page->pool, set));
    if (study->model == MODEL_GP)
        html_add_element(
            page, "p",
            pool_format(page->pool, "In all: %s.",
                        format_curves_summary(page->pool, study->gp.data, &study->gp.source)));
    add_value_summary(report, response_name);
}

static void add_commands(HtmlReport *report)
{
    StringBuffer *page = &report->page;
    size_t count;
    const char **commands = study_get_commands(page->pool, report->call->study, &count);
    StringBuffer list = {.pool = page->pool};
    for (size_t i = 0; i < count; i++) {
        const char *command =
            report->redactor ? redact_command(report->redactor, commands[i]) : commands[i];
        const size_t shown_length = text_count_fitting_bytes(command, MAX_SHOWN_COMMAND_LENGTH);
        buffer_append_format(&list, "%.*s%s\n", (int)shown_length, command,
                             command[shown_length] ? " ..." : "");
    }
    html_add_element(page, "h2", "Commands");
    html_add_element(page, "pre", buffer_get_string(&list));
    if (report->redactor)
        html_add_element(page, "p",
                         "Subject ids and individual measurements are withheld from this report.");
}

static void add_other_responses(HtmlReport *report)
{
    const FactorialStudy *study = &report->call->study->factorial;
    Pool *pool = report->page.pool;
    for (size_t k = 0; k < study->response_count; k++) {
        const Response response = factorial_get_response(study, k);
        if (k != study->current_response && response.data.runs.count)
            add_command_output(
                report, pool_format(pool, "fit response=%s", command_quote(pool, response.name)));
    }
}

StringBuffer build_html_report(Call *call, bool with_individuals, size_t *plot_count)
{
    const Study *study = call->study;
    const ModelOps *ops = &model_ops[study->model];
    const Redactor redactor = create_redactor(call->scratch, study);
    HtmlReport report = {call, with_individuals ? nullptr : &redactor, ops->get_contents(study),
                         .page.pool = call->scratch};
    StringBuffer *page = &report.page;
    const char *response_name = ops->get_response_name(page->pool, study);
    const char *title =
        pool_format(page->pool, "Design of a %s: %s", ops->study_kind, response_name);
    buffer_append_format(page, "%s", page_start);
    html_add_element(page, "title", title);
    buffer_append_format(page, "</head>\n<body>\n");
    html_add_element(page, "h1", title);
    for (const ReportSection *section = sections[study->model]; section->title; section++) {
        if ((section->requirement == NEEDS_DATA && !report.contents.observation_count) ||
            (section->requirement == NEEDS_DESIGN && !report.contents.has_design) ||
            (section->requirement == NEEDS_SURFACE &&
             !(report.contents.observation_count &&
               (study->factorial.layout->region || has_goals(call)))) ||
            (section->requirement == NEEDS_ARM_DATA &&
             gp_get_min_arm_size(&study->gp, true) <
                 (with_individuals ? 1 : MIN_AGGREGATE_COUNT)) ||
            (section->requirement == NEEDS_POWER && !study->gp.power_request))
            continue;
        html_add_element(page, "h2", section->title);
        if (strcmp(section->title, "Data") == 0)
            add_data_summary(&report, response_name);
        if (study->model == MODEL_GP && section->requirement == NEEDS_DESIGN && !with_individuals)
            add_schedule_counts(page, &study->gp);
        for (size_t i = 0; i < MAX_SECTION_COMMANDS && section->commands[i]; i++)
            if (!monitor_is_cancelled(call->monitor))
                add_command_output(&report, section->commands[i]);
        if (strcmp(section->title, "Analysis") == 0)
            add_other_responses(&report);
    }
    html_add_element(page, "h2", "Methods");
    html_add_element(page, "p", ops->format_methods(page->pool, study));
    add_commands(&report);
    buffer_append_format(page, "</body>\n</html>\n");
    append_checksum_comment(page, "<!-- ", " -->");
    *plot_count = report.plot_count;
    return report.page;
}
