#include "io/import/curve_names.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

constexpr size_t MAX_NAME_LENGTH = 120;

const char *const role_names[ROLE_COUNT] = {"subject", "time", "value"};

/* Singular keywords per role, each delimited by spaces. */
static const char *const strong_words[ROLE_COUNT] = {
    " subject id subj subjid usubjid subjectid patient patientid participant individual animal "
    "chick child mouse rat plant person idnum pid curve proband sujet sujeto paciente ",
    " time t timepoint day week wk month year hour hr minute second zeit woche monat temps jour "
    "semaine tiempo tempo día dia semana tijd ",
    " value y response outcome measurement result dv aval wert messwert valeur valor valore "
    "waarde ",
};
static const char *const weak_words[ROLE_COUNT] = {
    " name unit sample place station plot well case tree tier ",
    " age date datetime timestamp visit wave occasion session period ",
    " weight height conc concentration score count level measure reading length size volume "
    "gewicht poids peso ",
};

static bool is_letter(char c)
{
    return isalpha((unsigned char)c) || !isascii(c);
}

/* Splits `name` into lower-case `words`, dropping a bracketed suffix: "PatientID (2)" gives
 * "patient id". */
static void normalize_name(const char *name, char words[2 * MAX_NAME_LENGTH + 1])
{
    size_t length = 0;
    for (size_t i = 0; name[i] && i < MAX_NAME_LENGTH && !(length && strchr("([", name[i])); i++) {
        if (!is_letter(name[i]) && !isdigit((unsigned char)name[i]))
            continue;
        const bool is_camel_boundary =
            i && islower((unsigned char)name[i - 1]) && isupper((unsigned char)name[i]);
        if (length &&
            (is_camel_boundary || !(is_letter(name[i - 1]) || isdigit((unsigned char)name[i - 1]))))
            words[length++] = ' ';
        words[length++] = (char)tolower((unsigned char)name[i]);
    }
    words[length] = '\0';
}

static bool contains_word(const char *list, const char *word, size_t length)
{
    for (const char *entry = list + 1; *entry; entry = strchr(entry, ' ') + 1) {
        const size_t entry_length = strcspn(entry, " ");
        const bool plural =
            entry_length > 1 && length == entry_length + 1 && word[entry_length] == 's';
        if ((length == entry_length || plural) && strncmp(entry, word, entry_length) == 0)
            return true;
    }
    return false;
}

NameMatch match_role_name(const char *name, ColumnRole role)
{
    char words[2 * MAX_NAME_LENGTH + 1];
    normalize_name(name, words);
    if (strcmp(words, role_names[role]) == 0)
        return MATCH_EXACT;
    const size_t first = strcspn(words, " ");
    if (!words[first])
        return contains_word(strong_words[role], words, first) ? MATCH_STRONG
               : contains_word(weak_words[role], words, first) ? MATCH_WEAK
                                                               : MATCH_NONE;
    /* "patient id" and "time days" are strong matches; "patient age" and "reaction time" are
     * not. */
    const char *last = strrchr(words, ' ') + 1;
    const bool starts = contains_word(strong_words[role], words, first);
    const bool ends = contains_word(strong_words[role], last, strlen(last));
    if (starts &&
        (ends || contains_word(" no nr number code point h d s min ", last, strlen(last))))
        return MATCH_STRONG;
    const bool is_weak_match =
        ends || contains_word(weak_words[role], last, strlen(last)) ||
        (role != ROLE_SUBJECT && (starts || contains_word(weak_words[role], words, first)));
    return is_weak_match ? MATCH_WEAK : MATCH_NONE;
}

bool is_key_column_name(const char *name)
{
    return strcasecmp(name, "well") == 0 || match_role_name(name, ROLE_SUBJECT) >= MATCH_STRONG ||
           match_role_name(name, ROLE_TIME) >= MATCH_STRONG;
}

bool is_time_unit(const char *stem)
{
    return match_role_name(stem, ROLE_TIME) == MATCH_STRONG || strcmp(stem, "min") == 0 ||
           strcmp(stem, "h") == 0;
}

NumberedName parse_numbered_name(Pool *pool, const char *name)
{
    static const char digits[] = "0123456789";
    /* The last number is the time: cd4_12 is CD4 at 12. */
    size_t end = strlen(name);
    while (end && !strchr(digits, name[end - 1]))
        end--;
    size_t start = end;
    while (start && strchr(digits, name[start - 1]))
        start--;
    char *number = pool_format(pool, "%.*s", (int)end, name);
    if (start > 1 && strchr(".,", name[start - 1]) && strchr(digits, name[start - 2])) {
        number[--start] = '.';
        while (start && strchr(digits, name[start - 1]))
            start--;
    }
    NumberedName numbered = {.has_hyphen = start && name[start - 1] == '-'};
    if (!text_parse_number(number + start, &numbered.number))
        return numbered;
    char words[2 * MAX_NAME_LENGTH + 1];
    normalize_name(pool_format(pool, "%.*s %s", (int)start, name, name + end), words);
    const size_t length = strlen(words);
    if (length > 2 && words[length - 1] == 's' && match_role_name(words, ROLE_TIME))
        words[length - 1] = '\0'; /* strip the plural, so "1 day" and "2 days" share a stem */
    numbered.stem = pool_copy_string(pool, words);
    return numbered;
}
