#!/usr/bin/env bash
# How long `power` takes, and how close the power from a pilot's covariance is to the true power.
source "$TOP/tests/bench/curves.bash"

# generate_trial SUBJECTS ARMS TIMES INTERCEPT_SD SLOPE_SD AR1 SEED: a random intercept and slope,
# plus AR(1) errors of unit variance, at times 0 to TIMES - 1.
generate_trial() {
    awk -v subjects="$1" -v arms="$2" -v times="$3" -v intercept_sd="$4" -v slope_sd="$5" \
        -v ar1="$6" -v seed="$7" '
    function draw_normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185307179586 * rand()) }
    BEGIN {
        srand(seed)
        print "subject,arm,time,value"
        for (i = 0; i < subjects; i++) {
            intercept = intercept_sd * draw_normal()
            slope = slope_sd * draw_normal() + 0.3 * (i % arms)
            for (t = 0; t < times; t++) {
                error = t ? ar1 * error + sqrt(1 - ar1 * ar1) * draw_normal() : draw_normal()
                printf "%d,arm%d,%d,%.4f\n", i, i % arms, t, 20 + intercept + slope * t + error
            }
        }
    }'
}

report_time() {
    printf '%-60s' "$1"
    # shellcheck disable=SC2046
    printf ' %7.3f %7.3f\n' $(measure_seconds "$2")
}

echo "Power: wall and CPU seconds, start-up, loading and fitting included"
generate_trial 100 2 20 2 0.2 0.5 $RANDOM >small.csv
report_time '2 arms of 50, 20 times: fit' 'load small.csv; fit'
report_time '... and power, 4 visits' 'load small.csv; power difference=2 visits=4'
report_time '... and the cheapest plan, with dropout' \
    'load small.csv; set dropout=0.3 subject_cost=50; power difference=2'
report_time 'supplied covariance, 12 of 365 times' \
    'grid 0:364:1; set sd=1 ar1=0.98 dropout=0.3 target=slope; power difference=0.001 visits=12'
generate_trial 100000 4 5 2 0.2 0.5 $RANDOM >large.csv
REPEATS=1 report_time '100,000 subjects in 4 arms, 5 times: power' \
    'load large.csv; power difference=0.1 visits=3'

# The change over 6 times has variance 25 slope_sd^2 + 2 (1 - ar1^5). At the size that a pilot gives
# for a z test, the true noncentrality is the stated one times (stated sd / true sd).
echo "Stated over true sd of the difference, and true power at the size for 80%: means over pilots"
for pilot_size in 30 100; do
    for parameters in '2 0 0' '0 0 0.8' '2 0.4 0'; do
        read -r _ slope_sd ar1 <<<"$parameters"
        for ((run = 0; run < ${PILOT_COUNT:-40}; run++)); do
            # shellcheck disable=SC2086
            generate_trial $pilot_size 2 6 $parameters $((RANDOM * 32768 + RANDOM)) >pilot.csv
            "$NEXTRUN" --json -c 'load pilot.csv; power subjects=100 test=z' | tail -n 1
        done | jq -r '[.sd, .assurance] | @tsv' |
            awk -v label="$pilot_size subjects; intercept sd, slope sd, ar1: $parameters" \
                -v slope_sd="$slope_sd" -v ar1="$ar1" '
            {
                ratio = $1 / sqrt((25 * slope_sd ^ 2 + 2 * (1 - ar1 ^ 5)) * 4 / 100)
                z = 2.801585 * ratio - 1.959964
                ratios += ratio
                powers += 1 / (1 + exp(-1.5976 * z - 0.070566 * z ^ 3)) # the normal CDF, to 2e-4
                assurances += $2
            }
            END {
                printf "%-60s sd %.3f, power %.3f, assurance %.3f\n", label, ratios / NR,
                    powers / NR, assurances / NR
            }'
    done
done
