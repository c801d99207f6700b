"""Random shapes, strides, types and special values, through every installed operator.

`make test` tries a few examples. `make sanitize` tries many, on instrumented libraries.
"""

import ctypes
import importlib.util
import math
import multiprocessing
import os
import re
import subprocess
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._pytree import tree_leaves

from _omf_cli.flags import package_folders
from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing._engine import declared_kernels
from ops_multimodal_fusion.testing.checks import FLOATS, assert_same, kernels_run, npu_launches

_spec = importlib.util.spec_from_file_location("aclnn", Path(__file__).with_name("test_aclnn.py"))
_spec.loader.exec_module(aclnn := importlib.util.module_from_spec(_spec))

SANITIZED = "OMF_SANITIZED_EXAMPLES" in os.environ
fuzz = settings(max_examples=int(os.environ.get("OMF_SANITIZED_EXAMPLES", 10)))
sanitized_only = pytest.mark.skipif(not SANITIZED, reason="part of `make sanitize`")

KERNELS = {name: k for plugin in registry.loaded for name, k in declared_kernels(plugin).items()}
OPERATORS = {op.name: op for entry in registry.loaded.values() for op in entry.plugin.operators}
WITH_CPU_KERNELS = [n for n, x in registry.loaded.items() if x.plugin.native._has_cpu_kernels]
OTHER_TYPES = (torch.complex64, torch.complex128, torch.int32, torch.int64, torch.uint8, torch.bool)
SCALARS = {
    "int": st.sampled_from([1, 2, 3, 0, 4, 5, 6]) | st.sampled_from([7, 20, 64, -1]),
    "bool": st.booleans(),
    "float": st.floats(),
    "number": st.sampled_from([1, -3, 0, 0.5]),
}


def beside(*edges):
    return st.sampled_from([edge + step for edge in edges for step in (1, 0, -1)])


# Either side of a register, a tile, a thread's share and each change of solver.
LENGTHS = st.integers(0, 70) | beside(128, 256, 1024, 2048, 4096, 8192, 32768)
SIDES = st.integers(1, 9) | beside(16, 24, 32, 1)
BATCHES = st.integers(1, 9) | beside(16, 32, 64, 1)


@st.composite
def shapes(draw, core_dims):
    outer = draw(st.lists(st.sampled_from([2, 1, 3]), max_size=2 if core_dims else 4))
    if not core_dims:
        long = draw(st.sampled_from([True] * 5 + [False])) * [draw(LENGTHS)]
        return draw(st.permutations(outer[: 1 if sum(long) > 300 else None] + long))
    core = [draw(SIDES)] * core_dims
    if draw(st.booleans()):
        core = draw(st.permutations([*core[1:], draw(SIDES | beside(96, 128, 256))]))
    batch = [*outer, draw(BATCHES)] if math.prod(core) < 100 else outer
    return batch + core


@lru_cache(maxsize=8)
def values(count, dtype, kind, seed):
    random = torch.Generator().manual_seed(seed)
    if dtype.is_complex:
        return values(2 * count + 2, dtype.to_real(), kind, seed).view(dtype)[:count].clone()
    if kind == "any bits" or not dtype.is_floating_point:
        top = 2 if dtype is torch.bool else 256
        noise = torch.randint(top, (count, 8), dtype=torch.uint8, generator=random)
        return noise.view(dtype)[:, 0].clone()
    x = torch.rand(count, dtype=torch.float64, generator=random)
    limits = torch.finfo(dtype)
    if kind == "special":
        sizes = [0, 0.5, 1, 2, 1 - limits.eps / 2, 1 / limits.eps, 2.0**31, 2.0**63, limits.max]
        sizes += [limits.tiny, limits.tiny * limits.eps, math.inf, math.nan]
        pool = torch.tensor(sizes + [-size for size in sizes], dtype=torch.float64)
        special = pool[torch.randint(len(pool), (count,), generator=random)]
        x = x.where(torch.rand(count, generator=random) > 0.3 ** (seed % 5), special)
    scaled = {
        "wide": (x - 0.5) * 100,
        "whole": (x * 3).floor() - 1,
        "huge": x * limits.max,
        "subnormal": x * limits.tiny,
    }
    return scaled.get(kind, x).to(dtype)


