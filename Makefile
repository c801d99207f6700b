# `OP=ndtri` narrows a target to one operator. Operators are whatever folders ops/ holds.
PYTHON ?= python3
OP ?= $(patsubst ops/%/pyproject.toml,%,$(wildcard ops/*/pyproject.toml))
$(foreach op,$(OP),$(if $(wildcard ops/$(op)/pyproject.toml),,$(error OP=$(op): ops/ has no such operator)))

BIN := .venv/bin
SIM_BIN := .venv-sim/bin
SIM := $(SIM_BIN)/omf-sim
CHIPS := dav-3510 dav-2201
OP_FOLDERS := $(addprefix ./ops/,$(OP))
OP_TESTS := $(addsuffix /tests,$(OP_FOLDERS))
PIP_BUILD := --quiet --no-build-isolation --no-deps
files = $(shell find $(1) -type f -not -path '*/__pycache__/*' -not -path '*/tests/*' -not -name '*.md')
# $(call ops_that_say,a file of each operator,how one of its lines begins)
ops_that_say = $(shell grep -ls '^$(2)' $(OP:%=ops/%/$(1)) /dev/null | cut -d/ -f2)
CORE_BUILD_FILES := $(call files,core/src/ops_multimodal_fusion/include core/src/ops_multimodal_fusion/cmake) \
  core/src/_omf_cli/declaration.py core/src/_omf_cli/generate.py
TRACER := $(call files,core/src/_omf_cli/trace)
# With CANN, builds use the active environment, whose torch and torch_npu they must match.
WITH_CANN := $(and $(ASCEND_HOME_PATH),$(filter-out none,$(or $(NPU_ARCH),present)))
BUILD_TOOLS := 'scikit-build-core>=1.2' hatchling cmake ninja
# Set-up skips compiling torch's thousands of modules, so those in use must be cached on import.
unexport PYTHONDONTWRITEBYTECODE

# One goal takes every core. Several run in the order given, as `make test bench` needs.
ifeq ($(MAKELEVEL)$(word 2,$(MAKECMDGOALS)),0)
MAKEFLAGS += --jobs=$(shell nproc) $(if $(filter test test-quick test-cpu test-sim,$(MAKECMDGOALS)),--output-sync=target)
endif

.PHONY: demo demo-all test test-quick test-quick-cpu test-quick-shared test-quick-npu test-cpu test-core test-shared test-ops test-ops-baseline test-sim test-simulator test-simulated test-npu npu-report install-build-tools install-test-tools setup sim sim-wheel install wheels sdists opp check-installs check-torch check-torch-npu sanitize bench bench-orders bench-jobs accuracy accuracy-bounds test-neon lint lint-sources lint-device-code reference coefficients clean
.SECONDEXPANSION:

# Compiling every operator takes too long for a first look, so a few stand for the rest.
SHOWN := $(if $(filter file,$(origin OP)),$(call ops_that_say,pyproject.toml,in-short-demo = true),$(OP))
demo: .venv/.core $(SHOWN:%=.venv/.demo-%)
	@$(BIN)/python -m tools demo $(SHOWN)
	@$(if $(filter-out $(SHOWN),$(OP)),echo 'These are $(words $(SHOWN)) of $(words $(OP)) operators. `make demo-all` builds and runs them all; `make demo OP=<folder in ops/>` one.')

demo-all: .venv/.core $(OP:%=.venv/.demo-%)
	@$(BIN)/python -m tools demo $(OP)

# --- Environments

SHARED_OBJECTS := OMF_SHARED_OBJECTS="$(CURDIR)/build/cpu/.shared"

# $(call build_wheel,environment,project,folder in build/,what the build runs under,CMake's variables)
# Only a failing build shows its log. `make --trace` shows the commands.
define build_wheel
@echo 'Building $(notdir $(3))$(if $(filter sim/%,$(3)), in .venv-sim)'
@rm -rf build/$(3)/wheel && mkdir -p build/$(3)
@$(4) $(1)/bin/python -m tools wheel $(2) build/$(3) OMF_WERROR=ON $(SHARED_OBJECTS) $(5) > build/$(3)/build.log 2>&1 || \
  { cat build/$(3)/build.log >&2; false; }
endef

# The same arguments. Builds may overlap, but two pips must not change one environment at once.
define install_wheel
$(build_wheel)
@flock $(1) $(1)/bin/pip install --quiet --no-deps --force-reinstall build/$(3)/wheel/*.whl
@touch $@
endef

# $(call for_each_project,a command that builds the folder that follows it)
for_each_project = @for folder in ./core $(OP_FOLDERS); do echo "Building $${folder\#\#*/}"; $(1) $$folder || exit; done

setup: .venv/.core $(OP:%=.venv/.op-%)

.venv/.requirements: requirements-dev.txt
	@echo 'Installing torch and the tools of $< in .venv'
	@test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --no-compile -r $<
	@touch $@

# Installing core writes the stub that names each operator.
.venv/.core: core/pyproject.toml $(wildcard ops/*/pyproject.toml) .venv/.requirements
	@echo 'Building core'
	@$(BIN)/pip install $(PIP_BUILD) --editable ./core
	@touch $@

.venv/.op-%: $$(call files,ops/$$*) $(CORE_BUILD_FILES) | .venv/.core
	$(call install_wheel,.venv,./ops/$*,cpu/$*,NPU_ARCH=none,OMF_FOR_THIS_CPU=OFF)
	@touch .venv/.demo-$*

# The demo needs one instruction set. Set-up later adds the others to the same build.
.venv/.demo-%: $$(call files,ops/$$*) $(CORE_BUILD_FILES) | .venv/.core
	@rm -f .venv/.op-$*
	$(call install_wheel,.venv,./ops/$*,cpu/$*,NPU_ARCH=none,OMF_FOR_THIS_CPU=ON)

.venv/.packaging: | .venv/.core
	@echo 'Installing the packaging tools in .venv'
	@flock .venv $(BIN)/pip install --quiet --no-compile build 'auditwheel>=6.8' twine
	@touch $@

# The simulator has an environment of its own: beside torch_npu, `import torch` needs CANN.
SIM_OPS := $(OP:%=.venv-sim/.op-%)
sim: $(SIM_OPS)
sim-wheel: .venv-sim/.simulator

# It borrows .venv's packages through links that leave out ours, which lack the NPU back end there.
# Under any name but site-packages, hypothesis would take them for our code and parse them all.
.venv-sim/.requirements: requirements-sim.txt .venv/.requirements
	@echo 'Installing torch_npu in .venv-sim'
	@rm -rf .venv/lent && mkdir -p .venv/lent/site-packages
	@find "$(CURDIR)"/.venv/lib/*/site-packages -mindepth 1 -maxdepth 1 -not -name '*ops_multimodal_fusion*' \
	  -not -name ascend_ops -not -name '~*' -not -name __pycache__ -exec ln -s -t .venv/lent/site-packages {} +
	@$(BIN)/python -m venv --clear --without-pip .venv-sim
	@echo "$(CURDIR)/.venv/lent/site-packages" > $$(echo .venv-sim/lib/*/site-packages)/borrowed.pth
	@cd $(SIM_BIN) && ln -s $(addprefix ../../$(BIN)/,cmake ninja ruff clang-format) . && \
	  cp $(addprefix ../../$(BIN)/,pip pytest) . && sed -i '1,2s|/$(BIN)/|/$(SIM_BIN)/|' pip pytest
	@$(SIM_BIN)/pip install --quiet --no-compile -r $<
	@touch $@

.venv-sim/.core: core/pyproject.toml .venv-sim/.requirements | .venv/.core
	@echo 'Building core in .venv-sim'
	@$(SIM_BIN)/pip install $(PIP_BUILD) --editable ./core
	@touch $@

.venv-sim/.simulator: $(call files,tools/sim) .venv-sim/.requirements | .venv-sim/.core
	$(call install_wheel,.venv-sim,./tools/sim,sim/simulator)

# The first formula compiles the torch_npu binding that the others share, and the first solver
# torch's headers, once the stale ones are gone.
.venv-sim/.no-stale-binding: $(CORE_BUILD_FILES) .venv-sim/.simulator
	@rm -rf build/sim/libnpu_binding.so build/sim/.headers
	@touch $@

REUSED = OMF_CPU_LIBRARIES="$(CURDIR)/build/cpu/$*" OMF_NPU_BINDING="$(CURDIR)/build/sim/libnpu_binding.so" \
  OMF_NPU_HEADERS="$(CURDIR)/build/sim/.headers"
# Only bindings are left to compile, and beside the simulator their speed does not show.
LIGHTLY := CMAKE_CXX_FLAGS_RELEASE='-O0 -DNDEBUG'
SIM_SOLVERS := $(patsubst %,.venv-sim/.op-%,$(call ops_that_say,binding/kernels.toml,solver = ))
after_the_first = $(eval $(wordlist 2,$(words $(1)),$(1)): | $(firstword $(1)))
$(call after_the_first,$(SIM_SOLVERS))
$(call after_the_first,$(filter-out $(SIM_SOLVERS),$(SIM_OPS)))
.venv-sim/.op-%: .venv/.op-% .venv-sim/.no-stale-binding $(TRACER)
	$(call install_wheel,.venv-sim,./ops/$*,sim/$*,NPU_ARCH='$(CHIPS)' $(SIM) --,$(REUSED) $(LIGHTLY))

# Into the active environment, leaving its torch and torch_npu as they are.
install:
	@$(PYTHON) -m pip install --quiet $(BUILD_TOOLS) pluggy wrapt
	$(call for_each_project,$(PYTHON) -m pip install $(PIP_BUILD))

# --- Tests

# The suites run side by side, the longest first. So each has one thread, and those that a test
# asks for (`set_threads`) sleep when idle, and do not spin on another suite's core.
SHARING := OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive TORCHINDUCTOR_COMPILE_THREADS=1
# Each function's results over its whole range, in every type.
VALUES := bit_patterns or edges or half_types or results_and_layouts or hard_matrices

test: test-sim test-cpu
test-sim: $(CHIPS:%=test-sim-%) test-simulated test-simulator
test-cpu: test-ops test-shared test-ops-baseline test-core
# Or these would start while the simulator builds, and leave the longest suites for last.
ifeq ($(MAKECMDGOALS),test)
test-ops test-shared test-ops-baseline test-core: | sim
endif

test-quick: test-quick-cpu test-quick-npu test-quick-shared

test-quick-cpu: setup
	$(SHARING) $(BIN)/pytest -q -m 'not (npu or large or slow)' $(OP_TESTS)

test-quick-shared: setup
	$(SHARING) $(BIN)/pytest -q -m 'not (npu or large or slow)' tests core/tests

test-quick-npu: sim
	$(SHARING) $(SIM) --auto-sync off -- pytest -q -m 'npu and not slow' $(OP_TESTS) \
	  -k '$(VALUES) or per_form or each_pair or derivatives_are or the_route'

# With two threads, so that the fuzzer's larger tensors are shared out.
test-shared: setup
	$(SHARING) OMP_NUM_THREADS=2 $(BIN)/pytest -q -m 'not npu' tests

test-core: setup
	$(SHARING) $(BIN)/pytest -q -m 'not npu' core/tests

# One process for all the operators, since torch's tracers take seconds to start.
test-ops: setup
	$(SHARING) $(BIN)/pytest -q -m 'not npu' $(OP_TESTS)

test-ops-baseline: setup
	$(SHARING) ATEN_CPU_CAPABILITY=default $(BIN)/pytest -q -m 'not (npu or large or slow)' $(OP_TESTS)

test-op-%: .venv/.op-%
	$(MAKE) --no-print-directory test-ops test-ops-baseline OP=$*

test-simulator: sim
	$(SHARING) $(SIM) -- pytest -q tools/sim/tests

test-simulated: sim build/jobs/.installed
	PYTHONPATH=build/jobs $(SHARING) $(SIM) -- pytest -q -m simulator tests core/tests $(OP_TESTS)

# The tests for real hardware, with rounding and saturation at their worst, and then the values
# again with both at their best. Neither run lets our kernels lean on the compiler's synchronisation.
# The slow tests know nothing of the chip, so one chip runs them.
test-sim-dav-2201: SELECTION := --without-slow
test-sim-%: sim
	$(SHARING) $(SIM) --arch $* --auto-sync off --perturb --saturation off -- \
	  python -m tools npu-tests $(OP) $(SELECTION) --suites "$$SUITES"
	$(SHARING) $(SIM) --arch $* --auto-sync off -- pytest -q $(OP_TESTS) \
	  -m 'npu and not (simulator or slow)' -k '$(VALUES)'

install-build-tools:
	$(PYTHON) -m pip install --quiet $(BUILD_TOOLS)

install-test-tools:
	$(PYTHON) -m pip install --quiet pytest hypothesis mpmath scipy expecttest

test-npu: install
	$(MAKE) --no-print-directory install-test-tools
	$(PYTHON) -m tools npu-tests $(OP) --suites "$$SUITES"

# It installs for itself, so that a build that fails is in the report too.
npu-report:
	$(PYTHON) -m tools npu-report $(OP) $(ARGS)

# Outside CI: it needs a cross-compiler, qemu-user and micromamba.
test-neon: .venv/.core
	$(BIN)/python -m tools neon $(OP)

# Outside CI: it compiles every operator again. ROUTES picks among the tool's checks.
check-installs: wheels sdists
	$(BIN)/python -m tools check-installs $(ROUTES)

# Outside CI: the wheels, built against the pinned torch, on the oldest and the newest that we know.
TORCH ?= 2.10.0 2.14.1
check-torch: $(TORCH:%=check-torch-%)

check-torch-%: wheels
	test -x build/torch-$*/bin/python || $(PYTHON) -m venv --without-pip build/torch-$*
	$(BIN)/pip --python build/torch-$* install --quiet --no-compile torch==$* setuptools pluggy wrapt pytest hypothesis mpmath scipy clang-format
	$(BIN)/pip --python build/torch-$* install --quiet --force-reinstall --no-deps --no-index --find-links dist \
	  ops-multimodal-fusion $(OP:%=ops-multimodal-fusion-%)
	$(SHARING) build/torch-$*/bin/pytest -q -m 'not npu and not large' tests/test_dtensor.py core/tests $(OP_TESTS) $(ARGS)

# Outside CI: it downloads another torch.
TORCH_NPU ?= 2.12.0
check-torch-npu: .venv/.requirements
	$(BIN)/python -m tools other-torch-npu $(TORCH_NPU) $(OP)

# Outside CI: it compiles everything again. EXAMPLES=1000 searches for longer.
sanitize: .venv-sim/.core
	$(SIM_BIN)/python -m tools sanitize '$(CHIPS)' $(OP)

# Set-up compiles every C++ file with -Wall -Wextra -Werror.
lint: lint-sources lint-device-code sim

lint-sources: setup
	$(BIN)/ruff check . tools/sim/cann/bin/bisheng
	$(BIN)/ruff format --check . tools/sim/cann/bin/bisheng
	$(BIN)/mypy core/src core/fit/*.py tools/*.py tools/accuracy tools/bench tools/jobs tools/npu_report tools/opp tools/sim/src tools/sim/runtime/*.py $(addsuffix /src,$(OP_FOLDERS))
	$(BIN)/clang-format --dry-run --Werror $$(git ls-files -co --exclude-standard '*.h' '*.cpp' '*.asc')

lint-device-code: .venv/.core
	$(BIN)/python -m tools device-check $(OP_FOLDERS)

# --- Products and measurements

ifeq ($(WITH_CANN),)
wheels: $(OP:%=wheel-%)
	@echo 'Building core'
	@$(BIN)/pip wheel $(PIP_BUILD) --wheel-dir dist ./core

# Set-up's libraries, packed again for the README, which set-up does not watch.
# With no patcher auditwheel can only tag: it fails where it would graft a library or set an RPATH.
wheel-%: .venv/.op-% .venv/.packaging
	$(call build_wheel,.venv,./ops/$*,cpu/$*,NPU_ARCH=none)
	@$(BIN)/auditwheel repair --patcher none --exclude libtorch_cpu.so --allow-pure-python-wheel \
	  --wheel-dir dist build/cpu/$*/wheel/*.whl
else
wheels:
	@simulated=$$(PYTHONPATH=core/src $(PYTHON) -m _omf_cli.build is-simulated) && { test $$simulated = no || \
	  { echo 'make wheels: this CANN is the simulator, whose builds stay out of dist/.' >&2; false; }; }
	@$(PYTHON) -m pip install --quiet $(BUILD_TOOLS)
	$(call for_each_project,$(PYTHON) -m pip wheel $(PIP_BUILD) --wheel-dir dist)
endif

sdists: .venv/.packaging
	$(call for_each_project,NPU_ARCH=none $(BIN)/python -m build --quiet --sdist --no-isolation --outdir dist)

opp:
	PYTHONPATH=core/src $(PYTHON) -m tools opp $(OP) --into "$${OPP:-opp}"

bench: setup
	$(BIN)/python -m tools bench $(OP) $(ARGS)

bench-orders: setup
	$(BIN)/python -m tools bench-orders $(ARGS)

# Both environments read the jobs' libraries from one folder. A job that lacks its own is skipped.
build/jobs/.installed: tools/jobs/requirements.txt .venv/.requirements
	-$(BIN)/pip install --quiet --no-compile --no-deps --upgrade --target $(@D) -r $< && touch $@

bench-jobs: setup sim build/jobs/.installed
	@PYTHONPATH=build/jobs $(BIN)/python -m tools bench-jobs --simulator $(SIM) $(ARGS)

# Outside CI: it tries every float32. It rewrites the rows of OP in docs/accuracy.md.
ACCURACY := OMP_NUM_THREADS=1
accuracy: setup sim
	$(BIN)/pip install --quiet matplotlib
	$(ACCURACY) $(BIN)/python -m tools accuracy $(OP) --json build/accuracy/cpu.json
	ATEN_CPU_CAPABILITY=default $(ACCURACY) $(BIN)/python -m tools accuracy $(OP) --quick --json build/accuracy/baseline.json
	$(ACCURACY) $(SIM) --perturb -- python -m tools accuracy $(OP) --device npu --json build/accuracy/npu.json
	$(ACCURACY) $(BIN)/python -m tools accuracy-page $(OP) --results build/accuracy

accuracy-bounds: setup
	$(ACCURACY) $(BIN)/python -m tools accuracy-page $(notdir $(patsubst %/,%,$(dir $(wildcard ops/*/pyproject.toml))))

reference: .venv/.requirements
	$(BIN)/python -m tools reference

coefficients: .venv/.core
	for script in core/fit/*.py $(wildcard $(addsuffix /kernel/fit.py,$(OP_FOLDERS))); do \
	  $(BIN)/python $$script || exit; done

clean:
	rm -rf .venv .venv-sim build dist
