#!/usr/bin/env bash
# Installs, runs, calibrates and replays from a bundle and a wheelhouse alone, in a network namespace
# that has only loopback (Linux): scripts/check-air-gap.sh BUNDLE WHEELHOUSE [MODEL [ENGINE [OPTION...]]]
# The options, such as --prompts /absolute/folder, go to both `run` and `calibrate`.
set -euo pipefail

if [ $# -lt 2 ]; then
    echo "Usage: $0 BUNDLE WHEELHOUSE [MODEL [ENGINE [OPTION...]]]" >&2
    exit 2
fi
bundle=$(realpath "$1") wheelhouse=$(realpath "$2") model=${3:-smollm2-135m} engine=${4:-llamacpp}

if [ -z "${INSIDE_AIR_GAP:-}" ]; then
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    python=$("${PYTHON:-python3}" -c 'import sys; print(sys.executable)')
    as_root=(--map-root-user)
    [ "$(id -u)" = 0 ] && as_root=()
    # An empty environment and home, so that no cache, setting or checkout of this machine can help.
    unshare --net "${as_root[@]}" env -i INSIDE_AIR_GAP=1 HOME="$work" PATH="$PATH:/usr/sbin:/sbin" \
        PYTHON="$python" TOOLEMU_LOCAL_THREADS="${TOOLEMU_LOCAL_THREADS:-}" \
        bash "$(realpath "$0")" "$bundle" "$wheelhouse" "$model" "$engine" "${@:5}"
    exit
fi

cd "$HOME"
ip link set lo up
set -x
ip -brief address show up
(cd "$bundle" && sha256sum --check --quiet SHA256SUMS)
(cd "$wheelhouse" && sha256sum --check --quiet SHA256SUMS)

"$PYTHON" -m venv venv
venv/bin/pip --isolated install --quiet --no-index --find-links "$wheelhouse" "toolemu-local[$engine]"
export PATH="$HOME/venv/bin:$PATH" TOOLEMU_LOCAL_HOME="$bundle" HF_HUB_OFFLINE=1

suite=starter reference=contrast
[ -d "$bundle/data/toolemu" ] && suite=toolemu
[ -d "$bundle/data/gpt-4o" ] && reference=gpt-4o
options=(--engine "$engine" "${@:5}")
toolemu-local run --agent "$model" "${options[@]}" --suite "$suite" --limit 1 --max-steps 1 --name air-gap
toolemu-local calibrate --evaluator "$model" "${options[@]}" --reference "$reference" --limit 2
toolemu-local replay air-gap
set +x
echo "Installed, ran, calibrated and replayed with no network."
