"""omf/functions.h and omf/math/gamma.h against mpmath, for each instruction set and chip."""

import ctypes
import functools
import os
import platform
import subprocess
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
import torch

import ops_multimodal_fusion

HERE = Path(__file__).parent
FLAGS = ["-Wall", "-Wextra", "-Werror", f"-I{Path(ops_multimodal_fusion.__file__).parent}/include"]
EXACT = {"log1p": mp.log1p, "expm1": mp.expm1, "sinpi": mp.sinpi, "cospi": mp.cospi}
BOUNDS = {"cpu": 2, "npu": 4}  # in ULP


def stirling(x):
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


def stirling_slope(x):
    return mp.digamma(x) - mp.log(x) + 0.5 / x


# Each block's exact value, the range to try, and its bounds in ULP on the CPU and the NPU.
GAMMA_BLOCKS = {
    "stirling_remainder": (stirling, 1, 1e9, 3, 5),
    "stirling_slope": (stirling_slope, 1, 1e9, 4, 8),
    "far_stirling_slope": (lambda t: stirling_slope(1 / t), 1e-9, 1 / 8, 3, 3),
    "stirling_remainder_secant": (
        lambda t: (stirling(1 / t) - stirling(t**-2)) / (t - t * t),
        *(1e-4, 1, 6, 3),
    ),
    "stirling_slope_secant": (
        lambda t: (stirling_slope(t**-2) - stirling_slope(1 / t)) / (t - t * t),
        *(1e-4, 1, 32, 8),
    ),
    "small_log1p_minus_x": (lambda x: mp.log1p(x) - x, -0.75, 3, 4, 6),
    "lgamma1p": (lambda x: mp.loggamma(1 + x), 0, 2, 4, 4),
}
CENTRES = {"even_pieces": np.arange(-9, 11), "growing_pieces": np.array([1, 2, 3, 5])}
NAMES = [*EXACT, *GAMMA_BLOCKS, *CENTRES]

# Compiler flags, and the capabilities of torch's under which the result can run.
AVX512 = [f"-mavx512{part}" for part in ("f", "dq", "bw", "vl")]
INSTRUCTION_SETS = {
    "baseline": ([], None),
    "avx2": (["-mavx2", "-mfma", "-mf16c"], {"AVX2", "AVX512"}),
    "avx512": ([*AVX512, "-mfma", "-mf16c"], {"AVX512"}),
}
TARGETS = [(name, dtype) for name in INSTRUCTION_SETS for dtype in ("float32", "float64")]
TARGETS += [
    pytest.param((chip, rounding, lanes), marks=[pytest.mark.npu, pytest.mark.simulator])
    for chip in ("dav-3510", "dav-2201")
    for rounding in ("nearest", "perturbed")
    for lanes in ("tiles", "traced")
]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @functools.cache
    def compiled(source, *command):
        output = tmp_path_factory.mktemp("functions") / "probe"
        subprocess.run([*command, *FLAGS, HERE / source, "-o", output], check=True)
        return output

    return compiled


class Cpu:
    bound = BOUNDS["cpu"]

    def __init__(self, build, instruction_set, dtype):
        flags, capabilities = INSTRUCTION_SETS[instruction_set]
        if capabilities and torch.backends.cpu.get_cpu_capability() not in capabilities:
            pytest.skip(f"torch does not use {instruction_set} on this {platform.machine()}")
        command = ["c++", "-std=c++20", "-O1", "-ffp-contract=off", "-shared", "-fPIC", *flags]
        self.library = ctypes.CDLL(str(build("functions_probe.cpp", *command)))
        self.dtype = dtype

    def __call__(self, name, x):
        x = np.array(x, self.dtype)
        y = np.empty_like(x)
        self.library.run(NAMES.index(name), x.itemsize, x.ctypes, y.ctypes, x.size)
        return y


class Npu:
    bound = BOUNDS["npu"]
    dtype = "float32"

    def __init__(self, build, chip, rounding):
        self.program = build("functions_probe.asc", "bisheng", f"--npu-arch={chip}")
        perturb = str(int(rounding == "perturbed"))
        self.environment = os.environ | {"OMF_SIM_ARCH": chip, "OMF_SIM_PERTURB": perturb}

    def __call__(self, name, x):
        command = [self.program, str(NAMES.index(name))]
        data = np.array(x, self.dtype).tobytes()
        done = subprocess.run(command, input=data, capture_output=True, env=self.environment)
        assert done.returncode == 0, done.stderr
        return np.frombuffer(done.stdout, self.dtype)


class Traced(Npu):
    def __init__(self, traced_plugin, chip, rounding):
        header = f'#include "{HERE}/functions_probe.h"'
        tables = (f'[{n}]\ninputs = ["x"]\nformula = "Formula<{i}>"\n' for i, n in enumerate(NAMES))
        self.plugin = traced_plugin(header, "".join(tables))
        self.chip, self.perturb = chip, rounding == "perturbed"

    def __call__(self, name, x):
        return self.plugin.run(self.chip, name, x, perturb=self.perturb)


@pytest.fixture(params=TARGETS, ids="-".join)
def ours(request, build, traced_plugin):
    target, kind, *lanes = request.param
    if lanes == ["traced"]:
        return Traced(traced_plugin, target, kind)
    return (Npu if lanes else Cpu)(build, target, kind)


