"""Cross-compiles the CPU kernels for aarch64 and holds them to their bounds under qemu-user."""

import argparse
import itertools
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

import ops_multimodal_fusion
from _omf_cli.generate import generate
from ops_multimodal_fusion import _native, _registry, _torch
from ops_multimodal_fusion._declaration import Declared
from ops_multimodal_fusion.testing import Function, bit_sweep, contract_of
from ops_multimodal_fusion.testing._engine import declared_kernels
from ops_multimodal_fusion.testing.checks import private_kernel

from . import measure

_HERE = Path(__file__).parent
_COMPILER, _ARCHIVER, _EMULATOR = "aarch64-linux-gnu-g++", "aarch64-linux-gnu-ar", "qemu-aarch64"
# The wheels' flags, from ops_multimodal_fusion-config.cmake.
_FLAGS = ["-std=c++20", "-O3", "-DNDEBUG", "-ffp-contract=off", "-fno-math-errno"]
_WARNINGS = ["-Wall", "-Wextra", "-Werror"]
_ELEMENTS = [torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int32, torch.int64]
_SMALL = [(1, 1), (2, 2), (3, 3), (4, 4), (3, 2), (2, 3), (7, 1), (8, 8), (5, 8)]
_LARGER = [(11, 4), (4, 11), (24, 24), (101, 5), (5, 101)]
_SHAPES = {
    torch.float32: [*_SMALL, *_LARGER, (32, 32)],
    torch.float64: [*_SMALL, *_LARGER],
    torch.complex128: _SMALL,
}


def _build(plugin: str, driver: str, into: Path) -> Path:
    folder = _HERE.parents[1] / "ops" / plugin
    include = Path(ops_multimodal_fusion.__file__).parent / "include"
    compiler = [_COMPILER, *_FLAGS, *_WARNINGS, f"-I{include}", f"-I{folder}", f"-I{into}"]
    into.mkdir(parents=True, exist_ok=True)
    sources = list(folder.glob("kernel/cpu*.cpp"))
    if declared_kernels(plugin):
        generate(plugin, folder, into)
        sources.append(include / "omf/engine/sources/cpu_kernels.cpp")

    def compile_one(source: Path) -> Path:
        subprocess.run([*compiler, "-c", source, "-o", into / f"{source.stem}.o"], check=True)
        return into / f"{source.stem}.o"

    with ThreadPoolExecutor() as pool:
        objects = list(pool.map(compile_one, sources))
    # Linking from an archive leaves out the objects that call torch's LAPACK.
    archive, program = into / "kernels.a", into / "driver"
    archive.unlink(missing_ok=True)
    subprocess.run([_ARCHIVER, "rcs", archive, *objects], check=True)
    link = [f"-DOMF_OPERATOR={plugin}", "-static", str(_HERE / driver), str(archive)]
    subprocess.run([*compiler, *link, "-o", program], check=True)
    return program


def _emulate(program: Path, arguments: list[float], data: Tensor) -> Tensor:
    done = subprocess.run(
        [_EMULATOR, program, *map(str, arguments)],
        input=data.flatten().view(torch.uint8).numpy().tobytes(),
        stdout=subprocess.PIPE,
        check=True,
    )
    return torch.frombuffer(bytearray(done.stdout), dtype=torch.uint8)


def _run_declared(program: Path, index: int, declared: Declared, *arguments: Any) -> Tensor:
    """Takes what the native kernel takes."""
    operands = torch.broadcast_tensors(*(x for x in arguments if isinstance(x, Tensor)))
    given, scalars = iter(arguments[len(declared.inputs) :]), []
    for scalar in declared.scalars:
        real = next(given) if scalar.type == "float" else 0
        scalars += [next(given) if scalar.type == "int" or declared.integers else 0, real]
    x = operands[0]
    words = [index, _ELEMENTS.index(x.dtype), x.numel(), len(operands), *scalars]
    return _emulate(program, words, torch.stack(operands)).view(x.dtype).view(x.shape)


def _equals_torch(function: Function, dtype: torch.dtype) -> bool:
    """In every bit, but for the payload of a NaN."""
    assert function.torch
    values = bit_sweep(dtype, 1 << 16)
    inputs = [torch.cat([values, values, values[:7]])]
    for place in range(1, function.arity):
        shuffled = values[torch.randperm(len(values))]
        inputs.append(torch.cat([shuffled, values.roll(3 * place), -values[:7]]))
    got, expected = function.ours(*inputs), function.torch(*inputs)
    same = (got == expected) & (got.signbit() == expected.signbit())
    wrong = int((~(same | got.isnan() & expected.isnan())).sum())
    print(f"{function.name:19} {dtype!s:16}{wrong} of {len(got)} differ from torch")
    return wrong == 0


