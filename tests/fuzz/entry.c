/* libFuzzer entry point. The environment variable FUZZ_TARGET selects the target. */
#include "fuzz/targets.h"

#include <locale.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*target)(const char *bytes, size_t size);
    if (!target) {
        const char *name = getenv("FUZZ_TARGET");
        target = name && strcmp(name, "command") == 0    ? fuzz_command
                 : name && strcmp(name, "workbook") == 0 ? fuzz_workbook
                 : name && strcmp(name, "study") == 0    ? fuzz_study
                                                         : fuzz_table;
        setlocale(LC_CTYPE, "C.UTF-8");
    }
    target((const char *)data, size);
    return 0;
}
