PYTHON ?= python3
BIN := .venv/bin
EAGER := not reduce-overhead and not extend_sample and (step_mdp or gae or values or rb_ or False-None or False-backward)
DEMO := dqn_speed[False or sac_speed[False-None or ppo_speed[False-backward \
	or (gae_speed and 1-512) or step_mdp_speed[True-True-True-True \
	or (rb_ and LazyTensorStorage-RandomSampler and not extend_sample)
RELEASES := torchrl --base pip:torchrl==0.14.1 --head pip:torchrl==0.15.0
OLDEST := 3.10
NEWEST := 3.15
OLDEST_WORKER := 3.9
ON_OTHERS := -m pytest -q -p no:cacheprovider harness/tests/test_pythons.py

export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test test-pythons on-oldest on-newest on-oldest-worker check test-gpu lock

# --budget counts installing, so a run of one benchmark first puts both releases in the cache.
demo: .venv/.torchrl
	$(BIN)/benchduet run $(RELEASES) -k "step_mdp_speed[True-True-True-True-True]" \
		--threshold 500 --output /dev/null
	$(BIN)/benchduet run $(RELEASES) -k "$(DEMO)" --budget 150s --save demo/report.json
	$(BIN)/benchduet report demo/report.json --format markdown --output demo/comment.md
	@echo "The comment is in demo/comment.md."

test: check .tools/.installed
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile --ignore harness/tests/test_pythons.py
	$(MAKE) test-pythons

test-pythons: .venv/.dev
	$(MAKE) --jobs 3 on-oldest on-newest on-oldest-worker

on-oldest: .venv/pythons/$(OLDEST)/.benchduet
	$(<D)/bin/python $(ON_OTHERS)

on-newest: .venv/pythons/$(NEWEST)/.benchduet
	$(<D)/bin/python $(ON_OTHERS)

# It has no packages, so benchduet must also find a pytest that suits it.
on-oldest-worker: .venv/pythons/$(OLDEST_WORKER)/bin/python
	BENCHDUET_TEST_WORKER=$(CURDIR)/$< $(BIN)/python $(ON_OTHERS)

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The calibration goes first because it refuses a machine with no card, where the tests would skip.
test-gpu: .venv/.dev
	$(BIN)/benchduet calibrate torchrl --device cuda -k "$(EAGER)" --runs 1
	$(BIN)/pytest -q -m gpu

# What the action installs. Versions stay as they are, unless LOCK=--upgrade.
lock: .venv/.dev
	$(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.10 --generate-hashes \
		--no-annotate --custom-compile-command "make lock" --output-file action.lock $(LOCK)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.torchrl: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[torchrl]'
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[torchrl,dev]'
	touch $@ .venv/.torchrl

# From conda-forge, or else uv finds or downloads one.
.PRECIOUS: .venv/pythons/%/bin/python
.venv/pythons/%/bin/python:
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix $(CURDIR)/.venv/pythons/$* --no-pyc \
			--channel conda-forge python=$*; \
	else \
		$(BIN)/uv venv --quiet --python $* .venv/pythons/$*; \
	fi

.venv/pythons/%/.benchduet: pyproject.toml | .venv/pythons/%/bin/python
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --editable .
	touch $@

# Without micromamba, the tests that need these two skip, except in CI, where they fail.
.tools/.installed:
	if command -v micromamba >/dev/null; then \
		micromamba create --yes --quiet --prefix $(CURDIR)/.tools --channel conda-forge \
			gitea actionlint && touch $@; \
	fi
