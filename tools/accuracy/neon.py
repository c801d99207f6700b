"""Cross-compiles the CPU kernels for aarch64 and holds them to their bounds under qemu-user."""

import argparse
import itertools
import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import ops_multimodal_fusion
from ops_multimodal_fusion.testing import bit_sweep, contract_of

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
    compiler = [_COMPILER, *_FLAGS, *_WARNINGS, f"-I{include}", f"-I{folder}"]
    into.mkdir(parents=True, exist_ok=True)

    def compile_one(source: Path) -> Path:
        subprocess.run([*compiler, "-c", source, "-o", into / f"{source.stem}.o"], check=True)
        return into / f"{source.stem}.o"

    with ThreadPoolExecutor() as pool:
        objects = list(pool.map(compile_one, folder.glob("kernel/cpu*.cpp")))
    # Linking from an archive leaves out the objects that call torch's LAPACK.
    archive, program = into / "kernels.a", into / "driver"
    archive.unlink(missing_ok=True)
    subprocess.run([_ARCHIVER, "rcs", archive, *objects], check=True)
    names = [f"-DOMF_OPERATOR={plugin}", f"-DOMF_KERNEL={plugin}_cpu"]
    link = [*compiler, *names, "-static", str(_HERE / driver), str(archive), "-o", str(program)]
    subprocess.run(link, check=True)
    return program


def _emulate(program: Path, arguments: list[int], data: Tensor) -> Tensor:
    done = subprocess.run(
        [_EMULATOR, program, *map(str, arguments)],
        input=data.flatten().view(torch.uint8).numpy().tobytes(),
        stdout=subprocess.PIPE,
        check=True,
    )
    return torch.frombuffer(bytearray(done.stdout), dtype=torch.uint8)


def _map(program: Path, operands: list[Tensor], order: int = 0) -> Tensor:
    x = operands[0]
    arguments = [_ELEMENTS.index(x.dtype), x.numel(), len(operands), order]
    return _emulate(program, arguments, torch.stack(operands)).view(x.dtype).view(x.shape)


def _check_unary(plugin: str, program: Path) -> bool:
    """The emulator takes the native kernel's place, so each Function picks its own order."""
    emulated = set()

    def kernel(x: Tensor, order: int) -> Tensor:
        emulated.add(x.dtype)
        return _map(program, [x], order)

    library = torch.library.Library("_omf", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        library.impl(plugin, kernel, "CPU")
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
        held &= measure.report(function.name, cases)
    return held


def _check_binary(plugin: str, program: Path) -> bool:
    """Bit-equal to torch's function of the same name, but for the payload of a NaN."""
    held = True
    for dtype in _ELEMENTS:
        spread = bit_sweep(dtype, 1 << 16)
        x = torch.cat([spread, spread, spread[:7]])
        y = torch.cat([spread[torch.randperm(len(spread))], spread.roll(3), -spread[:7]])
        got, expected = _map(program, [x, y]), getattr(torch, plugin)(x, y)
        same = (got == expected) & (got.signbit() == expected.signbit())
        wrong = int((~(same | got.isnan() & expected.isnan())).sum())
        print(f"{plugin:20}{dtype!s:16}{wrong} of {len(x)} differ from torch")
        held &= wrong == 0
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


# By the names of a kernel's arguments.
_KINDS: dict[tuple[str, ...], tuple[str, Callable[[str, Path], bool]]] = {
    ("x", "order"): ("span_driver.cpp", _check_unary),
    ("x", "y"): ("span_driver.cpp", _check_binary),
    ("a", "full_matrices"): ("batch_driver.cpp", _check_factors),
}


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
        schema = getattr(torch.ops._omf, plugin).default._schema
        kind = tuple(argument.name for argument in schema.arguments)
        if kind not in _KINDS:
            sys.exit(f"test-neon: has drivers for kernels that take {list(_KINDS)}, got {schema}")
        driver, check = _KINDS[kind]
        print(f"{plugin}: compiling", flush=True)
        torch.manual_seed(0)
        if not check(plugin, _build(plugin, driver, arguments.build / plugin)):
            broken.append(plugin)
    if broken:
        sys.exit(f"test-neon: past its bound: {', '.join(broken)}")
