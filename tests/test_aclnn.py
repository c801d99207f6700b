"""The aclnn C API of each operator that has one, called through ctypes on torch's memory."""

import ctypes
import shlex
import subprocess
from pathlib import Path

import pytest
import torch

from _omf_cli.declaration import has_c_api
from _omf_cli.flags import package_folders
from ops_multimodal_fusion.testing import assert_within, contract_of
from ops_multimodal_fusion.testing.checks import FLOATS, LAYOUTS, assert_same

pytestmark = pytest.mark.npu

OPS = Path(__file__).parents[1] / "ops"
NAMES = [name for name in package_folders() if has_c_api(OPS / name)]
ACL_TYPES = {torch.float32: 0, torch.float16: 1, torch.int32: 3, torch.bfloat16: 27}
NULL, INVALID, FORMAT_ND = 161001, 161002, 2


class Api:
    def __init__(self, name):
        self.name = name
        self.library = ctypes.CDLL(str(package_folders()[name] / f"lib/libomf_aclnn_{name}.so"))
        self.library.aclCreateTensor.restype = ctypes.c_void_p
        self.stem = f"aclnn{name.capitalize()}"
        header = (package_folders()[name] / f"include/aclnn_{name}.h").read_text()
        # A family of functions lists its orders from 0; this tries the third.
        self.order = [2] if "int64_t n" in header else []
        contract = contract_of(name)
        self.function = contract.FUNCTIONS[sum(self.order)]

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

    def __call__(self, x, out, order=None, short_by=0):
        torch.npu.synchronize()
        size, executor = ctypes.c_uint64(), ctypes.c_void_p()
        tensors = self.tensor(x), self.tensor(out)
        orders = map(ctypes.c_int64, order or self.order)
        prepare = getattr(self.library, f"{self.stem}GetWorkspaceSize")
        status = prepare(
            tensors[0], *orders, tensors[1], ctypes.byref(size), ctypes.byref(executor)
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


@pytest.fixture(params=NAMES)
def api(request):
    return Api(request.param)


@pytest.mark.parametrize("dtype", FLOATS[:3], ids=str)
@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "lazily negated"])
def test_input_layouts(api, layout, dtype):
    x = LAYOUTS[layout](api.function.draw(840).to(dtype).view(4, 5, 6, 7).npu())
    out = torch.empty(x.shape, dtype=dtype, device="npu")
    assert api(x, out) == 0
    assert_same(out, api.function.ours(x))


def test_a_strided_output_leaves_its_gaps_alone(api):
    x = api.function.draw(30_000).float().view(10, 3000).npu()
    assert_within(api.function, x)
    whole = torch.full((3000, 21), 7.0).npu()
    assert api(x, whole[:, 1::2].T) == 0
    assert_same(whole[:, 1::2].T, api.function.ours(x))
    assert_same(whole[:, ::2], torch.full((3000, 11), 7.0))


def test_in_place_and_one_value_expanded(api):
    x = api.function.draw(5000).float().npu()
    expected, out = api.function.ours(x), torch.empty(3, 4, device="npu")
    assert api(x[7].expand(3, 4), out) == 0
    assert_same(out, expected[7].expand(3, 4))
    assert api(x, x) == 0
    assert_same(x, expected)


def test_return_codes(api, capfd):
    x = torch.full((4, 6), 0.5).npu()
    out = torch.zeros(4, 6).npu()
    assert api(None, out) == api(x, None) == NULL
    assert api(x.int(), out.int()) == api(x, out.half()) == INVALID
    assert api(x, out.view(6, 4)) == INVALID
    assert f"{api.name}: the output's shape must be (4, 6), got (6, 4)" in capfd.readouterr().err
    assert api(x, out[:1].expand(4, 6)) == INVALID
    assert api(x.view(4, 6, *[1] * 7), out.view(4, 6, *[1] * 7)) == INVALID
    assert api(x.T, out.T, short_by=1) == INVALID
    if api.order:
        assert api(x, out, order=[-1]) == api(x, out, order=[201]) == INVALID
    assert_same(out, torch.zeros(4, 6))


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
    stems = [f"aclnn{name.capitalize()}" for name in NAMES]
    exported = {line for line in symbols.split() if line.startswith("acl")}
    assert exported == {stem + phase for stem in stems for phase in ("", "GetWorkspaceSize")}
    assert "aclnnAdd" not in exported
