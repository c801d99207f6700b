from functools import partial

import mpmath
import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing.checks import assert_same, private_kernel
from ops_multimodal_fusion.testing.matrices import (
    MatrixCase,
    MatrixSuite,
    check_route,
    hard_spectra,
    never_waiting,
    with_singular_values,
)
from ops_multimodal_fusion.testing.routes import routed
from ops_multimodal_fusion_cholesky import cholesky, contract


def positive_definite(batch, n, dtype=torch.float32):
    x = torch.randn(*batch, n, n, dtype=dtype)
    return (x @ x.mH / max(n, 1) + torch.eye(n),)


def is_clearly_definite(a):
    roots = a.double().diagonal(0, -2, -1).sqrt().unsqueeze(-1)
    values = torch.linalg.eigvalsh((a / roots / roots.mT).nan_to_num(0, 0, 0))
    return values[:, -1] * torch.finfo(a.dtype).eps < 0.01 * values[:, 0]


class TestAsAnyMatrixFunction(MatrixSuite):
    @pytest.fixture(params=[False, True], ids=["lower", "upper"])
    def case(self, request):
        def lower(factor):
            return factor.mT if request.param else factor

        return MatrixCase(
            name="cholesky",
            ours=partial(cholesky, upper=request.param),
            torch=lambda a: torch.linalg.cholesky_ex(a, upper=request.param).L,
            draw=positive_definite,
            max_order=32,
            hermitian=True,
            form="definite",
            answer=lower,
            exact=lambda a: mpmath.cholesky(a, tol=0),
            error=lambda a, factor: contract.error(a, lower(factor)) / contract.bound(a),
            info=lambda a: torch.linalg.cholesky_ex(a, upper=request.param).info,
            must_succeed=is_clearly_definite,
        )


def hard_matrices(n, dtype):
    """LAPACK's kinds: ill-conditioned, clustered, diagonal, graded, and at the range's ends."""
    limits = torch.finfo(dtype)
    least = 40 * n * limits.eps
    spread = with_singular_values(hard_spectra(n, least).repeat(2, 1), symmetric=True)
    (plain,) = positive_definite((4,), n, torch.float64)
    plain /= plain.abs().amax((-2, -1), keepdim=True)
    roots = (8 * limits.tiny) ** (0.5 - torch.linspace(0, 1, n).double())
    graded = [
        plain * side * side[:, None] for side in (roots, roots.flip(0), roots[torch.randperm(n)])
    ]
    ends = [
        plain * limits.max,
        plain * limits.tiny,
        plain * limits.tiny / 1024,
        spread * 4 * limits.tiny,
    ]
    return torch.cat([spread, torch.diag(roots**2)[None], *graded, *ends]).to(dtype)


@pytest.mark.parametrize("n", [*range(1, 18), 23, 32])
def test_hard_matrices(n, device):
    for dtype in (torch.float32, torch.float64)[: 1 + (device == "cpu")]:
        a = hard_matrices(n, dtype)
        lower = cholesky(a.to(device)).cpu()
        assert contract.error(a, lower).max() <= contract.bound(a)
        assert_same(lower, lower.tril())
        assert (lower.diagonal(0, -2, -1) > 0).all()
        assert_same(cholesky(a.mT.to(device), upper=True), lower.mT)


@pytest.mark.parametrize("n", [2, 5, 32, 33])
@pytest.mark.parametrize("upper", [False, True])
def test_only_one_triangle_is_read(n, upper, device):
    (a,) = positive_definite((3,), n)
    unread = torch.full((n, n), torch.nan).triu(1)
    spoilt = a + (unread.T if upper else unread)
    assert_same(cholesky(spoilt.to(device), upper), cholesky(a.to(device), upper))


