from functools import partial, reduce

import mpmath
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

from ops_multimodal_fusion.testing.checks import assert_same, kernels_run
from ops_multimodal_fusion.testing.matrices import MatrixCase, MatrixSuite, check_route
from ops_multimodal_fusion.testing.routes import assert_left_to_torch, routed
from ops_multimodal_fusion_qr import contract, qr

MODES = ["reduced", "complete", "r"]
# In lanes, and then alone on one device or both.
SHAPES = [(1, 5), (5, 1), (7, 4), (4, 7), (64, 8), (17, 32), (31, 32), (129, 3), (300, 32)]


def lengths_of_columns(q, r):
    """Householder's method, in LAPACK too, errs by a share of each column, and not of each row."""
    return reduce(torch.hypot, r.double().abs().unbind(-2))


def exact_lengths(a):
    return [mpmath.norm(a[:, j]) for j in range(a.cols)]


class TestAsAnyMatrixFunction(MatrixSuite):
    @pytest.fixture
    def case(self):
        return MatrixCase(
            name="qr",
            ours=qr,
            torch=torch.linalg.qr,
            draw=lambda batch, n, dtype: (
                torch.randn(*batch, n, n, dtype=dtype) / max(n, 1) ** 0.5 + 5 * torch.eye(n),
            ),
            max_order=32,
            orders=(1, 3, 25),
            takes_any_shape=True,
            shapes=((2, 2), (4, 3), (16, 8), (9, 12), (130, 4)),
            answer=lengths_of_columns,
            exact=exact_lengths,
            error=lambda a, q, r: contract.qr_error(a, q, r) / contract.bound(a),
        )

    # The CPU takes more columns, which test_the_limits covers.
    test_our_kernel_runs_up_to_its_limit = test_other_input_is_left_to_torch = None


@pytest.mark.parametrize(("m", "n"), SHAPES)
@pytest.mark.parametrize("mode", MODES)
def test_every_mode_is_lapacks(m, n, mode, device):
    a = torch.randn(2, m, n)
    found = qr(a.to(device), mode)
    for ours, exact in zip(found, torch.linalg.qr(a.double(), mode), strict=True):
        torch.testing.assert_close(ours.cpu().double(), exact, rtol=0, atol=1e-3)
    if mode != "r":
        assert contract.qr_error(a, *found).max() <= contract.bound(a)
    assert_same(found.R, found.R.cpu().triu())
    for other in (
        routed(lambda: torch.linalg.qr(a.to(device), mode)),
        qr(a.to(device).mT.contiguous().mT, mode),
    ):
        assert_same(other.Q, found.Q)
        assert_same(other.R, found.R)


