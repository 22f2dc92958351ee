#!/usr/bin/env bash
# Runs the main workflow with an installed program in an empty directory: installed.sh
# PREFIX/bin/nextrun
set -euo pipefail
trap 'echo "installed.sh: line $LINENO failed" >&2' ERR
nextrun=$(realpath "$1")
share=${nextrun%/bin/*}/share
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
cd "$temp_directory"
export HOME=$temp_directory LC_ALL=C.UTF-8
unset XDG_STATE_HOME

"$nextrun" -c 'load chickweight; design subjects=5 visits=3; plot trajectories
    plot variance to=variance.png; export design batch.csv; save study.json' >/dev/null
test -s variance.png
awk -F, -v OFS=, 'NR > 1 { $3 = 40 + 8 * $2 + NR } { print }' batch.csv >filled.csv
"$nextrun" --json -c 'open study.json; observe filled.csv; design subjects=5 visits=3' |
    jq -es '.[1].subjects == 55 and .[1].observations == 593 and (.[2].schedules | length) == 5' \
        >/dev/null
"$nextrun" --json -c 'model factorial; load reactor' | jq -es '.[1].observations == 32' >/dev/null

lessons=("$share"/nextrun/lessons/*.txt)
lesson=$(basename "${lessons[0]}" .txt)
test -s "${lessons[0]}"
"$nextrun" -c "lesson ${lesson#*-}" >/dev/null
test -s "$share/man/man1/nextrun.1"
test -s "$share/bash-completion/completions/nextrun"
