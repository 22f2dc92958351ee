#!/usr/bin/env bash
# `best` on a region: its agreement with R, the calibration of its intervals and probabilities under
# the default prior, and its CPU time. Seeds are fresh.
set -euo pipefail
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
cd "$temp_directory"
experiment_count=${EXPERIMENT_COUNT:-200}
tire_goals='goal abrasion=120..170:highest modulus=1000..1300:highest elongation=400..600:500 hardness=60..75:67.5'

"$NEXTRUN" --json -c "model factorial; load tire-tread; prior flat; $tire_goals; best" | tail -1 |
    jq -r '"Desirability of the tire tread: \(.desirability)  target 0.583271332"'

# Central composite experiments on y = 10 - (a - 0.3)^2 - 2 (b + 0.2)^2 and z = a + b. The errors
# have sd 0.3 and correlation 0.7.
awk -v n="$experiment_count" -v seed=$RANDOM 'function draw_normal() {
        return sqrt(-2 * log(1 - rand())) * cos(6.283185307 * rand())
    }
    BEGIN {
        srand(seed)
        split("-1 -1 1 1 -1.414 1.414 0 0 0 0 0 0 0", a); split("-1 1 -1 1 0 0 -1.414 1.414 0 0 0 0 0", b)
        print "model factorial"
        for (e = 0; e < n; e++) {
            file = "runs" e ".csv"
            print "a,b,y,z" >file
            for (r = 1; r <= 13; r++) {
                u = draw_normal(); v = 0.7 * u + 0.714 * draw_normal()
                print a[r] "," b[r] "," 10 - (a[r] - 0.3)^2 - 2 * (b[r] + 0.2)^2 + 0.3 * u "," a[r] + b[r] + 0.3 * v >file
            }
            close(file)
            print "load " file " response=y,z; best highest; goal y=9.7..11:highest z=-0.5..0.5:0; best"
        }
    }' >script
"$NEXTRUN" --json -f script | jq -r 'select(.command == "best") |
    if .desirability then "goal \(.best | join(" ")) \(.probability)"
    else "best \(.location | map(.lower, .upper) | join(" ")) \(.optimum_lower) \(.optimum_upper)" end' |
    awk 'function draw_normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185307 * rand()) }
        $1 == "best" { n++; location += ($2 <= 0.3 && 0.3 <= $3) + ($4 <= -0.2 && -0.2 <= $5); value += $6 <= 10 && 10 <= $7 }
        $1 == "goal" {
            claimed += $4
            for (i = 0; i < 500; i++) {
                u = draw_normal(); z = $2 + $3 + 0.3 * (0.7 * u + 0.714 * draw_normal())
                met += (10 - ($2 - 0.3)^2 - 2 * ($3 + 0.2)^2 + 0.3 * u >= 9.7 && z * z <= 0.25) / 500
            }
        }
        END {
            printf "Over %d experiments, 95%% intervals hold the true location %.1f%%, and the true optimum %.1f%%\n", n, 50 * location / n, 100 * value / n
            printf "One more run meets both specifications: claimed %.1f%%, actual %.1f%%\n", 100 * claimed / n, 100 * met / n
        }'

awk -v seed=$RANDOM 'BEGIN {
    srand(seed)
    for (f = 1; f <= 20; f++) printf "x%d,", f
    print "y"
    for (r = 0; r < 400; r++) for (f = 0; f <= 20; f++) printf "%.4f%s", rand(), f < 20 ? "," : "\n"
}' >large.csv
for case in 'chemreact:load chemreact' "tire tread, four goals:load tire-tread; $tire_goals" \
    'quadratic in 20 factors:load large.csv'; do
    env time -f '%U %S' -o time.txt "$NEXTRUN" -c "model factorial; ${case#*:}; best" >/dev/null
    awk -v name="${case%%:*}" '{ printf "%-32s %6.2f CPU seconds\n", name, $1 + $2 }' time.txt
done
