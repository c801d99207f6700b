import itertools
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
    never_waiting,
    with_singular_values,
)
from ops_multimodal_fusion.testing.routes import assert_left_to_torch, routed
from ops_multimodal_fusion_eigh import contract, eigh, eigvalsh


def well_separated(batch, n, dtype=torch.float32):
    q = torch.linalg.qr(torch.randn(*batch, n, n, dtype=dtype)).Q
    a = q * (torch.arange(n) - n / 3 + 0.2 * torch.rand(*batch, 1, n)) @ q.mH
    return ((a + a.mH) / 2,)


def without_phases(values, vectors):
    return values, (vectors * vectors[..., :1, :].conj()) ** 3


def exact_values(a):
    return sorted(mpmath.eigsy(a, eigvals_only=True))


def worst_error(a, *results):
    return torch.stack([*contract.errors(a, *results).values()]).amax(0) / contract.bound(a)


class TestAsAnyMatrixFunction(MatrixSuite):
    @pytest.fixture(params=["eigh", "eigvalsh"])
    def case(self, request):
        shared = {"name": request.param, "draw": well_separated, "max_order": 32, "hermitian": True}
        shared |= {"orders": (1, 2, 3, 6), "form": "symmetric", "least_on_npu": 1e-18}
        shared |= {"exact": exact_values, "shapes": [(n, n) for n in (2, 3, 4, 7, 16, 32)]}
        if request.param == "eigh":
            return MatrixCase(
                ours=eigh,
                torch=torch.linalg.eigh,
                invariant=without_phases,
                error=worst_error,
                **shared,
            )
        ours, theirs = (partial(f, UPLO="U") for f in (eigvalsh, torch.linalg.eigvalsh))
        # Their plain sum is linear, which would leave no second derivative to compare.
        return MatrixCase(ours=ours, torch=theirs, invariant=lambda w: (w * w,), **shared)


def tridiagonal(diagonal, beside):
    return torch.diag(diagonal) + torch.diag(beside, 1) + torch.diag(beside, -1)


def hard_matrices(n, dtype):
    """LAPACK's kinds: spread, clustered, rank-deficient, graded, split, and at the range's ends."""
    limits, index = torch.finfo(dtype), torch.arange(n).double()
    ramp, first, ones = index / max(n - 1, 1), (index == 0).double(), torch.ones(n).double()
    sizes = [ramp, limits.eps**ramp, limits.eps**first, limits.eps ** (1 - first), first, index % 2]
    sizes = torch.stack([*sizes, ones, 1 + ramp * 8 * limits.eps])
    spectra = with_singular_values(torch.cat([sizes, sizes * torch.randn(n).sign()]), True)
    plain = torch.randn(n, n).double()
    plain = plain + plain.T
    plain /= plain.abs().max()
    roots = limits.tiny ** (ramp / 2)
    sides = roots, roots.flip(0), roots[torch.randperm(n)], roots**0.2, roots.flip(0) ** 0.2
    others = [
        plain,
        plain * 0,
        ones.outer(ones),
        1 + plain / 100,
        plain * (1 - torch.eye(n)),
        tridiagonal((index - n // 2).abs(), ones[1:]),  # Wilkinson's, with close pairs
        tridiagonal(ones * 0, ones[1:]),
        tridiagonal(ones * 0, roots[1:]),
        tridiagonal(ones, (index[1:] % 3 > 0) + limits.eps * ramp[1:]),
        *(plain * side * side[:, None] for side in sides),
        plain * (limits.max / n),
        spectra[9] * (limits.max / 2),
        plain * limits.tiny,
        spectra[1] * n * limits.tiny,
    ]
    return torch.cat([spectra, torch.stack(others)]).to(dtype)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 8, 9, 15, 16, 17, 31, 32])
def test_hard_matrices(n, device):
    for dtype in (torch.float32, torch.float64)[: 1 + (device == "cpu")]:
        a = hard_matrices(n, dtype)
        a = a.tril() + a.tril(-1).mT
        values, vectors = eigh(a.to(device))
        found = contract.errors(a, values, vectors)
        assert all(error.max() <= contract.bound(a) for error in found.values()), found
        assert (values.cpu().diff() >= 0).all()
        assert_same(eigvalsh(a.to(device)), values)
        for part in [slice(1, 3), *range(len(a) if device == "cpu" else 0)]:
            for alone, among in zip(eigh(a[part].to(device)), (values, vectors), strict=True):
                assert_same(alone, among.cpu()[part])


