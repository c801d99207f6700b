"""cholesky_solve and cholesky_inverse, and the kernel of the factor's gradient."""

from dataclasses import replace
from functools import partial

import mpmath
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing.checks import assert_same, kernels_run
from ops_multimodal_fusion.testing.matrices import (
    MatrixCase,
    MatrixSuite,
    check_route,
    hard_spectra,
    never_waiting,
    with_singular_values,
)
from ops_multimodal_fusion.testing.right_sides import (
    RightSidesSuite,
    exact_substitution,
    with_right_sides,
)
from ops_multimodal_fusion.testing.routes import routed
from ops_multimodal_fusion_cholesky import cholesky, cholesky_inverse, cholesky_solve, contract


def factor(batch, n, dtype=torch.float32):
    beside = torch.randn(*batch, n, n, dtype=dtype).tril(-1) / (3 * max(n, 1) ** 0.5)
    return (beside + (1 + torch.rand(*batch, n)).diag_embed(),)


def system(batch, n, dtype=torch.float32):
    return *factor(batch, n, dtype), torch.randn(*batch, n, 2, dtype=dtype)


def exact_solution(lower, b):
    return exact_substitution(lower.T, exact_substitution(lower, b, upper=False), upper=True)


def is_regular(a):
    return (a.diagonal(0, -2, -1) != 0).all(-1)


SOLVE = MatrixCase(
    name="cholesky_solve",
    ours=lambda a, b: cholesky_solve(b, a),
    torch=lambda a, b: torch.cholesky_solve(b, a),
    draw=system,
    max_order=32,
    triangular=True,
    arguments=lambda a: with_right_sides(a.tril()),
    exact=exact_solution,
    error=lambda a, b, x: contract.solve_error(a, b, x) / contract.bound(a),
    must_succeed=is_regular,
)
INVERSE = MatrixCase(
    name="cholesky_inverse",
    ours=cholesky_inverse,
    torch=torch.cholesky_inverse,
    draw=factor,
    max_order=32,
    triangular=True,
    arguments=lambda a: (a.tril(),),
    exact=lambda a: exact_solution(a, mpmath.eye(a.rows)),
    error=lambda a, x: contract.solve_error(a, torch.eye(a.shape[-1]), x) / contract.bound(a),
    must_succeed=is_regular,
)


class TestSolve(MatrixSuite, RightSidesSuite):
    @pytest.fixture
    def case(self):
        return SOLVE

    @pytest.mark.parametrize(
        ("b", "a", "message"),
        [
            (torch.ones(3), torch.eye(3), r"2 dimensions, got shape \(3,\)"),
            (torch.ones(3, 1), torch.ones(3, 2), r"\(..., n, n\).* \(3, 1\) and \(3, 2\)"),
            (torch.ones(2, 1), torch.eye(3), r"\(..., n, k\).* \(2, 1\) and \(3, 3\)"),
            (torch.ones(3, 1), torch.eye(3).long(), "one type, got torch.float32 and torch.int64"),
            (torch.ones(3, 1), torch.eye(3).to_sparse(), "strided tensors, got torch.sparse_coo"),
        ],
    )
    def test_bad_input(self, b, a, message):
        with pytest.raises(RuntimeError, match=f"^cholesky_solve: takes .*{message}"):
            cholesky_solve(b, a)


class TestInverse(MatrixSuite):
    @pytest.fixture
    def case(self):
        return INVERSE

    @pytest.mark.parametrize("way", ["eager", pytest.param("compiled", marks=pytest.mark.slow)])
    def test_forward_mode(self, case, way, device):
        """torch 2.13's own tangent is wrong."""
        by_inverse = replace(case, torch=lambda lower: torch.linalg.inv(lower @ lower.mT))
        super().test_forward_mode(by_inverse, way, device)


@pytest.mark.parametrize("n", [1, 2, 3, 6, 13, 21, 32, 33])
def test_only_the_named_triangle_is_read(n, device):
    lower, b = (x.to(device) for x in system((35 if n < 9 or device == "cpu" else 2,), n))
    spoilt = lower + torch.full((n, n), torch.nan).triu(1).to(device)
    for function in partial(cholesky_solve, b), cholesky_inverse:
        assert_same(function(spoilt), function(lower))
        same = assert_same if n <= 32 else torch.testing.assert_close
        same(function(spoilt.mT, upper=True).cpu(), function(lower).cpu())
    assert_same(cholesky_inverse(lower), cholesky_inverse(lower).mT)


@pytest.mark.parametrize("n", [2, 5, 16, 32])
def test_ill_conditioned_matrices_in_mixed_units(n, device):
    a = with_singular_values(hard_spectra(n, 1e-7), symmetric=True)
    lower = torch.linalg.cholesky(a).float()
    lower = torch.cat([lower, lower * 2.0 ** torch.randint(-20, 20, (len(a), n, 1))])
    b = torch.randn(len(lower), n, 3)
    x, inverse = cholesky_solve(b.to(device), lower.to(device)), cholesky_inverse(lower.to(device))
    assert contract.solve_error(lower, b, x).max() <= contract.bound(lower)
    assert contract.solve_error(lower, torch.eye(n), inverse).max() <= contract.bound(lower)