class View(NamedTuple):
    """Ends where its storage ends, so that reading past it leaves the allocation."""

    shape: list[int]
    strides: list[int]
    offset: int
    contents: tuple

    @property
    def storage(self):
        return values(*self.contents)

    def of(self, storage):
        return storage.as_strided(self.shape, self.strides, self.offset)

    def strided(self, device):
        return self.of(self.storage.to(device, copy=True))

    def clean(self, device):
        return self.of(self.storage).clone(memory_format=torch.contiguous_format).to(device)


@st.composite
def views(draw, shape, dtype, may_overlap=True, small=False):
    steps = [1, 2, 3, 0] if may_overlap else [1, 2, 3]
    is_dense = draw(st.booleans())
    strides, extent = [0] * len(shape), 1
    for dim in draw(st.permutations(range(len(shape))[::-1])):
        strides[dim] = extent * (1 if is_dense else draw(st.sampled_from(steps)))
        extent += strides[dim] * max(shape[dim] - 1, 0)
    offset = draw(st.sampled_from([0, 1, 3, 8]))
    kinds = ["special", "unit", "any bits", "wide", "whole", "huge", "subnormal"]
    kinds = ["unit", "wide", "whole", "subnormal"] if small else kinds
    kind, seed = draw(st.sampled_from(kinds)), draw(st.integers(0, 1000))
    return View(list(shape), strides, offset, (offset + extent, dtype, kind, seed))


def is_a_count(name, place):
    """Such as a degree, whose size is the length of a loop."""
    return name in KERNELS and KERNELS[name]._unrounded == place


def scalars(operator, parameter):
    """Mostly small ones, and those on either side of a declared limit."""
    if str(parameter.type) not in SCALARS:
        return st.just(parameter.default_value)
    usual, kernel = SCALARS[str(parameter.type)], KERNELS.get(operator.name)
    for scalar in kernel.declared.scalars if kernel else ():
        if scalar.name == parameter.name and scalar.type == "int":
            return usual | st.integers(scalar.min, scalar.max) | beside(scalar.min, scalar.max)
    return usual


@st.composite
def broadcast_from(draw, shape, core_dims):
    batch = shape[: len(shape) - core_dims]
    kept = batch[draw(st.integers(0, len(batch))) :]
    return [draw(st.sampled_from([size, size, 1])) for size in kept] + shape[len(batch) :]


@st.composite
def arguments_of(draw, operator, types):
    core_dims = operator.core_dims or 0
    shape, dtype = draw(shapes(core_dims)), draw(types)
    parameters = torch._C.parse_schema(operator.schema).arguments
    several = sum("Tensor" in str(parameter.type) for parameter in parameters) > 1
    arguments = []
    for place, parameter in enumerate(parameters):
        small = is_a_count(operator.name, place)
        if "Tensor" not in str(parameter.type):
            arguments.append(draw(scalars(operator, parameter)))
        elif parameter.has_default_value() and draw(st.booleans()):
            arguments.append(None)
        elif several and draw(st.sampled_from([False, False, True])):  # it broadcasts and promotes
            smaller = draw(broadcast_from(shape, core_dims))
            arguments.append(draw(views(smaller, draw(types), small=small)))
        else:
            arguments.append(draw(views(shape, dtype, small=small)))
    return arguments


def realised(arguments, form, device):
    return [form(x, device) if isinstance(x, View) else x for x in arguments]


def call(name, arguments):
    return tree_leaves(getattr(torch.ops.ops_multimodal_fusion, name)(*arguments))


def call_on(operator, x):
    parameters = torch._C.parse_schema(operator.schema).arguments
    required = [p for p in parameters if not p.has_default_value()]
    call(operator.name, [x if str(p.type) == "Tensor" else True for p in required])


