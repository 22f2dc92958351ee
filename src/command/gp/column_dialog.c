/* Asks the user about a table of curves whose columns are ambiguous. */
#include "command/gp/curve_input.h"

#include "io/table/table_filter.h"

#include <string.h>

constexpr size_t PREVIEW_ROWS = 5;
constexpr size_t PREVIEW_COLUMNS = 10;

static void show_first_rows(Call *call, const Table *table)
{
    const FrontEnd *front_end = &call->session->front_end;
    const size_t column_count = MIN(table->column_count, PREVIEW_COLUMNS);
    Result *preview = result_create(call->scratch);
    result_add_note(preview, "%s.", call->error->message);
    ResultTable *rows = result_add_table(preview, "rows", table->names, column_count, 0);
    for (size_t row = 0; row < MIN(table->row_count, PREVIEW_ROWS); row++)
        for (size_t column = 0; column < column_count; column++)
            cell_add_string(rows, table_get_label(table, row, column));
    front_end->show_result(front_end->context, preview);
}

/* Adds the accepted answer to the call's options and script line. Returns nullptr if none is. */
static const char *ask_question(Call *call, const Table *table, const ColumnQuestion *question)
{
    const FrontEnd *front_end = &call->session->front_end;
    if (!question->count || !front_end->confirm)
        return nullptr;
    show_first_rows(call, table);
    Pool *pool = call->scratch;
    for (size_t i = 0; i < question->count && !monitor_is_cancelled(call->monitor); i++) {
        const char *answer = pool_copy_string(pool, question->answers[i]);
        const char *option =
            pool_format(pool, "%s=%s", question->option, command_quote(pool, answer));
        if (!front_end->confirm(front_end->context,
                                text_sanitize(pool, pool_format(pool, "Use %s?", option))))
            continue;
        Argument *options =
            pool_extend(pool, call->options, call->option_count, 1, sizeof *options);
        options[call->option_count++] = (Argument){question->option, answer};
        call->options = options;
        if (call->script_line)
            call->script_line = pool_format(call->study_pool, "%s %s", call->script_line, option);
        return answer;
    }
    return nullptr;
}

const Table *resolve_curve_columns(Call *call, Pool *pool, const Table *table, CurveHints *hints,
                                   CurveColumns *columns)
{
    while (table && !detect_curve_columns(pool, table, hints, columns, call->error)) {
        const char *answer = ask_question(call, table, &columns->question);
        if (!answer)
            return nullptr;
        const size_t role = find_name(role_names, ROLE_COUNT, columns->question.option);
        if (role == NOT_FOUND)
            table = table_filter_rows(pool, table, answer, call->error);
        else
            hints->specified[role] = answer;
    }
    return table;
}
