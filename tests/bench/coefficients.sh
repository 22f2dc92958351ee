#!/usr/bin/env bash
# The analysis of response surfaces: its agreement with R's lm, the coverage of its intervals under
# the default prior, and its CPU time on a large quadratic model. Seeds are fresh.
set -euo pipefail
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
cd "$temp_directory"
references=$TOP/tests/data/surface

echo "Response surfaces: largest relative difference from lm, in estimates and standard errors"
for case in chemreact:chemreact:quadratic yarn_quadratic:yarn:quadratic yarn_linear:yarn:main; do
    IFS=: read -r name file terms <<<"$case"
    {
        "$NEXTRUN" --json -c "model factorial; load $references/$file.csv; terms $terms; fit" | tail -1
        jq -c ".$name" "$references/coefficients.json"
    } | jq -s 'map([.coefficients[] | select(.term != "Block1")] | sort_by(.estimate) |
            map(.estimate, .se)) | transpose | map(.[0] / .[1] - 1 | fabs) | max' |
        awk -v name="$name" '{ printf "%-48s %8.1e  target 1e-6\n", name, $1 }'
done

# measure_coverage NAME FACTORS RUNS: over simulated experiments with the quadratic model.
measure_coverage() {
    local first_seed=$RANDOM seed
    for ((seed = first_seed; seed < first_seed + 5000; seed++)); do
        echo "model factorial; seed $seed; $2; terms quadratic; simulate; evaluate $3 keep=yes"
        echo "observe simulated; show truth"
    done | "$NEXTRUN" --json 2>/dev/null |
        jq -n '[inputs | select(.command == "show truth") | .effects[1:][] |
            .["in 95% interval"] == "yes"] | 100 * (map(select(.)) | length) / length' |
        awk -v name="$1" '{ printf "%-48s %7.1f%%  target 95%%\n", name, $1 }'
}

echo
echo "Share of 95% intervals that hold the true coefficient, over 5000 experiments"
measure_coverage 'central composite, 2 factors in 13 runs' 'factors a:-1..1 b:-1..1' \
    "$(echo {-1,1},{-1,1} {-1.414,1.414},0 0,{-1.414,1.414} 0,0{,,,,})"
measure_coverage 'simplex lattice, 3 components in 12 runs' 'mixture a b c' \
    "$(echo {1\,0\,0,0\,1\,0,0\,0\,1,.5\,.5\,0,.5\,0\,.5,0\,.5\,.5}{,})"

echo
echo "CPU seconds and peak memory of load, posterior and fit, for a quadratic in 20 factors"
for run_count in 250 10000; do
    awk -v n="$run_count" -v seed=$RANDOM 'BEGIN {
        srand(seed)
        for (f = 1; f <= 20; f++) printf "x%d,", f
        print "y"
        for (r = 0; r < n; r++) for (f = 0; f <= 20; f++) printf "%.4f%s", rand(), f < 20 ? "," : "\n"
    }' >runs.csv
    env time -f '%U %S %M' -o time.txt \
        "$NEXTRUN" -c 'model factorial; load runs.csv; terms quadratic; posterior; fit' >/dev/null
    awk -v name="$run_count runs" '{ printf "%-48s %6.2f s %5.0f MB\n", name, $1 + $2, $3 / 1024 }' time.txt
done
