#include "io/table/conventions.h"

#include "io/table/cells.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

constexpr size_t SAMPLE_ROWS = 200;

static const char nonmem_headers[] = "DV|EVID|MDV", cdisc_headers[] = "USUBJID|SUBJID|AVAL|PARAMCD",
                  minitab_headers[] = "StdOrder|RunOrder|CenterPt|PtType";

// clang-format off
static const Convention conventions[] = {
    {"NONMEM", "EVID", CONVENTION_ROW_FILTER, .argument = "0"},
    {"NONMEM", "MDV", CONVENTION_ROW_FILTER, .argument = "0"},
    {"NONMEM", "AMT", CONVENTION_ROW_FILTER, "0", "DV&TIME", .excluded_header = "EVID|MDV"},
    {"NONMEM", "C", CONVENTION_ROW_FILTER, "0", .required_header = "EVID|MDV"},
    {"NONMEM", "DVID|YTYPE", .kind = CONVENTION_ROW_KIND},
    {"NONMEM", "CMT|CENS|BLQ|BQL", CONVENTION_ROW_KIND, .required_header = nonmem_headers},
    {"NONMEM", "ID|#ID", CONVENTION_ROLE, "subject", .required_header = nonmem_headers},
    {"NONMEM", "DV", CONVENTION_ROLE, "value", .required_header = "EVID|MDV|AMT"},

    {"CDISC", "DTYPE", CONVENTION_ROW_FILTER, "", .required_header = cdisc_headers},
    {"CDISC", "PARAMCD|??TESTCD", .kind = CONVENTION_ROW_KIND},
    {"CDISC", "PARAM|BASETYPE", CONVENTION_ROW_KIND, .required_header = cdisc_headers},
    {"CDISC", "USUBJID", CONVENTION_ROLE, .argument = "subject"},
    {"CDISC", "AVAL", CONVENTION_ROLE, .argument = "value"},
    {"CDISC", "??STRESN", CONVENTION_ROLE, .argument = "value"},
    {"CDISC", "ADY", CONVENTION_ROLE, "time", .required_header = cdisc_headers},
    {"CDISC", "LBDY|VSDY|QSDY|EGDY", CONVENTION_ROLE, "time", .required_header = cdisc_headers},
    {"CDISC", "AVISIT", CONVENTION_ROLE, "time", .required_header = cdisc_headers},
    {"CDISC", "AVISITN", CONVENTION_ROLE, "time", .required_header = cdisc_headers},

    {"REDCap", "record_id|Record ID", CONVENTION_ROLE, "subject",
     .required_header = "redcap_*|Event Name"},
    {"REDCap", "redcap_event_name", CONVENTION_ROLE, .argument = "time"},
    {"REDCap", "Event Name", CONVENTION_ROLE, "time", .required_header = "Record ID|Complete[?]"},
    {"REDCap", "redcap_*|*_complete|Complete[?]|Repeat Inst*", CONVENTION_BOOKKEEPING,
     .required_header = "redcap_*|Event Name"},
    {"REDCap", "_arm_[0-9]*| (Arm [0-9]*", .kind = CONVENTION_VISIT_SUFFIX},

    {"Minitab", minitab_headers, .kind = CONVENTION_BOOKKEEPING},
    {"Minitab", "Blocks", CONVENTION_ROLE, .argument = "block"},
    {"JMP", "Pattern", CONVENTION_BOOKKEEPING, .cell_characters = "+-\u22120123456789aA"},
    {"JMP", "Random Block", CONVENTION_ROLE, .argument = "block"},
    {"Design-Expert", "Std", CONVENTION_BOOKKEEPING, .required_header = "Run"},
    {"Design-Expert", "Std[ ._]Order|Standard[ ._]Order|Run[ ._]Order|Space Type|Build Type",
     .kind = CONVENTION_BOOKKEEPING},
    {"Design-Expert", "ID|Point Type|Row Status", CONVENTION_BOOKKEEPING, .required_header = "Std"},

    {"plate reader", "T°*|Temp|Temp[ .([_]*|Temperatur*|Cycle|Cycle[ ._]*|Kinetic read",
     .kind = CONVENTION_INSTRUMENT},
    {"plate reader", "Time|Time[ ([_]*", .kind = CONVENTION_TIME_ROW},
    {"plate reader", "Results|Results:|End Time*|~End|Summary|Statistics",
     .kind = CONVENTION_TABLE_END},

    {"trial", "exclude|excluded|omit|ignore|outlier|imputed|LOCF|valid|invalid",
     .kind = CONVENTION_ROW_KIND},
    {"trial", "baseline|base|BL|pre|predose|pre[-_ ]dose|pretest", .kind = CONVENTION_BASELINE},
};
// clang-format on

