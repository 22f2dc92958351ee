# Typed observations survive `open`, in the workbench and at the plain prompt.
. "$TOP/tests/screen/support.sh"

nextrun -c 'grid 0:4:1; set kernel=se variance=1 length=2 noise=0.1; save other.json' >/dev/null
open_shell 100 30
for mode in '' --plain; do
    start_workbench "nextrun $mode other.json"
    enter_line 'observe b@1:7.5'
    wait_for_text 'adds 1 measurement'
    enter_line 'open other.json'
    wait_for_text 'previous study has observations that are not saved'
    press_keys C-d
    wait_for_text 'undone or replaced are not saved'
    enter_line n
    wait_for_text 'Still here'
    kill -HUP "$pid"
    wait_for_text 'status 129'

    start_workbench "nextrun $mode"
    wait_for_text 'left unsaved work'
    enter_line 'recover; save kept.json'
    wait_for_text 'Saved kept.json'
    quit_workbench
    grep -q '"7.5"' kept.json || fail_test 'the typed value was lost'
    rm kept.json
done
