# Each lesson runs to its end, and its claims about the results hold.
set -euo pipefail
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
cd "$temp_directory"
export HOME=$temp_directory LC_ALL=C.UTF-8
unset DISPLAY WAYLAND_DISPLAY XDG_STATE_HOME
status=0

# assert_lesson_claim LESSON CLAIM TEST: in the jq TEST, get_result("NAME"; N) is that command's
# N-th result, from 0.
assert_lesson_claim() {
    jq -es 'def get_result($name; $n): map(select(.command == $name))[$n] // error("no such result");
            def get_strategy_error($name): .strategies[] | select(.strategy == $name).error;
           '"$3" "$1.json" >/dev/null || { echo "FAILED: lesson $1 says that $2" && status=1; }
}

for name in $("$NEXTRUN" --json -c lesson | jq -r '.lessons[].name'); do
    "$NEXTRUN" --json -c "lesson $name" >"$name.json"
    assert_lesson_claim "$name" 'it has ended' 'last.finished'
done

assert_lesson_claim posterior 'a visit next to another is worth about half' \
    'get_result("observe"; 1).expected_kl / get_result("observe"; 2).expected_kl | . > 0.4 and . < 0.6'

assert_lesson_claim timing 'early visits leave most of the error' \
    'get_result("evaluate"; 0).recovery > 2 * get_result("evaluate"; 1).recovery'
assert_lesson_claim timing 'the search skips the first week' \
    'get_result("design"; 0).schedules | flatten | min >= 7'
assert_lesson_claim timing 'the gain is real' \
    'get_result("backtest"; 0).methods | .[0].error < 0.8 * .[1].error'
assert_lesson_claim timing 'the visits move to the question' \
    'get_result("design"; 1).schedules | flatten | max <= 12'

assert_lesson_claim annealing 'the annealer comes close in some hundreds of proposals' \
    'get_result("design"; 1).recovery as $best | get_result("resume"; 0) |
     .recovery < 1.01 * $best and .evaluations > 100 and .evaluations < 1000'

assert_lesson_claim sequential 'stages pay after a small pilot' \
    'get_result("simulate strategies"; 0) | get_strategy_error("static") > 1.08 * get_strategy_error("sequential batch")'
assert_lesson_claim sequential 'batches get most of the benefit' \
    'get_result("simulate strategies"; 0) | get_strategy_error("sequential batch") < 1.1 * get_strategy_error("one at a time")'
assert_lesson_claim sequential \
    'a static plan catches up after a large pilot, and random visits fall behind' \
    'get_result("simulate strategies"; 1) | get_strategy_error("static") < 1.08 * get_strategy_error("sequential batch")
     and get_strategy_error("random") > 1.1 * get_strategy_error("static")'

assert_lesson_claim orthogonal 'the resolution goes from III to IV in eight runs' \
    '[get_result("orthogonal"; 0, 1) | .resolution, (.runs | length)] == [3, 8, 4, 8]'

assert_lesson_claim prior 'even priors lead to the full factorial' \
    '[get_result("design"; 0, 1).runs | unique | length] == [9, 9]'
assert_lesson_claim prior 'no run returns to the corner' \
    'get_result("design"; 2).runs | all(max == 2)'
assert_lesson_claim prior 'the search wins on all three criteria' \
    'get_result("compare"; 0).designs | .[0].D > .[1].D and .[0].A < .[1].A and .[0].I < .[1].I'
exit $status
