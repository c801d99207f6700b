"""Derivatives where eigenvalues tie. The reference is a power iteration, which is smooth there."""

import pytest
import torch
from torch.func import grad, hessian, jacfwd, jacrev

from ops_multimodal_fusion.testing.checks import kernels_run
from ops_multimodal_fusion_eigh import eigh, eigvalsh

WEIGHTS = torch.tensor([[1.0, 2, -1], [0, 3, 1], [2, -2, 1]]).double()
TURN = torch.linalg.qr(WEIGHTS).Q
EXACT = torch.diag(torch.tensor([2.0, 1, 1])).double()
SPLIT = TURN @ EXACT @ TURN.T  # a tie but for rounding
TIES = pytest.mark.parametrize(
    "a", [EXACT, SPLIT, SPLIT - torch.eye(3)], ids=["exact", "split", "rank 1"]
)


def by_eigh(a):
    values, vectors = eigh(a)
    return values[2], vectors[:, 2:] * vectors[:, 2]


def by_squaring(a):
    power = a = (a + a.mT) / 2
    for _ in range(8):
        power = power @ power
        power = power / power.diagonal().sum()
    return (power * a).sum(), power


def of_the_top(find):
    def loss(a):
        value, projector = find(a)
        return value * (projector * WEIGHTS.to(a)).sum().exp()

    return loss


def of_the_plane(a):
    plane = eigh(a).eigenvectors[:, :2]
    return (plane[:, None] * plane * WEIGHTS.to(a)[..., None]).sum()


def once(loss):
    """A gradient that cannot be differentiated again, which on the CPU is a kernel's."""

    def gradient(a):
        a = a.detach().requires_grad_()
        return torch.autograd.grad(loss(a), a)[0]

    return gradient


def assert_near(found, exact):
    tolerance = 500 * torch.finfo(found.dtype).eps * max(exact.abs().max(), 1)
    torch.testing.assert_close(found.cpu().double(), exact, rtol=0, atol=tolerance)


def placed(a, device):
    return a if device == "cpu" else a.float().to(device)


def test_the_top_pair_of_a_diagonal_matrix(device):
    a = EXACT.float().to(device).requires_grad_()
    values, vectors = eigh(a)
    (found,) = torch.autograd.grad(values[2] * vectors[0, 2] ** 2, a)
    assert found.tolist() == [[1, 0, 0], [0, 0, 0], [0, 0, 0]]


@TIES
def test_first_and_second_derivatives_beside_an_unused_tie(a, device):
    ours, reference, given = of_the_top(by_eigh), of_the_top(by_squaring), placed(a, device)
    first, second = grad(reference)(a), hessian(reference)(a)
    assert_near(once(ours)(given), first)
    for inner in jacrev, jacfwd:
        assert_near(inner(ours)(given), first)
        for outer in jacrev, jacfwd:
            assert_near(outer(inner(ours))(given), second)


@TIES
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_a_projector_onto_the_tied_space(a, dtype, device):
    exact = grad(lambda a: -(by_squaring(a)[1] * WEIGHTS).sum())(a)
    for transform in once, grad:
        assert_near(transform(of_the_plane)(placed(a.to(dtype), device)), exact)


@TIES
@pytest.mark.parametrize("values", [eigvalsh, lambda a: eigh(a)[0]], ids=["eigvalsh", "eigh"])
def test_losses_of_eigenvalues(a, values):
    for transform in jacrev, jacfwd:
        assert_near(transform(lambda a: values(a).square().sum())(a), 2 * a)
        assert_near(transform(lambda a: values(a)[0])(a).trace(), torch.tensor(1.0).double())
        top = transform(grad(lambda a: values(a)[2] ** 2 + values(a).sum()))(a)
        assert_near(top, hessian(lambda a: by_squaring(a)[0] ** 2)(a))


def test_compiled_graphs_pass_zeros_for_unused_vectors():
    a = torch.stack([EXACT, torch.eye(3), torch.zeros(3, 3)]).requires_grad_()
    values, _ = torch.compile(lambda a: tuple(eigh(a)), backend="aot_eager", fullgraph=True)(a)
    assert_near(torch.autograd.grad(values.square().sum(), a)[0], 2 * a.detach())


def square_root(a):
    values, vectors = eigh(a)
    return (vectors * values.sqrt() @ vectors.mT).sum()


@pytest.mark.parametrize("loss", [lambda a: eigh(a)[1][:, 0].sum() ** 2, square_root])
@pytest.mark.parametrize("transform", [once, jacrev, jacfwd])
def test_a_loss_that_uses_a_tied_vector_has_no_finite_gradient(loss, transform):
    assert not transform(loss)(EXACT).isfinite().all()


@pytest.mark.parametrize("loss", [lambda a: eigvalsh(a).square().sum(), of_the_plane])
@pytest.mark.parametrize("outer", [jacrev, jacfwd])
def test_a_second_derivative_that_the_chain_rule_cannot_find_is_not_finite(loss, outer):
    assert not outer(grad(loss))(EXACT).isfinite().all()


def test_small_eigenvalues_that_differ_are_no_tie():
    a = torch.diag(torch.tensor([1e-20, 3e-20, 1])).double()

    def loss(decompose):
        return lambda a: (decompose((a + a.mT) / 2)[1][:, 0] @ WEIGHTS[0]) ** 2

    for transform in once, grad, jacfwd, hessian, lambda f: jacfwd(jacfwd(f)):
        assert_near(transform(loss(eigh))(a), transform(loss(torch.linalg.eigh))(a))


@pytest.mark.parametrize("scale", [1e-30, 1.5e38])
def test_the_gradient_at_any_scale(scale, device):
    a = TURN * torch.tensor([-2, 0.5, 2]) @ TURN.T

    def loss(a, decompose=eigh):
        return (decompose(a)[1].square() * WEIGHTS.to(a)).sum() * scale**0.5

    for transform in once, grad:
        found = transform(loss)((a * scale).float().to(device))
        assert_near(found * scale**0.5, grad(loss)(a, torch.linalg.eigh) / scale**0.5)


@pytest.mark.parametrize("n", [1, 2, 5, 9, 32, 33])
def test_the_kernels_gradient_is_torchs(n):
    a, weights = torch.randn(2, 19, n, n).double()

    def loss(a, decompose=eigh):
        values, vectors = decompose(a + a.mT)
        return (vectors.square() * weights * values.unsqueeze(-2)).sum()

    assert ("_eigh_gradient" in kernels_run(lambda: once(loss)(a))) == (n <= 32)
    torch.testing.assert_close(once(loss)(a), grad(loss)(a, torch.linalg.eigh))


def test_a_loss_of_a_complex_phase_is_an_error():
    a = torch.tensor([[2, 1j], [-1j, 1]], requires_grad=True)
    with pytest.raises(RuntimeError, match=r"^eigh: .* phase"):
        torch.view_as_real(eigh(a).eigenvectors).sum().backward()
