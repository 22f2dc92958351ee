#include "io/table/csv_writer.h"

#include "io/table/number_format.h"

#include <csv.h>
#include <math.h>
#include <string.h>

static void start_cell(CsvWriter *csv)
{
    buffer_append_bytes(&csv->text, ",", csv->in_row);
    csv->in_row = true;
}

bool csv_needs_escape(const char *text)
{
    /* Text that already looks escaped is escaped again, so the reader can always strip one
     * apostrophe. */
    const char *start = text + strspn(text, "' \t\r\n");
    double number;
    if (!*start || !strchr("=+-@", *start))
        return false;
    const bool is_safe = !start[1] || parse_number(start, '.', &number);
    return !is_safe;
}

void csv_add_text(CsvWriter *csv, const char *text)
{
    start_cell(csv);
    if (!csv_needs_escape(text) && !strpbrk(text, ",;|\"\t\r\n")) {
        buffer_append_bytes(&csv->text, text, strlen(text));
        return;
    }
    SCOPED_POOL(pool);
    const char *cell = csv_needs_escape(text) ? pool_format(pool, "'%s", text) : text;
    const size_t length = strlen(cell), capacity = 2 * length + 2;
    char *quoted = NEW(pool, char, capacity);
    buffer_append_bytes(&csv->text, quoted, csv_write(quoted, capacity, cell, length));
}

void csv_add_number(CsvWriter *csv, double number)
{
    start_cell(csv);
    if (!isnan(number))
        append_exact_number(&csv->text, number);
}

void csv_add_rounded(CsvWriter *csv, double number)
{
    start_cell(csv);
    if (!isnan(number))
        append_rounded_number(&csv->text, number);
}

void csv_end_row(CsvWriter *csv)
{
    buffer_append_bytes(&csv->text, "\n", 1);
    csv->in_row = false;
}

void csv_add_row(CsvWriter *csv, const char *const *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        csv_add_text(csv, cells[i]);
    csv_end_row(csv);
}
