#include "support/suite.h"

#include "base/text.h"
#include "io/file/file.h"
#include "session/complete.h"

#include <string.h>
#include <sys/stat.h>

/* Returns the unchanged prefix of `line`, then '|', then the comma-separated completions. */
static const char *format_completions(Model model, const char *line)
{
    static const char *const factors[] = {"temp", "time", "speed"};
    const Completions completions =
        complete_line(pool, &(CompletionContext){model, 3, factors}, line);
    StringBuffer text = {.pool = pool};
    buffer_append_format(&text, "%.*s|", (int)completions.start, line);
    for (size_t i = 0; i < completions.count; i++)
        buffer_append_format(&text, "%s%s", i ? "," : "", completions.words[i]);
    return buffer_get_string(&text);
}

TEST(complete, commands_of_the_current_model)
{
    ck_assert_str_eq(format_completions(MODEL_GP, "gri"), "|grid");
    ck_assert_str_eq(format_completions(MODEL_FACTORIAL, "gri"), "|");
    ck_assert_str_eq(format_completions(MODEL_GP, "undo; plo"), "undo; |plot");
    ck_assert_str_eq(format_completions(MODEL_GP, "plot ut"), "plot |utility");
    ck_assert_str_eq(format_completions(MODEL_GP, "help plot ut"), "help plot |utility");
    ck_assert_str_eq(format_completions(MODEL_GP, "undo # plo"), "undo |");
}

TEST(complete, options_settings_and_their_values)
{
    ck_assert_str_eq(format_completions(MODEL_GP, "design subj"), "design |subjects=");
    ck_assert_str_eq(format_completions(MODEL_GP, "design subjects=5 subj"), "design subjects=5 |");
    ck_assert_str_eq(format_completions(MODEL_GP, "design pause="), "design pause=|no,yes");
    ck_assert_str_eq(format_completions(MODEL_GP, "set crit"), "set |criterion=");
    ck_assert_str_eq(format_completions(MODEL_GP, "set criterion=re"), "set criterion=|recovery");
    ck_assert_str_eq(format_completions(MODEL_GP, "set noise="), "set noise=|auto");
    ck_assert_str_eq(format_completions(MODEL_GP, "plot utility to=wi"), "plot utility to=|window");
}

TEST(complete, files_and_their_columns)
{
    const char *table = "id,día,peso\n1,0,2\n1,3,4\n";
    ck_assert_int_eq(mkdir("my data", 0700), 0);
    SUCCEEDS(file_write("my data/pigs.csv", table, strlen(table), &error));
    ck_assert_str_eq(format_completions(MODEL_GP, "load my"), "load |my data/");
    ck_assert_str_eq(format_completions(MODEL_GP, "load \"my data/"), "load \"|my data/pigs.csv");
    ck_assert_str_eq(format_completions(MODEL_GP, "load \"my data/pigs.csv\" time=d"),
                     "load \"my data/pigs.csv\" time=|día");
}

TEST(complete, data_sets_lessons_and_factors)
{
    ck_assert_str_eq(format_completions(MODEL_GP, "load chi"), "load |chickweight");
    ck_assert_str_eq(format_completions(MODEL_GP, "lesson ann"), "lesson |annealing");
    ck_assert_str_eq(format_completions(MODEL_FACTORIAL, "terms speed speed:t"),
                     "terms speed speed:|temp,time");
}
