#include "support/suite.h"

#include "base/parallel.h"

#include <ftw.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_SUITES = 128,
    TIMEOUT_SECONDS = 600
};

Pool *pool;
Error error;

static char root_directory[] = "/tmp/nextrun-tests-XXXXXX";
static SRunner *runner;

static void set_up_test(void)
{
    char test_directory[] = "test-XXXXXX";
    ck_assert(chdir(root_directory) == 0 && mkdtemp(test_directory) && chdir(test_directory) == 0);
    pool = pool_new();
    parallel_init(2);
}

static void tear_down_test(void)
{
    pool_free(pool);
}

void register_test(const char *suite, const TTest *test)
{
    static const char *names[MAX_SUITES];
    static TCase *cases[MAX_SUITES];
    size_t suite_index = 0;
    while (names[suite_index] && strcmp(names[suite_index], suite) != 0)
        if (++suite_index == MAX_SUITES)
            abort();
    if (!runner)
        runner = srunner_create(nullptr);
    if (!names[suite_index]) {
        names[suite_index] = suite;
        cases[suite_index] = tcase_create(suite);
        tcase_add_checked_fixture(cases[suite_index], set_up_test, tear_down_test);
        tcase_set_timeout(cases[suite_index], TIMEOUT_SECONDS);
        Suite *new_suite = suite_create(suite);
        suite_add_tcase(new_suite, cases[suite_index]);
        srunner_add_suite(runner, new_suite);
    }
    tcase_add_test(cases[suite_index], test);
}

static int remove_entry(const char *path, const struct stat *status, int entry_type,
                        struct FTW *walk_state)
{
    (void)status, (void)entry_type, (void)walk_state;
    return remove(path);
}

int main(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    if (!mkdtemp(root_directory))
        return EXIT_FAILURE;
    setenv("HOME", root_directory, 1);
    setenv("XDG_STATE_HOME", root_directory, 1);
    srunner_run_all(runner, CK_NORMAL);
    const int run_count = srunner_ntests_run(runner), failure_count = srunner_ntests_failed(runner);
    srunner_free(runner);
    nftw(root_directory, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return failure_count || !run_count ? EXIT_FAILURE : EXIT_SUCCESS;
}
