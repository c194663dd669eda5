#!/usr/bin/env bash
# Installs conda-forge's Ollama into .venv-ollama, where the tests look for it.
set -euo pipefail

version=0.24.0
target=${1:-"$(cd "$(dirname "$0")/.." && pwd)/.venv-ollama"}
stamp="$target/ready-$version"
[ -e "$stamp" ] && exit 0

if ! command -v micromamba > /dev/null; then
    echo "micromamba is not installed. Install it, or put any ollama on PATH for the tests." >&2
    exit 1
fi
micromamba create --yes --quiet --prefix "$target" --override-channels --channel conda-forge "ollama=$version=cpu*"
touch "$stamp"
