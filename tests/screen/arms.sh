# The dashboard and the editor in a study with arms.
. "$TOP/tests/screen/support.sh"

open_shell 100 30
start_workbench
enter_line 'load cattle; evaluate A:0,56 B:0,133 keep=yes'
wait_for_text 'Design by day'
wait_for_text 'auto kernel, difference'
press_keys F3
wait_for_text '^─ Design by day ─+$'
wait_for_text '^new[0-9]+ A┤.* 0 56$'
wait_for_text '^new[0-9]+ B┤.* 0 133$'
press_keys Escape
wait_for_text '^F1 help'

# Moving a visit changes the score of the difference, and the kept design has the same arms.
press_keys F4
wait_for_text 'Editing the design'
wait_for_text 'new[0-9]+ B┤'
wait_for_text '^ difference +[0-9]'
initial_score=$(capture_screen | awk '$1 == "difference" { print $2 }')
press_keys Down Tab Right
wait_for_text_absent "^ difference +$initial_score "
press_keys Enter
wait_for_text ' A +.*0, 70'
wait_for_text ' B +.*0, 133'
quit_workbench
