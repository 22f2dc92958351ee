#!/usr/bin/env bash
# Checks a transcript: lines that start with '$ ' are shell commands, run in one empty directory
# with nextrun on the PATH, and the lines below each are its output. A failing command's status
# follows as '[status N]'. Lines that start with '## ' are comments. UPDATE=1 rewrites the
# transcript.
set -u
transcript=$(realpath "$1")
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
mkdir "$temp_directory/work" "$temp_directory/home"
cd "$temp_directory/work" || exit 99
export PATH="${NEXTRUN%/*}:$PATH" HOME="$temp_directory/home" LC_ALL=C.UTF-8 TOP
unset DISPLAY WAYLAND_DISPLAY XDG_STATE_HOME COLUMNS LINES

while IFS= read -r line; do
    case $line in
    '## '*) printf '%s\n' "$line" ;;
    '$ '*)
        printf '%s\n' "$line"
        timeout 900 bash -o pipefail -c "${line#'$ '}" </dev/null 2>&1 || echo "[status $?]"
        ;;
    esac
done <"$transcript" >"$temp_directory/actual"

if [ -n "${UPDATE:-}" ]; then
    cp "$temp_directory/actual" "$transcript"
else
    diff -u "$transcript" "$temp_directory/actual"
fi
