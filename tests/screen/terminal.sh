# The terminal state is restored on every exit path of the workbench, and the editing keys work.
. "$TOP/tests/screen/support.sh"

get_terminal_modes() { stty -g <"$(tmux display-message -p '#{pane_tty}')"; }
has_initial_modes() { [ "$(get_terminal_modes)" = "$initial_modes" ]; }
assert_terminal_restored() {
    wait_until 'the screen state was not restored' \
        tmux_format_equals '#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}' '0 1 0'
    wait_until 'the modes were not restored' has_initial_modes
    tmux set-buffer $'echo pasted $((6 * 7))\n' \; paste-buffer -p
    wait_for_text '^pasted 42'
}

open_shell 80 24
initial_modes=$(get_terminal_modes)

start_workbench
has_initial_modes && fail_test 'the workbench did not change the terminal modes'
enter_line quit
wait_for_text 'status 0'
assert_terminal_restored

# Ctrl-C clears the line and stops a search, but does not end the program.
start_workbench
type_text 'half a line'
wait_for_text 'gp> half a line'
press_keys C-c
wait_for_text_absent 'half a line'
start_slow_search
press_keys C-c
wait_for_text 'F1 help'
quit_workbench
assert_terminal_restored

start_workbench
start_slow_search
press_keys C-z
wait_for_text 'Stopped'
assert_terminal_restored
enter_line 'clear; fg; echo status $?'
wait_for_text 'F5 pause'
press_keys C-c
wait_for_text 'F1 help'
quit_workbench
assert_terminal_restored

for signal in TERM:143 HUP:129; do
    start_workbench
    start_slow_search
    kill -"${signal%:*}" "$pid"
    wait_for_text "status ${signal#*:}"
    assert_terminal_restored
done

# After a fatal signal, the autosave is offered for recovery.
start_workbench
wait_for_text 'recover'
enter_line recover
wait_for_text 'GP model, stage 2'

# A lone Esc does not consume the next key.
type_text 'se'
press_keys Escape
wait_until 'Esc was not read' is_process_idle
type_text 'ed'
wait_for_text '^gp> seed$'
press_keys C-u

# Editing, history from the earlier runs, and completion.
type_text 'elp key'
press_keys Home h End s F9 Enter
wait_for_text 'Keys of the workbench'
press_keys C-r
type_text 'pace'
wait_for_text 'reverse-i-search.*load chickweight; set kernel=se'
press_keys C-c
wait_for_text_absent 'reverse-i-search'
type_text $'loa\tchi\tva\t\t'
wait_for_text 'gp> load chickweight value=$'
wait_for_text 'Chick +Time +weight'
press_keys C-u
enter_line 'desing'
wait_for_text "did you mean 'design'"
quit_workbench

# The program exits when its terminal closes.
start_workbench
open_shell 80 24
has_process_exited() { ! grep -q '^State:.[^Z]' "/proc/$pid/status" 2>/dev/null; }
wait_until 'the program outlived its terminal' has_process_exited

# The keys work in both of vi's modes.
echo 'set editing-mode vi' >inputrc
open_shell 80 24
start_workbench 'env INPUTRC=inputrc nextrun'
press_keys F2
wait_for_text '^factorial>$'
type_text 'xseed'
press_keys Escape 0 x
wait_for_text '^factorial> seed$'
press_keys F2
wait_for_text '^gp> seed$'
press_keys d d i
type_text 'load chickw'
press_keys Tab Enter
wait_for_text '50 subjects'
quit_workbench
