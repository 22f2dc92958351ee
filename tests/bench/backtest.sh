#!/usr/bin/env bash
# Held-out error and coverage of default designs: on the splits in tests/data/backtest and
# tests/data/curves, on fresh splits of the bundled data, and on curves from a known kernel. REPEATS
# counts the fresh ones.
source "$TOP/tests/bench/curves.bash"
splits=$TOP/tests/data/backtest

echo "Backtest: held-out error of one designed schedule, with default settings"
tail -n +2 "$splits/baselines.csv" | while IFS=, read -r data pilot visits paper _ fdapace _; do
    echo "$data $pilot $paper $fdapace" \
        "$(run_backtest "$splits/$data-$pilot-pilot.csv" "$splits/$data-test.csv" "$visits")"
done | awk '
    BEGIN {
        least = 1
        printf "%-12s %-7s %8s %9s %8s %9s  %s\n", "data", "pilot", "error", "/fdapace", "/paper",
            "coverage", "schedule"
    }
    {
        printf "%-12s %-7s %8.4g %9.3f %8.3f %8.1f%%  %s\n", $1, $2, $5, $5 / $4, $5 / $3, 100 * $6, $7
        paper += log($5 / $3); fdapace += log($5 / $4); coverage += $6
        if ($5 / $3 > worst) worst = $5 / $3
        if ($5 / $4 > worst) worst = $5 / $4
        if ($6 < least) least = $6
    }
    END {
        printf "geometric mean against fdapace    %.3f   (target: at most 0.78)\n", exp(fdapace / NR)
        printf "geometric mean against the paper  %.3f   (target: at most 0.66)\n", exp(paper / NR)
        printf "worst row against either          %.3f   (target: at most 1.05)\n", worst
        printf "mean coverage                     %.1f%%   (target: 92%% to 97%%)\n", 100 * coverage / NR
        printf "least coverage                    %.1f%%   (target: at least 85%%)\n", 100 * least
    }'

curves=$TOP/tests/data/curves
echo
echo "Twelve more studies, four splits each: geometric mean ratio of errors, and coverage"
tail -n +2 "$curves/baselines.csv" |
    while IFS=, read -r data split pilot visits fdapace lme _ old; do
    awk -F, -v OFS=, -v column=$((3 + split)) -v pilot="$pilot" '
        NR == 1 || $column == "T" { print $1, $2, $3 >"test.csv" }
        NR == 1 || $column == "S" || ($column == "F" && pilot == "full") {
            print $1, $2, $3 >"pilot.csv"
        }' "$curves/$data.csv"
    echo "$data $pilot $fdapace $lme $old $(run_backtest pilot.csv test.csv "$visits")"
done | awk '
    function add_row(name) {
        if (!count[name]++) names[++name_count] = name
        for (column = 3; column <= 5; column++) sum[name, column] += log($6 / $column)
        coverage[name] += $7
    }
    { add_row("all"); add_row($2 " pilots"); add_row($1) }
    END {
        printf "%-16s %9s %7s %7s %9s\n", "", "/fdapace", "/lme", "/0.1.0", "coverage"
        for (i = 1; i <= name_count; i++) {
            name = names[i]; n = count[name]
            printf "%-16s %9.3f %7.3f %7.3f %8.1f%%\n", name, exp(sum[name, 3] / n),
                exp(sum[name, 4] / n), exp(sum[name, 5] / n), 100 * coverage[name] / n
        }
        print "(target for all: at most 1 against 0.1.0, with coverage of 93% to 97%)"
    }'

# split_subjects FILE PILOT_VISITS: randomly assigns the subjects observed at every time to test.csv
# and a pilot.csv of at most 100, each with that many random visits. A year is thinned to its weeks.
split_subjects() {
    awk -F, -v visits="$2" -v seed=$RANDOM '
        NR > 1 && ($2 % 7 == 1 || FILENAME !~ /weather/) {
            if (!count[$1]++) id[++subjects] = $1
            row[$1, count[$1]] = $0
            if (count[$1] > times) times = count[$1]
        }
        END {
            srand(seed)
            print "subject,time,value" >"pilot.csv"
            print "subject,time,value" >"test.csv"
            remaining = subjects > 200 ? 100 : subjects / 2
            for (i = 1; i <= subjects; i++) {
                pilot = rand() * (subjects - i + 1) < remaining
                remaining -= pilot
                remaining_visits = pilot ? visits : times
                for (t = 1; t <= times && count[id[i]] == times; t++)
                    if (rand() * (times - t + 1) < remaining_visits) {
                        remaining_visits--
                        print row[id[i], t] >(pilot ? "pilot.csv" : "test.csv")
                    }
            }
        }' "$1"
}

# Reads lines of two backtests, and prints the geometric mean ratio of their errors, its standard
# error, and each one's coverage.
compare_backtests() {
    awk '{ x = log($1 / $4); sum += x; squares += x * x; first += $2; second += $5 }
        END {
            printf " %7.3f %6.3f %8.1f%% %8.1f%%\n", exp(sum / NR),
                sqrt((squares / NR - (sum / NR) ^ 2) / (NR - 1)), 100 * first / NR, 100 * second / NR
        }'
}

repeats=${REPEATS:-8}
echo
echo "$repeats fresh splits of each, against 'preset paper'"
printf '%-30s %7s %6s %9s %9s\n' '' ratio +- coverage paper
for case in 'medfly25 4 5' 'growth 4 5' 'chickweight 3 5' 'sleepstudy 3 5' \
    'canadian_weather 4 5' 'orthodont 2 3'; do
    read -r data visits sparse_visits <<<"$case"
    for pilot in "full 1000" "sparse $sparse_visits"; do
        printf '%-30s' "$data, ${pilot% *}"
        for ((repeat = 0; repeat < repeats; repeat++)); do
            split_subjects "$TOP/share/data/gp/$data.csv" "${pilot#* }"
            echo "$(run_backtest pilot.csv test.csv "$visits")" \
                "$(run_backtest pilot.csv test.csv "$visits" 'preset paper')"
        done | compare_backtests
    done
done

echo
echo "$repeats fresh pilots from a stationary kernel on 25 times, against that kernel with its true"
echo "parameters; 4 visits (target: a ratio of at most 1.05)"
printf '%-30s %7s %6s %9s %9s\n' '' ratio +- coverage true
for size in '100 5' '30 5' '10 25'; do
    for truth in 'se 5' 'matern52 6' 'matern32 7' 'exponential 10'; do
        read -r kernel length subjects visits <<<"$truth $size"
        printf '%-30s' "$kernel, $subjects x $visits"
        for ((repeat = 0; repeat < repeats; repeat++)); do
            generate_gaussian_curves "$kernel" "$length" 0.1 "$subjects" "$visits" 25 >pilot.csv
            generate_gaussian_curves "$kernel" "$length" 0.1 300 25 25 >test.csv
            echo "$(run_backtest pilot.csv test.csv 4)" \
                "$(run_backtest pilot.csv test.csv 4 "set kernel=$kernel variance=1 length=$length noise=0.1")"
        done | compare_backtests
    done
done
