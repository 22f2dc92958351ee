#include "support/test_session.h"

#include "report/common/render.h"

static const json_t *last_reply;

static void release_json(void *json)
{
    json_decref(json);
}

static void release_session(void *session)
{
    session_free(session);
}

static void store_reply(void *context, const Result *result)
{
    (void)context;
    json_t *reply = json_loads(render_json(pool, result), 0, nullptr);
    pool_defer(pool, release_json, reply);
    last_reply = reply;
}

Session *create_test_session(uint64_t seed)
{
    Session *session = session_create((FrontEnd){.show_result = store_reply}, seed);
    pool_defer(pool, release_session, session);
    return session;
}

PRINTF_LIKE(3, 0)
static const json_t *run_formatted_command(Session *session, StringBuffer *line, const char *format,
                                           va_list arguments)
{
    buffer_append_vformat(line, format, arguments);
    return session_run(session, buffer_get_string(line), &error) ? last_reply : nullptr;
}

const json_t *run_test_command(Session *session, const char *format, ...)
{
    StringBuffer line = {.pool = pool};
    va_list arguments;
    va_start(arguments, format);
    const json_t *reply = run_formatted_command(session, &line, format, arguments);
    va_end(arguments);
    ck_assert_msg(reply, "%.500s: %s", buffer_get_string(&line), error.message);
    return reply;
}

const json_t *try_test_command(Session *session, const char *format, ...)
{
    StringBuffer line = {.pool = pool};
    va_list arguments;
    va_start(arguments, format);
    const json_t *reply = run_formatted_command(session, &line, format, arguments);
    va_end(arguments);
    return reply;
}

double get_json_number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    ck_assert_msg(json_is_number(value), "'%s' is not a number", key);
    return json_number_value(value);
}