@pytest.mark.parametrize("rows", [3, 130])
def test_lapacks_signs_at_zeros_and_tiny_entries(rows, device):
    """A column is reflected unless it is zero below the diagonal, and a zero counts as positive."""
    tops = [[2, 0], [-2, 0], [0, 0], [0, 3], [2, 1e-30], [-2, 1e-30], [1e30, 1e-5], [1e-35, 1e-36]]
    a = torch.zeros(len(tops), rows, 2)
    a[:, :2, 0], a[:, :, 1] = torch.tensor(tops), torch.arange(1, rows + 1)
    q, r = qr(a.to(device))
    assert r.cpu()[:, 0, 0].sign().tolist() == [1, -1, 0, -1, -1, 1, -1, -1]
    for ours, exact in zip((q, r), torch.linalg.qr(a.double()), strict=True):
        torch.testing.assert_close(ours.cpu().double(), exact, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("rows", [2, 130])
def test_an_exchange_of_rows_leaves_no_rounding_in_the_small_one(rows):
    a = torch.zeros(100, rows, 2)
    a[:, 0, 1], a[:, 1] = 1e-20, torch.rand(100, 2) + 0.5
    assert (qr(a).R[:, 1, 1].abs() <= 1e-20).all()


@pytest.mark.parametrize("shape", [(6, 4), (130, 4)], ids=str)
def test_a_columns_unit_changes_only_that_column_of_r(shape, device):
    a, units = torch.randn(3, *shape), 2.0 ** torch.tensor([-110.0, 120, 0, -60])
    (q, r), (scaled_q, scaled_r) = qr(a.to(device)), qr((a * units).to(device))
    torch.testing.assert_close([scaled_q.cpu(), scaled_r.cpu() / units], [q.cpu(), r.cpu()])


@pytest.mark.parametrize("shape", [(6, 4), (130, 4)], ids=str)
def test_nan_spares_the_columns_before_it(shape, device):
    a = torch.randn(shape).triu()
    clean = qr(a.to(device)).R.cpu()
    a[-1, 2] = torch.nan
    r = qr(a.to(device)).R.cpu()
    assert_same(r[:, :2], clean[:, :2])
    assert r[2, 2:].isnan().all()


@pytest.mark.parametrize(
    ("m", "n", "is_ours"),
    [
        (1024, 16, True),
        (1025, 4, False),
        (512, 32, True),
        (513, 32, False),
        (70, 64, True),
        (9, 65, False),
    ],
)
def test_the_limits(m, n, is_ours, device):
    a = torch.randn(m, n)
    assert contract.qr_error(a, *qr(a.to(device))) <= contract.bound(a)
    for dtype in torch.float32, torch.float64, torch.bfloat16:
        assert bool(kernels_run(partial(qr, a.to(dtype).to(device)))) == is_ours
    if not is_ours:
        assert_left_to_torch(partial(torch.linalg.qr, a))


def test_other_input_is_left_to_torch():
    for a in (
        torch.eye(2) * 1j,
        torch.eye(2).half(),
        torch.ones(3),
        torch.ones(0, 2, 2),
        torch.ones(513, 3),
    ):
        assert_left_to_torch(partial(torch.linalg.qr, a))


@pytest.mark.parametrize("shape", [(4, 2), (2, 4)], ids=str)
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
@pytest.mark.parametrize("mode", ["reduced", "r"])
def test_against_finite_differences(shape, dtype, mode):
    a = torch.randn(shape, dtype=dtype, requires_grad=True)

    def f(a):
        return qr(a, mode)[mode == "r" :]

    assert gradcheck(f, a, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(f, a, check_fwd_over_rev=True, check_batched_grad=True, fast_mode=True)


@pytest.mark.parametrize("shape", [(6, 3), (3, 6), (130, 3)], ids=str)
@pytest.mark.parametrize("units", [[1e-30] * 3, [1e30] * 3, [1e-15, 1e15, 1]], ids=str)
def test_the_gradient_in_any_units(shape, units, device):
    units = torch.tensor(units).repeat(shape[1] // 3)
    a = (torch.randn(shape) + 4 * torch.eye(*shape)) * units

    def gradient(factor, x):
        q, r = factor(x.requires_grad_())
        return torch.autograd.grad(q[1].sum() + (r / units.to(x.device)).sum(), x)[0].cpu() * units

    exact = gradient(torch.linalg.qr, a.double())
    torch.testing.assert_close(gradient(qr, a.to(device)).double(), exact, rtol=0, atol=1e-4)


def test_a_complete_tall_q_has_no_derivative():
    a = torch.randn(4, 2, requires_grad=True)
    with pytest.raises(RuntimeError, match=r"^qr: mode 'complete' .* got 4 rows and 2 columns"):
        qr(a, "complete").Q.sum().backward()


def test_mode_r_under_vmap():
    a = torch.randn(3, 5, 2)
    assert_same(torch.vmap(lambda x: qr(x, "r").R)(a), qr(a).R)


@pytest.mark.parametrize("mode", MODES)
def test_empty_sides(mode, device):
    for shape in (2, 3, 0), (2, 0, 3):
        for pair in zip(
            qr(torch.ones(shape).to(device), mode),
            torch.linalg.qr(torch.ones(shape), mode),
            strict=True,
        ):
            assert_same(*pair)


@pytest.mark.parametrize("mode", MODES)
def test_the_route(mode, device):
    for shape in (5, 3), (2, 1, 3, 5):
        check_route(partial(torch.linalg.qr, mode=mode), torch.randn(shape), device=device)


def test_an_unknown_mode():
    assert_left_to_torch(lambda: torch.linalg.qr(torch.eye(2), "raw"))
    with pytest.raises(RuntimeError, match=r"^qr: takes mode 'reduced', .* got 'raw'"):
        qr(torch.eye(2), "raw")


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["reduced", "r"])
def test_opcheck(mode):
    a = torch.randn(2, 4, 3, dtype=torch.float64, requires_grad=True)
    torch.library.opcheck(torch.ops.ops_multimodal_fusion.qr, (a, mode))
