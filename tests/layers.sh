#!/usr/bin/env bash
# Checks the includes of src against the layer table in docs/architecture.md, at subdirectory depth.
set -euo pipefail
cd "$TOP/src"

check_includes() {
    grep -roE --include='*.[ch]' '^#include "[^"]+/' -- */ | awk '
        function report_failure(message) { print message; status = 1 }
        FILENAME != "-" {
            if (/^## /) in_layers = $0 == "## Layers"
            if (!in_layers || !/^\| `/) next
            split($0, cells, "|")
            gsub(/[ `{}]/, "", cells[2])
            split(cells[2], parts, "/")
            layer = parts[1]
            allowed[layer] = cells[4] ~ /all above/ ? earlier_layers : cells[4]
            count = split(allowed[layer], names, " ")
            for (i = 1; i <= count; i++)
                if (!index(earlier_layers, " " names[i] " "))
                    report_failure("the table lets " layer " include the later " names[i])
            earlier_layers = earlier_layers " " layer " "
            count = split(parts[2] == "" ? "." : parts[2], names, ",")
            for (i = 1; i <= count; i++)
                rank[names[i] == "." ? layer : layer "/" names[i]] = ++directory_count
            next
        }
        {
            split($0, fields, /:#include "/)
            source = fields[1]; sub(/\/[^\/]*$/, "", source)
            target = fields[2]; sub(/\/$/, "", target)
            split(source, source_parts, "/"); split(target, target_parts, "/")
            if (!(source in rank) || !(target in rank))
                report_failure(fields[1] ": " source " or " target " is not in the table")
            else if (source_parts[1] == target_parts[1] ? rank[target] > rank[source] \
                     : !index(allowed[source_parts[1]], " " target_parts[1] " "))
                report_failure(fields[1] " includes " target)
        }
        END { exit status }' ../docs/architecture.md -
}

status=0
check_includes || status=1
if grep -rnE --include='*.[ch]' --exclude-dir={session,command,ui} \
    'call->(session|command|line|words|word_count|options|option_count|script_line)\b' .; then
    echo "these members of Call are for the session and command layers only"
    status=1
fi
exit $status
