"""Singular values far below the largest, and what torch builds on them."""

import mpmath as mp
import pytest
import torch

from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.routes import routed
from ops_multimodal_fusion_svd import contract, svd, svdvals

# Powers of ten of the largest and the least scale.
RANGES = {
    "cpu": {
        torch.float32: [(0, -4), (0, -12), (36, -36)],
        torch.float64: [(0, -9), (0, -30), (300, 180), (-180, -300), (305, -305)],
        torch.complex128: [(0, -30), (305, -305)],
    },
    "npu": {torch.float32: [(0, -6), (0, -17.5), (30, 12.5), (-15, -32.5)]},
}


def exact_svd(a):
    """mpmath's, with digits to spare at the least singular value."""
    if a.shape[0] < a.shape[1]:  # mpmath is far slower on a wide matrix
        v, s, uh = exact_svd(a.mH.resolve_conj())
        return uh.mH, s, v.mH
    wide = torch.promote_types(a.dtype, torch.float64)
    sizes = a[a != 0].abs().log10()
    with mp.workdps(40 + int(sizes.max() - sizes.min())):
        u, s, vh = mp.svd(mp.matrix(a.tolist()), compute_uv=True)
    number = complex if a.is_complex() else float
    u, vh = (torch.tensor([[*map(number, row)] for row in x.tolist()], dtype=wide) for x in (u, vh))
    return u, torch.tensor([*map(float, s)], dtype=torch.float64), vh


def scaled(m, n, lines, powers, dtype):
    """A matrix of condition about 2, with its rows or columns scaled in no order."""
    wide = torch.promote_types(dtype, torch.float64)
    rank = min(m, n)
    left, right = (torch.linalg.qr(torch.randn(side, rank, dtype=wide)).Q for side in (m, n))
    count = m if lines == "rows" else n
    scales = torch.logspace(*powers, count, dtype=torch.float64)[torch.randperm(count)]
    a = left * torch.linspace(1, 2, rank) @ right.mH
    return (a * (scales[:, None] if lines == "rows" else scales)).to(dtype)


def assert_relatively_accurate(a, found):
    bound = contract.relative_bound(a)
    exact_u, exact_s, exact_vh = exact_svd(a)
    u, s, vh = (
        x.cpu().to(e.dtype) for x, e in zip(found, (exact_u, exact_s, exact_vh), strict=True)
    )
    assert ((s - exact_s).abs() <= bound * exact_s).all()
    # One phase must serve both vectors of a pair. Each is as well defined as its value is apart.
    phase = (u.conj() * exact_u).sum(0).sgn()
    gaps = (exact_s - exact_s[:, None]).abs() / torch.maximum(exact_s, exact_s[:, None])
    allowed = bound / (gaps + torch.eye(len(s))).amin(0)
    assert ((u * phase - exact_u).abs() <= allowed).all()
    assert ((vh.mH * phase - exact_vh.mH).abs() <= allowed).all()


@pytest.mark.parametrize(
    ("m", "n", "lines"),
    [
        *[(n, n, lines) for n in (2, 3, 4, 8) for lines in ("rows", "columns")],
        (7, 3, "columns"),
        (3, 7, "rows"),
        (101, 4, "columns"),
        (4, 101, "rows"),
        (3, 241, "rows"),
    ],
)
def test_scaled_rows_or_columns(m, n, lines, device):
    for dtype, ranges in RANGES[device].items():
        if dtype.is_complex and max(m, n) > 8:
            continue
        batch = torch.stack([scaled(m, n, lines, powers, dtype) for powers in ranges * 2])
        factors = svd(batch.to(device), full_matrices=False)
        assert_same(svdvals(batch.to(device)), factors.S)
        for i, a in enumerate(batch):
            assert_relatively_accurate(a, [factor[i] for factor in factors])


