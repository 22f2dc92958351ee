# An ambiguous table shows its first rows and asks; the answers are recorded in the script.
. "$TOP/tests/screen/support.sh"

printf 'id,alpha,beta\nA,1.5,0\nA,2.5,7\nB,3.5,0\nB,4.5,7\n' >ambiguous.csv
open_shell 100 30
for mode in '' --plain; do
    start_workbench "nextrun $mode"
    enter_line 'load ambiguous.csv'
    wait_for_text 'B +3.5 +0'
    wait_for_text 'Use time=alpha\?'
    enter_line n
    wait_for_text 'Use time=beta\?'
    enter_line y
    wait_for_text 'beta 0 to 7'
    enter_line 'export script load.nr; save study.json overwrite=yes'
    wait_for_text 'Saved'
    grep -q 'time=beta' load.nr
    nextrun -f load.nr >/dev/null
    enter_line quit
    wait_for_text 'status 0'
done
