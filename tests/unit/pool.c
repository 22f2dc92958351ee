#include "support/suite.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void increment_counter(void *counter)
{
    ++*(int *)counter;
}

TEST(pool, scoped_pool_is_freed_on_every_exit_from_its_scope)
{
    int release_count = 0;
    for (int iteration = 0;; iteration++) {
        SCOPED_POOL(scratch);
        pool_defer(scratch, increment_counter, &release_count);
        ck_assert_int_eq(release_count, iteration);
        if (iteration == 2)
            break;
    }
    ck_assert_int_eq(release_count, 3);
}

static bool exits_with_failure(size_t (*operation)(size_t, size_t), size_t a, size_t b)
{
    const pid_t pid = fork();
    if (pid == 0) {
        operation(a, b);
        _exit(EXIT_SUCCESS);
    }
    int status;
    ck_assert_int_eq(waitpid(pid, &status, 0), pid);
    return WIFEXITED(status) && WEXITSTATUS(status) == EXIT_FAILURE;
}

TEST(pool, size_arithmetic_is_exact_or_exits)
{
    ck_assert_uint_eq(size_add(PTRDIFF_MAX - 1, 1), PTRDIFF_MAX);
    ck_assert_uint_eq(size_multiply(6, 7), 42);
    ck_assert_uint_eq(size_multiply(SIZE_MAX, 0), 0);
    ck_assert(exits_with_failure(size_add, PTRDIFF_MAX, 1));
    ck_assert(exits_with_failure(size_add, SIZE_MAX, 2));
    ck_assert(exits_with_failure(size_multiply, SIZE_MAX / 2 + 2, 2));
}
