/* The save, open and recover commands. */
#include "command/common/commands.h"
#include "io/study_file/study_file.h"
#include "session/model_ops.h"
#include "session/output.h"
#include "session/storage.h"

#include <math.h>
#include <string.h>

static bool run_save(Call *call)
{
    const char *path = call->word_count ? call->words[0] : storage_get_path(call->session);
    if (!path)
        return FAIL(call->error, "name the file, as in `save study.json`");
    FileVersion version;
    const StringBuffer text = study_serialize(call->scratch, call->study);
    if (!call_replace_file(call, path, OUTPUT_STUDY, text.bytes, text.length, &version))
        return false;
    storage_record_save(call->session, path, version);
    result_add_string(call->result, "file", nullptr, path);
    result_add_note(call->result, "Saved %s: %s.", path,
                    format_study_summary(call->scratch, call->study));
    result_add_hint(call->result, "`open %s` brings it back, on any machine.",
                    command_quote(call->scratch, path));
    return true;
}

const Command save_command = {
    .name = "save",
    .models = FOR_BOTH,
    .topic = TOPIC_STUDY,
    .syntax = {"[FILE]", 0, 1, .kind = VALUE_FILE},
    .summary = "keep the whole study in one file",
    .details =
        "The file is JSON, and holds the data, settings, designs, stages and seed of both models. "
        "It is replaced in one step, so a crash or a full disk leaves the old one whole. Without a "
        "name, it is the file last saved or opened. A file that holds anything else, or "
        "observations that this study lacks, is replaced only after asking, or with overwrite=yes.",
    .example = "load chickweight; save study.json",
    .options = output_options,
    .run = run_save,
};

/* Replaces the session's study with the one in `path`. */
static bool open_study(Call *call, const char *path, const char *verb)
{
    Study study;
    if (!study_read(call->study_pool, path, &study, call->monitor, call->error))
        return false;
    *call_edit_study(call) = study;
    call->script_line = nullptr;
    result_add_note(call->result, "%s: %s.", verb, format_study_summary(call->scratch, &study));
    result_add_string(call->result, "model", nullptr, model_ops[study.model].name);
    if (study.model == MODEL_GP)
        result_add_count(call->result, "subjects", nullptr, study.gp.data->subject_count);
    result_add_count(call->result, "observations", nullptr,
                     model_ops[study.model].get_contents(&study).observation_count);
    return true;
}

static bool run_open(Call *call)
{
    const char *path = call->words[0];
    const FileVersion version =
        get_file_version(path); /* first, in case it is replaced meanwhile */
    if (!open_study(call, path, pool_format(call->scratch, "Opened %s", path)))
        return false;
    storage_record_open(call->session, path, version);
    result_add_string(call->result, "file", nullptr, path);
    result_add_hint(call->result, "`show` says where it stands.");
    return true;
}

const Command open_command = {
    .name = "open",
    .models = FOR_BOTH,
    .topic = TOPIC_STUDY,
    .syntax = {"FILE", 1, 1, .kind = VALUE_FILE},
    .summary = "go on with a saved study",
    .details = "It needs none of the original data files, and runs nothing. undo brings back the "
               "study that was there before.",
    .example = "load chickweight; save study.json; open study.json",
    .run = run_open,
};

static bool list_autosaves(Call *call, const AutosaveEntry *entries, size_t count)
{
    static const char *const columns[] = {"number", "written", "work"};
    ResultTable *table = result_add_table(call->result, "lost", columns, COUNT_OF(columns), 0);
    for (size_t i = 0; i < count; i++) {
        cell_add_exact(table, (double)(i + 1));
        cell_add_string(table, format_local_time(call->scratch, entries[i].modified_time));
        cell_add_string(table, entries[i].summary);
    }
    result_add_hint(call->result, "`recover N` gets one back; `recover discard N` deletes it.");
    return true;
}

static bool run_recover(Call *call)
{
    const char *first = call->word_count ? call->words[0] : "1";
    const bool list = strcmp(first, "list") == 0, discard = strcmp(first, "discard") == 0;
    const char *number_text =
        list || discard ? (call->word_count > 1 ? call->words[1] : "1") : first;
    double number;
    if (!text_parse_number(number_text, &number) || number < 1 || number != floor(number) ||
        (call->word_count > 1 && !discard))
        return FAIL(call->error, "say recover, recover N, recover list or recover discard [N]");
    size_t count;
    const AutosaveEntry *entries = autosave_list_orphans(call->scratch, &count);
    result_add_count(call->result, "found", nullptr, count);
    if (!count) {
        result_add_note(call->result, "No session has left unsaved work.");
        return list || FAIL(call->error, "no session has left unsaved work");
    }
    if (list)
        return list_autosaves(call, entries, count);
    if (number > (double)count)
        return FAIL(call->error, "there is no number %s; see `recover list`", number_text);
    const AutosaveEntry *entry = &entries[(size_t)number - 1];
    Autosave *autosave = autosave_acquire_lock(entry->directory, call->error);
    if (autosave && discard) {
        autosave_remove(autosave);
        result_add_note(call->result, "Discarded the work of %s: %s.",
                        format_local_time(call->scratch, entry->modified_time), entry->summary);
        return true;
    }
    const bool recovered =
        autosave && open_study(call, autosave_get_study_path(autosave), "Recovered");
    autosave_release_lock(autosave);
    if (!recovered)
        return false;
    storage_adopt_autosave(call->session, entry->directory);
    result_add_hint(call->result, "It is not saved yet: `save FILE` keeps it.");
    return true;
}

const Command recover_command = {
    .name = "recover",
    .models = FOR_BOTH,
    .topic = TOPIC_STUDY,
    .syntax = {"[N | list | discard [N]]", 0, .max_count = 2},
    .summary = "get back unsaved work from its recovery copy",
    .details = "While you work at the keyboard, each change is copied to a private directory in "
               "~/.local/state/nextrun. After a kill or a dropped connection, the next start "
               "offers it back. A study with unsaved observations is also copied when open, load "
               "or undo replaces it. Alone, this takes the newest; the current study of a "
               "workbench that is still open is never touched.",
    .example = "recover list",
    .run = run_recover,
};
