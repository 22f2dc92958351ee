#include "analysis_session.h"

static void release_json(void *json)
{
    json_decref(json);
}

const json_t *defer_json_release(json_t *json)
{
    pool_defer(pool, release_json, json);
    return json;
}

Session *create_factorial_session(uint64_t seed)
{
    Session *session = create_test_session(seed);
    run_test_command(session, "model factorial");
    return session;
}

const json_t *get_json_field(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    ck_assert_msg(value != nullptr, "no key '%s'", key);
    return value;
}

double get_json_array_number(const json_t *array, size_t index)
{
    ck_assert(json_is_number(json_array_get(array, index)));
    return json_number_value(json_array_get(array, index));
}
