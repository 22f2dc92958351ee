#include "ui/workbench/layout.h"

#include "session/model_ops.h"
#include "ui/workbench/design_chart.h"

#include <string.h>

enum {
    BAR_ROWS = 3, /* status, prompt and keys */
    /* from this width the dashboard is drawn beside the transcript */
    MIN_SIDEBAR_SCREEN_WIDTH = 130,
    MIN_PANE_WIDTH = 24,
    MIN_DASHBOARD_ROWS = 6,
    MAX_DASHBOARD_ROWS = 18,
    PLOT_MARGIN_ROWS = 1,     /* for the plot's command line */
    PREFERRED_PLOT_ROWS = 22, /* the dashboard shrinks to give a plot this many rows */
};

/* Delay before progress is displayed, to avoid flicker. */
constexpr double PROGRESS_DELAY_SECONDS = 0.15;

/* Draws the progress indicator at the right of `line`, and returns its first column. */
static int draw_progress(Pool *pool, CanvasRegion line, const SharedUiState *shared)
{
    const double elapsed = get_monotonic_seconds() - shared->start_time;
    if ((shared->activity != ACTIVITY_RUNNING && !shared->is_refreshing) ||
        elapsed < PROGRESS_DELAY_SECONDS)
        return line.width;
    const char *phase_name = atomic_load(&shared->monitor->phase_name);
    const double fraction = shared->snapshot.search == SEARCH_STATE_RUNNING
                                ? shared->snapshot.status.fraction
                                : atomic_load(&shared->monitor->fraction);
    const int bar_width = phase_name ? 10 : 0;
    const char *text = pool_format(pool, " %s %.0f s ",
                                   shared->interrupted ? "stopping"
                                   : phase_name        ? phase_name
                                                       : "working",
                                   elapsed);
    const int start = line.width - count_columns(text) - bar_width - 1;
    draw_progress_bar(line, region_draw_text(line, start, 0, THEME_REVERSE, text), 0, THEME_REVERSE,
                      bar_width, fraction);
    return start;
}

static void draw_status_bar(Pool *pool, CanvasRegion line, const SharedUiState *shared)
{
    const Overview *overview = &shared->snapshot.overview;
    region_draw_repeated(line, 0, 0, THEME_REVERSE, " ", line.width);
    const CanvasRegion left =
        region_get_subregion(line, 0, 0, draw_progress(pool, line, shared), 1);
    int x = region_draw_format(left, 1, 0, (TextStyle){.reverse = true, .bold = true},
                               "%s%s, stage %zu", shared->in_lesson ? "Lesson: " : "",
                               model_ops[shared->snapshot.model].heading, overview->stage);
    for (size_t i = 0; i < overview->field_count; i++) {
        const char *field = pool_format(pool, " %s %s: %s", select_glyph("│", "|"),
                                        overview->fields[i].label, overview->fields[i].value);
        if (i && x + count_columns(field) >= left.width)
            break;
        x = region_draw_truncated(left, x, 0, THEME_REVERSE, field, left.width - x - 1);
    }
}

/* Returns the cursor's column. */
static int draw_prompt_line(Pool *pool, CanvasRegion line, const SharedUiState *shared,
                            const ViewState *view)
{
    const int start = region_draw_text(line, 0, 0, THEME_PROMPT,
                                       *view->prompt ? view->prompt : shared_get_prompt(shared));
    const CanvasRegion field = region_get_subregion(line, start, 0, line.width, 1);
    const int cursor_column =
        count_columns(pool_format(pool, "%.*s", (int)view->point, view->line));
    const int shift = MAX(cursor_column - field.width + 1, 0);
    region_draw_text(field, -shift, 0, THEME_PLAIN, view->line);
    return MIN(start + cursor_column - shift, line.width - 1);
}

/* Returns alternating key names and actions, separated by '|'. */
static const char *get_key_hints(const SharedUiState *shared, const ViewState *view)
{
    const DashboardSnapshot *snapshot = &shared->snapshot;
    if (shared->activity == ACTIVITY_EDITING && shared->editor->legend.time_count)
        return select_glyph("↑↓|subject|Tab|visit|←→|move it|Enter|keep|Esc|discard",
                            "Up/Down|subject|Tab|visit|Left/Right|move it|Enter|keep|Esc|discard");
    if (shared->activity == ACTIVITY_EDITING)
        return "Arrows|choose|Space + -|change level|Enter|keep|Esc|discard";
    if (shared->activity == ACTIVITY_ASKING)
        return "y Enter|yes|Enter|no";
    if (snapshot->search == SEARCH_STATE_RUNNING)
        return "F5|pause|^C|stop and keep the best|F3|zoom|PgUp|scroll";
    if (shared->activity == ACTIVITY_RUNNING &&
        get_monotonic_seconds() - shared->start_time >= PROGRESS_DELAY_SECONDS)
        return "^C|stop|F3|zoom|PgUp|scroll";
    if (view->zoomed)
        return "F3|next pane|Esc|back";
    if (snapshot->search == SEARCH_STATE_PAUSED && shared->in_lesson)
        return "Enter|go on|F6|step|F7|step temperature|F3|zoom|^D|leave";
    if (snapshot->search == SEARCH_STATE_PAUSED)
        return snapshot->can_step ? "F5|resume|F6|step|F7|step temperature|F3|zoom|^C|stop"
                                  : "F5|resume|F3|zoom|^C|stop";
    if (shared->in_lesson)
        return "Enter|go on, or type any command|F3|zoom|PgUp|scroll|^D|leave";
    return "F1|help|F2|model|F3|zoom|F4|edit|Tab|complete|PgUp|scroll|^D|quit";
}

