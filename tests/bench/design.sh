#!/usr/bin/env bash
# The GP's searches, on curves generated with a fresh seed. Arguments choose among the parts.
set -euo pipefail
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
cd "$temp_directory"
seed=${SEED:-$RANDOM}
criteria='recovery mean information kl'

# generate_curves FILE SUBJECTS VISITS POINTS
generate_curves() {
    awk -v subjects="$2" -v visits="$3" -v points="$4" -v seed="$seed" \
        -f "$TOP/tests/bench/curves.awk" >"$1"
}

# run_designs COMMANDS [ARGUMENTS]: the JSON of each design that the commands make.
run_designs() {
    "$NEXTRUN" --json --seed "$seed" "${@:2}" -c "$1" | jq -c 'select(.evaluations)'
}

# measure_commands LABEL TARGET COMMANDS: the median of five runs, start-up included.
measure_commands() {
    for _ in 1 2 3 4 5; do
        command time -f '%e %U %S %M' "$NEXTRUN" -c "$3" 2>&1 >/dev/null
    done | sort -n | awk -v label="$1" -v target="$2" 'NR == 3 {
        printf "  %-48s %6.2f s %6.2f CPU s %5.0f MB   target %s\n", label, $1, $2 + $3, $4 / 1024, target }'
}

bench_proposals() {
    echo "Millions of proposals a second on one core; M=5, T=30, k=4, kernel=se; target 2"
    for subjects in 50 5000; do
        generate_curves data.csv $subjects 4 30
        printf '  N=%-5d' $subjects
        for criterion in $criteria; do
            printf '  %s %.1f' "$criterion" \
               "$(run_designs "load data.csv; set kernel=se; grid 0:29:1
                design subjects=5 visits=4 criterion=$criterion" --threads 1 |
                jq '.evaluations / .seconds / 1e6')"
        done
        echo
    done
}

bench_answers() {
    echo "Load, fit and design"
    generate_curves small.csv 50 4 30
    measure_commands 'N=50, M=5, T=30, k=4' '1 s' \
        'load small.csv; grid 0:29:1; design subjects=5 visits=4'
    generate_curves usual.csv 100 5 51
    local setup='load usual.csv; grid 0:50:1'
    measure_commands 'N=100, M=5, T=51, k=5, kernel=se' '0.075 s' \
        "$setup; set kernel=se; design subjects=5 visits=5"
    measure_commands 'N=100, M=5, T=51, k=5' '0.5 s' "$setup; design subjects=5 visits=5"
    measure_commands 'exact, 5 of 51, kernel=se' '0.05 s' \
        "$setup; set kernel=se; design subjects=1 visits=5 method=exact"
    measure_commands 'exact, 5 of 51' '0.5 s' "$setup; design subjects=1 visits=5 method=exact"
    generate_curves daily.csv 200 12 365
    measure_commands 'N=200, M=50, T=365, k=12' '3 s' \
        'load daily.csv; grid 0:364:1; design subjects=50 visits=12'
    for subjects in 10000 100000; do
        generate_curves large.csv $subjects 10 51
        measure_commands "N=$subjects with 10 visits" '10 s, 500 MB' \
            'load large.csv; design subjects=5 visits=3'
    done
}

# get_median_over_seeds COMMANDS DESIGN CRITERION: the median value and seconds of 20 seeds, on one
# core.
get_median_over_seeds() {
    for run in $(seq 20); do
        run_designs "$1; seed $((seed + run)); $2" --threads 1
    done | jq -rs --arg criterion "$3" '[map(.[$criterion]), map(.seconds)] | map(sort[10]) | @tsv'
}

bench_paper() {
    echo "What method=paper ends with, and the default annealer when stopped early;" \
        "target: as good in 0.1 of the time"
    generate_curves data.csv 50 4 30
    local design='design subjects=5 visits=4' value seconds anneal_value anneal_seconds
    for criterion in $criteria; do
        local setup="load data.csv; grid 0:29:1; set kernel=se criterion=$criterion"
        read -r value seconds < <(get_median_over_seeds "$setup" "$design method=paper" "$criterion")
        read -r anneal_value anneal_seconds < <(get_median_over_seeds "$setup" "$design seconds=$(jq -n "$seconds / 40")" "$criterion")
        printf '  %-12s paper %9.5f in %4.1f ms, anneal %9.5f in %.3f of the time\n' "$criterion" \
            "$value" "$(jq -n "1000 * $seconds")" "$anneal_value" \
                "$(jq -n "$anneal_seconds / $seconds")"
    done
}

bench_optima() {
    echo "Small cases in which the annealer finds the proved optimum; target 95 of 100"
    local kernels=(se exponential matern32 matern52 auto) names=($criteria)
    for case in $(seq 100); do
        local points=$((9 + case % 7)) \
            design="design subjects=$((2 + case % 2)) visits=$((3 - case % 2))"
        seed=$((seed + case)) generate_curves data.csv $((8 + case % 23)) 3 $points
        run_designs "load data.csv; grid 0:$((points - 1)):1
            set kernel=${kernels[case % 5]} criterion=${names[case / 5 % 4]}
            $design; $design method=exact" |
                jq -s 'map(.[.criterion]) | (.[0] / .[1] - 1 | fabs) < 1e-9'
    done | awk '/true/ { found++ } END { print "  " found + 0 " of " NR }'
}

bench_threads() {
    echo "Speed of two threads over one; target 1.7"
    generate_curves data.csv 100 5 51
    for design in 'subjects=5 visits=5' 'subjects=40 visits=6' 'subjects=1 visits=5 method=exact'; \
        do
        for count in 1 2; do
            for _ in 1 2 3 4 5; do
                run_designs "load data.csv; grid 0:50:1; design $design" --threads $count
            done | jq -s 'map(.seconds) | sort | .[2]'
        done | jq -rs --arg design "$design" '"  \($design): \(.[0] / .[1] * 100 | round / 100)"'
    done
}

echo "GP design, seed $seed"
for part in ${*:-proposals answers paper optima threads}; do
    "bench_$part"
done
