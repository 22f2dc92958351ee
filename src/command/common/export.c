/* The export script and export report commands. */
#include "command/common/commands.h"
#include "io/study_file/study_file.h"
#include "session/html_report.h"
#include "session/input.h"
#include "session/model_ops.h"
#include "session/output.h"
#include "session/parse.h"

#include <inttypes.h>
#include <string.h>

/* Extracts the input path and checksum from a recorded `command`. Returns false if it reads no
 * file. */
static bool get_recorded_input(Pool *pool, const char *command, const char **path,
                               const char **checksum)
{
    Statement statement;
    if (!strstr(command, "checksum=") || !parse_statement(pool, &command, &statement, nullptr))
        return false;
    *path = statement.word_count > 1 ? statement.words[statement.word_count - 1] : nullptr;
    *checksum = nullptr;
    for (size_t i = 0; i < statement.option_count; i++)
        if (strcmp(statement.options[i].name, "checksum") == 0)
            *checksum = statement.options[i].value;
        else if (!*path)
            *path = statement.options[i].value; /* as in prior covariance=FILE */
    return *path && *checksum;
}

static bool is_file_unchanged(const char *path, const char *checksum)
{
    SCOPED_POOL(pool);
    size_t size;
    const char *bytes =
        is_nonempty_file(path) ? file_read(pool, path, MAX_TABLE_BYTES, &size, nullptr) : nullptr;
    return bytes &&
           strcmp(format_checksum(pool, table_compute_checksum(bytes, size)), checksum) == 0;
}

static void report_inputs(Call *call, const char *const *commands, size_t count)
{
    StringBuffer paths = {.pool = call->scratch};
    json_t *inputs = json_array();
    for (size_t i = 0; i < count; i++) {
        const char *path, *checksum;
        if (!get_recorded_input(call->scratch, commands[i], &path, &checksum))
            continue;
        json_array_append_new(inputs, text_to_json(path));
        buffer_append_item(&paths, ", ", path);
        if (!is_file_unchanged(expand_home_path(call->scratch, path), checksum))
            result_warn(call->result,
                        "%s is gone or has changed since it was read, and the script "
                        "will stop there until it is put back. `save FILE` needs no other file.",
                        path);
    }
    result_add_json(call->result, "inputs", inputs);
    if (paths.length)
        result_add_note(call->result, "Keep the files that it reads with it: %s.", paths.bytes);
}

static bool run_export_script(Call *call)
{
    const char *path = call->words[0];
    size_t count;
    const char **commands = study_get_commands(call->scratch, call->study, &count);
    StringBuffer script = {.pool = call->scratch};
    buffer_append_format(&script,
                         "# Makes the study again in a new session: nextrun -f THIS-FILE\n");
    buffer_append_format(&script, "seed %" PRIu64 "\n", call->study->initial_seed);
    for (size_t i = 0; i < count; i++)
        buffer_append_format(&script, "%s\n", commands[i]);
    append_checksum_comment(&script, "# ", "");
    if (!call_write_file(call, path, OUTPUT_CHECKSUMMED, script.bytes, script.length))
        return false;
    result_add_string(call->result, "file", nullptr, path);
    result_add_count(call->result, "commands", nullptr, count);
    result_add_note(call->result, "Wrote %zu command%s to %s.", count, get_plural_suffix(count),
                    path);
    report_inputs(call, commands, count);
    result_add_hint(call->result, "'nextrun -i -f %s' runs them.", path);
    return true;
}

const Command export_script_command = {
    .name = "export script",
    .models = FOR_BOTH,
    .topic = TOPIC_STUDY,
    .syntax = {"FILE", 1, 1, .kind = VALUE_FILE},
    .summary = "write the commands that reproduce the study",
    .details = "The script holds the seed and every command that changed the study, without those "
               "that failed or were undone. A file that it reads is named with its checksum, so "
               "the script stops if the file has changed.",
    .example = "load chickweight; set kernel=se; export script study.nr",
    .options = output_options,
    .run = run_export_script,
};

static bool run_export_report(Call *call)
{
    const Study *study = call->study;
    const char *path = call->words[0];
    if (!model_ops[study->model].get_contents(study).is_reportable)
        return FAIL(call->error, "there is nothing to report yet; load data or make a design");
    const bool with_individuals = option_get_bool(call, "individuals", false);
    size_t plot_count;
    const StringBuffer page = build_html_report(call, with_individuals, &plot_count);
    if (!monitor_report_progress(call->monitor, "writing the report", 1, call->error) ||
        !call_write_file(call, path, OUTPUT_CHECKSUMMED, page.bytes, page.length))
        return false;
    result_add_string(call->result, "file", nullptr, path);
    result_add_count(call->result, "plots", nullptr, plot_count);
    result_add_note(call->result, "Wrote %s: one page with %zu plot%s and a methods paragraph.",
                    path, plot_count, get_plural_suffix(plot_count));
    result_add_bool(call->result, "individuals", with_individuals);
    if (with_individuals)
        result_add_note(call->result, "It holds subject ids and individual measurements.");
    result_add_hint(call->result, "Open it in a browser; print it from there for a PDF.");
    return true;
}

const Command export_report_command = {
    .name = "export report",
    .models = FOR_BOTH,
    .topic = TOPIC_STUDY,
    .syntax = {"FILE", 1, 1, .kind = VALUE_FILE},
    .summary = "write an HTML page to attach to a protocol",
    .details =
        "One self-contained page on the current model: the data, the fit, the design, "
        "plots, a methods paragraph and the commands that made the study. It is made to be passed "
        "on, so it holds no subject ids or individual measurements unless individuals=yes.",
    .example = "load theoph; design subjects=3 visits=3; export report study.html",
    .options = (const Option[]){{"individuals", VALUE_BOOL,
                                 "include subject ids and individual measurements", nullptr},
                                {}},
    .shared_options = output_options,
    .run = run_export_report,
};
