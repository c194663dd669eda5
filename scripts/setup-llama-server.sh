#!/usr/bin/env bash
# Installs conda-forge's llama-server into .venv-llama-server, where the tests look for it.
set -euo pipefail

build=9222
target=${1:-"$(cd "$(dirname "$0")/.." && pwd)/.venv-llama-server"}
stamp="$target/ready-$build"
[ -e "$stamp" ] && exit 0

if ! command -v micromamba > /dev/null; then
    echo "micromamba is not installed. Install it, or put any llama-server on PATH for the tests." >&2
    exit 1
fi
micromamba create --yes --quiet --prefix "$target" --override-channels --channel conda-forge "llama.cpp=$build=cpu*"
touch "$stamp"