def _check_declared(plugin: str, program: Path) -> bool:
    """The emulator takes the native kernels' place, so each Function picks its own and scalars."""
    emulated: dict[torch.dtype, Declared] = {}

    def kernel(index: int, declared: Declared, *arguments: Any) -> Tensor:
        emulated[arguments[0].dtype] = declared
        return _run_declared(program, index, declared, *arguments)

    library = torch.library.Library(_native._KERNELS.ns, "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for index, (name, native) in enumerate(declared_kernels(plugin).items()):
            library.impl(name, partial(kernel, index, native.declared), "CPU")
    held = True
    for function in measure.functions_of(plugin):
        emulated.clear()
        cases = {
            "float16": measure.half(function, torch.float16, "cpu"),
            "bfloat16": measure.half(function, torch.bfloat16, "cpu"),
            "float32": measure.float32(function, (1 << 18) + 12, "cpu")[0],  # and a tail
            "float64": measure.float64(function, 1004),
        }
        if len(emulated) != len(cases):
            raise RuntimeError(f"{function.name} reached the emulator only in {emulated}")
        held &= measure.report(function, cases)
        if emulated[torch.float32].integers and function.torch:
            rounds_correctly = all(case.bound <= 0.5 for case in cases["float32"])
            for dtype in _ELEMENTS if rounds_correctly else _ELEMENTS[-2:]:
                held &= _equals_torch(function, dtype)
    return held


def _matrices(m: int, n: int, dtype: torch.dtype) -> Tensor:
    """Gaussian, graded, rank one, near both ends of the type's range, and zero."""
    info = torch.finfo(dtype)
    a = torch.randn(5, 7, m, n, dtype=dtype)
    a[1] *= torch.logspace(0, -18, n)
    a[2] = a[2, :, :, :1] * a[2, :, :1, :]
    a[3] *= info.tiny / info.eps
    a[4] *= info.max / 1024
    return torch.cat([*a, torch.zeros(1, m, n, dtype=dtype), torch.eye(m, n, dtype=dtype)[None]])


def _check_factors(plugin: str, program: Path) -> bool:
    contract = contract_of(plugin)
    held = True
    for dtype, shapes in _SHAPES.items():
        shares = []
        for (m, n), full in itertools.product(shapes, (False, True)):
            a, rank = _matrices(m, n, dtype), min(m, n)
            count, columns, rows = len(a), m if full else rank, n if full else rank
            out = _emulate(program, [dtype.itemsize, count, m, n, int(full)], a)
            cuts = [count * m * columns * dtype.itemsize, -count * rows * n * dtype.itemsize]
            u, s, vh = (part.clone() for part in out.tensor_split(cuts))
            errors = contract.errors(
                a,
                u.view(dtype).view(count, columns, m).mT,
                s.view(dtype.to_real()).view(count, rank),
                vh.view(dtype).view(count, n, rows).mT,
            )
            shares += [error / contract.bound(a) for error in errors.values()]
        worst = np.max(shares)  # which keeps a NaN
        print(f"{plugin:20}{dtype!s:18}{worst:.2f} of the bound, over {len(shapes)} shapes")
        held &= bool(worst <= 1)
    return held


def _driver_and_check(plugin: str) -> tuple[str, Callable[[str, Path], bool]]:
    if declared_kernels(plugin):
        return "elementwise_driver.cpp", _check_declared
    schema = _torch.schema_of(private_kernel(plugin).default)
    if [argument.name for argument in schema.arguments] != ["a", "full_matrices"]:
        sys.exit(f"test-neon: has drivers for declared and Jacobi kernels, got {schema}")
    return "batch_driver.cpp", _check_factors


@np.errstate(invalid="ignore")  # signalling NaNs are among the inputs
def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="tools neon", description=__doc__)
    parser.add_argument("plugins", nargs="+")
    parser.add_argument("--build", type=Path, required=True, help="a folder for the programs")
    arguments = parser.parse_args(argv)
    if missing := [name for name in (_COMPILER, _ARCHIVER, _EMULATOR) if not shutil.which(name)]:
        sys.exit(
            f"test-neon: {', '.join(missing)} not found. "
            "On Debian or Ubuntu: apt-get install g++-aarch64-linux-gnu qemu-user"
        )
    torch.set_num_threads(1)
    broken = []
    for plugin in arguments.plugins:
        if not _registry.loaded[plugin].plugin.native._has_cpu_kernels:
            print(f"{plugin}: has no CPU kernels")
            continue
        driver, check = _driver_and_check(plugin)
        print(f"{plugin}: compiling", flush=True)
        torch.manual_seed(0)
        if not check(plugin, _build(plugin, driver, arguments.build / plugin)):
            broken.append(plugin)
    if broken:
        sys.exit(f"test-neon: past its bound: {', '.join(broken)}")
