"""Matrices in real units, and those that are singular on paper: direct and routed."""

# ruff: noqa: B023 (each lambda is called at once)
import pytest
import torch
from torch import linalg

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import backward_error
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.matrices import KINDS, SINGULAR_KINDS, with_singular_values
from ops_multimodal_fusion.testing.routes import routed
from ops_multimodal_fusion_lu import contract, det, inv, slogdet, solve


@pytest.fixture
def types(device):
    return (torch.float32, torch.float64)[: 1 + (device == "cpu")]


def gradient(function, a):
    a = a.detach().requires_grad_()
    return torch.autograd.grad(function(a).sum(), a)[0]


def test_a_negligible_entry_is_no_pivot_at_any_scale(types, device):
    for dtype in types:
        top = 120 if dtype is torch.float32 else 1000
        scales = torch.arange(-top + 30, top, dtype=torch.float64).exp2().view(-1, 1, 1)
        noise = torch.randn(len(scales), 3, 3, dtype=torch.float64) * torch.finfo(dtype).eps
        for plain in [
            torch.tensor([[3, 0], [1e-8, 1]]).double(),
            torch.tensor([[2, 0], [1e-8, 0.5]]).double(),
            torch.tensor([3, 1, 0.5]).diag() + noise,
        ]:
            a = (plain * scales * 0.93132257).to(dtype)  # 1e9 and 1e-9 are among the scales
            b, on_device = a.sum(-1), a.to(device)
            exact = linalg.inv(a.double() / scales)
            for x in (
                solve(on_device, b.to(device)),
                routed(lambda: linalg.solve(on_device, b.to(device))),
            ):
                torch.testing.assert_close(x.cpu(), torch.ones_like(b))
            for inverse in [
                inv(on_device),
                routed(lambda: linalg.inv_ex(on_device).inverse),
                gradient(lambda a: slogdet(a).logabsdet, on_device).mT,
                routed(lambda: gradient(lambda a: linalg.slogdet(a).logabsdet, on_device).mT),
            ]:
                torch.testing.assert_close((inverse.cpu() * scales).to(dtype), exact.to(dtype))


def test_the_gradient_of_det_in_pascals(device):
    a = torch.tensor([[3e9, 0], [10, 1e9]]).to(device)
    for found in gradient(det, a), routed(lambda: gradient(linalg.det, a)):
        torch.testing.assert_close(found.cpu(), torch.tensor([[1e9, -10], [0, 3e9]]))


@pytest.mark.parametrize("left", [True, False])
def test_info_and_the_solution_agree(left, device):
    points = torch.randn(300, 3, 2) * 1e5
    for a in torch.tensor([[[3 * 2.0**32, 6 * 2.0**32], [1, 2]]]), points @ points.mT:
        n = a.shape[-1]
        for b in torch.ones(len(a), n, n), torch.ones(2, len(a), n, n):  # which broadcasts a
            given = a.to(device), b.to(device)
            x, info = (y.cpu() for y in routed(lambda: linalg.solve_ex(*given, left=left)))
            assert (x.isfinite().all((-2, -1)) == (info == 0)).all()
            assert n == 3 or info.tolist() == [2]


@pytest.mark.parametrize(
    "rows", [[[1, 2], [3, 6]], [[1, 3], [2, 6]], [[1, 2, 3], [4, 5, 6], [7, 8, 9]]]
)
def test_small_singular_matrices(rows, types, device):
    for dtype in types:
        a = torch.tensor(rows, dtype=dtype).to(device)
        assert [x.item() for x in (det(a), *slogdet(a))] == [0, 0, -torch.inf]
        assert inv(a).isnan().all()
        with omf.override(), pytest.raises(linalg.LinAlgError, match="singular"):
            linalg.inv(a)


def on_simulator(n):
    """How many doubtful matrices to try there, where each one of order 16 is slow."""
    return 40 if n < 16 else 8