def has_kernel(name):
    """A private operator without one is a check, which exists to refuse most values."""
    if name in KERNELS or not name.startswith("_"):
        return True
    x = torch.ones([3] * ((OPERATORS[name].core_dims or 0) + 1))
    try:
        return bool(kernels_run(lambda: call_on(OPERATORS[name], x)))
    except RuntimeError:
        return False


def promised(name, arguments, device):
    """The results on the meta device, or None for arguments that `device` refuses as well."""
    try:
        return call(name, realised(arguments, View.strided, "meta"))
    except (RuntimeError, IndexError) as refusal:  # the second is for a dim, as in torch
        kind, expected = type(refusal), str(refusal)
    with pytest.raises(kind) as raised:
        call(name, realised(arguments, View.strided, device))
    assert str(raised.value) == expected
    return None


@pytest.mark.parametrize("name", list(filter(has_kernel, OPERATORS)))
@fuzz
@given(data=st.data())
def test_a_strided_call_equals_a_clean_one(name, device, data):
    types = st.sampled_from([torch.float32, *FLOATS] * 2 + [*OTHER_TYPES])
    arguments = data.draw(arguments_of(OPERATORS[name], types))
    if not (promises := promised(name, arguments, device)):
        return
    strided, clean = (realised(arguments, form, device) for form in (View.strided, View.clean))
    results = call(name, strided)
    for result, expected, promise in zip(results, call(name, clean), promises, strict=True):
        assert (result.shape, result.dtype) == (promise.shape, promise.dtype)
        assert_same(result, expected)
    for used, original in zip(strided, realised(arguments, View.clean, "cpu"), strict=True):
        if torch.is_tensor(used):
            assert_same(used, original)


