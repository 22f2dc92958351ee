# A study from loading to its second designed stage, on a small screen and on a large one.
. "$TOP/tests/screen/support.sh"

for size in '80 24' '160 50'; do
    rm -f batch.csv
    open_shell $size
    start_workbench
    wait_for_text 'load chickweight +a real study'
    wait_for_text '^F1 help +F2 model +F3 zoom'
    enter_line 'load chickweight'
    wait_for_text 'data +chickweight: 50 subjects'
    wait_for_text "─ sd of a curve ─"
    wait_for_text '^Next:'

    enter_line 'design subjects=5 visits=3'
    wait_for_text 'Design by Time'
    wait_for_text '┤·*●·*●·*●'
    wait_for_text 'before, after'
    wait_for_text 'recovery best [0-9]'
    wait_for_text 'this design +evenly spaced'

    enter_line 'plot trajectories'
    wait_for_text '^Curves of weight'
    wait_for_text 'Time →'
    enter_line 'plot variance'
    wait_for_text '^Uncertainty before and after'

    enter_line 'export design batch.csv'
    wait_for_text 'Wrote 15 visits'
    awk -F, -v OFS=, 'NR > 1 { $3 = 40 + 8 * $2 + NR } 1' batch.csv >filled && mv filled batch.csv
    enter_line 'observe batch.csv'
    wait_for_text 'stage 3 . data: .*55 subjects'
    enter_line 'design subjects=5 visits=3'
    wait_for_text '^Stage 3: 5 new subjects'

    # Each model keeps its state.
    press_keys F2
    wait_for_text '^factorial>'
    enter_line 'factors A:2 B:2 heat:low,high; design runs=4'
    wait_for_text 'Design 4 runs'
    press_keys F2
    wait_for_text 'GP model, stage 3'
    wait_for_text 'Design by Time'

    enter_line quit
    wait_for_text 'yes or no'
    enter_line n
    wait_for_text '^gp>$'
    quit_workbench
done