@pytest.mark.parametrize("scale", [2.0**-60, 2.0**60])
def test_any_scale(scale, device):
    lower, b = system((3,), 5)
    scaled = (lower * scale).to(device)
    x = cholesky_solve((b * scale * scale).to(device), scaled).cpu()
    torch.testing.assert_close(x, torch.cholesky_solve(b, lower))
    inverse = cholesky_inverse(scaled).cpu().double() * scale * scale
    torch.testing.assert_close(inverse.float(), torch.cholesky_inverse(lower), rtol=0, atol=1e-5)


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
def test_the_derivatives_of_an_upper_factor(dtype):
    lower, b = system((2,), 3, dtype)
    upper, b = lower.mH.resolve_conj().requires_grad_(), b[0].requires_grad_()
    for f, inputs in (cholesky_solve, (b, upper)), (cholesky_inverse, (upper,)):
        assert gradcheck(
            partial(f, upper=True),
            inputs,
            check_forward_ad=True,
            check_batched_grad=True,
            fast_mode=True,
        )
        assert gradgradcheck(
            partial(f, upper=True), inputs, check_batched_grad=True, fast_mode=True
        )


@pytest.mark.parametrize("unit", [1e-11, 1e11])
def test_the_factors_gradient_where_that_of_its_square_leaves_the_range(unit, device):
    lower, b = system((2,), 3)
    ours, wide = (lower * unit).to(device), (lower * unit).double().requires_grad_()
    inverse = torch.linalg.inv(wide.tril() @ wide.tril().mT)
    cases = (
        (cholesky_inverse, inverse),
        (partial(cholesky_solve, b.to(device)), inverse @ b.double()),
    )
    for f, exact in cases:
        (found,) = torch.autograd.grad(f(ours.requires_grad_()).sum(), ours)
        (expected,) = torch.autograd.grad(exact.sum(), wide, retain_graph=True)
        torch.testing.assert_close(found.cpu() * unit**3, (expected * unit**3).float())


@pytest.mark.parametrize("upper", [False, True])
def test_the_routes(upper, device):
    for batch, n in [((), 1), ((2, 3), 4), ((3,), 32)]:
        a, b = system(batch, n)
        a = a.mT if upper else a
        check_route(partial(torch.cholesky_solve, upper=upper), b, a, device=device)
        check_route(partial(torch.cholesky_inverse, upper=upper), a, device=device)


def test_a_singular_factor(device):
    a, b = system((3,), 4)
    a[1, 2, 2] = 0
    for x in cholesky_inverse(a.to(device)), cholesky_solve(b.to(device), a.to(device)):
        assert x.cpu().isfinite().flatten(1).all(1).tolist() == [True, False, True]
    if device == "npu":  # raising would wait for the device
        assert routed(lambda: torch.cholesky_inverse(a.npu())).cpu()[1].isnan().all()
        return
    with omf.override(), pytest.raises(torch.linalg.LinAlgError, match="element 3 is zero"):
        torch.cholesky_inverse(a)


@pytest.mark.npu
@pytest.mark.simulator
def test_torchs_functions_and_their_gradients_never_wait():
    a, b = (x.npu().requires_grad_() for x in system((3,), 4))
    with omf.override(), never_waiting():
        (torch.cholesky_solve(b, a).sum() + torch.cholesky_inverse(a).sum()).backward()


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("n", [1, 3, 7, 19, 32])
def test_the_factors_gradient_is_one_kernel(n, upper, device):
    (lower,) = factor((35,), n)
    a, weights = lower @ lower.mT, torch.randn(35, n, n)
    ours, wide = a.clone().to(device).requires_grad_(), a.double().requires_grad_()
    result, unread = cholesky(ours, upper), torch.full((n, n), torch.nan).triu(1)
    spoilt = (weights + (unread.T if upper else unread)).to(device)
    assert kernels_run(lambda: result.backward(spoilt)) == ["_cholesky_backward"]
    torch.linalg.cholesky(wide, upper=upper).backward(weights.double())
    torch.testing.assert_close(ours.grad.cpu(), wide.grad.float())
    assert_same(ours.grad, ours.grad.mT)


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize(("n", "k"), [(1, 1), (3, 1), (7, 9), (19, 2), (32, 32)])
@pytest.mark.parametrize("name", ["cholesky_solve", "cholesky_inverse"])
def test_the_gradient_of_a_given_factor_is_one_kernel(name, n, k, upper):
    (lower,), b = factor((35,), n), torch.randn(35, n, k)
    wide, sides = lower.double().requires_grad_(), [b] if name == "cholesky_solve" else []
    exact = torch.linalg.inv(wide.tril() @ wide.tril().mT)
    exact = exact @ b.double() if sides else exact
    exact.backward(weights := torch.randn_like(exact))
    spoilt = (lower + torch.full((n, n), torch.nan).triu(1)).requires_grad_()
    result = getattr(omf, name)(*sides, spoilt.mT if upper else spoilt, upper)
    assert f"_{name}_backward" in kernels_run(lambda: result.backward(weights.float()))
    torch.testing.assert_close(spoilt.grad, wide.grad.float(), rtol=1e-5, atol=1e-5)


@pytest.mark.slow
def test_opcheck():
    a, b = system((2,), 3, torch.float64)
    ours = torch.ops.ops_multimodal_fusion
    torch.library.opcheck(ours._cholesky_backward, (a, a, True))
    torch.library.opcheck(ours.cholesky_solve, (b.requires_grad_(), a.requires_grad_()))
    torch.library.opcheck(ours.cholesky_inverse, (a,))
