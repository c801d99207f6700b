# `OP=ndtri` narrows a target to one operator. Operators are whatever folders ops/ holds.
PYTHON ?= python3
OP ?= $(patsubst ops/%/pyproject.toml,%,$(wildcard ops/*/pyproject.toml))

BIN := .venv/bin
SIM_BIN := .venv-sim/bin
SIM := $(SIM_BIN)/omf-sim
build_in = --config-settings=build-dir="$(CURDIR)/build/$(1)" --config-settings=cmake.define.OMF_WERROR=ON
PIP_BUILD := --quiet --no-build-isolation --no-deps
files = $(shell find $(1) -type f -not -path '*/__pycache__/*' -not -path '*/tests/*')
CORE_BUILD_FILES := $(call files,core/src/ops_multimodal_fusion/include core/src/ops_multimodal_fusion/cmake)
OP_FOLDERS := $(addprefix ops/,$(OP))
export PATH := $(CURDIR)/$(BIN):$(PATH)

$(foreach op,$(OP),$(if $(wildcard ops/$(op)/pyproject.toml),,$(error OP=$(op): ops/ has no such operator)))

.PHONY: sim sim-wheel demo test setup wheels bench lint coefficients clean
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
	$(BIN)/pip install $(PIP_BUILD) ./ops/$* $(call build_in,cpu/$*)
	@touch $@

# The simulator has an environment of its own: beside torch_npu, `import torch` needs CANN.
sim: $(OP:%=.venv-sim/.op-%)
sim-wheel: .venv-sim/.simulator

.venv-sim/.requirements: requirements-dev.txt requirements-sim.txt core/pyproject.toml
	test -x $(SIM_BIN)/python || $(PYTHON) -m venv .venv-sim
	$(SIM_BIN)/pip install --quiet --no-compile -r requirements-sim.txt
	$(SIM_BIN)/pip install $(PIP_BUILD) --editable ./core
	@touch $@

.venv-sim/.simulator: $(call files,tools/sim) .venv-sim/.requirements
	PATH="$(CURDIR)/$(SIM_BIN):$$PATH" flock .venv-sim $(SIM_BIN)/pip install $(PIP_BUILD) ./tools/sim \
	  $(call build_in,sim/simulator)
	@touch $@

.venv-sim/.op-%: $$(call files,ops/$$*) $(CORE_BUILD_FILES) .venv-sim/.simulator
	NPU_ARCH=dav-3510,dav-2201 flock .venv-sim $(SIM) -- pip install $(PIP_BUILD) ./ops/$* $(call build_in,sim/$*)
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
	rm -rf .venv .venv-sim build dist
