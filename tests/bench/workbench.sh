#!/usr/bin/env bash
# Start-up time, the time from a key press to its echo during a search, and the CPU used when idle.
# script(1) gives the workbench a terminal, whose output is read here as it is written.
set -euo pipefail
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
export HOME=$temp_directory LC_ALL=C.UTF-8 TERM=xterm-256color INPUTRC=/dev/null
unset XDG_STATE_HOME

read_clock() { microseconds=${EPOCHREALTIME/./}; }

# Prints the median and the worst of the microseconds on standard input.
report_latency() {
    sort -n | awk -v name="$1" '{ at[NR] = $1 / 1000 }
        END { printf "%-44s %8.1f ms %8.1f ms\n", name, at[int((NR + 1) / 2)], at[NR] }'
}

printf '%-44s %11s %11s\n' '' median worst
for _ in {1..50}; do
    read_clock && start=$microseconds
    "$NEXTRUN" -c ''
    read_clock && echo $((microseconds - start))
done | report_latency 'start and exit, 50 times'

for size in '80 24' '160 50'; do
    read -r columns rows <<<"$size"
    coproc script -qfc "stty cols $columns rows $rows; echo \$\$ >$temp_directory/pid; exec $NEXTRUN" /dev/null
    exec {output_fd}<&"${COPROC[0]}" {input_fd}>&"${COPROC[1]}"
    wait_for_character() { read -r -t 60 -d "$1" -u "$output_fd" _; }
    drain_output() { read -r -t "$1" -d '' -u "$output_fd" _ || true; }
    wait_for_character '>'
    printf 'load chickweight; design subjects=200 visits=6 seconds=600\r' >&"$input_fd"
    wait_for_character %
    for _ in {1..100}; do
        drain_output 0.03
        read_clock && start=$microseconds
        printf '`' >&"$input_fd"
        wait_for_character '`'
        read_clock && echo $((microseconds - start))
        printf '\177' >&"$input_fd"
    done >"$temp_directory/times"
    report_latency "key to echo during a search, ${columns}x$rows, 100 keys" \
        <"$temp_directory/times"

    drain_output 0.3 # Ctrl-C discards the keys that are still unread
    printf '\003' >&"$input_fd"
    drain_output 3
    get_cpu_nanoseconds() { awk '{ sum += $1 } END { printf "%.0f", sum }' \
        "/proc/$(<"$temp_directory/pid")"/task/*/schedstat; }
    initial_cpu=$(get_cpu_nanoseconds)
    drain_output 3
    printf '%-44s %8.1f ms\n' "CPU in 3 idle seconds, ${columns}x$rows" \
        "$(($(get_cpu_nanoseconds) - initial_cpu))e-6"
    printf 'quit\r' >&"$input_fd"
    cat <&"$output_fd" >/dev/null
    exec {output_fd}<&- {input_fd}>&-
    wait
done
