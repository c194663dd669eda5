#!/usr/bin/env bash
# build-llama-server.sh ARCHIVE
# Builds the llama-server of llama-cpp-python's source archive, for `make bench`. It links against the ggml
# libraries that are installed in .venv, so that it computes with the very kernels of our engine.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
target=$root/.venv/bench-server
packages=$("$root/.venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
command -v cmake > /dev/null || { echo "Building llama-server needs cmake. Install it first." >&2; exit 1; }

mkdir -p "$target/source"
tar -xzf "$1" -C "$target/source" --strip-components 1
cmake -S "$target/source/vendor/llama.cpp" -B "$target" -DCMAKE_BUILD_TYPE=Release \
    -DLLAMA_USE_SYSTEM_GGML=ON -DCMAKE_PREFIX_PATH="$packages" \
    -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_USE_PREBUILT_UI=OFF -DLLAMA_OPENSSL=OFF
cmake --build "$target" --target llama-server --parallel "$(getconf _NPROCESSORS_ONLN)"
