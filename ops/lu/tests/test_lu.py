"""Our own functions: the common suite, accuracy on hard matrices, and singular ones."""

from dataclasses import replace

import mpmath
import pytest
import torch

from ops_multimodal_fusion.testing import backward_error
from ops_multimodal_fusion.testing.checks import assert_same, private_kernel
from ops_multimodal_fusion.testing.matrices import (
    MatrixCase,
    MatrixSuite,
    hard_spectra,
    with_singular_values,
)
from ops_multimodal_fusion.testing.right_sides import RightSidesSuite, with_right_sides
from ops_multimodal_fusion_lu import contract, det, inv, slogdet, solve


def well_conditioned(batch, n, dtype=torch.float32):
    """Its large entries are off the diagonal, so that it needs pivoting."""
    noise = torch.randn(*batch, n, n, dtype=dtype) / (3 * max(n, 1) ** 0.5)
    return (noise + 1.25 * torch.eye(n).roll(1, 0),)


def system(batch, n, dtype):
    return *well_conditioned(batch, n, dtype), torch.randn(*batch, n, 2, dtype=dtype)


def exact_det(a):
    try:
        return mpmath.det(a)
    except TypeError:  # its way of finding no pivot
        return 0


def invertible(a):
    if exact_det(a) == 0:
        raise ZeroDivisionError
    return a


def info_of_det(a):
    return (torch.linalg.slogdet(a).sign == 0).int()


def solve_by_factors_of_a(a, b):
    """As our `solve` does. For a contiguous A, torch 2.10 and its route factor Aᵀ."""
    return torch.linalg.solve_ex(a.mT.contiguous().mT, b)


def case_of(ours, theirs, draw=well_conditioned, **fields):
    shared = {"max_order": 32, "must_succeed": contract.is_far_from_singular}
    return MatrixCase(name=ours.__name__, ours=ours, torch=theirs, draw=draw, **shared, **fields)


CASES = [
    case_of(det, torch.linalg.det, exact=lambda a: [exact_det(a)]),
    case_of(
        slogdet,
        torch.linalg.slogdet,
        answer=lambda _, logarithm: logarithm,
        exact=lambda a: [mpmath.log(abs(exact_det(invertible(a))))],
        info=info_of_det,
    ),
    case_of(
        inv,
        lambda a: torch.linalg.inv_ex(a).inverse,
        exact=lambda a: invertible(a) ** -1,
        error=lambda a, x: backward_error(a, x, torch.eye(a.shape[-1])) / contract.bound(a),
        info=lambda a: torch.linalg.inv_ex(a).info,
    ),
    case_of(
        solve,
        lambda a, b: torch.linalg.solve_ex(a, b).result,
        system,
        arguments=with_right_sides,
        exact=lambda a, b: invertible(a) ** -1 * b,
        error=lambda a, b, x: backward_error(a, x, b) / contract.bound(a),
        info=lambda a, b: solve_by_factors_of_a(a, b).info,
    ),
]


class TestAsAnyMatrixFunction(MatrixSuite):
    @pytest.fixture(params=CASES, ids=lambda case: case.name)
    def case(self, request):
        return request.param

    def test_torchs_function_is_routed(self, case, device):
        if case.name == "solve":
            case = replace(case, torch=lambda a, b: solve_by_factors_of_a(a, b).result)
        super().test_torchs_function_is_routed(case, device)


class TestSolve(RightSidesSuite):
    @pytest.fixture
    def case(self):
        return CASES[-1]


def types_on(device):
    return (torch.float32, torch.float64)[: 1 + (device == "cpu")]


def needing_every_pivot(n):
    """Between them, each step takes each row that it could."""
    (a,) = well_conditioned((), n, torch.float64)
    return torch.stack([a.roll(k, 0) for k in range(n)] + [a.flip(0).roll(k, 0) for k in range(n)])


def hard_matrices(n, dtype):
    """LAPACK's kinds, with entries of at most 1."""
    least = 10 * torch.finfo(dtype).eps
    spread = with_singular_values(hard_spectra(n, least))
    (plain,) = well_conditioned((), n, torch.float64)
    plain, grades = plain.roll(-1, 0), least ** torch.linspace(0, 1, n).double()
    shaped = [
        plain.triu(),
        plain.tril(),
        plain.diag().diag(),
        plain * grades,
        plain * grades[:, None],
    ]
    a = torch.cat([spread, torch.stack(shaped), needing_every_pivot(n)])
    return a / a.abs().amax((-2, -1), keepdim=True)


