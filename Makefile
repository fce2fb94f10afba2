PYTHON ?= python3
VENV ?= .venv
SCRAPY ?= scrapy
BIN := $(VENV)/bin

.PHONY: crawl test lint bench compare next-scrapy

crawl: $(VENV)/.product
	$(BIN)/scrapy crawl testsite $(ARGS)

test: $(VENV)/.tests
	$(BIN)/pytest -n 4 --dist worksteal $(ARGS)

next-scrapy:
	$(MAKE) .venv-next/.tests VENV=.venv-next
	.venv-next/bin/python -m pip install --quiet --upgrade "$(SCRAPY)"
	$(MAKE) test VENV=.venv-next

lint: $(VENV)/.tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/.compare
	$(BIN)/python -m benchmarks $(ARGS)

compare: $(VENV)/.compare
	$(BIN)/python -m benchmarks.methods
	$(BIN)/python -m benchmarks.skipping $(ARGS)

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -e .
	touch $@

$(VENV)/.tests: $(VENV)/.product requirements.txt
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@

$(VENV)/.compare: $(VENV)/.product benchmarks/requirements.txt
	$(BIN)/python -m pip install --quiet -r benchmarks/requirements.txt
	touch $@
