"""Derivatives where singular values are equal or zero."""

import pytest
import torch
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vmap
from torch.testing import assert_close

from ops_multimodal_fusion_svd import svd, svdvals


@pytest.mark.parametrize("shape", [(3, 3), (5, 3), (3, 5)], ids=str)
def test_values_alone_are_finite_without_full_rank(shape, device):
    a = torch.stack([torch.zeros(shape), torch.ones(shape), torch.eye(*shape)]).to(device)
    a.requires_grad_()
    u, s, vh = svd(a)
    zeros = (torch.zeros_like(u), 2 * s, torch.zeros_like(vh))
    assert_close(torch.autograd.grad((u, s, vh), a, zeros)[0].cpu(), 2 * a.cpu())
    for f in (svdvals, lambda a: svd(a).S):
        assert_close(grad(lambda a, f=f: f(a).square().sum())(a).cpu(), 2 * a.cpu())
        assert jvp(f, (a,), (torch.ones_like(a),))[1].cpu().isfinite().all()


def test_vectors_of_equal_values_have_no_finite_derivative():
    def rebuilt(a):
        u, s, vh = svd(a)
        return (u * s @ vh).sum()

    assert not grad(rebuilt)(torch.eye(3)).isfinite().all()


def leading_term(a, svd=svd):
    u, s, vh = svd(a)
    return (s[0] * u[0, 0] * vh[0, 0]).real


def normal_term(a, svd=svd):
    """Of the last vector on the short side, which is a flat neighbourhood's normal."""
    u, _, vh = svd(a)
    normal = vh[-1] if a.shape[0] >= a.shape[1] else u[:, -1]
    return (normal * normal[-1].conj()).real.sum()


def with_values(values, shape):
    return torch.eye(shape[0], 3).double() * torch.tensor(values) @ torch.eye(3, shape[1]).double()


def finite_differences(f, a):
    steps = 1e-6 * torch.eye(a.numel(), dtype=a.dtype).view(-1, *a.shape)
    slopes = [(f(a + step, torch.linalg.svd) - f(a - step, torch.linalg.svd)) for step in steps]
    return torch.stack(slopes).view(a.shape) / 2e-6


UNUSED_TIES = [
    (leading_term, [[2, 1, 1], [2, 0, 0], [2, 1, 0], [2, 2e-39, 1e-39]]),
    (normal_term, [[2, 2, 1], [2, 2, 0], [2, 1, 0]]),
]


@pytest.mark.parametrize("shape", [(3, 3), (5, 3), (3, 5)], ids=str)
@pytest.mark.parametrize(("loss", "values"), UNUSED_TIES, ids=["leading", "normal"])
def test_ties_and_zeros_among_unused_vectors(loss, values, shape, device):
    a = torch.stack([with_values(s, shape) for s in values])
    exact = torch.stack([finite_differences(loss, one) for one in a]).float()
    assert exact.flatten(1).abs().amax(1).min() > 0.1
    for mode in (grad, jacfwd):
        assert_close(vmap(mode(loss))(a.float().to(device)).cpu(), exact)
    if device == "cpu":
        assert_close(vmap(grad(loss))(a.cfloat()), exact.cfloat())


def test_an_unused_tie_under_compile():
    a = with_values([2, 1, 1], (3, 3)).requires_grad_()
    for f in (leading_term, torch.compile(leading_term, fullgraph=True, backend="aot_eager")):
        assert torch.autograd.grad(f(a), a)[0].flatten().tolist() == [1] + [0] * 8


@pytest.mark.parametrize("mode", [grad, jacfwd])
def test_one_used_vector_is_enough_to_spoil_a_tie(mode):
    cases = [([2, 1, 1], (3, 3), 1), ([2, 1, 0], (5, 3), 2), ([2, 1, 0], (5, 3), 4)]
    for values, shape, column in cases:
        slope = mode(lambda a, j=column: svd(a).U[:, j].sum())(with_values(values, shape))
        assert not slope.isfinite().all()


@pytest.mark.parametrize("outer", [jacrev, jacfwd])
def test_second_derivatives_at_ties_are_right_or_not_finite(outer):
    """Each loss is smooth, so its Hessian is close to that of a matrix nearby."""

    def squares(a, svd=svd):
        return svd(a)[1].square().sum()

    def largest(a, svd=svd):
        return svd(a)[1][0]

    for values, shape in [([2, 1, 1], (3, 3)), ([2, 0, 0], (3, 3)), ([2, 1, 0], (5, 3))]:
        a = with_values(values, shape)
        nearby = a + with_values([0, 2e-5, 1e-5], shape)
        for loss in (leading_term, squares, largest):
            exact = hessian(loss)(nearby, lambda a: torch.linalg.svd(a, False))
            found = outer(grad(loss))(a)
            if (loss, outer) != (largest, jacrev):
                found = found.where(found.isfinite(), exact)
            assert_close(found, exact, rtol=0, atol=1e-3)