def check_relative_bound(a, device):
    """By inertia: a - x I has as many negative pivots as a has eigenvalues below x."""

    def count_below(matrix, x):
        rows = [
            [mpmath.mpf(v) - x * (i == j) for j, v in enumerate(row)]
            for i, row in enumerate(matrix)
        ]
        count = 0
        while rows:
            first, *rest = rows
            count += first[0] < 0
            rows = [
                [v - row[0] / first[0] * w for v, w in zip(row[1:], first[1:], strict=True)]
                for row in rest
            ]
        return count

    values, bound = eigvalsh(a.to(device)), mpmath.mpf(contract.relative_bound(a))
    assert_same(eigh(a.to(device), "U").eigenvalues, values)
    assert_same(routed(lambda: torch.linalg.eigvalsh(a.to(device))), values)
    n = a.shape[-1]
    with mpmath.workprec(200):
        for matrix, found in zip(a.tolist(), values.tolist(), strict=True):
            for k in range(n) if n < 10 else (0, n // 2):
                low, high = (count_below(matrix, found[k] * (1 + s * bound)) for s in (-1, 1))
                assert low <= k < high, (matrix, found)


def in_units(roots, dtype):
    """D C D for each row of `roots`, with C of condition 10."""
    values = 0.1 ** torch.rand(roots.shape, dtype=torch.float64)
    values[:, 0], values[:, -1] = 1, 0.1
    a = with_singular_values(values, symmetric=True) * roots[:, None] * roots[:, :, None]
    return (a.tril() + a.tril(-1).mT).to(dtype)


def test_a_covariance_in_mixed_units_in_every_order(device):
    roots = torch.tensor([*itertools.permutations([1, 10, 100, 1e4])], dtype=torch.float64)
    check_relative_bound(in_units(roots, torch.float32), device)


@pytest.mark.parametrize("n", [2, 3, 4, 9, 32])
def test_every_eigenvalue_keeps_its_digits_in_any_units(n, device):
    for dtype in (torch.float32, torch.float64)[: 1 + (device == "cpu")]:
        widest = 29 if device == "npu" else 124 if dtype is torch.float32 else 1020
        spreads = torch.tensor([2, 3, 3.5, 4, 12, 24, 26, widest] if n < 10 else [3.4, 24, widest])
        spreads = spreads.repeat(3 if n < 10 else 1)[:, None].double()
        order = torch.rand(len(spreads), n).argsort(-1) / (n - 1) - 0.5
        check_relative_bound(in_units((order * spreads).exp2(), dtype), device)


def test_a_small_line_beside_large_ones_with_no_diagonal(device):
    """Turning it first would bury it. Its value is 1e-9 - 2e-10, to a part in 1e9."""
    a = torch.tensor([[1e-9, 1e-5, 1e-5], [1e-5, 0, 1], [1e-5, 1, 0]])
    for matrix in a, torch.block_diag(a, torch.eye(2)):
        assert eigvalsh(matrix.to(device))[1].item() == pytest.approx(8e-10, rel=1e-5, abs=0)


def test_a_small_value_that_is_left_by_cancellation(device):
    a = torch.tensor([[1.0, -48, 544], [-48, 2048, -23552], [544, -23552, 0]])
    expected = torch.linalg.eigvalsh(a.double()).float()
    torch.testing.assert_close(eigvalsh(a.to(device)).cpu(), expected, rtol=1e-4, atol=0)


# fmt: off
INDEFINITE = {
    "a line's unit hides behind a larger column": [
        0, 7.52316384526264e-37, 0, 1.602492077365857e-37, 1.6155871338926322e-27,
        3.9398722071058485e-31, 8.077935669463161e-28, 0, 2.361448186431299e-26, 2.0**-57,
    ],
    "a diagonal entry far below its line": [
        85884.90625, 8.662428485995725e16, 4.5573168228142993e27, 3.7615134599806976e17,
        8.950087910245113e31, 3.0848256853172062e32, 4.6718259619513867e20, 5.8403124138627e31,
        1.0920826014186707e34, 6.546772017499189e35,
    ],
}
# fmt: on


@pytest.mark.parametrize("name", INDEFINITE)
def test_graded_indefinite_matrices_keep_their_small_values(name):
    a = torch.zeros(4, 4)
    a[tuple(torch.tril_indices(4, 4))] = torch.tensor(INDEFINITE[name])
    with mpmath.workprec(600):
        exact = mpmath.eigsy(mpmath.matrix((a + a.tril(-1).T).tolist()), eigvals_only=True)
    assert eigvalsh(a).tolist() == pytest.approx(sorted(map(float, exact)), rel=1e-5, abs=0)


def test_graded_matrices_and_their_neighbours_leave_each_other_alone(device):
    for n in (3, 5):
        roots = torch.ones(20, n, dtype=torch.float64)
        roots[::3, 1] = 1e-12
        a = in_units(roots, torch.float32).to(device)
        for part in slice(0, None, 3), slice(1, None, 3):
            for alone, among in zip(eigh(a[part]), eigh(a), strict=True):
                assert_same(alone, among.cpu()[part])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("n", [9, 12, 21, 32])
def test_large_graded_matrices_of_every_sign_alone_and_together(n, dtype):
    """On the CPU the definite ones go by Cholesky, and a few of those are solved in turn."""
    a = in_units(10 ** (-6 * torch.rand(21, n, dtype=torch.float64)), dtype)
    a[1] = -a[1]
    a[2, 3, :] = a[2, :, 3] = 0
    a[3, 0, 0] *= -1
    a[4, 1, :] = a[4, 0, :]
    a[4, :, 1] = a[4, :, 0]
    a[5] = in_units(torch.ones(1, n, dtype=torch.float64), dtype)
    together = eigh(a)
    assert worst_error(a, *together).max() <= 1
    assert_same(together.eigenvalues[1], -eigvalsh(-a[1]).flip(0))
    assert together.eigenvalues[2, 0] == 0
    assert together.eigenvectors[2, 3, 0] == 1
    for part in [*range(7), slice(0, 2), slice(2, 4), slice(3, 7), slice(10, 21)]:
        for alone, among in zip(eigh(a[part]), together, strict=True):
            assert_same(alone, among[part])
        assert_same(eigvalsh(a[part]), together.eigenvalues[part])


def users_matrices(n):
    """A Hessian, a KKT system, a singular covariance, a weakly joined graph, and pairs of ±s.

    The last is a Hessian with flat directions.
    """
    x, k = torch.randn(n, n, dtype=torch.float64), n // 3
    kkt = x @ x.T
    kkt[-k:, -k:] = 0
    weights = (x + x.T).abs().fill_diagonal_(0)
    weights[2] *= 1e-5
    weights[:, 2] *= 1e-5
    pairs = x + x.T
    pairs[::2, ::2] = pairs[1::2, 1::2] = 0
    laplacian = weights.sum(0).diag() - weights
    tall = x[:, :-k]
    flat = tall * (-1) ** torch.arange(n - k) @ tall.T
    return torch.stack([x + x.T, kkt, tall @ tall.T, laplacian, pairs, flat])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("n", [6, 12, 32])
def test_indefinite_and_singular_matrices_in_mixed_units(n, dtype):
    """The spreads take in each of the CPU's ways. Rounding moves a singular one's small values."""
    spreads = torch.tensor([2.0, 5, 8, 14]).double()[:, None, None]
    roots = 10 ** (spreads * (torch.rand(4, 6, n).argsort(-1) / (n - 1) - 0.5))
    a = (users_matrices(n) * roots[..., None] * roots[..., None, :]).flatten(0, 1)
    a = (a.tril() + a.tril(-1).mT).to(dtype)
    values, vectors = eigh(a)
    assert worst_error(a, values, vectors).max() <= 1
    assert_same(eigvalsh(a), values)
    for part in [*range(len(a)), slice(3, 6)]:
        for alone, among in zip(eigh(a[part]), (values, vectors), strict=True):
            assert_same(alone, among[part])
    for i in range(len(a) if n < 32 else 0):
        with mpmath.workprec(300):
            exact = torch.tensor([*map(float, exact_values(mpmath.matrix(a[i].tolist())))])
        is_singular = i % 6 in (2, 3, 5)
        judged = exact.abs() >= is_singular * 2**16 * torch.finfo(dtype).eps * exact[-1]
        torch.testing.assert_close(values[i, judged].float(), exact[judged], rtol=1e-3, atol=0)


def test_a_repeated_feature_leaves_the_small_values_in_their_places():
    x = torch.randint(-4, 5, (8, 24)).float()
    x[0] = x[4]
    x *= torch.tensor([30.0, 20, 10, 0, -10, -21, -22, -23]).exp2()[:, None]
    a = x @ x.T
    with mpmath.workprec(600):
        exact = [*map(float, exact_values(mpmath.matrix(a.tolist())))]
    assert eigvalsh(a)[1:].tolist() == pytest.approx(exact[1:], rel=1e-5, abs=0)


def test_a_diagonal_matrix_is_solved_exactly_at_every_order(device):
    for n in range(1, 33):
        entries = torch.randn(8, n) * 10 ** (74 * torch.rand(8, n) - 37)
        entries[0], entries[1, ::2] = 1, torch.finfo().max
        values, vectors = (x.cpu() for x in eigh(entries.diag_embed().to(device)))
        assert_same(values, entries.sort().values)
        assert_same(vectors[0], torch.eye(n))
        assert_same(vectors.sum(-1), torch.ones(8, n))
        assert torch.equal(vectors * values[:, None] @ vectors.mT, entries.diag_embed())


@pytest.mark.parametrize("n", [3, 6])
def test_subnormal_entries(n, device):
    a = torch.ones(n, n) * 2.0**-140
    values, vectors = (x.cpu() for x in eigh(a.to(device)))
    assert values.tolist() == [0] * (n - 1) + [n * 2.0**-140]
    torch.testing.assert_close(vectors[:, -1].abs(), torch.full((n,), n**-0.5))


def test_only_a_value_that_does_not_fit_overflows(device):
    values, vectors = (x.cpu() for x in eigh(torch.full((2, 2), 3e38).to(device)))
    assert values[0].abs() < 1e32
    assert values[1] == torch.inf
    torch.testing.assert_close(vectors.abs(), torch.full((2, 2), 0.5**0.5))


@pytest.mark.parametrize(("n", "dtype"), [(3, None), (6, None), (33, None), (3, torch.complex64)])
@pytest.mark.parametrize("triangle", "LUu")
def test_only_the_named_triangle_is_read(n, dtype, triangle, device):
    (a,) = well_separated((3,), n, dtype)
    a[1, 1, 1] = torch.inf
    unread = torch.full((n, n), torch.nan).triu(1)
    spoilt = a + (unread if triangle == "L" else unread.T)
    for found, clean in zip(*(eigh(x.to(device), triangle) for x in (spoilt, a)), strict=True):
        assert_same(found, clean)
        assert found.cpu()[1].isnan().all()
        assert found.cpu()[::2].isfinite().all()


@pytest.mark.parametrize("function", [eigh, eigvalsh])
def test_a_bad_triangle(function):
    with pytest.raises(RuntimeError, match=f"^{function.__name__}: takes UPLO .* got 'lower'"):
        function(torch.eye(2), "lower")
    assert_left_to_torch(lambda: getattr(torch.linalg, function.__name__)(torch.eye(2), "X"))


@pytest.mark.parametrize("triangle", "LU")
def test_the_route(triangle, device):
    a = torch.randn(2, 3, 5, 5)  # not symmetric, so the triangle matters
    check_route(partial(torch.linalg.eigvalsh, UPLO=triangle), a, device=device)
    a, outs = a.to(device), (torch.empty(0, device=device), torch.empty(0, device=device))
    routed(lambda: torch.linalg.eigh(a, triangle, out=outs))
    for out, ours in zip(outs, eigh(a, triangle), strict=True):
        assert_same(out, ours)
    assert routed(lambda: torch.ops.aten._linalg_eigh(a, triangle, False))[1].shape == (0,)


@pytest.mark.parametrize("function", [torch.linalg.eigh, torch.linalg.eigvalsh])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_the_cpu_route_treats_a_matrix_that_is_not_finite_as_torch_does(function, value):
    def outcome():
        try:
            return repr(function(a))
        except torch.linalg.LinAlgError as error:
            return str(error)

    for n in (2, 5):
        (a,) = well_separated((3,), n)
        a[2, 1, 0] = value
        theirs = outcome()
        with omf.override():
            assert outcome() == theirs


@pytest.mark.npu
@pytest.mark.simulator
def test_the_npu_route_gives_nan_and_never_waits():
    (a,) = well_separated((3,), 4)
    a[1, 2, 0] = torch.nan
    a = a.npu()
    with omf.override(), never_waiting():
        results = *torch.linalg.eigh(a), torch.linalg.eigvalsh(a)
    for result in results:
        assert result.cpu().flatten(1).isnan().float().mean(1).tolist() == [0, 1, 0]


@pytest.mark.slow
def test_opcheck():
    (a,) = well_separated((2,), 3, torch.float64)
    ours = torch.ops.ops_multimodal_fusion
    for operator in ours.eigh, ours.eigvalsh:
        torch.library.opcheck(operator, (a.requires_grad_(), "U"))


def test_the_kernel_refuses_what_it_does_not_cover(device):
    eigh(torch.eye(2).to(device))  # loads it
    for a in torch.eye(33), torch.ones(2, 3):
        assert private_kernel("eigh")(a.to(device), False) == []
