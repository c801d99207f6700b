#!/usr/bin/env bash
# Usage: tools other-torch-npu VERSION OP...
# Compiles core's torch_npu binding, and each operator's own, against that release's headers, and
# checks that the release's library exports every torch_npu symbol that they need.
set -euo pipefail
if [[ $# -lt 2 || $1 == -* ]]; then
  sed -n 's/^# //p; /^set /q' "$0"
  [[ ${1-} == -h || ${1-} == --help ]] && exit || exit 2
fi
version=$1
shift
packages=build/torch_npu-$version
[ -d "$packages" ] ||
  .venv/bin/pip install --quiet --no-deps --no-compile --target "$packages" \
    "torch==$version" "torch_npu==$version"
npu=$packages/torch_npu
nm -DCj --defined-only "$npu/lib/libtorch_npu.so" | sort -u > "$packages/exported"
include=core/src/ops_multimodal_fusion/include
sources=("$include/omf/elementwise/sources/npu_binding.cpp") # of every declared kernel
for op; do
  [ ! -e "ops/$op/binding/npu.cpp" ] || sources+=("ops/$op/binding/npu.cpp")
done
for source in "${sources[@]}"; do
  c++ -std=c++20 -Wall -Wextra -Werror -c "$source" -o "$packages/binding.o" \
    "-I$include" "-I${source%/*/*}" -isystem "$packages/torch/include" \
    -isystem "$npu/include" -isystem "$npu/include/third_party/acl/inc"
  missing=$(nm -Cju "$packages/binding.o" | grep -E '^(at|c10)_npu::' | sort -u | comm -23 - "$packages/exported")
  [ -z "$missing" ] || { echo "$source needs what torch_npu $version does not export: $missing" >&2; exit 1; }
  echo "$source compiles against torch_npu $version"
done