@pytest.mark.parametrize("n", range(1, 17))
def test_backward_error(n, device):
    for dtype in types_on(device):
        limits = torch.finfo(dtype)
        unit, x = hard_matrices(n, dtype), torch.randn(n, 3, dtype=torch.float64) / (8 * n)
        scales = torch.tensor([1, limits.max, limits.tiny], dtype=torch.float64).view(3, 1, 1, 1)
        # The simulator is slow at extreme scales, so there a large order takes a share of them.
        taken = torch.ones(3, len(unit), dtype=torch.bool)
        if device == "npu" and n > 8:
            taken[1:] = torch.arange(len(unit)) % 8 == n % 8
        a, b = ((y * scales).to(dtype)[taken] for y in (unit, unit @ x))
        assert backward_error(a, solve(a.to(device), b.to(device)), b).max() <= contract.bound(a)

        scales[1:] = torch.tensor(
            [limits.max * limits.eps, limits.tiny / limits.eps], dtype=torch.float64
        ).view(2, 1, 1, 1)
        a, identity = (unit * scales).to(dtype)[taken], torch.eye(n)
        inverse = inv(a.to(device))
        assert backward_error(a, inverse, identity).max() <= contract.bound(a)
        left = (identity - inverse.cpu().double() @ a.double()).abs().sum(-2).amax(-1)
        sizes = (t.cpu().double().abs().div(n).sum(-2).amax(-1) for t in (a, inverse))
        assert (left / (next(sizes) * next(sizes) * n * n)).max() <= contract.bound(a)


@pytest.mark.parametrize("n", [*range(1, 18), 23, 32])
def test_determinants_of_known_factors(n, device):
    """a = P L U in small dyadic numbers, on which elimination is exact."""
    lower = torch.randint(-1, 2, (2 * n, n, n)).tril(-1) / 2 + torch.eye(n)
    diagonal = torch.tensor([-2.0, -1, 0.5, 1, 2])[torch.randint(5, (2 * n, n))]
    a = lower @ (torch.randint(-3, 4, (2 * n, n, n)).triu(1) + diagonal.diag_embed())
    a = torch.stack([matrix.roll(k, 0) for k, matrix in enumerate(a)]).mT
    exact = diagonal.prod(-1) * (-1) ** (torch.arange(2 * n) * (n - 1))
    assert_same(det(a.to(device)), exact)
    sign, logarithm = slogdet(a.to(device))
    assert_same(sign, exact.sign())
    torch.testing.assert_close(logarithm.cpu(), exact.abs().log())


def scaled_lines(n, dtype):
    """Well-conditioned matrices, and powers of two for rows and columns that cancel in det."""
    top = 120 if dtype is torch.float32 else 1000
    ramp, zero = torch.linspace(-1, 1, n, dtype=torch.float64), torch.zeros(n)
    shuffled = ramp[torch.randperm(n)]
    pairs = [
        (ramp, zero),
        (-ramp, zero),
        (zero, ramp),
        (zero, shuffled),
        (ramp / 4, zero),
        (ramp.round(decimals=9).sign(), zero),
    ]
    rows, columns = (
        torch.stack(side).double().mul(top).round().exp2() for side in zip(*pairs, strict=True)
    )
    (a,) = well_conditioned((len(pairs),), n, torch.float64)
    return a.to(dtype).double(), rows.unsqueeze(-1), columns.unsqueeze(-2)


