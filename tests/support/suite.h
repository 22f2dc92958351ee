/* Self-registering unit tests. TEST(suite, name) { ... } runs in a separate process, in an empty
 * directory, with `pool` and `error` initialised. CK_RUN_SUITE=suite runs one suite. */
#pragma once

#include "base/pool.h"

#include <check.h>

extern Pool *pool;
extern Error error;

void register_test(const char *suite, const TTest *test);

#define TEST(suite, name)                                                                          \
    static void suite##_##name(void);                                                              \
    static void suite##_##name##_run(int iteration)                                                \
    {                                                                                              \
        (void)iteration;                                                                           \
        suite##_##name();                                                                          \
    }                                                                                              \
    __attribute__((constructor)) static void suite##_##name##_register(void)                       \
    {                                                                                              \
        static const TTest test = {#name, suite##_##name##_run, __FILE__, __LINE__};               \
        register_test(#suite, &test);                                                              \
    }                                                                                              \
    static void suite##_##name(void)

/* Asserts that a call which reports through `error` succeeded. */
#define SUCCEEDS(call) ck_assert_msg((call), "%s: %s", #call, error.message)
