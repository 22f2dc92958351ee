# Drives the real program in a tmux server of its own. Nothing depends on speed: each
# assertion polls the screen until it holds or times out.
set -euo pipefail
command -v tmux >/dev/null || exit 77

temp_directory=$(mktemp -d)
trap 'tmux kill-server 2>/dev/null || true; rm -rf "$temp_directory"' EXIT
mkdir "$temp_directory/work" "$temp_directory/home"
cd "$temp_directory/work"
export PATH="${NEXTRUN%/*}:$PATH" HOME="$temp_directory/home" LC_ALL=C.UTF-8 INPUTRC=/dev/null
export HISTFILE= # otherwise the exiting shell writes it while the directory is being removed
unset DISPLAY WAYLAND_DISPLAY XDG_STATE_HOME COLUMNS LINES NO_COLOR NEXTRUN_PLOT TMUX
readonly timeout_seconds=${SCREEN_TIMEOUT_SECONDS:-120}

tmux() { command tmux -u -f /dev/null -S "$temp_directory/socket" "$@"; }
capture_screen() { tmux capture-pane -p "$@"; }
press_keys() { tmux send-keys "$@"; }
type_text() { tmux send-keys -l -- "${1/%;/\\;}"; }
enter_line() { type_text "$1" && press_keys Enter; }

fail_test() {
    echo "FAILED at line ${BASH_LINENO[-2]}: $1"
    capture_screen
    exit 1
}

# wait_until FAILURE_MESSAGE COMMAND...: polls until COMMAND succeeds, for at most timeout_seconds.
wait_until() {
    local failure_message=$1 deadline=$((SECONDS + timeout_seconds))
    shift
    until "$@"; do
        ((SECONDS < deadline)) || fail_test "$failure_message"
        sleep 0.02
    done
}

screen_matches() { grep -Eq -- "$1" <<<"$(capture_screen)"; }
screen_lacks() { ! screen_matches "$1"; }
wait_for_text() { wait_until "timeout waiting for: $1" screen_matches "$1"; }
wait_for_text_absent() { wait_until "timeout waiting for the absence of: $1" screen_lacks "$1"; }
tmux_format_equals() { [ "$(tmux display-message -p "$1")" = "$2" ]; }

# open_shell COLUMNS ROWS: replaces the tmux session with one running a shell with job control.
open_shell() {
    tmux new-session -d -s "s$((++session_count))" -x "$1" -y "$2" \
        env PS1='shell$ ' bash --norc --noprofile --noediting
    ((session_count == 1)) || tmux kill-session -t "s$((session_count - 1))"
    wait_for_text 'shell\$'
}
session_count=0

# start_workbench [COMMAND]: starts the workbench from that shell, and leaves its process id in
# $pid.
start_workbench() {
    enter_line "clear; sh -c 'echo \$\$ >../pid; exec \"\$@\"' sh ${1:-nextrun}; echo status \$?"
    wait_for_text '(gp|factorial)>'
    pid=$(cat ../pid)
}

# Ends the workbench, which must exit cleanly: the sanitizers report leaks at exit.
quit_workbench() {
    press_keys C-d
    wait_for_text 'status 0|yes or no'
    screen_lacks 'yes or no' || enter_line y
    wait_for_text 'status 0'
}

# True if no thread of $pid has a context switch within 0.5 s.
is_process_idle() {
    local switch_counts
    switch_counts=$(grep -h voluntary_ctxt "/proc/$pid"/task/*/status)
    sleep 0.5
    [ "$(grep -h voluntary_ctxt "/proc/$pid"/task/*/status)" = "$switch_counts" ]
}

# Starts a search that runs until it is interrupted.
start_slow_search() {
    enter_line 'load chickweight; set kernel=se pace=600'
    enter_line 'design subjects=5 visits=3'
    wait_for_text 'F5 pause'
}