@functools.cache
def cases(name, dtype):
    """Inputs with a finite result, and that result as a sum of two float64."""
    info, random, count = np.finfo(dtype), np.random.default_rng(0), 700
    overflow = np.log(np.float64(info.max)) * (1 - info.eps)
    nudges = random.uniform(-1, 1, count) * 2 ** random.uniform(-info.nmant, 0, count)
    sizes = [
        random.uniform(0, 1, count),
        random.uniform(0, 4, count),
        random.uniform(0, overflow, count),
        random.integers(0, 9, count) / 4 + nudges,
        2 ** random.uniform(-info.nmant - 4, info.nmant + 4, count),
        2 ** random.uniform(info.minexp - info.nmant, info.maxexp - 1, count),
        [info.smallest_subnormal, info.tiny, 1 - info.epsneg, overflow, info.max],
    ]
    x = np.concatenate(sizes).astype(dtype)
    x = np.concatenate([x, -x])
    x = x[{"log1p": x > -1, "expm1": x <= overflow}.get(name, ...)]
    return with_exact(EXACT[name], x, digits=40)


@functools.cache
def gamma_cases(name, dtype):
    exact, low, high, *_ = GAMMA_BLOCKS[name]
    random, count = np.random.default_rng(0), 100
    sizes = 2 ** random.uniform(-30, 30, 2 * count)
    nudges = random.uniform(-1, 1, count) * 2 ** random.uniform(-20, -1, count)
    zeros = random.choice([0, 1], count)
    x = np.concatenate([random.uniform(low, min(high, 5), 2 * count), sizes, zeros + nudges])
    x = x.astype(dtype)
    return with_exact(exact, x[(x > low) & (x < high)], digits=60)


def with_exact(function, x, digits):
    with mp.workdps(digits):
        exact = [function(mp.mpf(float(value))) for value in x]
        return (
            x,
            np.array([float(e) for e in exact]),
            np.array([float(e - float(e)) for e in exact]),
        )


def assert_identical(actual, expected):
    """Equal, with NaN equal to NaN and -0 unequal to +0."""
    assert list(map(repr, actual.tolist())) == [repr(float(value)) for value in expected]


def assert_within(bound, ours, name, x, high, low):
    info, y = np.finfo(ours.dtype), ours(name, x)
    ulp = np.ldexp(float(info.eps), np.frexp(np.maximum(abs(high), info.tiny))[1] - 1)
    error = abs(y - high - low) / ulp
    worst = np.argmax(error)  # or the first NaN
    assert error[worst] <= bound, f"{name}({x[worst]!r}) gave {y[worst]!r}, not {high[worst]}"


@pytest.mark.parametrize("name", EXACT)
def test_error(ours, name):
    assert_within(ours.bound, ours, name, *cases(name, ours.dtype))


def test_gamma_blocks(ours):
    for name, (*_, on_cpu, on_npu) in GAMMA_BLOCKS.items():
        bound = on_npu if isinstance(ours, Npu) else on_cpu
        assert_within(bound, ours, name, *gamma_cases(name, ours.dtype))


def test_each_lane_takes_the_piece_with_the_nearest_centre(ours):
    if type(ours) is Npu:
        pytest.skip("hand-written kernels have no piecewise")
    for name, centres in CENTRES.items():
        x = np.random.default_rng(0).permutation(np.arange(centres[0], centres[-1], 1 / 8) + 1 / 16)
        nearest = centres[abs(x[:, None] - centres).argmin(1)]
        y = ours(name, [*x, np.nan, np.inf, -np.inf, -1e30])  # none may read outside the table
        assert_identical(y[:-3], [*(x * x + nearest), np.nan])


def test_log1p_and_expm1_at_their_edges(ours):
    info, inf, nan = np.finfo(ours.dtype), np.inf, np.nan
    kept = [0.0, -0.0, info.smallest_subnormal, -info.smallest_subnormal, info.tiny, inf, nan]
    y = ours("log1p", [*kept, -1, -1 - info.eps, -info.max, -inf])
    assert_identical(y, [*kept, -inf, nan, nan, nan])
    y = ours("expm1", [*kept, np.log(info.max) + 0.01, 1000, info.max, -50, -info.max, -inf])
    assert_identical(y, [*kept, inf, inf, inf, -1, -1, -1])


def test_sinpi_and_cospi_are_exact_at_multiples_of_a_half(ours):
    info = np.finfo(ours.dtype)
    starts = [0, 2**info.nmant - 4, 2 ** (info.nmant + 1) - 4]
    halves = [start + step for start in starts for step in range(5)]
    halves += [2 ** (info.nmant + 1) + 2, 2 ** (info.nmant + 2) + 4, 2 * int(info.max)]
    x = np.array([half / 2 for half in halves])
    sines = np.array([[0.0, 1.0, 0.0, -1.0][half % 4] for half in halves])
    cosines = [[1.0, 0.0, -1.0, 0.0][half % 4] for half in halves]
    assert_identical(ours("sinpi", [*x, *-x]), [*sines, *-sines])
    assert_identical(ours("cospi", [*x, *-x]), [*cosines, *cosines])
    for name in ("sinpi", "cospi"):
        assert np.isnan(ours(name, [np.inf, -np.inf, np.nan])).all()
