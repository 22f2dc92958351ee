#include "study/provenance.h"

#include "base/text.h"
#include "gp/design/options.h"
#include "study/settings.h"

#include <inttypes.h>

#define SIZE_NAMES "given|costed"

static constexpr size_t CHOICE_COUNT = 5;

const ProvenanceNames gp_provenance_names = {GP_METHOD_NAMES, GP_CRITERION_NAMES};
const ProvenanceNames factorial_provenance_names = {"auto", "D|A|I"};

const char *format_provenance(Pool *pool, Provenance provenance, ProvenanceNames names)
{
    return pool_format(pool, "%s,%s,%s,%s,%s,%016" PRIx64,
                       choice_get_name(pool, DESIGN_KIND_NAMES, (int)provenance.kind),
                       choice_get_name(pool, SEARCH_OUTCOME_NAMES, (int)provenance.outcome),
                       choice_get_name(pool, names.methods, provenance.method),
                       choice_get_name(pool, names.criteria, provenance.criterion),
                       choice_get_name(pool, SIZE_NAMES, provenance.sized_by_cost),
                       provenance.input_hash);
}

bool parse_provenance(const char *text, ProvenanceNames names, Provenance *provenance, Error *error)
{
    SCOPED_POOL(pool);
    size_t field_count;
    char **fields = text_split(pool, text, ",", &field_count);
    if (field_count != CHOICE_COUNT + 1)
        return FAIL(error, "origin must be KIND,OUTCOME,METHOD,CRITERION,SIZE,HASH, not '%.60s'",
                    text);
    static const char *const labels[CHOICE_COUNT] = {
        "the kind in origin", "the outcome in origin", "the method in origin",
        "the criterion in origin", "the size in origin"};
    const char *const choices[CHOICE_COUNT] = {DESIGN_KIND_NAMES, SEARCH_OUTCOME_NAMES,
                                               names.methods, names.criteria, SIZE_NAMES};
    int indices[CHOICE_COUNT];
    for (size_t i = 0; i < CHOICE_COUNT; i++) {
        if (!choice_check(labels[i], choices[i], fields[i], error))
            return false;
        indices[i] = choice_find(choices[i], fields[i]);
    }
    uint64_t hash;
    if (!parse_hex_word(fields[CHOICE_COUNT], &hash))
        return FAIL(error, "the hash in origin must be 16 hexadecimal digits, not '%.60s'",
                    fields[CHOICE_COUNT]);
    *provenance = (Provenance){
        (DesignKind)indices[0],  (SearchOutcome)indices[1],        .method = indices[2],
        .criterion = indices[3], .sized_by_cost = indices[4] != 0, .input_hash = hash};
    return true;
}

const char *format_keep_options(Pool *pool, Provenance provenance, ProvenanceNames names,
                                bool replace)
{
    const bool has_origin = provenance.kind != DESIGN_MANUAL;
    return pool_format(pool, "keep=yes%s%s%s", replace ? " replace=yes" : "",
                       has_origin ? " origin=" : "",
                       has_origin ? format_provenance(pool, provenance, names) : "");
}
