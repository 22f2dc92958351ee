#!/usr/bin/env bash
# Fuzzes a reader under ASan and UBSan: run.sh command|table|workbook|study [SECONDS].
# Requires the Debian packages clang-22 and libclang-rt-22-dev.
# Builds in .build-fuzz, where the corpus grows and a failing input is left as crash-*.
set -euo pipefail
export FUZZ_TARGET=${1:?name a target: command, table, workbook or study}
source_directory=$(realpath "$(dirname "$0")/../..")
mkdir -p "$source_directory/.build-fuzz/corpus/$FUZZ_TARGET"
cd "$source_directory/.build-fuzz"
[ -f Makefile ] || ../configure -q CC="${CC:-clang-22}" \
    CFLAGS='-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'
make -s tests/fuzzer
seeds=("$source_directory/tests/fuzz/seeds/$FUZZ_TARGET")
[ "$FUZZ_TARGET" != study ] || seeds=("$source_directory/tests/data/studies")
tests/fuzzer -max_total_time="${2:-600}" -max_len=16384 -timeout=20 -print_final_stats=1 \
    "corpus/$FUZZ_TARGET" "${seeds[@]}"
