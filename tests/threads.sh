#!/usr/bin/env bash
# OpenBLAS starts no threads, whatever the environment requests, and the CPU affinity is restored.
set -euo pipefail
get_status_field() { awk -v key="$2:" '$1 == key { print $2 }' "/proc/$1/status"; }

for setting in OPENBLAS_NUM_THREADS=8 OMP_NUM_THREADS=8 LC_ALL=C; do
    coproc { exec env -i "$setting" "$NEXTRUN" --threads 1 --json; }
    pid=$COPROC_PID
    echo 'model gp' >&"${COPROC[1]}"
    read -r -t 60 _ <&"${COPROC[0]}" # the first result shows that start-up has finished
    thread_count=$(get_status_field "$pid" Threads)
    affinity=$(get_status_field "$pid" Cpus_allowed)
    echo quit >&"${COPROC[1]}"
    wait "$pid"
    echo "$setting: $thread_count threads, affinity $affinity"
    [ "$thread_count" = 1 ]
    [ "$affinity" = "$(get_status_field $$ Cpus_allowed)" ]
done
