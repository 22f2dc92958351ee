#!/usr/bin/env bash
# Every bundled set of curves goes through two stages with default settings, as one population.
set -euo pipefail
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
cd "$temp_directory"
export HOME=$temp_directory
unset DISPLAY WAYLAND_DISPLAY XDG_STATE_HOME

names=$("$NEXTRUN" -c load | awk '/^  [a-z]/ && $1 != "name" { print $1 }')
[ "$(wc -w <<<"$names")" -ge 5 ]
for name in $names; do
    echo "$name"
    "$NEXTRUN" --json -c "load $name arm=none; design subjects=5 visits=3; plot trajectories
        plot variance; export design $name.csv; export mean $name-mean.csv
        save $name.json" >first.json
    # Each visit is filled in with the mean curve's value at its time, perturbed by up to 10%.
    awk -F , 'FNR == 1 { if (NR > 1) print; next }
              NR == FNR { mean[$1] = $2; next }
              { print $1 "," $2 "," mean[$2] * (0.9 + 0.05 * ($1 % 5)) }' \
        "$name-mean.csv" "$name.csv" >filled.csv
    "$NEXTRUN" --json -c "open $name.json; observe filled.csv; design subjects=5 visits=3" \
        >second.json
    jq -en --slurpfile first first.json --slurpfile second second.json '
        def is_valid_design: (.schedules | length == 5 and all(unique | length == 3))
            and .recovery < .random.recovery and .mean < .before.mean and .kl > 0
            and .information >= .kl;
        ($first[1] | is_valid_design) and ($second[2] | is_valid_design)
        and $second[1].subjects == $first[0].subjects + 5
        and $second[1].observations == $first[0].observations + 15
        and ($second[2].ids - $first[1].ids | length) == 5'
done