@pytest.mark.parametrize("lines", ["rows", "columns"])
def test_the_largest_order(lines, device):
    a = scaled(32, 32, lines, (0, -17.5), torch.float32)
    assert_relatively_accurate(a, svd(a.to(device)))


@pytest.mark.parametrize("lines", ["rows", "columns"])
@pytest.mark.parametrize("powers", [(0, -30), (0, -124), (0, -130)], ids=str)
def test_float64_on_both_sides_of_what_its_own_range_holds(lines, powers):
    a = scaled(11, 11, lines, powers, torch.float64)
    assert_relatively_accurate(a, svd(a))


@pytest.mark.parametrize("shape", [(5, 3), (12, 6), (32, 4), (200, 3), (241, 3)], ids=str)
@pytest.mark.parametrize("least", [-3, -8, -17])
def test_tall_with_scaled_rows_is_no_worse_than_torch(shape, least, device):
    m, n = shape
    a = torch.stack([scaled(m, n, "rows", (0, least), torch.float32) for _ in range(40)])
    by_falling_rows = a.take_along_dim(a.abs().amax(-1, True).argsort(-2, descending=True), -2)
    exact = torch.linalg.svdvals(by_falling_rows.double())

    def error(s):
        return ((s.cpu() - exact).abs() / exact).max()

    for matrices in (a, by_falling_rows):
        allowed = max(contract.relative_bound(a), error(torch.linalg.svdvals(matrices)))
        assert error(svdvals(matrices.to(device))) <= allowed


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex128], ids=str)
def test_a_graded_matrix_of_low_rank(dtype):
    a = torch.tensor([[0, 3e-20, 0, 4e-20], [0, 0, 0, 0], [-2e10, 0, 0, 0]], dtype=dtype)
    u, s, vh = svd(a)
    torch.testing.assert_close(s, s.new_tensor([2e10, 5e-20, 0]), rtol=3e-7, atol=0)
    assert max(contract.errors(a, u, s, vh).values()) <= contract.bound(a)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([1e15, 1e-15], torch.float32), ([1, 1e-170], torch.float64), ([3e38, 2e-38], torch.float32)],
)
def test_a_diagonal_is_kept(values, dtype):
    expected = torch.tensor(values, dtype=dtype)
    assert_same(routed(lambda: torch.linalg.svdvals(expected.diag())), expected)


def test_pinv_and_cond(device):
    a = torch.tensor([1, -1e-11]).diag()
    u, s, vh = (x.cpu() for x in routed(lambda: torch.linalg.svd(a.to(device))))
    expected = torch.tensor([1, -1e11]).diag()
    torch.testing.assert_close(vh.mT / s @ u.mT, expected, rtol=1e-6, atol=0)
    b = torch.tensor([[1, 1e-11], [1, 2e-11]])
    s = routed(lambda: torch.linalg.svdvals(b.to(device))).cpu()
    assert s[0] / s[1] == pytest.approx(2e11, rel=1e-6)
    if device == "cpu":
        found = routed(lambda: torch.linalg.pinv(a, rtol=0))
        torch.testing.assert_close(found, expected, rtol=1e-6, atol=0)
        assert routed(lambda: torch.linalg.cond(b)) == pytest.approx(2e11, rel=1e-6)


@pytest.mark.parametrize("translation", [1, 10, 1000])
def test_the_inverse_of_a_pose_is_a_left_inverse_as_torchs_is(translation, device):
    pose = torch.tensor([0.5, 0.5, 2, 1]).diag()
    pose[:3, 3] = translation * torch.tensor([1.0, 2.0, 3.0])

    def residual(inverse):
        return (inverse @ pose - torch.eye(4)).abs().max()

    allowed = max(residual(torch.pinverse(pose)), 20 * translation * torch.finfo().eps)
    if device == "cpu":
        assert residual(routed(lambda: torch.pinverse(pose))) <= allowed
    u, s, vh = (x.cpu() for x in svd(pose.to(device)))
    assert residual(vh.mT / s @ u.mT) <= allowed
