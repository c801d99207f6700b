from functools import partial

import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.routes import (
    assert_left_to_torch,
    assert_no_cpu_fallback,
    check_elementwise_route,
    check_route_derivatives,
    routed,
)


@pytest.mark.parametrize(("theirs", "n"), [(torch.digamma, 0), (partial(torch.polygamma, 2), 2)])
def test_the_routes(device, theirs, n):
    check_elementwise_route(theirs, partial(omf.polygamma_any, n=n), device)


@pytest.mark.parametrize(
    ("spelling", "n"),
    [
        (torch.special.digamma, 0),
        (torch.special.psi, 0),
        (lambda x: torch.special.psi(x, out=torch.empty_like(x)), 0),
        (lambda x: x.digamma(), 0),
        (lambda x: x.polygamma(0), 0),
        (lambda x: torch.special.polygamma(1, x), 1),
        (lambda x: torch.special.polygamma(7, x, out=torch.empty_like(x)), 7),
    ],
)
def test_every_spelling(device, spelling, n):
    x = (5 * torch.randn(50)).to(device)
    assert_same(routed(lambda: spelling(x)), omf.polygamma_any(x, n))


@pytest.mark.parametrize(
    ("in_place", "n"), [(lambda x: x.digamma_(), 0), (lambda x: x.polygamma_(3), 3)]
)
def test_in_place_on_a_view(device, in_place, n):
    host = 5 * torch.randn(6, 8)
    base = host.clone().to(device)
    view = base[:, ::2]
    host[:, ::2] = omf.polygamma_any(view, n).cpu()
    assert routed(lambda: in_place(view)) is view
    assert_same(base, host)
    with omf.override(), pytest.raises(RuntimeError, match="can't be cast to"):
        in_place(torch.arange(3))


def test_orders_past_ours_are_torchs(device):
    limit = 200
    x = torch.linspace(70, 80, 5).to(device)
    assert_same(routed(lambda: x.polygamma(limit)), omf.polygamma_any(x, limit))
    for n in (-1, limit + 1):
        assert_left_to_torch(partial(x.polygamma, n))
        assert_left_to_torch(lambda n=n: x.clone().polygamma_(n))


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize(
    ("theirs", "n"),
    [
        (torch.digamma, 0),
        (partial(torch.special.polygamma, 2), 2),
        (lambda x: x.clone().digamma_(), 0),
        (lambda x: x.clone().polygamma_(3), 3),
    ],
)
def test_it_has_our_derivatives(device, theirs, n):
    x = torch.tensor([-100.3, -2.7, 0.01, 1.5, 40]).to(device)
    check_route_derivatives(theirs, partial(omf.polygamma_any, n=n), x)


def test_an_order_past_ours_keeps_torchs_derivative():
    x = torch.linspace(70, 80, 5, dtype=torch.float64, requires_grad=True)
    assert_left_to_torch(lambda: torch.autograd.grad(x.clone().polygamma_(201).sum(), x))


def test_it_stays_differentiable():
    x = torch.linspace(0.5, 3, 5, dtype=torch.float64, requires_grad=True)
    assert routed(lambda: torch.autograd.gradgradcheck(lambda x: x.clone().digamma_(), x))


@pytest.mark.npu
def test_no_cpu_fallback():
    assert_no_cpu_fallback(
        "x.digamma(); torch.special.psi(x, out=x); x.digamma_(); "
        "x.half().polygamma(1); torch.special.polygamma(2, x, out=x); x.polygamma_(200)"
    )
