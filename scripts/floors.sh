#!/bin/sh
# Test the SDK on the oldest dependencies that it allows. It needs the .venv that `make check` sets up.
set -eu
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python=$scratch/venv/bin/python

# Whatever has no floor keeps its usual version, except the core that pydantic chooses itself.
floored=$(sed -n 's/==.*//p' sdk/floors.txt | paste -s -d '|' -)
grep -viE "^($floored|pydantic.core)==" constraints.txt >"$scratch/others.txt"

.venv/bin/python -m venv --without-pip "$scratch/venv"
.venv/bin/uv pip install --quiet --python "$python" \
    --constraint sdk/floors.txt --constraint "$scratch/others.txt" \
    './sdk[langgraph]' langgraph-checkpoint-sqlite \
    blockbuster hypothesis pytest pytest-asyncio pytest-timeout

# The SDK's own tests, and then an agent on these versions against a real gateway.
env -i PATH="$PATH" NO_PROXY='*' "$python" -m pytest -q --hypothesis-profile ci \
    --confcutdir tests/sdk/questions -p tests.release.floors_plugin tests/sdk/questions
FLOORS_PYTHON=$python .venv/bin/pytest -q tests/release/test_older_agents.py -k 'not langgraph_server'
