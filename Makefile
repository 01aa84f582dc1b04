# `make help` lists the targets. docs/running.md explains their settings.

PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
STUDIES := "$(BIN)/python" -m counterprompt.cli.make
# Kernels must find this environment's Python, whatever else Jupyter knows.
export PATH := $(BIN):$(PATH)
export JUPYTER_PREFER_ENV_PATH := 1
# glibc otherwise returns each large array to the system at once, and faults it back in for the next.
export MALLOC_MMAP_THRESHOLD_ ?= 1000000000
export MALLOC_TRIM_THRESHOLD_ ?= 2000000000

# Settings come from the command line alone, so that a MODEL in the environment cannot start a run.
GIVEN := $(filter-out PYTHON VENV COUNTERPROMPT_%,$(foreach name,$(.VARIABLES),$(if $(filter command line,$(origin $(name))),$(name))))
$(if $(filter environment,$(origin MODEL)),$(warning MODEL in the environment is ignored. Write it after the target.))
only = $(if $(filter-out $(1),$(GIVEN)),$(error `make $@` has no setting $(filter-out $(1),$(GIVEN)). It takes: $(or $(1),none)))
flag = $(if $(filter $(1),$(GIVEN)),$(2) '$($(1))')
SETTINGS := $(foreach name,$(GIVEN),'$(name)=$($(name))')
# torch is installed only for a model that runs here, as the default judges do.
LIVE = $(if $(filter MODEL,$(GIVEN)),$(if $(findstring hf:,$(SETTINGS)$(if $(filter JUDGES,$(GIVEN)),,hf:)),$(LOCAL)))
SPREAD = $(if $(filter SCHEDULER,$(GIVEN)),$(CLUSTER))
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

replicate: $(CORE) $(LIVE) $(SPREAD) ## Run every notebook and rebuild every figure; MODEL=hf:NAME LIMIT=40 runs live
	@$(STUDIES) replicate $(SETTINGS)

lint: $(DEV)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

test: lint ## Run the linter, the type checker and the tests
	$(call only,ARGS)
	MAKEFLAGS= "$(BIN)/pytest" $(ARGS)

test-quick: lint ## The same, without the tests that need a model, source, browser, server or notebook
	$(call only,ARGS)
	MAKEFLAGS= HF_HUB_OFFLINE=1 "$(BIN)/pytest" -m 'not (model or sources or browser or server or notebooks)' $(ARGS)

record: $(CORE) $(LIVE) $(SPREAD) ## Score MODEL on STUDY into data/recorded; resumes
	@$(STUDIES) record $(SETTINGS)

verify: $(LOCAL) ## Rescore a random sample of the record, and compare
	$(call only,STUDY SAMPLE SEED)
	@$(STUDIES) verify $(call flag,STUDY,--study) $(call flag,SAMPLE,--sample) $(call flag,SEED,--seed)

data: $(CORE) ## Fetch and check the sources, and recompute data/counts
	$(call only,)
	@$(STUDIES) data

lab: $(CORE) ## Open the notebooks in JupyterLab
	"$(BIN)/jupyter" lab notebooks

seminar: $(SEMINAR) ## Build the seminar's pages, slides and student notebooks into site/
	$(call only,)
	@"$(BIN)/python" -m counterprompt.seminar

bench: $(DEV) ## Measure speed and calibration
	"$(BIN)/python" benchmarks/speed.py
	"$(BIN)/python" benchmarks/calibration.py

bench-scoring: $(HARNESS) ## Race local scoring against lm-evaluation-harness, and writing against llama.cpp
	$(call only,MODEL LIMIT)
	@"$(BIN)/python" benchmarks/scoring.py $(call flag,MODEL,--model) $(call flag,LIMIT,--limit)
	@"$(BIN)/python" benchmarks/generation.py $(call flag,MODEL,--model) $(call flag,LIMIT,--limit)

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