static void draw_key_bar(CanvasRegion line, const SharedUiState *shared, const ViewState *view)
{
    int x = 0;
    bool is_key = true;
    for (const char *cursor = get_key_hints(shared, view); *cursor; is_key = !is_key) {
        const int length = (int)strcspn(cursor, "|");
        x = region_draw_format(line, x, 0, is_key ? THEME_BOLD : THEME_DIM, "%.*s%s", length,
                               cursor, is_key ? " " : "   ");
        cursor += length + (cursor[length] != '\0');
    }
}

static int get_sidebar_width(int width, int height)
{
    return width >= MIN_SIDEBAR_SCREEN_WIDTH && height >= 30 ? MIN(width - 84, width * 43 / 100)
                                                             : 0;
}

static int get_default_dashboard_rows(int body, bool searching)
{
    const int rows = MIN(body * (searching ? 55 : 40) / 100, MAX_DASHBOARD_ROWS);
    return rows < MIN_DASHBOARD_ROWS ? 0 : rows;
}

void layout_compute_viewport(int width, int height, FrontEnd *viewport)
{
    const int sidebar = get_sidebar_width(width, height), body = height - BAR_ROWS;
    const int plot_rows =
        body - PLOT_MARGIN_ROWS - (sidebar ? 0 : get_default_dashboard_rows(body, false));
    viewport->width = (size_t)(sidebar ? width - sidebar - 1 : width);
    viewport->height = (size_t)MAX(plot_rows >= PREFERRED_PLOT_ROWS
                                       ? plot_rows
                                       : MIN(body - PLOT_MARGIN_ROWS, PREFERRED_PLOT_ROWS),
                                   1);
}

/* True if no pane has content beyond that of the status bar. */
static bool is_dashboard_empty(const DashboardSnapshot *snapshot)
{
    for (Pane pane = 0; pane < PANE_STUDY; pane++)
        if (pane_has_content(pane, snapshot))
            return false;
    return snapshot->overview.stage == 1;
}

/* The dashboard shrinks to fit the latest reply. It is hidden for a long reply, unless that came
 * from a search, whose trace stays visible. */
static int get_dashboard_rows(SharedUiState *shared, int width, int body)
{
    if (is_dashboard_empty(&shared->snapshot))
        return 0;
    const int default_rows =
        get_default_dashboard_rows(body, shared->snapshot.search != SEARCH_STATE_NONE);
    const int free_rows =
        body + !shared->in_lesson - transcript_count_reply_rows(&shared->transcript, width);
    if (free_rows >= MIN_DASHBOARD_ROWS)
        return MIN(default_rows, free_rows);
    return shared->reply_has_search && !shared->in_lesson ? get_default_dashboard_rows(body, false)
                                                          : 0;
}

/* The relative width of `pane`: text panes need more than charts. */
static int get_pane_weight(Pane pane)
{
    return pane == PANE_DESIGN || pane == PANE_STUDY ? 4 : 3;
}

static void draw_top_panes(Pool *pool, CanvasRegion region, const DashboardSnapshot *snapshot)
{
    if (snapshot->search != SEARCH_STATE_NONE) {
        const int left = region.width >= 3 * MIN_PANE_WIDTH ? region.width * 5 / 8 : region.width;
        pane_draw(pool, region_get_subregion(region, 0, 0, left - 1, region.height), PANE_SEARCH,
                  snapshot);
        pane_draw(pool, region_get_subregion(region, left, 0, region.width, region.height),
                  PANE_DESIGN, snapshot);
        return;
    }
    Pane shown[PANE_COUNT + 1];
    int first = 1, end = 1;
    const int max_panes = MAX(region.width / (MIN_PANE_WIDTH + 2), 1);
    for (Pane pane = 0; pane < PANE_STUDY && end - first < max_panes; pane++)
        if (pane_has_content(pane, snapshot))
            shown[end++] = pane;
    if (end - first < max_panes)
        shown[--first] = PANE_STUDY;
    int total_weight = 0;
    for (int i = first; i < end; i++)
        total_weight += get_pane_weight(shown[i]);
    for (int i = first, left = 0; i < end; total_weight -= get_pane_weight(shown[i++])) {
        const int width = (region.width + 1 - left) * get_pane_weight(shown[i]) / total_weight;
        pane_draw(pool, region_get_subregion(region, left, 0, width - 1, region.height), shown[i],
                  snapshot);
        left += width;
    }
}

