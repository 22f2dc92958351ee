#include "session/lesson.h"

#include "io/file/file.h"
#include "session/search_job.h"
#include "session/session.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

static int is_lesson_file(const struct dirent *entry)
{
    const char *dash = entry->d_name + strspn(entry->d_name, "0123456789");
    const char *extension = strrchr(dash, '.');
    return dash > entry->d_name && *dash == '-' && extension && strcmp(extension, ".txt") == 0;
}

static Lesson read_lesson_entry(Pool *pool, const char *directory, const char *file)
{
    char *number = pool_copy_string(pool, file), *name = strchr(number, '-');
    *name++ = '\0';
    *strrchr(name, '.') = '\0';
    const char *path = pool_format(pool, "%s/%s", directory, file);
    char *text = file_read(pool, path, MAX_LESSON_LENGTH, nullptr, nullptr);
    if (text)
        text[strcspn(text, "\r\n")] = '\0';
    return (Lesson){number, name, text ? text + strspn(text, "# ") : "", path};
}

const Lesson *lesson_list(Pool *pool, size_t *count)
{
    const char *directory = get_share_path(pool, "lessons");
    struct dirent **entries = nullptr;
    const int found = scandir(directory, &entries, is_lesson_file, versionsort);
    *count = found > 0 ? (size_t)found : 0;
    Lesson *lessons = NEW(pool, Lesson, *count);
    for (size_t i = 0; i < *count; i++) {
        lessons[i] = read_lesson_entry(pool, directory, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return lessons;
}

typedef struct {
    Session *session;
    Pool *pool;
    Result *page;           /* buffered output; nullptr if empty */
    StringBuffer paragraph; /* the unfinished last paragraph of `page` */
    bool after_result;      /* the last output was a command's result */
    StringBuffer changes;   /* executed lines that changed the study or its paused search */
} LessonPlayer;

/* The parts of a session that are compared to detect a change. */
typedef struct {
    const Study *study;
    bool paused;
    uint64_t proposals;
} SessionState;

static SessionState get_session_state(const Session *session)
{
    const SearchJob *job = session->workspace.paused_job;
    return (SessionState){session_get_study(session), job,
                          job ? job->search->status.evaluations : 0};
}

static bool has_state_changed(const Session *session, SessionState previous)
{
    const SessionState current = get_session_state(session);
    return current.study != previous.study || current.paused != previous.paused ||
           current.proposals != previous.proposals;
}

static Result *flush_paragraph(LessonPlayer *player)
{
    if (!player->page)
        player->page = result_create(player->pool);
    if (player->paragraph.length)
        result_add_note(player->page, "%s", buffer_get_string(&player->paragraph));
    player->paragraph.length = 0;
    return player->page;
}

static void show_page(LessonPlayer *player)
{
    const FrontEnd *front_end = &player->session->front_end;
    if (player->page || player->paragraph.length)
        front_end->show_result(front_end->context, flush_paragraph(player));
    player->page = nullptr;
}

/* Joins consecutive comment lines into a paragraph; empty and indented lines are kept verbatim. */
static void add_text(LessonPlayer *player, const char *text, bool title)
{
    if (player->after_result && *text)
        result_add_verbatim(flush_paragraph(player), nullptr, "\n");
    player->after_result = false;
    if (title)
        result_add_heading(flush_paragraph(player), "%s", text);
    else if (!*text || *text == ' ')
        result_add_verbatim(flush_paragraph(player), nullptr, *text ? text : "\n");
    else
        buffer_append_format(&player->paragraph, "%s%s", player->paragraph.length ? " " : "", text);
}

static bool run_command(LessonPlayer *player, const char *line, Error *error)
{
    const FrontEnd *front_end = &player->session->front_end;
    if (!front_end->echo)
        result_add_heading(flush_paragraph(player), "> %s", line);
    show_page(player);
    const SessionState before = get_session_state(player->session);
    const bool ok = session_run(player->session, line, error);
    player->after_result = true;
    if (has_state_changed(player->session, before))
        buffer_append_format(&player->changes, "%s\n", line);
    return ok;
}

static void discard_result(void *, const Result *)
{
}

/* Discards the user's changes during a pause. Undo cannot restore a paused search, so this resets
 * the session and replays the lesson's changes. */
static bool restore_lesson_state(LessonPlayer *player, Error *error)
{
    Session *session = player->session;
    const FrontEnd front_end = session->front_end;
    search_job_drop(session);
    while (session->history->previous)
        history_set_current(session, session->history->previous);
    session->front_end = (FrontEnd){
        .width = front_end.width, .height = front_end.height, .show_result = discard_result};
    const bool ok = session_run(session, buffer_get_string(&player->changes), error);
    session->front_end = front_end;
    result_add_note(flush_paragraph(player), "(Your changes are set aside.)");
    return ok;
}

/* Sets *finished unless the user leaves early, which is not an error. */
static bool play_lesson(LessonPlayer *player, const char *name, const char *script, bool *finished,
                        Error *error)
{
    const FrontEnd *front_end = &player->session->front_end;
    size_t count;
    char **lines = text_split(player->pool, script, "\n", &count);
    for (size_t i = 0; i < count && !player->session->quit; i++) {
        char *line = lines[i];
        line[strcspn(line, "\r")] = '\0';
        if (strcmp(line, "# ---") == 0) {
            show_page(player);
            player->after_result &= !front_end->wait;
            const SessionState before = get_session_state(player->session);
            if (front_end->wait && !front_end->wait(front_end->context))
                return true;
            if (has_state_changed(player->session, before) && !restore_lesson_state(player, error))
                return false;
        } else if (*line == '#') {
            add_text(player, line + 1 + (line[1] == ' '), i == 0);
        } else if (*line && !run_command(player, line, error)) {
            error_add_prefix(error, "%s, line %zu", name, i + 1);
            return false;
        }
    }
    show_page(player);
    /* pause while the lesson's study is still displayed */
    if (front_end->wait && !player->session->quit)
        front_end->wait(front_end->context);
    return *finished = true;
}

bool lesson_play(Call *call, const char *name, const char *script, bool *finished)
{
    FrontEnd front_end = call->session->front_end;
    front_end.interactive = false;
    LessonPlayer player = {session_create(front_end, 1), call->scratch,
                           .paragraph.pool = call->scratch, .changes.pool = call->scratch};
    player.session->script_depth = call->session->script_depth + 1;
    if (front_end.switch_session)
        front_end.switch_session(front_end.context, player.session);
    const bool ok = play_lesson(&player, name, script, finished, call->error);
    if (front_end.switch_session)
        front_end.switch_session(front_end.context, call->session);
    session_free(player.session);
    return ok;
}
