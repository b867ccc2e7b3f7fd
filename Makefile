# Each target first installs what it needs into .venv. Give a command more options with ARGS="...".
PYTHON ?= python3
BIN := .venv/bin
PEERS := .venv-peers
INSTALL := -m pip install --disable-pip-version-check --constraint constraints.txt

.DEFAULT_GOAL := help
.PHONY: help install demo test lint kafka stack bench dashboards

help:  ## List the targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 12

install: .venv/.compiled  ## Install the command as .venv/bin/cellprint

demo: install  ## Run a simulated city through the pipeline, with a live page
	$(BIN)/cellprint demo $(ARGS)

test: .venv/.developing  ## Run the tests; those that need Java, Chromium or Prometheus skip without it
	$(BIN)/pytest $(ARGS)

lint: .venv/.developing  ## Check style, types and imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: .venv/.installed  ## Run a local Kafka broker; needs Java 17 and Maven
	$(BIN)/python -m deploy.kafka.broker $(ARGS)

stack: .venv/.developing  ## Run docker-compose.yml without Docker, less Grafana; also needs Prometheus
	$(BIN)/python -m deploy.stack $(ARGS)

bench: .venv/.developing $(PEERS)/.installed  ## Run every benchmark, or those named in ONLY="..."
	$(BIN)/python -m tests.benchmarks $(ONLY)

dashboards: .venv/.developing  ## Write deploy/grafana/dashboards/ from the code that defines them
	$(BIN)/python -m deploy.grafana.generate

$(BIN)/pip $(PEERS)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Cellprint needs Python 3.11 or later: set PYTHON")'
	$(PYTHON) -m venv $(@:/bin/pip=)

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python $(INSTALL) --editable .
	@touch $@

.venv/.compiled: .venv/.installed
	@echo "Compiling the kernels, once"
	@$(BIN)/cellprint demo --port 0 --subscribers 100 --days 0.5 --speed 1e9 --exit >/dev/null
	@touch $@

.venv/.developing: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python $(INSTALL) --editable '.[dev]'
	@touch $@ .venv/.installed

$(PEERS)/.installed: tests/benchmarks/peers/requirements.txt | $(PEERS)/bin/pip
	$(PEERS)/bin/python -m pip install --disable-pip-version-check --requirement $<
	@touch $@
