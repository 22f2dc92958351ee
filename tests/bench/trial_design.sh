#!/usr/bin/env bash
# Designs with arms, on curves generated with a fresh seed. Arguments choose among the parts.
set -euo pipefail
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
cd "$temp_directory"
seed=${SEED:-$RANDOM}

# generate_trial FILE SUBJECTS VISITS POINTS ARMS: arm a adds a x time / 10.
generate_trial() {
    awk -v subjects="$2" -v visits="$3" -v points="$4" -v seed="$seed" \
        -f "$TOP/tests/bench/curves.awk" |
        awk -F, -v arms="$5" 'NR == 1 { print "subject,arm,time,value"; next }
            { arm = $1 % arms; print $1 ",arm" arm "," $2 "," $3 + arm * $2 / 10 }' >"$1"
}

# measure_commands LABEL TARGET COMMANDS: the median of three runs, start-up included.
measure_commands() {
    for _ in 1 2 3; do
        command time -f '%U %S %M' "$NEXTRUN" -c "$3" 2>&1 >/dev/null | tail -1
    done | awk '{ print $1 + $2, $3 }' | sort -n | awk -v label="$1" -v target="$2" 'NR == 2 {
        printf "  %-52s %6.2f CPU s %5.0f MB   target %s\n", label, $1, $2 / 1024, target }'
}

bench_speed() {
    echo "Load, fit, design and power"
    local power='power difference=0.5 power=0.9 visits=4'
    generate_trial small.csv 100 20 20 2
    for target in curve change; do
        measure_commands "2 arms of 50 on 20 times, 100 new, target=$target" '0.5 s' \
            "load small.csv; set target=$target; design subjects=100 visits=4; $power"
    done
    measure_commands 'The same with schedules=1' '0.5 s' \
        "load small.csv; set target=change schedules=1; design subjects=100 visits=4; $power"
    generate_trial large.csv 100000 10 20 4
    measure_commands '100,000 subjects in 4 arms, 200 new' '5 s, 300 MB' \
        "load large.csv; set target=change; design subjects=200 visits=4; $power"
}

bench_optima() {
    echo "Small cases in which anneal finds the optimum that exact proves"
    local targets=(curve change area slope) limits=(none 1 2)
    for case in $(seq 48); do
        seed=$((seed + case)) generate_trial data.csv $((9 + case % 11)) 3 6 $((2 + case % 5 / 3))
        "$NEXTRUN" --json --seed "$seed" -c "load data.csv; grid 0:5:1
            set target=${targets[case % 4]} schedules=${limits[case % 3]}
            design subjects=3 visits=2; design method=exact" 2>/dev/null |
            jq -s 'map(select(.evaluations).difference) | (.[0] / .[1] - 1 | fabs) < 1e-7'
    done | awk '/true/ { found++ } END { print "  " found + 0 " of " NR }'
}

echo "Designs with arms, seed $seed"
for part in ${*:-speed optima}; do
    "bench_$part"
done
