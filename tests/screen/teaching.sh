# Stepping a search, editing a design with the keys, and taking a lesson.
. "$TOP/tests/screen/support.sh"

open_shell 80 24
start_workbench
start_slow_search
press_keys F5
wait_for_text 'Paused after [0-9]+ proposal'
press_keys F5
wait_for_text 'F5 pause'
press_keys F5
wait_for_text 'F5 resume'
type_text 'half'
wait_for_text 'gp> half'
press_keys C-c
wait_for_text_absent 'gp> half'
screen_matches 'F5 resume' || fail_test 'clearing the line ended the search'
press_keys C-c
wait_for_text 'this design +evenly spaced'
wait_for_text 'F1 help'

enter_line 'set pace=0; design subjects=2 visits=3 method=paper pause=yes'
wait_for_text 'Paused after 0 proposals'
press_keys F6
wait_for_text 'move +subject [12]: [0-9,]+ -> [0-9,]+'
wait_for_text 'draw +[0-9.e-]+ .*(accepted|rejected)'
wait_for_text 'paused .* [0-9]+% +[0-9]+ proposals'
press_keys F7
wait_for_text 'The temperature now falls'
wait_for_text 'temperature [0-9.]+ +accepted [0-9]+%'
press_keys F5
wait_for_text 'this design +evenly spaced'

enter_line 'design subjects=2 visits=3 method=exact'
wait_for_text 'proved optimal'
enter_line 'evaluate 0,10,21 0,10,21 keep=yes'
wait_for_text '^The design: 2 new'
press_keys F4
wait_for_text '^ recovery .*% worse'
initial_criterion=$(capture_screen | grep '^ recovery')
press_keys Down Right Right
wait_for_text '┤.* 4 10 21$'
wait_until 'the criterion did not change' screen_lacks "$initial_criterion"
press_keys Escape
wait_for_text 'The design is as it was'
press_keys F4
wait_for_text 'Editing the design'
press_keys Tab Left Enter
wait_for_text '51 +0, 8, 21'

press_keys F2
enter_line 'factors A:2 B:2 C:2; orthogonal'
wait_for_text '^4 runs from|proved optimal among designs of 4'
press_keys F4
wait_for_text '^ D .*the same'
press_keys Space
wait_for_text '^ D .*worse'
press_keys Space
wait_for_text '^ D .*the same'
press_keys Escape
wait_for_text 'The design is as it was'

# A continuous setting moves by its step, and a component trades with the next one.
enter_line 'factors t:0..10:2; mixture a b; evaluate 0,1,0 10,0,1 4,0.5,0.5 keep=yes'
wait_for_text '3 runs, now the design'
press_keys F4
wait_for_text 'Editing the design'
press_keys Space Right Right Space Enter
wait_for_text '1 +2 +0.95 +0.05'
enter_line 'mixture none; factors A:2 B:2 C:2; orthogonal'
wait_for_text 'A +B +C'

# Changes made during a lesson's pause are discarded, and the user's study is restored at its end.
enter_line 'lesson 1'
wait_for_text '^From prior to posterior'
press_keys Enter
wait_for_text 'Lesson: GP model.*41 times'
enter_line 'grid 0:5:1'
wait_for_text 'Lesson: GP model.*6 times'
press_keys Enter
wait_for_text 'Your changes are set aside'
wait_for_text 'Lesson: GP model.*41 times'
press_keys C-d
wait_for_text 'You have left the lesson'
wait_for_text 'Design 4 runs'

printf '# Short\n# One.\n# ---\n# Two.\n' >mine
enter_line 'lesson mine'
wait_for_text '^One\.'
screen_lacks '^Two\.' || fail_test 'the lesson did not pause'
press_keys Enter
wait_for_text '^Two\.'
press_keys Enter
wait_for_text 'the end of the lesson'
quit_workbench