static const Convention no_convention = {};

bool matches_pattern(const char *pattern, const char *text)
{
    for (const char *end;; pattern = end + 1) {
        end = strchrnul(pattern, '|');
        /* The first character rejects most alternatives, and fnmatch is slow. */
        if (strchr("*?[", *pattern) ||
            tolower((unsigned char)*pattern) == tolower((unsigned char)*text)) {
            char glob[64];
            snprintf(glob, sizeof glob, "%.*s", (int)(end - pattern), pattern);
            if (fnmatch(glob, text, FNM_CASEFOLD) == 0)
                return true;
        }
        if (!*end)
            return false;
    }
}

const Convention *find_label_convention(ConventionKind kind, const char *label)
{
    for (size_t i = 0; i < COUNT_OF(conventions); i++)
        if (conventions[i].kind == kind && matches_pattern(conventions[i].pattern, label))
            return &conventions[i];
    return nullptr;
}

/* Each of the `patterns`, which are separated by '&', must match a header. */
static bool has_matching_header(const Table *table, const char *patterns)
{
    SCOPED_POOL(pool);
    size_t count, matched_count = 0;
    char **items = text_split(pool, patterns, "&", &count);
    for (size_t i = 0; i < count; i++)
        for (size_t column = 0; matched_count == i && column < table->column_count; column++)
            matched_count += matches_pattern(items[i], table->names[column]);
    return matched_count == count;
}

static bool has_only_characters(const Table *table, size_t column, const char *characters)
{
    bool has_long_cell = false;
    for (size_t row = 0; row < MIN(table->row_count, SAMPLE_ROWS); row++) {
        const char *text = table_get_text(table, row, column);
        if (text[strspn(text, characters)])
            return false;
        has_long_cell |= strlen(text) > 1 && strcmp(text, "-1") != 0 && strcmp(text, "+1") != 0;
    }
    return has_long_cell;
}

const Convention **match_conventions(Pool *pool, const Table *table)
{
    const Convention **matches = NEW(pool, const Convention *, table->column_count + 1);
    for (size_t column = 0; column <= table->column_count; column++)
        matches[column] = &no_convention;
    for (size_t i = COUNT_OF(conventions); table->has_header && i--;) {
        const Convention *convention = &conventions[i];
        if (convention->kind > CONVENTION_INSTRUMENT ||
            (convention->required_header &&
             !has_matching_header(table, convention->required_header)) ||
            (convention->excluded_header &&
             has_matching_header(table, convention->excluded_header)))
            continue;
        for (size_t column = 0; column < table->column_count; column++)
            if (matches_pattern(convention->pattern, table->names[column]) &&
                (!convention->cell_characters ||
                 has_only_characters(table, column, convention->cell_characters)))
                matches[column] = convention;
    }
    return matches;
}

const Convention *table_get_convention(const Table *table, size_t column)
{
    return table->cells->conventions[column];
}

size_t find_conventional_column(const Table *table, const char *role)
{
    size_t best = NOT_FOUND;
    for (size_t column = 0; column < table->column_count; column++) {
        const Convention *convention = table_get_convention(table, column);
        if (convention->kind == CONVENTION_ROLE && strcmp(convention->argument, role) == 0 &&
            (best == NOT_FOUND || convention < table_get_convention(table, best)))
            best = column;
    }
    return best;
}
