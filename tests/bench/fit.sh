#!/usr/bin/env bash
# How long fitting takes: on the bundled data, and on curves generated with a fresh seed.
source "$TOP/tests/bench/curves.bash"
design='design subjects=5 visits=3'

report_fit_time() {
    printf '%-44s' "$1"
    # shellcheck disable=SC2046
    printf ' %7.3f %7.3f' $(measure_seconds "$2; fit") $(measure_seconds "$2; ${4:-$design}")
    echo "${3:+   (target: $3)}"
}

echo "Fitting: wall and CPU seconds, start-up and loading included"
printf '%-44s %15s %15s\n' '' fit 'fit and design'
for file in "$TOP"/share/data/gp/*.csv "$@"; do
    [ "${file##*/}" = catalogue.csv ] || report_fit_time "${file##*/}" "load \"$file\"" '2 s'
done

generate_gaussian_curves se 10 0.1 100 5 51 >small.csv
report_fit_time '100 subjects x 5 of 51 times, se' 'load small.csv; set kernel=se' '75 ms'
report_fit_time '100 subjects x 5 of 51 times' 'load small.csv' '0.5 s'
generate_gaussian_curves matern52 40 0.1 50 12 365 >year.csv
report_fit_time '50 subjects x 12 of 365 times' 'load year.csv; grid 0:364:1' '3 s' \
    'design subjects=50 visits=12'

REPEATS=1
generate_gaussian_curves matern52 10 0.1 100000 10 51 >on.csv
generate_gaussian_curves matern52 10 0.1 100000 10 51 1 >off.csv
for subjects in 1000 10000 100000; do
    target=$([ $subjects != 100000 ] || echo '10 s')
    for grid in on off; do
        head -n $((10 * subjects + 1)) $grid.csv >large.csv
        report_fit_time "$subjects subjects x 10, $grid the grid" 'load large.csv' "$target"
    done
done

# The peak of resident memory, read while the program waits for its next command.
coproc { exec "$NEXTRUN" --json; }
printf '%s\n' 'load off.csv' "$design" >&"${COPROC[1]}"
read -r _ <&"${COPROC[0]}" && read -r _ <&"${COPROC[0]}"
awk '/^VmHWM/ { printf "peak memory of the last: %.0f MB   (target: 500 MB)\n", $2 / 1024 }' \
    "/proc/$COPROC_PID/status"
echo quit >&"${COPROC[1]}"
wait
