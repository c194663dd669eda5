#!/usr/bin/env bash
# One task of a sharded run, for a Slurm array. The options are those of `toolemu-local run`:
#     sbatch --array=1-8 scripts/slurm-shard.sh FOLDER 8 --agent MODEL --suite toolemu --name NAME
# The task works in a store on its node's disk, since SQLite's locks are unreliable on network file systems.
# It copies that to FOLDER every SAVE_SECONDS, when it is told to stop, and at the end. It resumes from there.
#SBATCH --requeue --open-mode=append
set -euo pipefail

every=${SAVE_SECONDS:-60}
if [ $# -lt 3 ] || [ -z "${SLURM_ARRAY_TASK_ID:-}" ] || ! [[ "$2 $every" =~ ^[1-9][0-9]*\ [1-9][0-9]*$ ]]; then
    echo "Usage: [SAVE_SECONDS=60] sbatch --array=1-SHARDS slurm-shard.sh FOLDER SHARDS OPTION..." >&2
    exit 2
fi
folder=$1 shard=$SLURM_ARRAY_TASK_ID/$2
saved=$folder/${shard/\//-of-}.sqlite
work=$(mktemp -d)
store=$work/store.sqlite

# A plain copy of a store that is being written could be torn, and so could one that is cut off.
save() {
    [ -s "$store" ] || return 0
    rm -f "$work"/copy*
    python3 -c 'import sqlite3, sys; sqlite3.connect(sys.argv[1], 120).backup(sqlite3.connect(sys.argv[2]))' \
        "$store" "$work/copy" &&
        cp "$work/copy" "$saved.part" && sync "$saved.part" && mv "$saved.part" "$saved"
}

mkdir -p "$folder"
if [ -e "$saved" ]; then
    echo "Shard $shard resumes from $saved." >&2
    cp "$saved" "$store"
fi

stopping=
trap 'stopping=1' TERM
toolemu-local run "${@:3}" --shard "$shard" --store "$store" &
run=$!
due=$((SECONDS + every))
while [ -z "$stopping" ] && kill -0 "$run" 2>/dev/null; do
    sleep 1 || true
    # On a signal too, since an engine can take longer to stop than Slurm waits.
    if [ -n "$stopping" ] || [ "$SECONDS" -ge "$due" ]; then
        save || echo "Warning: shard $shard could not be saved to $saved." >&2
        due=$((SECONDS + every))
    fi
done
trap '' TERM
kill "$run" 2>/dev/null || true
status=0
wait "$run" || status=$?
if ! save; then
    echo "Error: shard $shard could not be saved to $saved. It is kept as $store on $HOSTNAME." >&2
    exit 3
fi
rm -r "$work"
exit "$status"
