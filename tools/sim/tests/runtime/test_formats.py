"""torch_npu's blocked formats."""

import sys

import pytest

PROGRAM = """
import ctypes, torch, torch_npu
torch.npu.config.allow_internal_format = True
x = torch.arange(1, 2 * 17 * 20 + 1).reshape(2, 17, 20).to(torch.{dtype})
nz = torch_npu.npu_format_cast(x.npu(), 29)
assert torch.equal(nz.cpu(), x)

stored = torch.empty(2, 2, 32, 16, dtype=x.dtype)
pointers = ctypes.c_void_p(stored.data_ptr()), ctypes.c_void_p(nz.data_ptr())
size = ctypes.c_size_t(stored.nbytes)
assert ctypes.CDLL("libascendcl.so").aclrtMemcpy(pointers[0], size, pointers[1], size, 2) == 0
padded = torch.nn.functional.pad(x, (0, 12, 0, 15))
assert torch.equal(stored, padded.view(2, 32, 2, 16).transpose(1, 2))
"""


@pytest.mark.parametrize(("arch", "dtype"), [("dav-2201", "half"), ("dav-3510", "float")])
def test_nz_holds_panels_of_columns(simulate, arch, dtype):
    done = simulate("--arch", arch, "--", sys.executable, "-c", PROGRAM.format(dtype=dtype))
    assert done.returncode == 0, done.stderr


def test_a_format_that_it_lacks_fails_by_name(simulate):
    program = """
import torch, torch_npu
torch.npu.config.allow_internal_format = True
torch_npu.npu_format_cast(torch.ones(2, 3, 4, 5).npu(), 3).cpu()
"""
    done = simulate("--arch", "dav-2201", "--", sys.executable, "-c", program)
    assert done.returncode == 1
    assert "omf-sim: aclopCompileAndExecute: the simulator does not implement" in done.stderr
    assert len(done.stderr.splitlines()) < 100
