"""The aclnn C API of each operator that has one, called through ctypes on torch's memory."""

import ctypes
import importlib
import math
import re
import shlex
import subprocess
from functools import cache, partial
from pathlib import Path

import pytest
import torch

from _omf_cli import declaration
from _omf_cli.flags import package_folders
from ops_multimodal_fusion.testing import assert_within, contract_of
from ops_multimodal_fusion.testing._engine import calls_made
from ops_multimodal_fusion.testing.checks import FLOATS, LAYOUTS, assert_same

pytestmark = pytest.mark.npu

OPS = Path(__file__).parents[1] / "ops"
APIS = {
    kernel.c_api: (plugin, kernel)
    for plugin in package_folders()
    if (OPS / plugin / declaration.PATH).exists()
    for kernel in declaration.read(OPS / plugin)
    if kernel.c_api
}
ACL_TYPES = {torch.float32: 0, torch.float16: 1, torch.int32: 3, torch.bfloat16: 27}
C_TYPES = {"int": ctypes.c_int64, "float": ctypes.c_double}
NULL, INVALID, RUNTIME, FORMAT_ND = 161001, 161002, 361001, 2


def case_for(plugin, kernel):
    """A function of the contract that is this kernel, and the scalars that it gives it."""
    overload, cases = getattr(torch.ops.ops_multimodal_fusion, kernel.name).default, []
    for function in contract_of(plugin).FUNCTIONS:
        calls = calls_made(partial(function.ours, *function.inputs(1)))
        if list(calls) == [overload]:
            given = calls[overload][len(kernel.inputs) :]
            cases.append((function, [*given, *(s.default for s in kernel.scalars[len(given) :])]))
    assert cases, f"{plugin}'s contract has no function for {kernel.c_api}"
    return cases[:3][-1]  # a family's first scalars are 0 and 1, which a lost argument may equal


class Api:
    def __init__(self, stem):
        self.stem, (self.name, self.kernel) = stem, APIS[stem]
        path = package_folders()[self.name] / f"lib/libomf_aclnn_{self.name}.so"
        self.library = ctypes.CDLL(str(path))
        self.library.aclCreateTensor.restype = ctypes.c_void_p
        self.function, self.scalars = case_for(self.name, self.kernel)

    def inputs(self, *shape, dtype=torch.float32):
        return [x.view(shape) for x in self.function.inputs(math.prod(shape), dtype, "npu")]

    def tensor(self, x):
        def array(values):
            return (ctypes.c_int64 * len(values))(*values)

        if x is None:
            return None
        storage, wide = x.untyped_storage(), ctypes.c_int64
        view = array(x.shape), wide(x.dim()), ACL_TYPES[x.dtype], array(x.stride())
        stored = (
            array([storage.nbytes() // x.itemsize]),
            wide(1),
            ctypes.c_void_p(storage.data_ptr()),
        )
        return ctypes.c_void_p(
            self.library.aclCreateTensor(*view, wide(x.storage_offset()), FORMAT_ND, *stored)
        )

    def __call__(self, inputs, out, scalars=None, short_by=0):
        torch.npu.synchronize()
        size, executor = ctypes.c_uint64(), ctypes.c_void_p()
        tensors = [self.tensor(x) for x in (*inputs, out)]
        values = zip(self.kernel.scalars, scalars or self.scalars, strict=True)
        scalars = [C_TYPES[scalar.type](value) for scalar, value in values]
        prepare = getattr(self.library, f"{self.stem}GetWorkspaceSize")
        status = prepare(
            *tensors[:-1], *scalars, tensors[-1], ctypes.byref(size), ctypes.byref(executor)
        )
        for tensor in filter(None, tensors):
            self.library.aclDestroyTensor(tensor)
        if status:
            return status
        workspace = torch.empty(size.value, dtype=torch.uint8, device="npu")
        size.value -= short_by
        stream = ctypes.c_void_p(torch.npu.current_stream().npu_stream)
        execute = getattr(self.library, self.stem)
        status = execute(ctypes.c_void_p(workspace.data_ptr()), size, executor, stream)
        torch.npu.synchronize()
        return status


api_named = cache(Api)


@pytest.fixture(params=APIS)
def api(request):
    return api_named(request.param)


@pytest.mark.parametrize("dtype", FLOATS[:3], ids=str)
@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "lazily negated"])
def test_input_layouts(api, layout, dtype):
    inputs = [LAYOUTS[layout](x) for x in api.inputs(4, 5, 6, 7, dtype=dtype)]
    out = torch.empty(inputs[0].shape, dtype=dtype, device="npu")
    assert api(inputs, out) == 0
    assert_same(out, api.function.ours(*inputs))


def test_a_strided_output_leaves_its_gaps_alone(api):
    inputs = api.inputs(10, 3000)
    assert_within(api.function, inputs)
    whole = torch.full((3000, 21), 7.0).npu()
    assert api(inputs, whole[:, 1::2].T) == 0
    assert_same(whole[:, 1::2].T, api.function.ours(*inputs))
    assert_same(whole[:, ::2], torch.full((3000, 11), 7.0))


