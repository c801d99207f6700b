"""Solvers at the orders that are traced: which kernel runs, what it costs and what it gives."""

import ctypes
import json
import os

import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import backward_error

IS_TRACED = os.environ.get("OMF_SIM_ARCH") == "dav-3510"
pytestmark = [pytest.mark.npu, pytest.mark.simulator]
where_traced = pytest.mark.skipif(not IS_TRACED, reason="only dav-3510 has traced solvers")


def definite(a):
    return a @ a.mT + torch.eye(a.shape[-1])


def factor(a):
    return torch.linalg.cholesky(definite(a))


def lower_solve(module):
    return lambda a, b: module.solve_triangular(a, b, upper=False)


# Each with torch's function, and its arguments from a random matrix.
CALLS = {
    "inv": (omf.inv, torch.linalg.inv, lambda a: [definite(a)]),
    "det": (omf.det, torch.linalg.det, lambda a: [definite(a)]),
    "solve": (omf.solve, torch.linalg.solve, lambda a: [definite(a), a]),
    "cholesky": (omf.cholesky, torch.linalg.cholesky, lambda a: [definite(a)]),
    "cholesky_solve": (omf.cholesky_solve, torch.cholesky_solve, lambda a: [a, factor(a)]),
    "cholesky_inverse": (omf.cholesky_inverse, torch.cholesky_inverse, lambda a: [factor(a)]),
    "solve_triangular": (lower_solve(omf), lower_solve(torch.linalg), lambda a: [factor(a), a]),
}


def last_launch():
    read = ctypes.CDLL("libomf_sim_model.so").omf_sim_last_launch
    read.restype = ctypes.c_char_p
    torch.npu.synchronize()
    ((kernel, counters),) = json.loads(read()).items()
    return "traced_kernel" in kernel, counters


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("name", CALLS)
def test_orders_2_to_4_run_traced_code(name, n):
    ours, torchs, arguments = CALLS[name]
    inputs = arguments(torch.randn(300, n, n))
    found = ours(*(x.npu() for x in inputs)).cpu()
    assert last_launch()[0] == (IS_TRACED and 2 <= n <= 4)
    exact = torchs(*(x.double() for x in inputs))
    torch.testing.assert_close(found.double(), exact, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("n", [2, 3, 4])
@pytest.mark.parametrize("name", ["solve", "solve_triangular"])
def test_rare_steps_give_the_bits_that_tiles_give(name, n):
    """Five right sides are solved on tiles. One core takes all, in several groups."""
    a, b = torch.randn(2100, n, n), torch.randn(2100, n, 5)
    a = a.tril() if name == "solve_triangular" else a
    rare = [0, 63, 64, 700, 1029, 2099]
    a[rare, 0] *= 2.0**-110
    b[rare, 0] *= 2.0**-110
    a, b, solve = a.npu(), b.npu(), CALLS[name][0]
    on_tiles = solve(a, b).cpu()
    assert not last_launch()[0]
    stream = torch.npu.Stream()
    torch.npu.set_stream_limit(stream, vector_num=1)
    with torch.npu.stream(stream):
        found = solve(a, b[..., :2]).cpu()
    torch.npu.reset_stream_limit(stream)
    is_traced, counters = last_launch()
    assert is_traced == IS_TRACED
    assert torch.equal(found, on_tiles[..., :2])
    assert backward_error(a.cpu(), found, b.cpu()[..., :2]).max() <= 10 * n * 2.0**-23
    assert counters["peak_spilled_bytes"] == 0
    assert counters["peak_chain"] <= 64


@where_traced
def test_one_doubtful_matrix_does_not_hold_up_an_inverse():
    a = torch.randn(100_000, 3, 3, generator=torch.Generator().manual_seed(0))
    a[5, 2] = a[5, 0] + a[5, 1]
    omf.inv(a.npu())
    _, counters = last_launch()
    assert counters["estimated_cycles"] <= 1.5 * counters["memory_floor_cycles"]


@where_traced
@pytest.mark.parametrize("n", [2, 3, 4])
@pytest.mark.parametrize("name", ["eigh", "eigvalsh", "svd", "svdvals"])
def test_decompositions_keep_to_registers_whatever_a_group_holds(name, n):
    a = torch.randn(300, n, n)
    a = a + a.mT
    a[1, 0] *= 1e-9
    a[1, :, 0] *= 1e-9
    a[2, 0] = a[2, :, 0] = 0
    getattr(omf, name)(a.npu())
    is_traced, counters = last_launch()
    assert is_traced
    assert counters["peak_spilled_bytes"] == 0
    assert counters["peak_chain"] <= 64


@where_traced
@pytest.mark.parametrize(("name", "budget"), [("eigh", 3.3), ("svd", 2.7)])
def test_the_slowest_of_many_matrices_keeps_within_the_budget(name, budget):
    a = torch.randn(100_000, 3, 3, generator=torch.Generator().manual_seed(0))
    getattr(omf, name)((a + a.mT if name == "eigh" else a).npu())
    _, counters = last_launch()
    assert counters["estimated_cycles"] <= budget * counters["memory_floor_cycles"]
