#!/usr/bin/env bash
# The factorial model's searches, beside published optima and other programs, with fresh seeds.
# Arguments choose among the parts: catalogues determinants peers federov large threads fresh.
set -euo pipefail
data=$TOP/tests/data/search
seed=${SEED:-$RANDOM}
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT

# format_model LEVELS TERMS: the commands that set up a problem under a flat prior.
format_model() {
    local number=0 levels
    printf 'model factorial; factors'
    for levels in $1; do printf ' x%d:%d' $((++number)) "$levels"; done
    echo "; terms $2; prior flat"
}

repeat_word() { seq "$2" | sed "s/.*/$1/" | xargs; }
compute_median() { jq -s 'sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2'; }
read_rows() { tail -n +2 "$data/$1"; }

# query_result FILTER COMMANDS [OPTION...]: applies the jq filter to the last command's result.
query_result() { "$NEXTRUN" --json --seed "$seed" -c "$2" "${@:3}" | tail -n 1 | jq -r "$1"; }

# The same, followed by the process's CPU seconds and peak megabytes.
query_result_with_cost() {
    command time -o "$temp_directory/cost" -f '%U %S %M' "$NEXTRUN" --json --seed "$seed" -c "$2" \
        "${@:3}" |
        tail -n 1 | jq -j "$1"
    awk '{ printf " %.2f %.0f\n", $1 + $2, $3 / 1024 }' "$temp_directory/cost"
}

bench_catalogues() {
    echo 'Fewest runs at resolutions III, IV and V. Target: all to 128 runs, or 243 at three levels'
    read_rows min-runs.csv | while IFS=, read -r q factors three four five; do
        resolution=3
        for runs in "$three" "$four" "$five"; do
            [ -z "$runs" ] || query_result_with_cost \
                "\"$q $runs \((.runs | length) - $runs) \(.smallest)\"" \
                "$(format_model "$(repeat_word "$q" "$factors")" main); orthogonal resolution=$resolution"
            resolution=$((resolution + 1))
        done
    done | summarize_cases 'proved fewest'

    echo 'Word lengths. Target: all to 32 runs, or 27 at three levels'
    read_rows min-aberration.csv | while IFS=, read -r q runs factors words; do
        query_result_with_cost "[${words// /,}] as \$best | (.word_lengths + [0, 0, 0, 0, 0])[:\$best | length] as \$actual
                | \"$q $runs \(if \$actual <= \$best then 0 else 1 end) \(.least_aberration)\"" \
            "$(format_model "$(repeat_word "$q" "$factors")" main); orthogonal runs=$runs"
    done | summarize_cases 'proved least'
}

# Summarises lines of levels, runs, excess over the catalogue, proof and CPU seconds.
summarize_cases() {
    printf '  %6s %5s %6s %10s %14s %14s\n' levels runs cases 'as good' "$1" 'slowest, CPU s'
    awk '{ key = sprintf("%6d %5d", $1, $2); cases[key]++; good[key] += $3 <= 0
           proved[key] += $4 == "true"; if ($5 > slowest[key]) slowest[key] = $5 }
         END { for (key in cases)
                   printf "  %s %6d %10d %14d %14.2f\n", key, cases[key], good[key], proved[key],
                       slowest[key] }' | sort -k1,1n -k2,2n
}

bench_determinants() {
    echo 'Largest determinants, by default. Target: orders to 16, and 20, 24, 28 and 32'
    printf '  %5s %12s %12s %14s %8s\n' order 'log det X'\''X' largest 'seeds of 5' 'CPU s'
    read_rows max-determinant.csv | tail -n +2 | while IFS=, read -r order largest; do
        for seed in $(seq "$seed" $((seed + 4))); do
            query_result_with_cost .D \
                "$(format_model "$(repeat_word 2 $((order - 1)))" main); design runs=$order"
        done | awk -v order="$order" -v largest="$largest" '
            { goal = 2 * log(largest); hits += $1 > goal - 1e-8; sum += $1; seconds += $2 }
            END { printf "  %5d %12.6f %12.6f %14d %8.2f\n", order, sum / NR, goal, hits, seconds / NR }'
    done
}

bench_peers() {
    echo "Nine problems. Targets: by default the peers' best default, within 2 s; then their best"
    printf '  %-5s %11s %11s %-6s %6s %11s %11s\n' '' default target '' 'CPU s' seconds=2 target
    read_rows peers.csv | while IFS=, read -r name levels terms runs criterion best peer_default \
        _; do
        design="$(format_model "$levels" "$terms"); design runs=$runs criterion=$criterion"
        echo "$(query_result_with_cost ".$criterion" "$design") $(query_result ".$criterion" "$design seconds=2")" |
            awk -v name="$name $criterion" -v best="$best" -v peer_default="$peer_default" '
                function compare_to_target(value, target, margin) {
                    margin = name ~ /D$/ ? value - target : target - value
                    return margin > 1e-6 ? "better" : margin > -1e-6 ? "equal" : "WORSE"
                }
                { printf "  %-5s %11.6f %11.6f %-6s %6.2f %11.6f %11.6f %s\n", name, $1, peer_default,
                      compare_to_target($1, peer_default), $2, $4, best, compare_to_target($4, best) }'
    done
}

