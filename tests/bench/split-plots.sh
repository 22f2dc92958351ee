#!/usr/bin/env bash
# Split-plot analysis: the level of its tests, and its speed. Seeds are fresh. If R has lmerTest, it
# is timed on the same file.
set -euo pipefail
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
cd "$temp_directory"
trial_count=${TRIALS:-10000}

# measure_level NAME PLOTS SIZE RATIO LOST: a hard and an easy factor with three levels each, no
# effects, and each run lost with probability LOST.
measure_level() {
    awk -v trials="$trial_count" -v plots="$2" -v size="$3" -v ratio="$4" -v lost="$5" \
        -v seed=$RANDOM '
        function draw_normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185307 * rand()) }
        BEGIN {
            srand(seed)
            print "model factorial"
            for (t = 0; t < trials; t++) {
                file = t ".csv"
                print "whole_plot,hard,easy,y" >file
                for (j = 0; j < plots; j++) {
                    effect = sqrt(ratio) * draw_normal()
                    for (i = 0; i < size; i++)
                        if (rand() >= lost)
                            print j ",h" j % 3 ",e" i % 3 "," effect + draw_normal() >file
                }
                close(file)
                print "load " file "; fit"
            }
        }' >script
    split -l 200 <(tail -n +2 script) part-
    for part in part-*; do
        "$NEXTRUN" --json -c "model factorial; $(paste -sd';' "$part")"
    done | jq -r '.anova[]? | select(.source == "hard" and .p) | .p' |
        awk -v name="$1, ratio $4" '{ count += $1 < 0.05 }
            END { printf "%-48s %5.1f%%  target 4 to 6\n", name, 100 * count / NR }'
    rm part-*
}

echo "True nulls that the test of a hard factor rejects at 0.05, in $trial_count experiments each"
for ratio in ${RATIOS:-0 0.25 1 4}; do
    measure_level "6 plots of 3" 6 3 "$ratio" 0
    measure_level "6 plots of 3, a tenth of runs lost" 6 3 "$ratio" 0.1
    measure_level "12 plots of 4, a fifth of runs lost" 12 4 "$ratio" 0.2
done

awk -v seed=$RANDOM '
    function draw_normal() { return sqrt(-2 * log(1 - rand())) * cos(6.283185307 * rand()) }
    function draw_setting() { return int(3 * rand()) - 1 }
    BEGIN {
        srand(seed)
        print "whole_plot,a,b,c,d,y"
        for (j = 0; j < 1000; j++) {
            a = draw_setting(); b = draw_setting(); effect = draw_normal()
            for (i = 0; i < 10; i++) {
                c = draw_setting(); d = draw_setting()
                print j "," a "," b "," c "," d "," a + c * d + effect + draw_normal()
            }
        }
    }' >large.csv
echo "CPU seconds to read, fit and test a quadratic in 4 factors: 10,000 runs in 1,000 whole plots"
TIMEFORMAT='%U %S'
{ time "$NEXTRUN" --json -c 'model factorial; load large.csv continuous=a,b,c,d; terms quadratic; fit' \
    >reply; } 2>&1 | awk '{ printf "%-48s %6.3f\n", "nextrun, with its start", $1 + $2 }'
if ! Rscript -e 'library(lmerTest)' >/dev/null 2>&1; then
    echo "lmerTest is not installed: skipped"
    exit 0
fi
Rscript - "$(tail -1 reply | jq .variance_components.whole_plot)" <<'R'
suppressMessages(library(lmerTest))
analyse <- function() {
    model <- lmer(y ~ (a + b + c + d)^2 + I(a^2) + I(b^2) + I(c^2) + I(d^2) + (1 | whole_plot),
                  read.csv("large.csv"))
    anova(model)
    summary(model)
}
result <- analyse()
seconds <- sum(system.time(analyse())[1:2])
cat(sprintf("%-48s %6.3f  target 5 times as long\n", "lmerTest, loaded and on its second call", seconds))
cat(sprintf("%-48s %8.1e\n", "relative difference in the whole plots' variance",
            abs(result$varcor$whole_plot[1] / as.numeric(commandArgs(TRUE)[1]) - 1)))
R
