PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Quoted through the environment, so that any folder name reaches the command as typed.
export STUDY
WHICH_STUDY = $${STUDY:+"study=$$STUDY"}
PAPER_SWEEP := -m channels=1,2,4 fold=0,1,2,3

.PHONY: help setup demo paper ensemble dashboard sync test bench

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' Makefile

setup: $(VENV)/.has-base ## Install asc into .venv (the other targets do this themselves)

demo: setup ## Train the 24 models on the built-in synthetic corpus, and ensemble them
	@$(BIN)/python -m asc.train $(PAPER_SWEEP) $(WHICH_STUDY)
	@$(BIN)/python -m asc.ensemble $(WHICH_STUDY)

paper: setup ## Download TAU 2019 (36 GB), train the paper's 24 models and ensemble them; ARGS adds settings
	@$(BIN)/python -m asc.prepare data=tau2019 $(ARGS)
	@$(BIN)/python -m asc.train $(PAPER_SWEEP) data=tau2019 $(ARGS) $(WHICH_STUDY)
	@$(BIN)/python -m asc.ensemble $(WHICH_STUDY)

ensemble: setup ## Combine and score the study trained last, or STUDY=DIR
	@$(BIN)/python -m asc.ensemble $(WHICH_STUDY)

dashboard: $(VENV)/.has-dashboard ## Save a W&B workspace for the study trained last, or STUDY=DIR
	@$(BIN)/python -m asc.dashboard save $(WHICH_STUDY)

sync: setup ## Upload the offline W&B runs of the study trained last, or STUDY=DIR
	@$(BIN)/python -m asc.dashboard sync $(WHICH_STUDY)

test: $(VENV)/.has-dev ## Run the linters, the type checker and the tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

bench: $(VENV)/.has-dev ## Time asc beside its peers; ARGS picks benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "asc needs Python 3.11 or newer: set PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	@echo "Installing into $(VENV); the first time takes a few minutes."
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter base,$*),,[$*])"
	@touch $@
