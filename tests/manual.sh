# The manual page and bash completion cover every command, option and setting that the program
# lists.
set -euo pipefail
page=$(sed 's/\\-/-/g; s/\\f[BP]//g; s/\\&//g' "${NEXTRUN%/*}/man/nextrun.1")
status=0

assert_manual_matches() {
    grep -Eq -- "$1" <<<"$page" || { echo "the manual lacks $1" && status=1; }
}

names=$("$NEXTRUN" --json -c 'help; help settings; model factorial; help; help settings' |
    jq -r '(.commands[]? | "^\(.name)( |$)", "^\(.options[])="), "^\(.settings[]?.name)="' |
        sort -u)
[ "$(wc -l <<<"$names")" -ge 80 ]
while read -r name; do
    assert_manual_matches "$name"
done <<<"$names"

. "$TOP/share/completion/nextrun"
_nextrun nextrun - nextrun
for option in $("$NEXTRUN" --help | grep -Eo '(^ |,) --?[a-z]+' | tr -d ,); do
    assert_manual_matches "^\.B[IR]? .*$option\b"
    [[ " ${COMPREPLY[*]} " == *" $option "* ]] || { echo "bash does not offer $option" &&
        status=1; }
done
exit $status
