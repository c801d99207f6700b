"""det's derivatives where there is no inverse, against Leibniz's formula and exact minors."""

import itertools
import math

import pytest
import torch
from torch.func import grad, hessian

import ops_multimodal_fusion as omf
from ops_multimodal_fusion_lu import det


def leibniz(a):
    n = a.shape[-1]
    return sum(
        (-1) ** sum(x > y for x, y in itertools.combinations(order, 2))
        * math.prod(a[..., i, j] for i, j in enumerate(order))
        for order in itertools.permutations(range(n))
    )


def of_every_rank(n):
    """Whole numbers, the same with rounding errors, and a shift, which has only zero pivots."""
    left, right = torch.randint(-3, 4, (2, n + 1, n, n)).double()
    whole = left * (torch.arange(n) < torch.arange(n + 1)[:, None, None]) @ right
    shift = torch.ones(n - 1).diag(1).double()
    return torch.cat([whole, whole / 7, torch.stack([shift, shift.T, torch.ones(n, n)])])


def minors(a):
    n = a.shape[-1]
    others = torch.tensor([[k for k in range(n) if k != i] for i in range(n)])
    signs = (-1) ** (torch.arange(n)[:, None] + torch.arange(n))
    return signs * a[..., others[:, None, :, None], others[None, :, None, :]].det()


@pytest.mark.parametrize("n", [1, 2, 3, 4])
def test_gradient_and_hessian_at_every_rank(n, device):
    a = of_every_rank(n)
    for derivative in grad, hessian:
        exact = torch.vmap(derivative(leibniz))(a)
        found = torch.vmap(derivative(det))(a.float().to(device)).cpu().double()
        torch.testing.assert_close(found, exact, rtol=0, atol=1e-5 * exact.abs().max())


def test_the_routed_gradient_is_right_where_det_is_exactly_zero(device):
    """torch's own formula is right only where its rounding misses the zero."""
    a = of_every_rank(3)
    exact, leaf = torch.vmap(grad(leibniz))(a).float(), a.float().to(device).requires_grad_()
    with omf.override():
        found = [
            torch.autograd.grad(torch.linalg.det(leaf).sum(), leaf)[0],
            torch.vmap(grad(torch.det))(leaf),
            torch.vmap(torch.func.jacfwd(torch.det))(leaf),
        ]
    for gradient in found:
        torch.testing.assert_close(gradient.cpu(), exact, rtol=0, atol=1e-5 * exact.abs().max())


@pytest.mark.slow
def test_the_compiled_gradient_is_right_where_det_is_exactly_zero():
    a = of_every_rank(3)
    exact, leaf = torch.vmap(grad(leibniz))(a).float(), a.float().requires_grad_()
    with omf.override():
        (found,) = torch.autograd.grad(torch.compile(torch.linalg.det)(leaf).sum(), leaf)
    torch.testing.assert_close(found, exact, rtol=0, atol=1e-5 * exact.abs().max())


@pytest.mark.parametrize("n", [9, 32, 33])
def test_the_gradient_holds_the_minors(n, device):
    a = of_every_rank(n)[[n - 1, n, 2 * n, -3, -2]]
    a = a / a.square().mean((-2, -1), keepdim=True).sqrt().mul(n**0.5).log2().round().exp2()
    found = grad(lambda a: det(a).sum())(a.float().to(device)).cpu()
    exact = minors(a)
    assert ((found - exact).abs().amax((-2, -1)) < 0.01 * exact.abs().amax((-2, -1))).all()


def test_complex_singular_matrices():
    a = of_every_rank(3) * torch.tensor([1j, 1, 1 + 2j])
    found, exact = (grad(lambda a, f=f: (f(a) * (1 + 3j)).real.sum())(a) for f in (det, leibniz))
    torch.testing.assert_close(found, exact)


def test_cofactors_that_fit_where_the_determinant_or_the_inverse_does_not(device):
    diagonals = torch.tensor(
        [[1e19, 1e19, 1e19], [1e-19, 1e-18, 1e-19], [1e30, 0, 1e-30], [1, 1e-42, 1e20]]
    )
    a = diagonals.diag_embed().roll(1, -1)
    found = grad(lambda a: det(a).sum())(a.to(device)).cpu()
    torch.testing.assert_close(found, minors(a.double()).float(), rtol=1e-6, atol=1e-44)


def test_many_tiny_pivots(device):
    """The inverse's corner is 1e192, or has no value."""
    a = torch.ones(31).diag(1) + torch.tensor([1e-6, 0]).view(2, 1, 1) * torch.eye(32)
    found = grad(lambda a: det(a).sum())(a.to(device)).cpu()
    torch.testing.assert_close(found, minors(a.double()).float(), rtol=0, atol=1e-5)


@pytest.mark.parametrize(("of_a", "of_direction"), [(1e-8, 1), (1e8, 1e-8), (1, 1e20)])
def test_the_hessian_at_any_scale(of_a, of_direction, device):
    a, direction = torch.randn(200, 3, 3) * of_a, torch.randn(200, 3, 3) * of_direction

    def along(f, a, direction):
        return torch.func.jvp(grad(lambda a: f(a).sum()), (a,), (direction,))[1].cpu().double()

    found = along(det, a.to(device), direction.to(device))
    exact = along(leibniz, a.double(), direction.double())
    torch.testing.assert_close(found, exact, rtol=0, atol=1e-5 * of_a * of_direction)
