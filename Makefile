PYTHON ?= python3
BIN := .venv/bin
MINUTES ?= 20
SEED ?= 0
THREADS ?= 200

.PHONY: demo test lint docs fixtures bench compare soak machine fuzz chaos

demo: .venv-demo/.ready
	@.venv-demo/bin/toolcall demo

test: .venv/.ready
	$(BIN)/pytest -n auto $(ARGS)

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/python .ci/lint_imports.py
	$(BIN)/python .ci/check_types.py

docs: .venv/.ready
	$(BIN)/python docs/make_providers.py

fixtures: .venv/.ready
	$(BIN)/python fixtures/make_demo.py

bench: .venv/.ready
	$(BIN)/python benchmarks/wires.py
	$(BIN)/python benchmarks/agent_loop.py
	$(BIN)/python benchmarks/threads.py
	$(BIN)/python benchmarks/search.py

compare: .venv/.ready
	@$(BIN)/python -m pip install -q -c benchmarks/compare/requirements.txt uv
	@$(BIN)/python -m benchmarks.compare $(ARGS)

soak: .venv/.ready
	$(BIN)/python benchmarks/soak.py

machine: .venv/.ready
	TOOLCALL_MACHINE_MINUTES=$(MINUTES) TOOLCALL_MACHINE_SEED=$(SEED) $(BIN)/pytest -s tests/agent/machine/test_machine.py

fuzz: .venv/.ready
	$(BIN)/python -m tests.core.wire.text_calls.fuzz $(MINUTES) $(SEED)

chaos: .venv/.ready
	$(if $(TOOLCALL_TEST_POSTGRES_URL),,$(error This needs PostgreSQL and Temporal. First run: . .ci/postgres; . .ci/temporal))
	TOOLCALL_REQUIRE_TEMPORAL=1 TOOLCALL_CHAOS_THREADS=$(THREADS) TOOLCALL_CHAOS_SEED=$(SEED) $(BIN)/pytest -qs tests/agent/temporal/chaos/test_chaos.py

# The demo has an environment of its own because it needs no extras.
.venv-demo/.ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install -q -c constraints.txt -e .
	@touch $@

.venv/.ready: pyproject.toml constraints.txt requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q -c constraints.txt -r requirements-dev.txt -e '.[all]'
	@touch $@
