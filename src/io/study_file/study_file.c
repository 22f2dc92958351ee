#include "io/study_file/study_file.h"

#include "io/file/file.h"
#include "io/study_file/json_codec.h"

#include <string.h>

constexpr int MAX_COMMANDS = 10000000;
constexpr int PREFIX_BYTES = 256;
constexpr int MEMORY_PER_BYTE = 4; /* typical Jansson memory use per input byte */

const char **study_get_commands(Pool *pool, const Study *study, size_t *count)
{
    *count = 0;
    for (const ScriptLine *line = study->script; line; line = line->previous)
        ++*count;
    const char **commands = NEW(pool, const char *, *count), **cursor = commands + *count;
    for (const ScriptLine *line = study->script; line; line = line->previous)
        *--cursor = line->command;
    return commands;
}

StringBuffer study_serialize(Pool *pool, const Study *study)
{
    size_t count;
    const char **commands = study_get_commands(pool, study, &count);
    json_t *root = json_object();
    json_set_field(root, "nextrun", text_to_json("study"));
    json_set_field(root, "format", json_encode_count(STUDY_FORMAT_VERSION));
    json_set_field(root, "seed", json_encode_count(study->seed));
    json_set_field(root, "first_seed", json_encode_count(study->initial_seed));
    json_set_field(root, "model", json_encode_choice(MODEL_NAMES, (int)study->model));
    json_set_field(root, "script", json_encode_texts(commands, count));
    json_set_field(root, "gp", gp_encode_study(&study->gp));
    json_set_field(root, "factorial", factorial_encode_study(&study->factorial));
    StringBuffer text = {.pool = pool};
    json_pretty_print(&text, root);
    json_decref(root);
    return text;
}

static const ScriptLine *decode_script(JsonCursor list)
{
    const size_t count = json_get_length(list, MAX_COMMANDS);
    ScriptLine *lines = NEW(list.decoder->pool, ScriptLine, count);
    for (size_t i = 0; i < count; i++) {
        lines[i] =
            (ScriptLine){json_decode_text(json_get_item(list, i)), i ? &lines[i - 1] : nullptr};
        if (strchr(lines[i].command, '\n'))
            json_set_error(json_get_item(list, i), "a command is one line");
    }
    return count ? &lines[count - 1] : nullptr;
}

static bool decode_study(Pool *pool, const json_t *json, Study *study, Error *error)
{
    const char *kind = json_string_value(json_object_get(json, "nextrun"));
    if (!kind || strcmp(kind, "study") != 0)
        return FAIL(error, "this JSON is not a study saved by nextrun");
    JsonDecoder decoder = {.pool = pool, .error = error};
    const JsonCursor root = {.decoder = &decoder, .json = json};
    const size_t format = decoder.format =
        json_decode_count(json_get_field(root, "format"), SIZE_MAX);
    if (format < 1 || format > STUDY_FORMAT_VERSION)
        return json_set_error(
            root, "the study has format %zu, and this version reads formats 1 to %d%s", format,
            STUDY_FORMAT_VERSION, format ? "; install a newer nextrun" : "");
    *study = study_create(json_decode_count(json_get_field(root, "seed"), MAX_SEED));
    study->initial_seed = json_decode_count(json_get_field(root, "first_seed"), MAX_SEED);
    study->model = (Model)json_decode_choice(json_get_field(root, "model"), MODEL_NAMES);
    study->script = decode_script(json_get_field(root, "script"));
    gp_decode_study(json_get_field(root, "gp"), &study->gp);
    factorial_decode_study(json_get_field(root, "factorial"), &study->factorial);
    return json_is_ok(root);
}

typedef struct {
    const char *start, *cursor, *end;
    Monitor *monitor;
    Error *error;
} JsonInput;

static size_t read_json_chunk(void *buffer, size_t capacity, void *context)
{
    JsonInput *input = context;
    const size_t size = MIN((size_t)(input->end - input->cursor), capacity);
    const double progress =
        (double)(input->cursor - input->start) / (double)(input->end - input->start + 1);
    if (!monitor_report_progress(input->monitor, "opening", progress, input->error))
        return (size_t)-1;
    memcpy(buffer, input->cursor, size);
    input->cursor += size;
    return size;
}

static json_t *parse_json(const char *bytes, size_t size, Monitor *monitor, Error *error)
{
    if (!check_available_memory(MEMORY_PER_BYTE * size, "reading it", error))
        return nullptr;
    JsonInput input = {bytes, size < 3 ? bytes : skip_byte_order_mark(bytes), bytes + size, monitor,
                       error};
    json_error_t json_error;
    json_t *json = json_load_callback(
        read_json_chunk, &input, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &json_error);
    if (!json && !monitor_is_cancelled(monitor))
        error_set(error, "the file is damaged or cut short at line %d: %s", json_error.line,
                  *json_error.text ? json_error.text : "out of memory");
    return json;
}

bool study_parse(Pool *pool, const char *bytes, size_t size, Study *study, Error *error)
{
    json_t *json = parse_json(bytes, size, nullptr, error);
    const bool ok = json && decode_study(pool, json, study, error);
    json_decref(json);
    return ok;
}

static bool has_study_prefix(const char *bytes)
{
    const char *start = skip_byte_order_mark(bytes);
    return start[strspn(start, " \t\r\n")] == '{';
}

bool study_read(Pool *pool, const char *path, Study *study, Monitor *monitor, Error *error)
{
    Pool *source = pool_new();
    size_t size;
    const char *bytes = file_read(source, path, MAX_STUDY_BYTES, &size, error);
    const bool has_prefix =
        bytes && (has_study_prefix(bytes) ||
                  FAIL(error, "%s is not a saved study; to read data, use load", path));
    json_t *json = has_prefix ? parse_json(bytes, size, monitor, error) : nullptr;
    pool_free(source);
    const bool ok = json && decode_study(pool, json, study, error);
    json_decref(json);
    if (has_prefix && !ok && !monitor_is_cancelled(monitor))
        error_add_prefix(error, "%s", path);
    return ok;
}

bool is_study_file(const char *path)
{
    SCOPED_POOL(pool);
    const char *bytes = is_nonempty_file(path)
                            ? file_read_prefix(pool, path, PREFIX_BYTES, nullptr, nullptr)
                            : nullptr;
    return bytes && has_study_prefix(bytes);
}