@pytest.mark.parametrize("kind", SINGULAR_KINDS)
@pytest.mark.parametrize("n", [2, 3, 4, 8, 16])
def test_what_is_singular_on_paper_is_flagged(kind, n, types, device):
    for dtype in types:
        a = KINDS[kind]((2000 // n if device == "cpu" else on_simulator(n), n, n)).to(dtype)
        for function in [
            lambda a: linalg.inv_ex(a).info != 0,
            lambda a: linalg.lu_factor_ex(a).info != 0,
            lambda a: linalg.det(a) == 0,
        ]:
            flagged = routed(lambda: function(a.to(device))).cpu()
            assert (flagged | ~function(a)).all()
            assert flagged.float().mean() >= (0.95 if kind == "singular integer" else 1)


@pytest.mark.parametrize("n", [2, 3, 8, 16])
def test_what_is_only_ill_conditioned_is_not(n, types, device):
    count = 40 if device == "cpu" else on_simulator(n)
    for dtype in types:
        values = torch.ones(count, n, dtype=torch.float64)
        values[:, -1] = 100 * torch.finfo(dtype).eps
        rows, columns = torch.randint(-25, 26, (2, count, n, 1)).double().exp2()
        plain = with_singular_values(values)
        a = torch.cat([plain, plain * rows, plain * rows * columns.mT]).to(dtype).to(device)
        assert not routed(lambda: linalg.inv_ex(a).info).any()
        assert not routed(lambda: linalg.lu_factor_ex(a).info).any()


def test_both_hold_at_the_largest_order():
    """On the CPU alone: the simulator takes seconds for each group of such matrices."""
    types = [torch.float32, torch.float64]
    for kind in SINGULAR_KINDS:
        test_what_is_singular_on_paper_is_flagged(kind, 32, types, "cpu")
    test_what_is_only_ill_conditioned_is_not(32, types, "cpu")


def test_a_determinant_of_one_unit_in_the_last_place_is_kept(types, device):
    for dtype in types:
        eps = torch.finfo(dtype).eps
        a = torch.tensor([[1, 1], [1, 1 + eps]], dtype=dtype).to(device)
        assert det(a).item() == eps


def test_small_rows_are_not_lost_in_a_large_one(device):
    """LAPACK's pivots make this matrix look singular. Scaled, its condition is 2."""
    a = torch.tensor([[2, 2.0**40, 2.0**40], [1, 1, 0], [1, 0, 1]]).to(device)
    b = torch.tensor([[5 * 2.0**40], [3], [4]]).to(device)
    for x in [
        solve(a, b),
        routed(lambda: linalg.solve(a, b)),
        routed(lambda: linalg.lu_solve(*linalg.lu_factor(a), b)),
    ]:
        torch.testing.assert_close(x.cpu(), torch.tensor([[1.0], [2], [3]]))


def test_lu_factor_keeps_lapacks_pivots_for_rows_in_mixed_units(device):
    a = (torch.randn(50, 4, 4) * torch.tensor([[1e-18], [1], [1e18], [1e9]])).contiguous()
    found = routed(lambda: linalg.lu_factor_ex(a.to(device)))
    assert_same(found.pivots, linalg.lu_factor_ex(a).pivots)


def test_entries_that_double_at_every_step_keep_the_bound(device):
    a = torch.eye(32) - torch.ones(32, 32).tril(-1)
    a[:, -1] = 1
    b = torch.randn(32, 8)
    assert backward_error(a, solve(a.to(device), b.to(device)), b) <= contract.bound(a)


def test_three_rows_that_share_two_columns_are_singular_in_any_units(device):
    a = torch.zeros(4, 4)
    a[0] = torch.tensor([4.664036084428558e-12, 3.17319125791457e-27, 7.4797348e-35, 1.669234e-39])
    a[1:, 0] = torch.tensor([2.2768981295952882e-19, 1.2602134113866883e-19, 8.920777955577376e-34])
    a[1:3, 1] = torch.tensor([6.978017936829005e-40, 5.852803295945463e-41])
    assert solve((a * 2.0**40).to(device), torch.ones(4).to(device)).isnan().all()


def test_an_entry_of_the_inverse_that_only_its_units_make_large(device):
    a = torch.tensor([[1.36e-23, 0, 4.34e-19], [0, 2.12e-22, 0], [6.86e-23, 2, 1.27e-8]])
    (p, _, q), _, (r, _, s) = a.tolist()
    assert inv(a.to(device))[0, 2].item() == pytest.approx(-q / (p * s - q * r), rel=1e-3)
