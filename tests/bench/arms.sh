#!/usr/bin/env bash
# Trials with arms: the coverage of 95% intervals for a difference, and the speed of load and fit.
# TRIALS sets the number of simulated trials in each row.
source "$TOP/tests/bench/curves.bash"

# generate_trial SUBJECTS ARMS TIMES DROPOUT JITTER
generate_trial() {
    awk -v subjects="$1" -v arms="$2" -v times="$3" -v dropout="$4" -v jitter="$5" \
        -v seed=$((RANDOM * 32768 + RANDOM)) -f "$TOP/tests/bench/trial.awk"
}

# report_coverage SUBJECTS TIMES DROPOUT JITTER: the true difference in change is 3.
report_coverage() {
    local trial
    for ((trial = 0; trial < ${TRIALS:-1000}; trial++)); do
        generate_trial "$1" 2 "$2" "$3" "$4" >"$trial.csv"
        echo "load $trial.csv; set target=change over=0..$(($2 - 1)); estimate"
    done >coverage.txt
    "$NEXTRUN" --json -f coverage.txt |
        jq -r '.differences // empty | .[0] | [.estimate, .sd, .lower <= 3 and 3 <= .upper] | @tsv' |
        awk -v row="$(printf '%8d %6d %8s %7s' "$@")" '
            { bias += $1 - 3; squares += ($1 - 3) ^ 2; variance += $2 ^ 2; covered += $3 == "true" }
            END { printf "%s %7d %8.1f%% %7.3f %8.2f\n", row, NR, 100 * covered / NR,
                      bias / sqrt(squares * NR), sqrt(variance / squares) }'
}

# report_speed SUBJECTS ARMS TIMES DROPOUT TARGET
report_speed() {
    generate_trial "$1" "$2" "$3" "$4" 0 >speed.csv
    # shellcheck disable=SC2046
    printf '%8d %4d %6d %8s %7.3f %7.3f   (target: %s)\n' "$1" "$2" "$3" "$4" \
        $(measure_seconds 'load speed.csv; fit; estimate') "$5"
}

echo 'Intervals for a difference in change; the bias is in units of the root mean squared error'
echo 'subjects  times  dropout  jitter  trials  coverage    bias  sd/rmse'
report_coverage 60 5 0 0
report_coverage 60 5 0.4 0
report_coverage 16 5 0 0
report_coverage 24 5 0.4 0
TRIALS=$((${TRIALS:-1000} / 5)) report_coverage 40 5 0.3 0.4

echo 'Load, fit and estimate: wall and CPU seconds'
echo 'subjects arms  times  dropout    wall     CPU'
report_speed 100 2 20 0 '0.5 s with design and power'
report_speed 100 2 20 0.3 '0.5 s with design and power'
REPEATS=1 report_speed 100000 4 20 0.3 '5 s'