@pytest.mark.parametrize("n", [2, 3, 8, 16])
def test_rows_and_columns_of_any_size(n, device):
    for dtype in types_on(device):
        plain, rows, columns = scaled_lines(n, dtype)
        a, tolerance = (plain * rows * columns).to(dtype).to(device), 1e4 * torch.finfo(dtype).eps
        b = torch.randn(n, 1).double()
        found = [
            det(a),
            slogdet(a).logabsdet,
            inv(a).cpu() * columns.mT * rows.mT,
            solve(a, (b * rows).to(dtype).to(device)).cpu() * columns.mT,
        ]
        exact = [plain.det(), plain.slogdet().logabsdet, plain.inverse(), plain.inverse() @ b]
        found = [x.cpu().double() for x in found]
        torch.testing.assert_close(found, exact, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("n", [4, 32, 34])
def test_a_determinant_that_fits_is_found(n, device):
    halves = torch.tensor([2.0**100, 2.0**-100]).repeat_interleave(n // 2)
    a = torch.stack(
        [halves.diag(), halves.flip(0).diag(), torch.eye(n) * 3e38, torch.eye(n) * 1e-42]
    )
    assert det(a.to(device)).tolist() == pytest.approx([1, 1, torch.inf, 0])
    exact = a.double().diagonal(0, -2, -1).log().sum(-1).float()
    torch.testing.assert_close(slogdet(a.to(device)).logabsdet.cpu(), exact)


def test_elimination_may_double_entries_at_the_top_of_the_range(device):
    """Wilkinson's matrix, whose last column grows to 2^31."""
    growing = torch.eye(32) - torch.ones(32, 32).tril(-1)
    growing[:, -1] = 1
    a, last = (growing * 2.0**127).to(device), torch.eye(32)[-1]
    assert_same(solve(a, a[:, -1]), last)
    for matrix in a, a.mT:
        assert slogdet(matrix).logabsdet.item() == pytest.approx(
            float((32 * 127 + 31) * mpmath.log(2))
        )


def test_solutions_that_fit_are_found(device):
    large, small = 2.0**100, 2.0**-100
    systems = [
        ([[1, 0], [0, 1]], [large, small], [large, small]),
        ([[large, 0], [0, small]], [1, 1], [small, large]),
        ([[large, large], [small, 2 * small]], [0, 1], [-large, large]),
        ([[large, small], [large, 0]], [2, 1], [small, large]),
        ([[large, large], [0, small]], [0, small], [-1, 1]),
        ([[2.0**-140, 0], [0, 2.0**-140]], [2.0**-140, 2.0**-20], [1, 2.0**120]),
    ]
    a, b, x = (torch.tensor(part) for part in zip(*systems, strict=True))
    assert_same(solve(a.to(device), b.to(device)), x)


def singular_matrices(n):
    """With a zero column first, last or in the middle, a zero row, equal rows, and all zero."""
    (a,) = well_conditioned((6,), n)
    a[0, :, 0] = a[1, :, -1] = a[2, :, n // 2] = a[3, n // 2] = a[5] = 0
    a[4, 0] = a[4, -1] = torch.eye(n)[0] * 4
    return a


@pytest.mark.parametrize("n", [2, 5, 16, 33])
def test_singular_matrices(n, device):
    a = singular_matrices(n).to(device)
    assert det(a).tolist() == [0] * 6
    assert [x.tolist() for x in slogdet(a)] == [[0] * 6, [-torch.inf] * 6]
    for result in inv(a), solve(a, a.new_ones(n)), solve(a, a.new_zeros(n)):
        assert not result.cpu().flatten(1).isfinite().all(1).any()


@pytest.mark.parametrize("n", [17, 23, 32])
def test_hard_matrices_of_larger_orders(n):
    """On the CPU alone: the simulator takes seconds for each group of such matrices."""
    for test in test_backward_error, test_rows_and_columns_of_any_size, test_singular_matrices:
        test(n, "cpu")


@pytest.mark.parametrize(
    ("of_a", "of_b"),
    [
        ((3, 3), (3,)),
        ((4, 3, 3), (3,)),
        ((4, 3, 3), (4, 3)),
        ((3, 3, 3), (3, 3)),
        ((4, 3, 3), (3, 3)),
        ((3, 3), (4, 3, 2)),
        ((2, 1, 3, 3), (5, 3, 1)),
        ((3, 3), (3, 17)),
        ((2, 16, 16), (3, 1, 16, 50)),
        ((2, 3, 3), (3, 0)),
        ((2, 32, 32), (2, 32, 40)),
        ((3, 33, 33), (1, 33, 33)),
    ],
    ids=str,
)
def test_solve_broadcasts_and_takes_vectors_as_torch_does(of_a, of_b, device):
    (a,), b = well_conditioned(of_a[:-2], of_a[-1]), torch.randn(of_b)
    exact_inputs = [x.double().requires_grad_() for x in (a, b)]
    inputs = [x.to(device).requires_grad_() for x in (a, b)]
    x, exact = solve(*inputs), torch.linalg.solve(*exact_inputs)
    assert x.numel() == 0 or x.stride() == exact.stride()
    found = x, *torch.autograd.grad(x.square().sum(), inputs)
    expected = exact, *torch.autograd.grad(exact.square().sum(), exact_inputs)
    torch.testing.assert_close([t.cpu().double() for t in found], expected, rtol=1e-3, atol=1e-3)


def test_vmap_judges_vectors_by_the_shapes_that_the_function_sees():
    (a,), b = well_conditioned((3,), 3), torch.randn(3, 3)
    for dims, each in [
        ((0, None), lambda i: (a[i], b)),
        ((0, 0), lambda i: (a[i], b[i])),
        ((None, 1), lambda i: (a, b[:, i])),
    ]:
        assert_same(torch.vmap(solve, dims)(a, b), torch.stack([solve(*each(i)) for i in range(3)]))


@pytest.mark.parametrize(
    ("b", "message"),
    [
        (torch.ones(2, 4, 1), r"b of shape \(..., n, k\).* \(2, 3, 3\) and \(2, 4, 1\)"),
        (torch.ones(5, 3, 1), r"broadcast, got shapes \(2, 3, 3\) and \(5, 3, 1\)"),
        (torch.ones(4), r"got shapes \(2, 3, 3\) and \(4,\)"),
        (torch.ones(()), r"got shapes \(2, 3, 3\) and \(\)"),
        (torch.ones(3).double(), r"one type, got torch.float32 and torch.float64"),
    ],
)
def test_a_bad_right_hand_side(b, message):
    with pytest.raises(RuntimeError, match=f"^solve: takes .*{message}"):
        solve(torch.ones(2, 3, 3), b)


def test_the_kernel_refuses_what_it_does_not_cover(device):
    a = torch.eye(2).to(device)
    det(a)  # loads it
    for b in a.new_ones(3, 1), a.int():
        assert private_kernel("_solve_matrices")(a, b, False) == []
    assert len(private_kernel("_solve_matrices")(a, a, False)) == 1


@pytest.mark.slow
def test_opcheck():
    a, b = (x.requires_grad_() for x in system((2,), 3, torch.float64))
    ours = torch.ops.ops_multimodal_fusion
    for operator in ours.det, ours.slogdet, ours.inv, ours._cofactors:
        torch.library.opcheck(operator, (a,))
    torch.library.opcheck(ours.solve, (a, b))
