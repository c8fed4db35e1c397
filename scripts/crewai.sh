#!/bin/sh
# Give CrewAI an environment of its own, since it needs older versions of pydantic, mcp and openai.
set -eu
cd "$(dirname "$0")/.."

echo "Installing CrewAI into .venv/crewai"
.venv/bin/python -m venv --without-pip .venv/crewai
.venv/bin/uv pip install --quiet --python .venv/crewai/bin/python crewai==1.15.44 --editable ./sdk