static void draw_side_panes(Pool *pool, CanvasRegion region, const DashboardSnapshot *snapshot)
{
    int y = MIN((int)snapshot->overview.field_count + 1, region.height / 4);
    pane_draw(pool, region_get_subregion(region, 0, 0, region.width, y), PANE_STUDY, snapshot);
    for (Pane pane = 0; pane < PANE_STUDY; pane++) {
        const int rows = (region.height - y) / (int)(PANE_STUDY - pane);
        pane_draw(pool, region_get_subregion(region, 0, y, region.width, rows), pane, snapshot);
        y += rows;
    }
}

/* Draws `completions` in columns, directly above the prompt. */
static void draw_completions(CanvasRegion region, const Completions *completions)
{
    int max_width = 1;
    for (size_t i = 0; i < completions->count; i++)
        max_width = MAX(max_width, count_columns(completions->words[i]) + 2);
    const int count = (int)completions->count, columns = MAX(region.width / max_width, 1);
    const int rows = MIN((count - 1) / columns + 1, region.height - 1);
    const CanvasRegion list =
        region_get_subregion(region, 0, region.height - rows - 1, region.width, rows + 1);
    for (int y = 0; y <= rows; y++)
        region_draw_repeated(list, 0, y, THEME_PLAIN, " ", list.width);
    const int x = pane_draw_title(list, "Choices");
    if (count > rows * columns)
        region_draw_format(list, x, 0, THEME_DIM, "%d of %d ", rows * columns, count);
    for (int i = 0; i < MIN(count, rows * columns); i++)
        region_draw_text(list, i / rows * max_width, i % rows + 1, THEME_HINT,
                         completions->words[i]);
}

/* Draws everything except the prompt line and key bar. */
static SixelPlacement draw_body(Pool *pool, CanvasRegion region, SharedUiState *shared,
                                const ViewState *view)
{
    const int sidebar = get_sidebar_width(region.width, region.height + 2),
              body = region.height - 1;
    const bool editing = shared->activity == ACTIVITY_EDITING,
               hides_transcript = editing || view->zoomed;
    const int top =
        sidebar || hides_transcript ? 0 : get_dashboard_rows(shared, region.width, body);
    const CanvasRegion below = region_get_subregion(region, 0, top + 1, region.width, body);
    draw_status_bar(pool, region_get_subregion(region, 0, top, region.width, 1), shared);
    if (editing)
        editor_draw(pool, below, shared->editor, &view->cursor);
    else if (view->zoomed)
        pane_draw(pool, below, view->zoomed_pane, &shared->snapshot);
    else if (sidebar)
        draw_side_panes(pool, region_get_subregion(below, region.width - sidebar, 0, sidebar, body),
                        &shared->snapshot);
    else if (top)
        draw_top_panes(pool, region_get_subregion(region, 0, 0, region.width, top),
                       &shared->snapshot);

    const CanvasRegion text =
        region_get_subregion(below, 0, 0, region.width - sidebar - (sidebar > 0), body);
    const ScrollAnchor anchor = shared->in_lesson          ? ANCHOR_PAGE
                                : shared->reply_has_search ? ANCHOR_END
                                                           : ANCHOR_REPLY;
    SixelPlacement image =
        hides_transcript ? (SixelPlacement){} : transcript_draw(&shared->transcript, text, anchor);
    image.row += top + 1;
    if (view->completions.count)
        draw_completions(text, &view->completions);
    return view->completions.count ? (SixelPlacement){} : image;
}

ScreenFrame layout_compose_frame(Pool *pool, int width, int height, SharedUiState *shared,
                                 const ViewState *view)
{
    ScreenFrame frame = {.canvas = canvas_new(pool, width, height), .cursor_x = -1};
    const bool has_space = height > BAR_ROWS + 1; /* otherwise only the prompt is drawn */
    frame.cursor_y = height - 1 - has_space;
    if (has_space) {
        frame.image = draw_body(pool, region_get_subregion(frame.canvas, 0, 0, width, height - 2),
                                shared, view);
        draw_key_bar(region_get_subregion(frame.canvas, 0, height - 1, width, 1), shared, view);
    }
    if (shared->activity != ACTIVITY_EDITING)
        frame.cursor_x = draw_prompt_line(
            pool, region_get_subregion(frame.canvas, 0, frame.cursor_y, width, 1), shared, view);
    return frame;
}
