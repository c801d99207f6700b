"""The C interface, in processes without torch."""

import signal
import subprocess
from pathlib import Path

import pytest

ACL = "from ctypes import *; acl = CDLL('libascendcl.so'); "


@pytest.mark.parametrize(
    "check",
    [
        "blocks_are_exact_and_poisoned",
        "work_runs_only_when_awaited",
        "freeing_before_the_wait_faults",
        "tensor_descriptors",
        "a_refused_launch_leaves_an_error",
        "core_limits",
    ],
)
def test_probe(simulate, probe, check):
    result = simulate("--", "python", "-c", f"{ACL} print(CDLL({probe!r}).check_{check}())")
    assert result.stdout == "0\n", result.stderr


def test_host_code_cannot_read_device_memory(simulate, probe):
    result = simulate("--", "python", "-c", f"{ACL} CDLL({probe!r}).read_device_memory()")
    assert result.returncode == -signal.SIGSEGV
    assert "host code touched device memory" in result.stderr


@pytest.mark.parametrize(
    ("arch", "expected"),
    [("dav-3510", "Ascend950PR_9589 64 221184"), ("dav-2201", "Ascend910B1 48 0")],
)
def test_chip(simulate, arch, expected):
    code = f"""{ACL} cores, size = c_int64(), c_int64(); acl.aclrtGetSocName.restype = c_char_p
acl.aclrtGetDeviceInfo(0, 201, byref(cores)); acl.aclrtGetDeviceInfo(0, 204, byref(size))
print(acl.aclrtGetSocName().decode(), cores.value, size.value)"""
    assert simulate("--arch", arch, "--", "python", "-c", code).stdout.strip() == expected


@pytest.mark.parametrize(
    ("visible", "count"), [("7", 1), ("0,1,2,3,4,5,6,7", 8), ("1,3,8,4", 2), ("x", 0), ("", 0)]
)
def test_visible_devices(simulate, visible, count):
    code = f"""{ACL} n = c_uint(); acl.aclrtGetDeviceCount(byref(n))
print(n.value, sum(acl.aclrtSetDevice(i) == 0 for i in range(-1, 9)))"""
    result = simulate("--", "python", "-c", code, ASCEND_RT_VISIBLE_DEVICES=visible)
    assert result.stdout == f"{count} {count}\n"


def test_a_new_context_chooses_its_device(simulate):
    code = f"""{ACL} context, device = c_void_p(), c_int()
print(acl.aclrtCreateContext(byref(context), 3), acl.aclrtGetDevice(byref(device)), device.value)
print(acl.aclrtDestroyContext(context), acl.aclrtCreateContext(byref(context), 8) != 0)"""
    assert simulate("--", "python", "-c", code).stdout == "0 0 3\n0 True\n"


def test_unimplemented_call_fails_by_name(simulate):
    code = f"""{ACL} acl.aclGetRecentErrMsg.restype = c_char_p
print(acl.aclrtMapMem() != 0, acl.aclGetRecentErrMsg().decode())"""
    assert simulate("--", "python", "-c", code).stdout.startswith("True omf-sim: aclrtMapMem: ")


def test_host_tiling_sees_the_vendors_figures(simulate, tmp_path):
    source, program = Path(__file__).with_name("platform.asc"), tmp_path / "platform"
    links = ["-ltiling_api", "-lregister", "-lplatform", "-lunified_dlog", "-lgraph_base"]
    subprocess.run(["bisheng", "--npu-arch=dav-2201", source, *links, "-o", program], check=True)
    for arch, expected in [
        ("dav-3510", "3510 4 64 64 32 253952 16384 16777216 7 4 0 0 8"),
        ("dav-2201", "2201 1 48 48 24 196352 16384 16777216 7 4 0 1 8"),
    ]:
        assert simulate("--arch", arch, "--", program).stdout.strip() == expected
