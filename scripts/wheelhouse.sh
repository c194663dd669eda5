#!/usr/bin/env bash
# Gathers every wheel that an offline install needs: scripts/wheelhouse.sh [ENGINE] [DIR]
# ENGINE is the destination's: llamacpp (the default), vllm, transformers, none, or several with commas.
# Run it with the destination's Python version ($PYTHON), system and processor family.
set -euo pipefail

engines=${1:-llamacpp}
target=${2:-wheelhouse}
project=$(cd "$(dirname "$0")/.." && pwd)

extras="[$engines]"
[ "$engines" = none ] && extras=""
if [ -n "$extras" ] && ! [[ $engines =~ ^(llamacpp|vllm|transformers)(,(llamacpp|vllm|transformers))*$ ]]; then
    echo "Unknown engine '$engines'. Give llamacpp, vllm, transformers or none." >&2
    exit 2
fi

pip=("${PYTHON:-python3}" -m pip wheel --wheel-dir "$target" --find-links "$target")
mkdir -p "$target"
if [[ $engines == *llamacpp* ]] && ! compgen -G "$target/llama_cpp_python-*.whl" > /dev/null; then
    # By default llama.cpp is built for this very processor, and pip would reuse such a build from its
    # cache. CMAKE_ARGS adds to the portable settings, as in CMAKE_ARGS=-DGGML_CUDA=on.
    echo "Building llama.cpp, which takes about 10 minutes on two cores." >&2
    CMAKE_ARGS="-DGGML_NATIVE=off -DLLAVA_BUILD=off ${CMAKE_ARGS:-}" "${pip[@]}" --no-cache-dir --no-deps \
        "$(grep -o 'llama-cpp-python==[0-9.]*' "$project/pyproject.toml" | head -1)"
fi
"${pip[@]}" "$project$extras"

(cd "$target" && if command -v sha256sum > /dev/null; then sha256sum ./*.whl; else shasum -a 256 ./*.whl; fi > SHA256SUMS)
echo "On the other machine: pip install --no-index --find-links $target 'toolemu-local$extras'"