@pytest.mark.parametrize(
    "name", [n for n, op in OPERATORS.items() if op.function and op.derivative]
)
@settings(fuzz, max_examples=fuzz.max_examples // 3)
@given(data=st.data())
def test_a_strided_gradient_equals_a_clean_one(name, device, data):
    arguments = data.draw(arguments_of(OPERATORS[name], st.sampled_from(FLOATS[::-1])))
    if not promised(name, arguments, device):
        return

    def gradients(form):
        given = realised(arguments, form, device)
        leaves = [x.requires_grad_() for x in given if torch.is_tensor(x)]
        results = call(name, given)
        return torch.autograd.grad(
            results, leaves, [torch.ones_like(y.contiguous()) for y in results]
        )

    for actual, expected in zip(gradients(View.strided), gradients(View.clean), strict=True):
        assert_same(actual, expected)


SEVERAL_INPUTS = [n for n, k in KERNELS.items() if len(k.declared.inputs) > 1 and n[0] != "_"]


@pytest.mark.parametrize("name", SEVERAL_INPUTS)
def test_a_broadcast_gradient_is_summed_alike_in_any_layout(name):
    torch.manual_seed(0)
    x = (torch.rand(129) / 2).requires_grad_()
    others = [
        0.5 + torch.rand(5, 7, 129).transpose(0, 1) / 2 for _ in KERNELS[name].declared.inputs[1:]
    ]

    def gradient(others):
        (y,) = call(name, [x, *others])
        return torch.autograd.grad(y, x, torch.ones(y.shape))[0]

    assert_same(gradient(others), gradient([other.contiguous() for other in others]))


@pytest.mark.parametrize("name", SEVERAL_INPUTS)
@pytest.mark.parametrize("count", [0, 5])
def test_a_0_d_float64_input_beside_float32_gets_a_float64_gradient(name, count, device):
    def gradient(dtype, place):
        x = torch.tensor(0.25, dtype=dtype).to(place).requires_grad_()
        others = [torch.full([count], 0.5).to(device) for _ in KERNELS[name].declared.inputs[1:]]
        (y,) = call(name, [x, *others])
        return torch.autograd.grad(y, x, torch.ones_like(y))[0].cpu()

    for place in {device, "cpu"}:
        assert_same(gradient(torch.float64, place), gradient(torch.float32, place).double())


@pytest.mark.parametrize("name", [n for n, k in KERNELS.items() if not k.declared.takes_factor])
@settings(fuzz, max_examples=fuzz.max_examples // 2)
@given(data=st.data())
def test_a_strided_out_is_filled_and_its_gaps_are_left(name, device, data):
    arguments = data.draw(arguments_of(OPERATORS[name], st.sampled_from(FLOATS)))
    if not promised(name, arguments, device):
        return
    (result,) = call(name, realised(arguments, View.clean, device))
    out = data.draw(views(result.shape, result.dtype, may_overlap=False))
    written, expected = out.storage.to(device, copy=True), out.storage.clone()
    OPERATORS[name].function(*realised(arguments, View.strided, device), out=out.of(written))
    out.of(expected).copy_(result.cpu())
    assert_same(written, expected)


@pytest.mark.npu
@pytest.mark.parametrize("name", aclnn.APIS)
@fuzz
@given(data=st.data())
def test_aclnn_fills_a_strided_output_and_leaves_its_gaps(name, data):
    api = aclnn.api_named(name)
    shape, dtype = data.draw(shapes(0)), data.draw(st.sampled_from(FLOATS[:3]))
    others = [data.draw(broadcast_from(shape, 0)) for _ in api.kernel.inputs[1:]]
    inputs = [
        data.draw(views(s, dtype, small=is_a_count(api.kernel.name, place)))
        for place, s in enumerate(data.draw(st.permutations([shape, *others])))
    ]
    out = data.draw(views(shape, dtype, may_overlap=False))
    written, expected = out.storage.npu(), out.storage.clone()
    assert api(realised(inputs, View.strided, "npu"), out.of(written)) == 0
    out.of(expected).copy_(api.function.ours(*realised(inputs, View.clean, "npu")).cpu())
    assert_same(written, expected)


def _read_past_the_end(operator):
    """Calls it on a tensor that claims one element more than its allocation holds."""
    shape = [3] * ((operator.core_dims or 0) + 1)
    malloc = ctypes.CDLL(None).malloc
    malloc.restype = ctypes.c_void_p
    size = 4 * math.prod(shape)
    memory = (ctypes.c_char * size).from_address(malloc(size - 4))
    x = torch.frombuffer(memory, dtype=torch.float32).view(shape)
    call_on(operator, x)


@sanitized_only
@pytest.mark.parametrize("plugin", WITH_CPU_KERNELS)
def test_an_overrun_in_a_kernel_is_reported(plugin, capfd):
    operator = registry.loaded[plugin].plugin.operators[0]
    child = multiprocessing.get_context("fork").Process(target=_read_past_the_end, args=[operator])
    child.start()
    child.join()
    report = capfd.readouterr().err
    assert child.exitcode
    assert "ERROR: AddressSanitizer" in report
    assert "0 bytes" in report
    assert re.search(rf"#0 .*(omf|{plugin})", report), "caught by no check in the kernel itself"


@sanitized_only
def test_the_libraries_in_use_are_instrumented(device):
    plugins = WITH_CPU_KERNELS
    if device == "npu":
        loaded = registry.loaded
        plugins = [name for name in loaded if not loaded[name].plugin.native._is_for_another_chip]
        assert all(map(npu_launches().get, plugins))
    mapped = {Path(line.split()[-1]) for line in Path("/proc/self/maps").read_text().splitlines()}
    for folder in map(package_folders().get, plugins):
        assert any(path.is_relative_to(folder) for path in mapped)
    ours = [path for path in mapped if path.name.startswith(("libomf_", "libcpu_", "libnpu_bind"))]
    for path in ours:
        needed = subprocess.check_output(["nm", "-Du", path], text=True)
        assert "__asan_report_load" in needed, path
        assert "__ubsan_handle_type_mismatch_v1_abort" in needed, path
