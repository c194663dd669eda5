#!/usr/bin/env bash
# Installs Inspect into .venv-inspect, where the tests read exported logs with it.
# It has an environment of its own because it holds back packages that the engines share, such as fsspec.
set -euo pipefail
cd "$(dirname "$0")/.."

test -x .venv-inspect/bin/pip || "${PYTHON:-python3}" -m venv .venv-inspect
.venv-inspect/bin/pip install --quiet --disable-pip-version-check --no-compile inspect-ai==0.3.298