def failing_at_each_minor(n):
    """Matrix k first fails at order k, by a negative pivot or for odd k a zero one. 0 is sound."""
    (a,) = positive_definite((n + 1,), n)
    for k in range(1, n + 1):
        a[k, k - 1, :] = a[k, :, k - 1] = 0
        a[k, k - 1, k - 1] = k % 2 - 1
    return a


@pytest.mark.parametrize("n", [1, 4, 32, 33])
def test_an_indefinite_matrix_gives_nan(n, device):
    factors = cholesky(failing_at_each_minor(n).to(device)).cpu()
    assert factors[0].isfinite().all()
    assert factors[1:].isnan().all()


@pytest.mark.parametrize("upper", [False, True])
def test_the_route(upper, device):
    for batch, n in [((), 1), ((2, 3), 4), ((3,), 32)]:
        function = partial(torch.linalg.cholesky_ex, upper=upper)
        check_route(function, *positive_definite(batch, n), device=device)


@pytest.mark.parametrize("n", [1, 4, 32])
def test_the_route_gives_torchs_info_and_leading_minors(n, device):
    a = failing_at_each_minor(n)
    a = torch.cat([a, torch.full((1, n, n), torch.nan)])
    factors, info = (x.cpu() for x in routed(lambda: torch.linalg.cholesky_ex(a.to(device))))
    assert info.tolist() == [*range(n + 1), 1]
    assert factors[:-1].isfinite().all()
    for k in range(1, n + 1):
        leading = torch.linalg.cholesky(a[k, : k - 1, : k - 1])
        torch.testing.assert_close(factors[k, : k - 1, : k - 1], leading)


@pytest.mark.parametrize("n", [1, 2, 5])
def test_the_route_fails_after_an_infinite_pivot_in_float32_as_torch_does(n, device):
    a = (2 + torch.full((n,), torch.inf).diag()).diag_embed()
    assert routed(lambda: torch.linalg.cholesky_ex(a.to(device))).info.tolist() == [
        *range(2, n + 1),
        0,
    ]
    assert not routed(lambda: torch.linalg.cholesky_ex(a.double())).info.any()


def test_the_route_raises_torchs_errors(device):
    calls = [partial(torch.linalg.cholesky_ex, check_errors=True), torch.linalg.cholesky]
    for call in calls[: 1 + (device == "cpu")]:  # torch_npu has a kernel for the second
        for a in failing_at_each_minor(3), failing_at_each_minor(3)[2]:
            with pytest.raises(torch.linalg.LinAlgError) as theirs:
                call(a)
            with omf.override(), pytest.raises(torch.linalg.LinAlgError) as ours:
                call(a.to(device))
            assert str(theirs.value) in str(ours.value)


@pytest.mark.npu
@pytest.mark.simulator
def test_the_route_never_waits():
    a = failing_at_each_minor(4).npu()
    with omf.override(), never_waiting():
        torch.linalg.cholesky_ex(a)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_gradient_at_any_scale(scale, device):
    (a,) = positive_definite((3,), 4)
    wide, ours = (a.double() * scale).requires_grad_(), (a * scale).to(device).requires_grad_()
    (exact,) = torch.autograd.grad(torch.linalg.cholesky(wide).sum(), wide)
    (found,) = torch.autograd.grad(cholesky(ours).sum(), ours)
    torch.testing.assert_close(found.cpu().double(), exact, rtol=0, atol=1e-5 * exact.abs().max())


@pytest.mark.slow
def test_opcheck():
    (a,) = positive_definite((2,), 3, torch.float64)
    ours = torch.ops.ops_multimodal_fusion
    torch.library.opcheck(ours.cholesky, (a.requires_grad_(), True))
    torch.library.opcheck(ours._cholesky_inverse_factor, (a,))


def test_the_kernel_refuses_what_it_does_not_cover(device):
    cholesky(torch.eye(2).to(device))  # loads it
    for a in torch.eye(33), torch.ones(2, 3), torch.eye(2).int():
        assert private_kernel("cholesky")(a.to(device), False) == []
