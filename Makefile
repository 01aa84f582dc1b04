# `make help` lists the targets. docs/running.md explains their settings.

PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
RUN := "$(BIN)/python" -m counterprompt.cli.make
# A process to a core, so each keeps to one thread.
PYTEST := MAKEFLAGS= OMP_NUM_THREADS=1 "$(BIN)/pytest" --numprocesses auto --maxprocesses 4 --dist loadgroup
# These hold no quick test, and each worker would import torch to find that out.
SLOW_IMPORTS := $(patsubst %,--ignore tests/models/test_%.py,llama_server local_model packing precision)
# Kernels must find this environment's Python, whatever else Jupyter knows.
export PATH := $(BIN):$(PATH)
export JUPYTER_PREFER_ENV_PATH := 1
# glibc otherwise returns each large array to the system at once, and faults it back in for the next.
export MALLOC_MMAP_THRESHOLD_ ?= 1000000000
export MALLOC_TRIM_THRESHOLD_ ?= 2000000000

# Settings come from the command line alone, so that a MODEL in the environment cannot start a run.
GIVEN := $(filter-out PYTHON VENV COUNTERPROMPT_%,$(foreach name,$(.VARIABLES),$(if $(filter command line,$(origin $(name))),$(name))))
SETTINGS := $(foreach name,$(GIVEN),'$(name)=$($(name))')
$(if $(filter environment,$(origin MODEL)),$(warning MODEL in the environment is ignored. Write it after the target.))
only = $(if $(filter-out $(1),$(GIVEN)),$(error `make $@` has no setting $(filter-out $(1),$(GIVEN)). It takes: $(or $(1),none)))
CORE := $(VENV)/.installed
LOCAL := $(VENV)/.installed-local
CLUSTER := $(VENV)/.installed-cluster
HARNESS := $(VENV)/.installed-bench
SEMINAR := $(VENV)/.installed-seminar
DEV := $(VENV)/.installed-dev

.PHONY: help replicate lint test test-quick record verify data lab seminar bench bench-scoring
.DELETE_ON_ERROR:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' Makefile

replicate: $(CORE) ## Run every notebook and rebuild every figure; MODEL=hf:NAME LIMIT=40 runs live
	@$(RUN) $@ $(SETTINGS)

lint: $(DEV)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

test: lint ## Run the linter, the type checker and the tests
	$(call only,ARGS)
	$(PYTEST) $(ARGS)

test-quick: lint ## The same, without the tests that need a model, source, browser, server or notebook
	$(call only,ARGS)
	HF_HUB_OFFLINE=1 $(PYTEST) -m 'not (model or sources or browser or server or notebooks)' $(SLOW_IMPORTS) $(ARGS)

record: $(CORE) ## Score MODEL on STUDY into data/recorded; resumes
	@$(RUN) $@ $(SETTINGS)

verify: $(LOCAL) ## Rescore a random sample of the record, and compare
	@$(RUN) $@ $(SETTINGS)

data: $(CORE) ## Fetch and check the sources, and recompute data/counts
	@$(RUN) $@ $(SETTINGS)

lab: $(CORE) ## Open the notebooks, and their student copies in site/student/, in JupyterLab
	@"$(BIN)/python" -m counterprompt.seminar --students
	"$(BIN)/jupyter" lab --ServerApp.root_dir=.

seminar: $(SEMINAR) ## Build the seminar's pages, slides and student notebooks into site/
	$(call only,)
	@"$(BIN)/python" -m counterprompt.seminar

bench: $(DEV) ## Measure speed and calibration
	"$(BIN)/python" benchmarks/speed.py
	"$(BIN)/python" benchmarks/calibration.py

bench-scoring: $(HARNESS) ## Race local scoring against lm-evaluation-harness, and writing against llama.cpp
	@"$(BIN)/python" benchmarks/scoring.py $(SETTINGS)
	@"$(BIN)/python" benchmarks/generation.py $(SETTINGS)

$(CORE): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	test -x "$(BIN)/python" || $(PYTHON) -m venv "$(VENV)"
	"$(BIN)/python" -m pip install --quiet -r requirements.txt
	touch $@

$(VENV)/.installed-%: $(CORE) requirements/%.txt
	"$(BIN)/python" -m pip install --quiet -r requirements/$*.txt
	touch $@

$(DEV): $(LOCAL) $(CLUSTER) $(SEMINAR)
$(HARNESS): $(LOCAL)
