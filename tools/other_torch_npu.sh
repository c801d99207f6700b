#!/usr/bin/env bash
# Usage: tools other-torch-npu VERSION OP...
# Compiles each operator's torch_npu binding against that release's headers, and checks that the
# release's library exports every torch_npu symbol that the binding needs.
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
for op; do
  c++ -std=c++20 -Wall -Wextra -Werror -c "ops/$op/binding/npu.cpp" -o "$packages/binding.o" \
    -Icore/src/ops_multimodal_fusion/include "-Iops/$op" -isystem "$packages/torch/include" \
    -isystem "$npu/include" -isystem "$npu/include/third_party/acl/inc"
  missing=$(nm -Cju "$packages/binding.o" | grep -E '^(at|c10)_npu::' | sort -u | comm -23 - "$packages/exported")
  [ -z "$missing" ] || { echo "$op needs what torch_npu $version does not export: $missing" >&2; exit 1; }
  echo "$op compiles against torch_npu $version"
done
