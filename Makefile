# `OP=ndtri` narrows a target to one operator. Operators are whatever folders ops/ holds.
PYTHON ?= python3
OP ?= $(patsubst ops/%/pyproject.toml,%,$(wildcard ops/*/pyproject.toml))

BIN := .venv/bin
PIP_BUILD := --quiet --no-build-isolation --no-deps
files = $(shell find $(1) -type f -not -path '*/__pycache__/*' -not -path '*/tests/*')
CORE_BUILD_FILES := $(call files,core/src/ops_multimodal_fusion/include core/src/ops_multimodal_fusion/cmake)
OP_FOLDERS := $(addprefix ops/,$(OP))
export PATH := $(CURDIR)/$(BIN):$(PATH)

$(foreach op,$(OP),$(if $(wildcard ops/$(op)/pyproject.toml),,$(error OP=$(op): ops/ has no such operator)))

.PHONY: demo test setup wheels bench lint coefficients clean
.SECONDEXPANSION:

demo: setup
	@$(BIN)/python tools/demo.py $(OP)

test: setup
	$(BIN)/pytest -q tests core/tests $(addsuffix /tests,$(OP_FOLDERS))
	ATEN_CPU_CAPABILITY=default $(BIN)/pytest -q -m 'not large' $(addsuffix /tests,$(OP_FOLDERS))

setup: .venv/.core $(OP:%=.venv/.op-%)

.venv/.requirements: requirements-dev.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile -r $<
	@touch $@

.venv/.core: core/pyproject.toml .venv/.requirements
	$(BIN)/pip install $(PIP_BUILD) --editable ./core
	@touch $@

.venv/.op-%: $$(call files,ops/$$*) $(CORE_BUILD_FILES) | .venv/.core
	$(BIN)/pip install $(PIP_BUILD) ./ops/$* --config-settings=build-dir=$(CURDIR)/build/cpu/$* --config-settings=cmake.define.OMF_WERROR=ON
	@touch $@

wheels: .venv/.requirements
	$(BIN)/pip wheel $(PIP_BUILD) --wheel-dir dist ./core $(addprefix ./,$(OP_FOLDERS))

bench: setup
	$(BIN)/python tools/bench.py $(OP) $(ARGS)

# Set-up compiles every C++ file with -Wall -Wextra -Werror.
lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy core/src core/fit.py tools/*.py $(addsuffix /src,$(OP_FOLDERS))
	$(BIN)/clang-format --dry-run --Werror $$(git ls-files -co --exclude-standard '*.h' '*.cpp')

coefficients: .venv/.requirements
	for script in core/fit.py $(wildcard $(addsuffix /kernel/fit.py,$(OP_FOLDERS))); do \
	  PYTHONPATH=tools $(BIN)/python $$script || exit; done

clean:
	rm -rf .venv build dist
