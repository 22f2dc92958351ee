# The plain prompt, and entering a prompt after a script.
. "$TOP/tests/screen/support.sh"

open_shell 80 24
enter_line 'nextrun --help=all'
wait_for_text 'nextrun: --help takes no value'

start_workbench 'env TERM=dumb nextrun'
tmux_format_equals '#{alternate_on}' 0 || fail_test 'a dumb terminal got the full screen'
type_text 'nonsense'
wait_for_text 'gp> nonsense'
press_keys C-c
wait_for_text '^gp>$'
enter_line $'load chick\t'
wait_for_text '50 subjects'
enter_line 'design subjects=50 visits=5 seconds=600'
wait_for_text 'searching .* Ctrl-C stops'
press_keys C-c
wait_for_text 'recovery'
wait_until 'the idle prompt has context switches' is_process_idle
enter_line 'lesson 1'
wait_for_text 'Enter goes on'
enter_line quit
wait_for_text 'You have left the lesson'
quit_workbench

start_workbench "nextrun --json -i -c 'load chickweight'"
wait_for_text '"subjects": ?50'
quit_workbench

echo 'load chickweight' >script
start_workbench 'sh -c "nextrun -i <script"'
wait_for_text 'GP model, stage 2'
quit_workbench

start_workbench 'nextrun -i -f script -c nonsense'
wait_for_text "Error: unknown command 'nonsense'"
wait_for_text 'GP model, stage 2'
quit_workbench
