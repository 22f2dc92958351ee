# The screen during a search, and with other sizes, locales, colours and ways of typing.
. "$TOP/tests/screen/support.sh"

row_matches() { grep -Eq -- "$2" <<<"$(capture_screen | sed -n "$1p")"; }
wait_for_row() { wait_until "row $1 is not: $2" row_matches "$@"; }

open_shell 80 24
start_workbench
start_slow_search
wait_for_text 'Best so far'
wait_for_text '[0-9]+% +[0-9.M]+ proposals'
type_text 'typed during a search'
wait_for_row 23 '^gp> typed during a search$'
for size in '160 50' '20 6' '100 30' '80 24'; do
    read -r columns rows <<<"$size"
    tmux resize-window -x "$columns" -y "$rows"
    wait_for_row "$rows" '^F5 pause'
    wait_for_row $((rows - 1)) '^gp> .*a search$'
done
press_keys C-u F3
wait_for_row 2 '^─ recovery best'
press_keys C-c
wait_for_text 'this design +evenly spaced'
wait_for_text 'Design by Time'
wait_until 'the idle workbench has context switches' is_process_idle

# Zooming and scrolling.
press_keys F3
wait_for_row 2 '^─ Design by Time ─+$'
press_keys F3
wait_for_row 2 '^─ sd of a curve before, after ─+$'
press_keys Escape
wait_for_text '^F1 help'
enter_line 'help commands'
wait_for_text '[0-9]+ more lines'
wait_for_text_absent '^  quit '
press_keys PageDown PageDown PageDown PageDown PageDown PageDown
wait_for_text '^  quit '

# A pasted block runs as far as its first error, and an unfinished line stays at the prompt.
tmux set-buffer $'model factorial\nfactors A:2 B:2\nnonsense\nfactors C:2\nterms fu' \; \
    paste-buffer -p
wait_for_text 'The lines after it were not run'
wait_for_text '^factorial> terms fu$'
enter_line ll
wait_for_text 'all interactions; 4 parameters'

# Of several commands on a line, only the last keeps its hint.
enter_line 'terms main; terms 2fi'
wait_for_text 'two-factor interactions; 4 parameters'
[ "$(capture_screen | sed -n '/terms main; terms 2fi/,$p' | grep -c '^Next')" = 1 ] ||
    fail_test 'stale hints'

enter_line 'design runs=8 blocks=2'
wait_for_text 'Design 8 runs'
press_keys F3
wait_for_text '^8 b2 '
press_keys Escape
wait_for_text '^F1 help'

# Names in other scripts take their true width, and escape sequences stay text.
{
    printf '個体,día,体重\033[2J\n'
    awk 'BEGIN { for (i = 0; i < 12; i++) print int(i / 3) "," i % 3 * 2 "," i * i % 7 + i % 3 }'
} >données.csv
press_keys F2
wait_for_text '^gp>$'
enter_line 'set pace=0; load données.csv'
wait_for_text '^Use subject=個体'
enter_line y
wait_for_text '^Took 個体 as the subject, día as the time, 体重.\[2J as the value'
enter_line 'design subjects=2 visits=2'
wait_for_text 'Design by día'
type_text $'load donn\tsubject=個\t'
wait_for_text '^gp> load données.csv subject=個体$'
wait_until 'the cursor is not in column 34' tmux_format_equals '#{cursor_x}' 34
press_keys C-u
enter_line 'plot trajectories'
wait_for_text '↑ 体重'
wait_for_text 'día →'
quit_workbench

has_colour() { grep -Eq $'\033\\[([0-9]+;)*3[0-8][;m]' <<<"$(capture_screen -e)"; }
start_with_design() {
    start_workbench "env $1 nextrun -i -f script"
    wait_for_text 'before, after'
    wait_for_text 'Next:'
}
echo 'load chickweight; set kernel=se; design subjects=2 visits=3' >script

start_with_design ''
has_colour || fail_test 'there is no colour'
quit_workbench

start_with_design NO_COLOR=1
has_colour && fail_test 'NO_COLOR was ignored'
quit_workbench

start_with_design LC_ALL=C
LC_ALL=C screen_matches '[^ -~]' && fail_test 'the screen is not ASCII'
quit_workbench
