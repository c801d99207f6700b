#!/usr/bin/env bash
# Usage: tools neon OP...
# Cross-compiles the wheels for aarch64 in build/arm, and runs their quick CPU tests under qemu, with
# an aarch64 Python from conda-forge and torch from PyPI. ARGS goes to pytest.
set -euo pipefail
if [[ $# -lt 1 || $1 == -* ]]; then
  sed -n 's/^# //p; /^set /q' "$0"
  [[ ${1-} == -h || ${1-} == --help ]] && exit || exit 2
fi
for program in aarch64-linux-gnu-g++ qemu-aarch64 micromamba; do
  command -v $program >/dev/null || { echo "tools neon: needs $program; see docs/accuracy.md" >&2; exit 1; }
done
home=$PWD/build/arm
site=$home/venv/lib/python3.11/site-packages
export PATH=$PWD/.venv/bin:$PATH
install() {
  pip install --quiet --no-compile --upgrade --python-version 3.11 --only-binary :all: \
    --platform={manylinux_2_28,manylinux2014,linux}_aarch64 "$@"
}

if [[ ! -e $home/.ready ]]; then
  micromamba create --quiet --yes --prefix "$home/python" --platform linux-aarch64 -c conda-forge python=3.11
  # The oldest torch that we support. Later ones for aarch64 load CUDA's libraries.
  install --target "$site" --no-deps torch==2.10.0
  install --target "$site" filelock fsspec jinja2 networkx setuptools sympy typing_extensions \
    pluggy wrapt pytest hypothesis mpmath numpy scipy gmpy2
  # Through this script, sys.executable starts another emulated Python.
  mkdir -p "$home/venv/bin" "$home/headers"
  echo "home = $home/python/bin" >"$home/venv/pyvenv.cfg"
  printf '#!/bin/sh\nexec qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu -0 "$0" %q "$@"\n' \
    "$home/python/bin/python3.11" >"$home/venv/bin/python"
  chmod +x "$home/venv/bin/python"
  ln -sfn "$site/torch" "$home/headers/torch"
  touch "$home/.ready"
fi

rm -rf "$home/wheels"
pip wheel --quiet --no-build-isolation --no-deps --wheel-dir "$home/wheels" ./core
for op; do
  echo "Building $op"
  NPU_ARCH=none PYTHONPATH=$home/headers _PYTHON_HOST_PLATFORM=linux-aarch64 \
    pip wheel --quiet --no-build-isolation --no-deps --wheel-dir "$home/wheels" "./ops/$op" \
    --config-settings=build-dir="$home/$op" --config-settings=cmake.define.{OMF_WERROR=ON,CMAKE_SYSTEM_NAME=Linux} \
    --config-settings=cmake.define.OMF_SHARED_OBJECTS="$home/.shared" \
    --config-settings=cmake.define.{CMAKE_SYSTEM_PROCESSOR=aarch64,CMAKE_CXX_COMPILER=aarch64-linux-gnu-g++}
done
rm -rf "$site"/ops_multimodal_fusion*
install --target "$site" --no-deps "$home"/wheels/*.whl

# Emulation is slow, so this leaves out sweeps with costly references, and torch's tracers.
# Nor can qemu limit a process's memory, or start the helper that torch's data loaders need.
slow='(bit_patterns and not TestAdd) or (TestValues and (derivative or grad))'
slow+=' or forward_mode or composition or each_pair or gradcheck or finite_differences'
slow+=' or opcheck or compile or traced or export or checkpoint or forked or tiling or any_strides or small_values'
"$home/venv/bin/python" -m _omf_cli doctor
OMP_NUM_THREADS=1 "$home/venv/bin/python" -m pytest -q -m 'not npu and not large' \
  -o faulthandler_timeout=600 -o faulthandler_exit_on_timeout=true \
  -k "not ($slow or too_little_memory or data_loader)" $(printf 'ops/%s/tests ' "$@") ${ARGS-}
