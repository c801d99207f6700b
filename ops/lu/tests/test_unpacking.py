"""The routes of lu_unpack and linalg.lu."""

from functools import partial

import pytest
import torch
from torch import linalg

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.matrices import check_route, never_waiting
from ops_multimodal_fusion.testing.routes import assert_left_to_torch, routed

SHAPES = [(1, 1), (19, 3, 3), (2, 3, 5, 2), (2, 2, 7), (3, 32, 32), (2, 32, 5), (2, 13, 31)]


def assert_all_same(found, expected):
    for x, exact in zip(found, expected, strict=True):
        assert_same(x, exact)
        assert x.stride() == exact.stride() or x.numel() <= 1


def any_factors(*shape):
    """With pivots that point upwards too, and entries that no arithmetic would leave alone."""
    lu = torch.randn(shape)
    odd = torch.tensor([torch.nan, torch.inf, -0.0, 3e38])[torch.randint(4, shape)]
    pivots = torch.randint(1, shape[-2] + 1, (*shape[:-2], min(shape[-2:])), dtype=torch.int32)
    return lu.where(torch.rand(shape) < 0.8, odd), pivots


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("wanted", [(True, True), (True, False), (False, True)], ids=str)
def test_unpacking_gives_torchs_bits(shape, wanted, device):
    lu, pivots = any_factors(*shape)
    for given in [lu, lu.mT.contiguous().mT, *[lu.double()] * (device == "cpu")]:
        call = partial(torch.lu_unpack, given.to(device), pivots.to(device), *wanted)
        assert_all_same(routed(call), torch.lu_unpack(given, pivots, *wanted))


def test_outputs(device):
    a = 4 * torch.eye(5)[torch.randperm(5)][:, :3] + torch.rand(2, 5, 3)
    check_route(torch.lu_unpack, *linalg.lu_factor(a), device=device)
    check_route(linalg.lu, 4 * torch.eye(5)[torch.randperm(5)] + torch.rand(2, 5, 5), device=device)


@pytest.mark.parametrize("shape", [*SHAPES, (700, 4, 4)], ids=str)
def test_lu_is_lu_factor_unpacked(shape, device):
    a = torch.randn(shape)
    if device == "cpu" or max(shape[-2:]) < 8:  # the simulator is slow for doubtful matrices
        a[..., -1, :] *= 1e-20
    for given in [a, a.mT, *[a.double()] * (device == "cpu")]:
        packed = routed(partial(linalg.lu_factor_ex, given.to(device)))
        found = routed(partial(linalg.lu, given.to(device)))
        assert_all_same(found, torch.lu_unpack(packed.LU.cpu(), packed.pivots.cpu()))
        p, lower, upper = (x.cpu().double() for x in found)
        sizes = p @ lower.abs() @ upper.abs()
        assert (
            (p @ lower @ upper - given).abs() <= 32 * torch.finfo(given.dtype).eps * sizes
        ).all()


def test_what_the_kernel_lacks_or_torch_refuses_is_left_to_torch():
    lu, pivots = linalg.lu_factor(torch.randn(2, 3, 3))
    for given in [
        (lu, pivots * 0),
        (lu, pivots + 3),
        (lu, pivots.long()),
        (lu, pivots[0]),
        (lu, pivots, False, False),
        (lu, torch.empty(0), True, False),
        (lu[0, 0], pivots),
        (lu[:0], pivots[:0]),
        (lu.cfloat(), pivots),
        linalg.lu_factor(torch.randn(33, 3)),
    ]:
        assert_left_to_torch(partial(torch.lu_unpack, *given))
    for a in torch.randn(3, 33), lu.cfloat(), lu[:0], lu.half():
        assert_left_to_torch(partial(linalg.lu, a))
    assert_left_to_torch(partial(linalg.lu, lu, pivot=False))


@pytest.mark.npu
def test_on_the_npu_a_pivot_that_is_no_row_gives_nan():
    pivots = torch.tensor([[1, 2], [0, 2], [1, 3]], dtype=torch.int32).npu()
    p = routed(partial(torch.lu_unpack, torch.ones(3, 2, 2).npu(), pivots))[0].cpu()
    assert_same(p[0], torch.eye(2))
    assert p[1:].isnan().all()


def gradients(a, weights):
    a = a.detach().requires_grad_()
    lu, pivots, _ = linalg.lu_factor_ex(a)
    outputs = [lu, *linalg.lu(a)[1:]]
    if a.shape[-1] == a.shape[-2]:
        outputs.append(linalg.lu_solve(lu, pivots, weights))
    return [
        torch.autograd.grad(x, a, weights[..., : x.shape[-2], : x.shape[-1]], retain_graph=True)[0]
        for x in outputs
    ]


@pytest.mark.parametrize("shape", [(4, 4), (5, 3), (3, 5)], ids=str)
def test_torchs_gradients_work(shape, device):
    a = (4 * torch.eye(*shape) + torch.rand(2, *shape)).roll(1, -2)
    weights = torch.randn(a.shape)
    exact = gradients(a.double(), weights.double())
    with omf.override():
        found = gradients(a.to(device), weights.to(device))
    torch.testing.assert_close([x.cpu().double() for x in found], exact, rtol=1e-4, atol=1e-5)


@pytest.mark.npu
@pytest.mark.simulator
@pytest.mark.parametrize("shape", [(4, 4), (5, 3), (3, 5)], ids=str)
def test_nothing_waits_forward_or_backward(shape):
    a = torch.randn(2, *shape).npu()
    with omf.override(), never_waiting():
        gradients(a, a)
        torch.lu_unpack(a, a.new_empty(0), unpack_pivots=False)
