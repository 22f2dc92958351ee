#!/usr/bin/env bash
# The factorial analysis: its agreement with references, the coverage of its intervals, and its
# speed on experiments of growing size. Seeds are fresh. With Rscript on the PATH, R's lm is timed.
set -euo pipefail
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
cd "$temp_directory"

references=$TOP/tests/data/analysis

# The JSON of the last command.
get_last_result() {
    "$NEXTRUN" --json -c "model factorial; $1" | tail -1
}

# Reads pairs of lines, each with numbers in any nesting, and prints their largest difference.
report_difference() {
    jq -s '[range(0; length; 2) as $i | [.[$i:$i + 2][] | [.. | numbers]] | transpose[] |
            (.[0] - .[1] | fabs) / ([1, (.[1] | fabs)] | max)] | max' |
        awk -v name="$1" '{ printf "%-48s %8.1e  target 1e-9\n", name, $1 }'
}

echo "Factorial analysis: largest difference from the reference"
for i in 0 1 2; do
    jq -r ".cases[$i].S0[] | @csv" "$references/slides.json" >S0.csv
    setup='factors A:3 B:3; terms full; prior covariance=S0.csv'
    get_last_result "$setup; orthogonal; show SN" | jq -c .matrix
    jq -c ".cases[$i].S_N_orthogonal" "$references/slides.json"
    for criterion in D A I; do
        get_last_result "$setup; orthogonal" | jq ".$criterion"
        jq ".cases[$i].orthogonal.$criterion" "$references/slides.json"
        get_last_result "$setup; design runs=9 criterion=$criterion" | jq ".$criterion"
        jq ".cases[$i].optimum.$criterion.value" "$references/slides.json"
    done
done | report_difference "the slides' example: S_N, criteria and optima"
jq -c '.[]' "$references/lm.json" | while read -r case; do
    get_last_result "$(jq -r .commands <<<"$case"); posterior" |
        jq -c '[.mean, [.covariance | to_entries[] | .value[.key] | sqrt]]'
    jq -c '[.mean, .sd]' <<<"$case"
done | report_difference "R's lm on seven experiments: estimates and sds"

# measure_coverage NAME MODEL DESIGN: over simulated experiments, analysed with the default
# settings.
measure_coverage() {
    local first_seed=$RANDOM seed
    for ((seed = first_seed; seed < first_seed + 1000; seed++)); do
        echo "model factorial; seed $seed; $2; simulate; $3; observe simulated; show truth"
    done | "$NEXTRUN" --json | jq -n '[inputs | select(.command == "show truth") | .effects[1:][] |
        .["in 95% interval"] == "yes"] | 100 * (map(select(.)) | length) / length' |
        awk -v name="$1" '{ printf "%-48s %7.1f%%  target 95%%\n", name, $1 }'
}

echo
echo "Share of 95% intervals that hold the true effect, over 1000 experiments"
measure_coverage '2^5 in 8 runs, 2 degrees of freedom left' 'factors 2^5' orthogonal
measure_coverage '2 x 3 x 4 with interactions, 6 left' 'factors A:2 B:3 C:4; terms 2fi' orthogonal
measure_coverage "2^5 with interactions in 16 runs, by Lenth" 'factors 2^5; terms 2fi' orthogonal
echo

# measure_saturated_coverage NAME MODEL DESIGN LOST FRACTION: the same runs each time, without the
# first LOST of them. FRACTION of the factors are active, and the true noise sd is 1.
measure_saturated_coverage() {
    local first_seed=$RANDOM seed runs
    runs=$(get_last_result "$2; $3" | jq -r "[.runs[$4:][] | join(\"\")] | join(\" \")")
    for ((seed = first_seed; seed < first_seed + 1000; seed++)); do
        echo "model factorial; seed $seed; $2; simulate active=$5; evaluate $runs keep=yes"
        echo "observe simulated; show truth"
    done | "$NEXTRUN" --json | jq -nr '[inputs] | [map(.noise | select(. != 1) | numbers | sqrt),
        map(select(.command == "show truth") | .effects[1:][] | .["in 95% interval"] == "yes")] |
        "\(.[0] | sort[length / 2 | floor]) \(.[1] | 100 * (map(select(.)) | length) / length)"' |
        awk -v name="$1" '{ printf "%-48s %5.2f %6.1f%%  target 1, 95%%\n", name, $1, $2 }'
}

echo "Saturated and not orthogonal: median noise sd over the true one, and the same share"
measure_saturated_coverage '2^5 with interactions in 16 runs, one lost' 'factors 2^5; terms 2fi' \
    orthogonal 1 0.6
measure_saturated_coverage '2^6 with interactions in 22 searched runs' 'factors 2^6; terms 2fi' \
    'design runs=22' 0 0.5
measure_saturated_coverage '2^23 in 14 searched runs' 'factors 2^23' 'design runs=14' 0 0.1
echo

# generate_experiment ROWS FACTORS LEVELS: random runs, with a response that has main effects and
# noise.
generate_experiment() {
    awk -v rows="$1" -v factors="$2" -v levels="$3" -v seed=$RANDOM 'BEGIN {
        srand(seed)
        for (f = 1; f <= factors; f++)
            printf "x%d,", f
        print "y"
        for (i = 0; i < rows; i++) {
            y = 50 + 4 * rand()
            for (f = 1; f <= factors; f++) {
                level = int(levels * rand())
                y += level / f
                printf "%d,", level
            }
            printf "%.3f\n", y
        }
    }'
}

# Prints the CPU seconds that the commands take, start-up included.
measure_cpu_seconds() {
    local TIMEFORMAT='%U %S'
    { time "$NEXTRUN" -c "model factorial; $1" >/dev/null; } 2>&1 |
        awk 'NR == 1 && NF == 2 { printf " %11.3f", $1 + $2; next } { print; exit 1 }'
}

# rows, factors, levels, terms, and the parameters that those make
cases=('32 5 2 2fi 16' '400 8 3 2fi 129' '2000 30 2 2fi 466' '4000 63 2 2fi 2017' '200000 6 4 2fi 154'
    '1000000 4 3 2fi 33')
rows='' parameters=''
for i in "${!cases[@]}"; do
    read -r count factors levels terms size <<<"${cases[i]}"
    generate_experiment "$count" "$factors" "$levels" >"data$i.csv"
    generate_experiment 200 "$factors" "$levels" >"more$i.csv"
    load_commands[i]="load data$i.csv; terms $terms"
    rows+=$(printf ' %11d' "$count")
    parameters+=$(printf ' %11d' "$size")
done

echo "CPU seconds of load and then one command"
printf '%-24s%s\n' runs "$rows" parameters "$parameters"
for command in terms posterior fit best 'predict MORE' 'observe MORE' 'evaluate MORE' \
    'show aliases' 'show' 'plot effects' 'plot variance' 'save s.json overwrite=yes'; do
    printf '%-24s' "${command%% overwrite*}"
    for i in "${!cases[@]}"; do
        measure_cpu_seconds "${load_commands[i]}; ${command/MORE/more$i.csv}"
    done
    echo
done

if command -v Rscript >/dev/null; then
    printf '%-24s' "R's read.csv and lm"
    for i in "${!cases[@]}"; do
        printf ' %11.3f' "$(OPENBLAS_NUM_THREADS=1 Rscript "$TOP/tests/bench/lm.R" "data$i.csv")"
    done
    echo
fi
