#!/usr/bin/env bash
# Loading, saving, opening and exporting tables generated with a fresh seed, under a 1 GB memory
# cap.
set -euo pipefail
temp_directory=$(mktemp -d)
trap 'rm -rf "$temp_directory"' EXIT
cd "$temp_directory"

# measure_commands LABEL TARGET COMMANDS
measure_commands() {
    (ulimit -v 1000000 && command time -o cost -f '%e %U %S %M' "$NEXTRUN" -c "$3" >/dev/null)
    awk -v label="$1" -v target="$2" \
        '{ printf "  %-40s %6.2f %6.2f %6d  %s\n", label, $1, $2 + $3, $4 / 1000, target }' cost
}

# generate_table ROWS HEADER STATEMENT: in awk, for row i, subject s, visit v, day d and value y.
generate_table() {
    awk -v rows="$1" -v header="$2" -v seed=$RANDOM 'BEGIN {
        srand(seed)
        print header
        for (i = 0; i < rows; i++) {
            s = int(i / 10); v = i % 10; d = 1 + 3 * v + int(3 * rand()); y = 100 * rand()
            '"$3"'
        }
    }' >data.csv
}

printf '%-42s %6s %6s %6s  %s\n' 'Files, start-up included' 'wall s' 'CPU s' MB target
for rows in 100000 1000000 10000000; do
    generate_table $rows subject,time,value 'printf "S%d,%d,%.3f\n", s, d, y'
    case $rows in
    1000000) target='1 s' ;;
    10000000) target='ten times that of a million' ;;
    *) target= ;;
    esac
    measure_commands "$rows rows: load" "$target" 'load data.csv'
    measure_commands "$rows rows: load, save" '' 'load data.csv; save study.json'
    measure_commands "$rows rows: open" '' 'open study.json'
    measure_commands "$rows rows: load, export data" '' 'load data.csv; export data out.csv'
    rm study.json out.csv
done

for rows in 100000 1000000; do
    generate_table $rows subject,time,value 'printf "S%d,%d,%.3f\n", s, d, y'
    measure_commands "$rows rows: load, export workbook" '' 'load data.csv; export data out.xlsx'
    [ $rows = 100000 ] && target='1 s' || target='ten times that of 100000'
    measure_commands "$rows rows: load workbook" "$target" 'load out.xlsx'
    rm out.xlsx
done

measure_million_rows() {
    generate_table 1000000 "$2" "$3"
    measure_commands "a million: $1" '1 s' "${4:-}load data.csv"
}
measure_million_rows 'in no order' id,day,y 'printf "S%d,%d,%.3f\n", 100000 * rand(), d, y'
measure_million_rows 'semicolons, quotes, commas' '"Tier";"Tag";"Gewicht"' \
    'printf "\"Zoë %d\";%d;%d,%02d\r\n", s, d, y, 100 * rand()'
measure_million_rows 'dates' id,date,y 'printf "S%d,%02d/03/2024,%.3f\n", s, d, y'
measure_million_rows '17 digits' id,day,y 'printf "S%d,%.17g,%.17g\n", s, d + rand(), y'
measure_million_rows 'wide' "id,$(seq -s, -f week%g 0 9)" \
    'printf "%s,%.3f%s", v ? "" : "S" s, y, v == 9 ? "\n" : ""'
measure_million_rows 'runs of four factors' A,B,C,D,y \
    'printf "%d,%d,%s,%d,%.3f\n", i % 2, d % 3, s % 2 ? "old" : "new", v, y' 'model factorial; '
