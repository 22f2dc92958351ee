# Helpers of the fitting benchmarks. Sourcing it changes to a directory that is removed on exit.
set -euo pipefail
export LC_ALL=C
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
cd "$temp_directory"

# generate_gaussian_curves KERNEL LENGTH NOISE SUBJECTS VISITS TIMES [JITTER]: subjects with unit
# variance about a sine wave, each at VISITS random times of 0 to TIMES - 1, recorded up to JITTER
# late.
generate_gaussian_curves() {
    awk -v kernel="$1" -v scale="$2" -v noise="$3" -v subjects="$4" -v visits="$5" -v times="$6" \
        -v jitter="${7:-0}" -v seed=$((RANDOM * 32768 + RANDOM)) '
    function draw_normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185307179586 * rand()) }
    function correlation(r) {
        if (kernel == "se") return exp(-r * r / 2)
        if (kernel == "exponential") return exp(-r)
        if (kernel == "matern32") return (1 + sqrt(3) * r) * exp(-sqrt(3) * r)
        return (1 + sqrt(5) * r + 5 * r * r / 3) * exp(-sqrt(5) * r)
    }
    BEGIN {
        srand(seed)
        print "subject,time,value"
        for (i = 1; i <= subjects; i++) {
            n = 0
            for (t = 0; t < times; t++)
                if (rand() * (times - t) < visits - n)
                    at[n++] = t + jitter * rand()
            # A Cholesky factor, a row at a time; reused when every subject has the same times.
            for (v = 0; v < n; v++) {
                for (w = 0; w <= v && (i == 1 || visits < times || jitter); w++) {
                    sum = correlation((at[v] - at[w]) / scale) + (v == w) * noise
                    for (l = 0; l < w; l++)
                        sum -= factor[v * n + l] * factor[w * n + l]
                    factor[v * n + w] = v == w ? sqrt(sum) : sum / factor[w * n + w]
                }
                z[v] = draw_normal()
                y = 10 + 2 * sin(5 * at[v] / times)
                for (w = 0; w <= v; w++)
                    y += factor[v * n + w] * z[w]
                printf "%d,%.6g,%.5f\n", i, at[v], y
            }
        }
    }'
}

# run_backtest PILOT TEST VISITS [COMMANDS]: fits on the pilot, designs one schedule on the times of
# the test subjects, reveals them at it and predicts their other times. Prints the root mean squared
# error, the share within mean +- 1.96 sd_observed, and the schedule.
run_backtest() {
    local grid schedule setup
    grid=$(awk -F, 'NR > 1 && !seen[$2]++ { print $2 }' "$2" | sort -g | paste -sd,)
    setup="load \"$1\"; grid $grid; ${4:+$4;}"
    schedule=$("$NEXTRUN" --json -c "$setup design subjects=1 visits=$3" |
        sed -n 's/.*"schedules": *\[\[\([^]]*\)\].*/\1/p' | tr -d ' ')
    awk -F, -v schedule="$schedule" '
        BEGIN { for (n = split(schedule, at); n; n--) visited[at[n] + 0] }
        NR == 1 || $2 + 0 in visited' "$2" >revealed.csv
    "$NEXTRUN" -c "$setup predict revealed.csv to=predicted.csv overwrite=yes" >/dev/null
    awk -F, -v schedule="$schedule" '
        FNR == 1 { file++; next }
        { cell = $1 SUBSEP $2 + 0 }
        file == 1 { revealed[cell] }
        file == 2 { mean[cell] = $3; sd[cell] = $5 }
        file == 3 && !(cell in revealed) {
            square = ($3 - mean[cell]) ^ 2
            squares += square
            covered += square <= (1.96 * sd[cell]) ^ 2
            count++
        }
        END { print sqrt(squares / count), covered / count, schedule }' \
        revealed.csv predicted.csv "$2"
}

# measure_seconds COMMANDS: the wall and CPU seconds of the best of REPEATS runs.
measure_seconds() {
    local TIMEFORMAT='%R %U %S' run
    for ((run = 0; run < ${REPEATS:-3}; run++)); do
        { time "$NEXTRUN" -c "$1" >/dev/null; } 2>&1
    done | sort -g | awk 'NF != 3 { print >"/dev/stderr"; exit 1 } NR == 1 { print $1, $2 + $3 }'
}
