# Every example runs in an empty directory: those of `help`, and the ```nextrun blocks of each page
# of the docs, which make one script.
set -euo pipefail
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
export HOME=$temp_directory LC_ALL=C.UTF-8
unset DISPLAY WAYLAND_DISPLAY XDG_STATE_HOME
failure_count=0

report_failure() {
    echo "FAILED: $1"
    failure_count=$((failure_count + 1))
}

# run_example NAME ARGUMENTS...: the output is left in $temp_directory/output.
run_example() {
    local name=$1
    shift
    (cd "$(mktemp -d -p "$temp_directory")" &&
        "$NEXTRUN" "$@" >"$temp_directory/output" </dev/null) ||
        report_failure "$name"
}

"$NEXTRUN" --json -c 'help; model factorial; help' |
    jq -r '.commands[]? | [.name, .example // ""] | join("\t")' |
        sort -u >"$temp_directory/examples"
[ "$(wc -l <"$temp_directory/examples")" -ge 40 ] || report_failure 'help lists too few commands'
while IFS=$'\t' read -r name example; do
    run_example "the example of $name: $example" --json -c "$example"
    jq -es --arg name "$name" 'any(.command == $name)' "$temp_directory/output" >/dev/null ||
        report_failure "the example of $name does not use it"
done <"$temp_directory/examples"

for page in "$TOP"/README* "$TOP"/docs/*.md; do
    [ -f "$page" ] || continue
    # Other lines are blanked, so that an error's line number is the page's.
    awk '/^```/ { inside = ($0 == "```nextrun"); print ""; next } { print inside ? $0 : "" }' \
        "$page" >"$temp_directory/${page##*/}"
    run_example "$page" -f "$temp_directory/${page##*/}"
done

exit $((failure_count > 0))
