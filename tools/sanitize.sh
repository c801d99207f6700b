#!/usr/bin/env bash
# Usage: tools sanitize "CHIP..." OP...
# Builds the simulator and the operators with AddressSanitizer and UBSan, in an environment of
# their own under build/sanitize, and runs tests/test_fuzz.py on each instruction set and chip.
set -euo pipefail
if [[ $# -lt 2 || $1 == -* ]]; then
  sed -n 's/^# //p; /^set /q' "$0"
  [[ ${1-} == -h || ${1-} == --help ]] && exit || exit 2
fi
chips=$1
shift
home=$PWD/build/sanitize
export PATH=$home/venv/bin:$PWD/.venv-sim/bin:$PATH
# Forcing whole formulas inline would multiply the checks to compile, and find nothing more.
flags="-O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
flags+=" -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS -Dalways_inline=unused"
# That check needs the type information of torch_npu's storage, which it does not export.
flags+=" -fno-sanitize=vptr"

# It borrows every package of .venv-sim but the compiled ones of ours.
.venv-sim/bin/python -m venv --clear --without-pip "$home/venv"
find "$PWD"/.venv-sim/lib/*/site-packages -mindepth 1 -maxdepth 1 -not -name 'ops_multimodal_fusion_*' \
  -not -name 'omf_sim*' -not -name ascend_ops -not -name __pycache__ \
  -exec ln -s -t "$home"/venv/lib/*/site-packages {} +

build() {
  echo "Building $1"
  "${@:2}" python -m pip install --quiet --no-build-isolation --no-deps "./$1" \
    --config-settings={build-dir="$home/$1",install.strip=false} \
    --config-settings=cmake.define.{OMF_NPU_BINDING="$home/libnpu_binding.so",OMF_SHARED_OBJECTS="$home/.shared"} \
    --config-settings=cmake.define.CMAKE_{CXX,ASC}_FLAGS_RELEASE="$flags"
}
build tools/sim
# The first operator compiles the binding that all declared kernels share.
rm -f "$home/libnpu_binding.so"
for op; do
  NPU_ARCH=$chips build "ops/$op" omf-sim --
done

# Python is not instrumented, so the runtime goes in first. It must find libstdc++'s throw at once.
preload="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)"
# Python and torch free little at exit, so leaks go unchecked.
export ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=1 UBSAN_OPTIONS=print_stacktrace=1
# torch_npu cuts tensors from large blocks, which would hide an overrun.
export PYTORCH_NO_NPU_MEMORY_CACHING=1
export OMF_SANITIZED_EXAMPLES=${EXAMPLES:-150}

fuzz() {
  echo "Fuzzing $1"
  # A report ends the process, and would be lost in pytest's usual capture.
  omf-sim "${@:3}" -- env LD_PRELOAD="$preload" python -m pytest -q --capture=sys tests/test_fuzz.py -m "$2"
}
if grep -q avx512f /proc/cpuinfo; then
  # To catch use after return, GCC 12 moves locals to frames that are aligned to only 32 bytes, and
  # its own 64-byte stores then fault. The other instruction sets keep that check.
  ASAN_OPTIONS+=:detect_stack_use_after_return=0 fuzz "the CPU's AVX-512" "not npu"
  export ATEN_CPU_CAPABILITY=avx2
fi
fuzz "the CPU" "not npu"
ATEN_CPU_CAPABILITY=default fuzz "the CPU's baseline instructions" "not npu"
# The instrumented simulator takes about four times as long for each try.
OMF_SANITIZED_EXAMPLES=$((OMF_SANITIZED_EXAMPLES > 15 ? OMF_SANITIZED_EXAMPLES / 5 : 3))
for chip in $chips; do
  fuzz "$chip" npu --arch "$chip"
done