# On one thread a search takes no more CPU time than its wall time, nor than its process.
measure_search_seconds() {
    local TIMEFORMAT='%3U %3S' user system
    { time "$NEXTRUN" --json --seed "$seed" --threads 1 -c "$1" >"$temp_directory/result"; } \
        2>"$temp_directory/cost"
    read -r user system <"$temp_directory/cost"
    tail -n 1 "$temp_directory/result" | jq "[.seconds, $user + $system] | min"
}

bench_federov() {
    local has_algdesign=
    Rscript -e 'library(AlgDesign)' 2>/dev/null && has_algdesign=yes
    echo "Time to reach the median value of optFederov's defaults: one thread, median of 15 seeds"
    [ "$has_algdesign" ] || echo \
        '  R or AlgDesign is missing, so its figures are those recorded elsewhere'
    printf '  %-5s %11s %11s %11s %8s %8s\n' '' value optFederov nextrun ratio target
    read_rows peers.csv | while IFS=, read -r name levels terms runs criterion _ _ value seconds; do
        [ "$value" ] || continue
        if [ "$has_algdesign" ]; then
            # shellcheck disable=SC2046
            read -r value seconds < <(OPENBLAS_NUM_THREADS=1 Rscript "$TOP/tests/bench/federov.R" \
                "$levels" "$terms" "$runs" "$criterion" $(seq "$seed" $((seed + 4)))) || continue
        fi
        goal=$(jq -n "$value + if \"$criterion\" == \"D\" then -1e-6 else 1e-6 end")
        actual=$(for seed in $(seq "$seed" $((seed + 14))); do
            measure_search_seconds "$(format_model "$levels" "$terms");
                design runs=$runs criterion=$criterion goal=$goal seconds=60"
        done | compute_median)
        [[ $name = P[248] ]] && target=100 || target=10
        printf '  %-5s %11.6f %9.3f s %8.2f ms %8.0f %8d\n' "$name $criterion" "$value" "$seconds" \
            "$(jq -n "1000 * $actual")" "$(jq -n "$seconds / $actual")" "$target"
    done
}

# report_efficiency LABEL COMMANDS: a line of the default search's guarantee and cost.
report_efficiency() {
    query_result_with_cost '100 * .efficiency' "$2" |
        awk -v label="$1" '{ printf "  %-58s %9.2f%% %7.2f %5d\n", label, $1, $2, $3 }'
}

print_efficiency_heading() { printf '%-60s %10s %7s %5s\n' "$1" 'at least' 'CPU s' MB; }

bench_large() {
    print_efficiency_heading 'Large problems. Target for the first two: 5 s and 200 MB'
    while read -r q factors terms runs; do
        report_efficiency "$q^$factors, $terms, $runs runs" \
            "$(format_model "$(repeat_word "$q" "$factors")" "$terms"); design runs=$runs"
    done <<<'2 40 main 60
             5 8 main 400
             2 40 main 61
             5 8 main 401
             2 127 main 130
             2 20 2fi 250
             3 12 2fi 350
             2 40 2fi 1000
             4 30 main 9999'
}

bench_threads() {
    echo 'A default search on one thread and on two, best of 5. Target: 1.7 times, the same runs'
    read_rows peers.csv | grep -E '^P[2678].*,D,' | while IFS=, read -r name levels terms runs _; do
        for count in 1 2 1 2 1 2 1 2 1 2; do
            query_result "{threads: $count, seconds, runs}" \
                "$(format_model "$levels" "$terms"); design runs=$runs" --threads $count
        done | jq -sr '(group_by(.threads) | map(map(.seconds) | min)) as [$one, $two]
                       | [$one, $two, $one / $two, (map(.runs) | unique | length == 1)] | @tsv' |
            xargs printf "  $name %7.3f s %7.3f s %6.2f times, same runs: %s\n"
    done
}

bench_fresh() {
    print_efficiency_heading 'Problems drawn at random'
    local criteria=(D A I) level_counts=(2 2 2 2 3 3 4 5)
    RANDOM=$seed
    for _ in {1..12}; do
        ((RANDOM % 2)) && terms=2fi factors=$((3 + RANDOM % 5)) ||
            terms=main factors=$((4 + RANDOM % 12))
        levels=
        for _ in $(seq "$factors"); do levels+="${level_counts[RANDOM % 8]} "; done
        size=$(query_result .parameters "$(format_model "$levels" "$terms"); terms")
        options="runs=$((size + 2 + RANDOM % size)) criterion=${criteria[RANDOM % 3]}"
        ((RANDOM % 4)) || options+=' blocks=3'
        report_efficiency "${levels// /}, $terms, $options" \
            "$(format_model "$levels" "$terms"); design $options"
    done
}

echo "Factorial searches, from seed $seed"
for part in ${*:-catalogues determinants peers federov large threads fresh}; do
    echo
    "bench_$part"
done