def test_in_place_and_one_value_expanded(api):
    inputs = api.inputs(5000)
    expected, out = api.function.ours(*inputs), torch.empty(3, 4, device="npu")
    assert api([x[7].expand(3, 4) for x in inputs], out) == 0
    assert_same(out, expected[7].expand(3, 4))
    for place in range(len(inputs)):
        copies = [x.clone() for x in inputs]
        assert api(copies, copies[place]) == 0
        assert_same(copies[place], expected)


def test_return_codes(api, capfd):
    inputs, out = api.inputs(4, 6), torch.zeros(4, 6).npu()

    def replaced(values, place, value):
        return [*values[:place], value, *values[place + 1 :]]

    for place, x in enumerate(inputs):
        assert api(replaced(inputs, place, None), out) == NULL
        assert api(replaced(inputs, place, x.half()), out) == INVALID
    assert api(inputs, None) == NULL
    assert api([x.int() for x in inputs], out.int()) == api(inputs, out.half()) == INVALID
    assert api(inputs, out.view(6, 4)) == INVALID
    label = re.sub(r"\B([A-Z])", r"_\1", api.stem.removeprefix("aclnn")).lower()
    assert f"{label}: the output's shape must be (4, 6), got (6, 4)" in capfd.readouterr().err
    assert api(inputs, out[:1].expand(4, 6)) == INVALID
    assert api([x.view(4, 6, *[1] * 7) for x in inputs], out.view(4, 6, *[1] * 7)) == INVALID
    assert api([x.T for x in inputs], out.T, short_by=1) == INVALID
    for place, scalar in enumerate(api.kernel.scalars):
        for value in filter(math.isfinite, (scalar.min - 1, scalar.max + 1)):
            assert api(inputs, out, replaced(api.scalars, place, value)) == INVALID
    assert_same(out, torch.zeros(4, 6))


@pytest.mark.simulator
@pytest.mark.parametrize("stride", [7, 1 << 62])
def test_a_view_beyond_its_storage_is_refused(api, stride, capfd):
    class Stretched(torch.Tensor):
        def stride(self):
            return (stride,)

    out = torch.zeros(5).npu()
    assert api(api.inputs(5), out.as_subclass(Stretched)) == 161002
    assert re.search(f"reaches element 28 of|got strides .{stride}", capfd.readouterr().err)


def test_any_refused_launch_fails_the_call_and_ends_it(api, capfd):
    omf_sim = importlib.import_module("omf_sim")
    inputs, out = [x.T for x in api.inputs(4, 6)], torch.zeros(4, 6).npu().T
    for accepted in range(len(inputs) + 2):  # a copy for each input, the kernel, the copy out
        omf_sim.refuse_launch(after=accepted)
        assert api(inputs, out) == RUNTIME
        assert "the launch failed: ACL error 507000" in capfd.readouterr().err
        assert_same(out, torch.zeros(6, 4))
    assert api.library.aclrtSetDevice(99) != 0  # leaves an error that is not ours
    assert api(inputs, out) == 0
    assert_same(out, api.function.ours(*inputs))


@pytest.mark.simulator
def test_it_keeps_to_the_limits_of_its_stream_and_its_thread(api):
    omf_sim, stream = importlib.import_module("omf_sim"), torch.npu.Stream()
    inputs, out = [x.T for x in api.inputs(12, 1024)], torch.empty(12, 1024, device="npu").T
    expected, default = api.function.ours(*inputs).cpu(), torch.npu.current_stream()

    def blocks_per_launch(on, limits_of):
        out.zero_()
        before = omf_sim.launched_blocks()
        with torch.npu.stream(on):
            api.library.aclrtUseStreamResInCurrentThread(ctypes.c_void_p(limits_of.npu_stream))
            assert api(inputs, out) == 0
        assert_same(out, expected)
        return (omf_sim.launched_blocks() - before) / (len(inputs) + 2)

    assert blocks_per_launch(on=default, limits_of=default) == 12
    queries = omf_sim.chip_queries()
    torch.npu.set_stream_limit(stream, vector_num=3)
    try:
        assert blocks_per_launch(on=stream, limits_of=default) == 3
        assert blocks_per_launch(on=default, limits_of=stream) == 3
    finally:
        torch.npu.reset_stream_limit(stream)
    assert omf_sim.chip_queries() == queries


def test_a_program_links_without_torch_or_python(api, tmp_path):
    source, program = tmp_path / "main.cpp", tmp_path / "main"
    source.write_text(f"""
        #include "aclnn_{api.name}.h"
        int main() {{ return {api.stem}(nullptr, 0, nullptr, nullptr) == {NULL} ? 0 : 1; }}
    """)
    flags = shlex.split(subprocess.check_output(["omf", "flags", api.name], text=True))
    subprocess.run(["c++", source, *flags, "-o", program], check=True)
    subprocess.run([program], check=True)
    needed = [
        line.split()[0]
        for line in subprocess.check_output(["ldd", program], text=True).splitlines()
    ]
    assert not [name for name in needed if "torch" in name or "python" in name or "c10" in name]


def test_only_our_own_aclnn_names_are_exported():
    libraries = [path for folder in package_folders().values() for path in folder.rglob("*.so")]
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", *libraries], text=True)
    exported = {line for line in symbols.split() if line.startswith("acl")}
    assert exported == {stem + phase for stem in APIS for phase in ("", "GetWorkspaceSize")}
    assert "aclnnAdd" not in exported
