PYTHON ?= python3
BIN := .venv/bin
PROTOS := $(wildcard protos/edgematch/v1/*.proto)
GENERATED ?= shared
ON_POSTGRES := $(patsubst %,tests/test_%.py,sync_crashes trust audit audit_tampering erasure retention backup edge_hosts)

.PHONY: demo test test-postgres lint protos check-protos

demo: .venv/.base
	$(BIN)/edgematch demo

test: .venv/.dev
	$(BIN)/pytest -n 3 --dist loadfile

# The fault and audit tests again, with their controller on PostgreSQL.
test-postgres: .venv/.dev
	EDGEMATCH_TEST_DATABASE=postgresql $(BIN)/pytest -n 3 --dist loadfile $(ON_POSTGRES)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

protos: .venv/.dev
	PATH="$(BIN):$$PATH" $(BIN)/python -m grpc_tools.protoc -Iprotos --python_out=$(GENERATED) \
		--grpc_python_out=$(GENERATED) --mypy_out=quiet:$(GENERATED) --mypy_grpc_out=quiet:$(GENERATED) $(PROTOS)

check-protos: .venv/.dev
	fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(MAKE) --no-print-directory protos GENERATED="$$fresh" \
		&& diff -r -x __pycache__ -x __init__.py "$$fresh/edgematch/v1" shared/edgematch/v1

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@ .venv/.base
