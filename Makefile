# Each target does its own set-up. Choose an interpreter with: make demo PYTHON=python3.12
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
STORE_TESTS := tests/routing/store/test_stored_data.py tests/server/api/test_admin_api.py \
	tests/routing/jobs/test_queues.py tests/routing/requests/test_deadlines.py tests/routing/store/test_leaks.py \
	tests/routing/requests/test_limits.py tests/routing/requests/test_lists.py tests/routing/calls/test_gate.py \
	tests/routing/allowances/test_budgets.py

.PHONY: demo check test lint chaos bench redis valkey chromium

demo: .venv/.product redis
	@$(BIN)/hgateway demo $(ARGS)

# One worker more than two cores, because a third of the time goes on waiting out real timeouts.
check: lint redis
	$(BIN)/pytest -q -n 3 --dist worksteal -m 'not slow' $(ARGS)

test: lint redis chromium .venv/.crewai
	$(BIN)/pytest -q -n 2 --dist worksteal $(ARGS)
	@[ -n "$(ARGS)" ] || $(MAKE) --no-print-directory valkey

# The tests that lean hardest on our scripts. Outside CI, a machine may have no way to get Valkey.
valkey: .venv/.tools
	@if sh scripts/ensure.sh valkey; then \
		TEST_REDIS=valkey-server $(BIN)/pytest -q -n 2 -m 'not slow' $(STORE_TESTS); \
	else [ -z "$$CI" ]; fi

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.tools .bench/peer/bin/awaithumans .bench/fastmcp/bin/fastmcp redis
	@$(INSTALL) --editable '.[bench]'
	$(BIN)/python -m benchmarks.speed $(ARGS)

# Each peer has an environment of its own, so that none decides another's versions.
.bench/peer/bin/awaithumans:
	$(PYTHON) -m venv .bench/peer
	.bench/peer/bin/python -m pip install --quiet 'awaithumans[server]==0.1.12'

.bench/fastmcp/bin/fastmcp:
	$(PYTHON) -m venv .bench/fastmcp
	.bench/fastmcp/bin/python -m pip install --quiet fastmcp==4.2.10

chaos: .venv/.tools redis
	$(BIN)/python -m benchmarks.chaos $(ARGS)

redis chromium:
	@sh scripts/ensure.sh $@

# What ensure.sh installs from conda-forge is here.
export PATH := $(PATH):$(CURDIR)/.venv/conda/bin

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("hgateway needs Python 3.11 or later. Name one with PYTHON=.")'
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing hgateway into .venv"
	@$(INSTALL) --editable .
	@touch $@

.venv/.tools: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing hgateway and its test tools into .venv"
	@$(INSTALL) --editable '.[dev]'
	@$(INSTALL) --only-binary neograph-engine --editable '.[neograph]' || [ -z "$$CI" ]
	@touch $@ .venv/.product

# CrewAI lags behind new versions of Python. Outside CI, its cases are then skipped.
.venv/.crewai: scripts/crewai.sh sdk/pyproject.toml | $(BIN)/python
	@sh scripts/crewai.sh || [ -z "$$CI" ]
	@touch $@
