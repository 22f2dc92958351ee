#!/usr/bin/env bash
# The search over continuous regions, beside the recorded results of other programs, with fresh
# seeds. Arguments choose among the parts: quality speed large.
set -euo pipefail
data=$TOP/tests/data/surface
first_seed=${SEED:-$RANDOM}
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT

# query_result SEED FILTER COMMANDS: the jq filter's value, then CPU seconds and peak megabytes.
query_result() {
    command time -o "$temp_directory/cost" -f '%U %S %M' "$NEXTRUN" --json --threads 1 --seed "$1" \
        -c "model factorial; $3" </dev/null | tail -n 1 | jq -j "$2"
    awk '{ printf " %.2f %.0f\n", $1 + $2, $3 / 1024 }' "$temp_directory/cost"
}

bench_quality() {
    echo 'Default design: efficiency relative to the refined peer design. Target: 99.9% within 2 s'
    while IFS='|' read -r name model options; do
        parameter_count=$(query_result 1 '.mean | length' "$model; posterior" | cut -d' ' -f1)
        grep "^$name," "$data/peer-best.csv" | while IFS=, read -r _ criterion _ _ refined _; do
            for seed in $(seq "$first_seed" $((first_seed + ${SEED_COUNT:-3} - 1))); do
                query_result "$seed" ".$criterion" \
                    "$model; prior flat; design $options criterion=$criterion"
            done | awk -v name="$name" -v criterion="$criterion" -v refined="$refined" \
                -v p="$parameter_count" '
                { efficiency = criterion == "D" ? exp(($1 - refined) / p) : refined / $1
                  if (NR == 1 || efficiency < lowest) lowest = efficiency
                  if ($2 > slowest) slowest = $2 }
                END { printf "  %-5s %s  lowest %7.2f%%  slowest %.2f CPU s\n", name, criterion,
                          100 * lowest, slowest }'
        done
    done <"$data/design-problems.txt"
}

# Prints the median value and the median CPU seconds of a peer's default calls.
summarize_peer() {
    jq -Rrn --arg prefix "$1,$2,$3,default," --arg criterion "$2" '
        def median: sort | .[length / 2 | floor];
        [inputs | select(startswith($prefix) and endswith(",ok")) | split(",")]
        | select(length > 0)
        | "\(map(.[if $criterion == "D" then 8 else 9 end] | tonumber) | median) \(map(.[10] | tonumber) | median)"' \
        "$data/peer-results.csv"
}

bench_speed() {
    echo "Time to each peer's default value, against its recorded CPU time; median of 9 seeds."
    echo 'The time is elapsed search time on one thread, so load lowers the ratio. Target: 20'
    while IFS='|' read -r name model options; do
        for criterion in D I; do
            printf '  %-5s %s' "$name" "$criterion"
            for peer in skpr pyoptex AlgDesign; do
                [[ $peer != AlgDesign || $name = Q6 ]] || continue
                read -r value peer_seconds < <(summarize_peer "$name" "$criterion" "$peer") || continue
                goal=$(jq -n "$value + (if \"$criterion\" == \"D\" then -1e-6 else 1e-6 end)")
                for seed in $(seq "$first_seed" $((first_seed + 8))); do
                    query_result "$seed" .seconds \
                        "$model; prior flat; design $options criterion=$criterion goal=$goal"
                done | sort -g | awk -v peer="$peer" -v seconds="$peer_seconds" \
                    'NR == 5 { printf "  %s %5.0fx", peer, seconds / $1 }'
            done
            echo
        done
    done <"$data/design-problems.txt"
}

bench_large() {
    echo 'Twenty factors, quadratic, 250 runs: criterion, CPU s, MB. Target: 10 s and 200 MB'
    local model
    model="factors $(seq -f 'x%g:-1..1' 20 | xargs); terms quadratic; prior flat"
    for criterion in D I; do
        printf '  %s ' "$criterion"
        query_result "$first_seed" ".$criterion" "$model; design runs=250 criterion=$criterion"
    done
}

[ $# -gt 0 ] || set -- quality speed large
for part; do "bench_$part"; done
