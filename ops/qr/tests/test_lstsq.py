"""The rival is LAPACK's gelsy through SciPy. torch gives it pivots from uninitialised memory."""

from functools import partial

import mpmath
import pytest
import scipy.linalg
import torch
from torch.autograd import gradcheck, gradgradcheck

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing.checks import assert_same, kernels_run
from ops_multimodal_fusion.testing.matrices import (
    MatrixCase,
    MatrixSuite,
    StructuredCase,
    StructuredSuite,
    check_route,
    never_waiting,
)
from ops_multimodal_fusion.testing.routes import assert_left_to_torch, routed
from ops_multimodal_fusion_qr import contract, lstsq

# In lanes, and then alone on one device or both.
SHAPES = [(1, 4), (4, 1), (28, 4), (5, 9), (16, 32), (32, 32), (129, 3), (300, 32)]


def gelsy(a, b, rcond=None):
    """Solutions and ranks."""
    rcond = torch.finfo(a.dtype).eps * max(a.shape[-2:]) if rcond is None else rcond
    solve = partial(scipy.linalg.lstsq, cond=rcond, lapack_driver="gelsy")
    found = [solve(*pair) for pair in zip(a.numpy(), b.numpy(), strict=True)]
    return torch.stack([torch.tensor(x[0]) for x in found]), torch.tensor([x[2] for x in found])


def of_ranks(ranks, m, n, dtype=torch.float32):
    """Whole numbers, so that each rank is exact."""
    left, right = (torch.randint(-2, 3, (len(ranks), side, min(m, n))) for side in (m, n))
    left, right = (
        x + 24 * torch.eye(*x.shape[1:])[torch.randperm(x.shape[1])] for x in (left, right)
    )
    return (left * (torch.arange(min(m, n)) < torch.tensor(ranks)[:, None, None]) @ right.mT).to(
        dtype
    )


def assert_close(x, exact, share):
    """Each problem by its own largest entry."""
    size = exact.abs().amax((-2, -1), keepdim=True)
    assert ((x.cpu() - exact).abs() <= share * size).all()


def exact_solution(a, b):
    values = mpmath.svd_r(a, compute_uv=False)
    if min(values) <= max(values) * 1e-5:  # where the rank may be cut
        raise ValueError
    return a.T * (a * a.T) ** -1 * b if a.rows < a.cols else (a.T * a) ** -1 * a.T * b


STRUCTURED = {
    "name": "lstsq",
    "ours": lstsq,
    "exact": exact_solution,
    "error": lambda a, b, x: contract.lstsq_error(a, b, x) / contract.bound(a),
}


class TestAsAnyMatrixFunction(MatrixSuite):
    @pytest.fixture
    def case(self):
        def draw(batch, n, dtype):
            a, b = (torch.randn(*batch, n, k, dtype=dtype) for k in (n, 2))
            return a / max(n, 1) ** 0.5 + 5 * torch.eye(n), b

        return MatrixCase(
            **STRUCTURED,
            torch=lambda a, b: torch.linalg.lstsq(a, b).solution,
            draw=draw,
            max_order=32,
            orders=(1, 3, 23),
            takes_any_shape=True,
        )

    # These compare with torch's results, which change from call to call.
    test_structured_matrices_at_every_scale = test_other_input_is_left_to_torch = None
    test_our_kernel_runs_up_to_its_limit = None  # the CPU takes more columns


class TestOnStructuredMatrices(StructuredSuite):
    @pytest.fixture
    def case(self):
        def arguments(a):
            noise = torch.randn(*a.shape[:-1], 1, dtype=a.dtype).clamp(-1, 1)
            return a, noise * a.abs().amax((-2, -1), keepdim=True)

        return StructuredCase(
            **STRUCTURED,
            torch=lambda a, b: gelsy(a, b)[0],
            arguments=arguments,
            shapes=((3, 3), (5, 3), (3, 5), (28, 4), (130, 4)),
        )


@pytest.mark.parametrize(("m", "n"), SHAPES)
def test_every_rank_has_the_shortest_solution(m, n, device):
    ranks = sorted({0, 1, min(m, n) // 2, min(m, n) - 1, min(m, n)})
    for dtype in (torch.float32, torch.float64)[: 1 + (device == "cpu")]:
        a, b = of_ranks(ranks, m, n, dtype), torch.randn(len(ranks), m, 3, dtype=dtype)
        found = routed(lambda a=a, b=b: torch.linalg.lstsq(a.to(device), b.to(device)))
        assert found.rank.tolist() == ranks
        exact = torch.linalg.pinv(a.double(), rtol=1e-10) @ b.double()
        assert_close(found.solution, exact, contract.bound(a))
        assert contract.lstsq_error(a, b, found.solution).max() <= contract.bound(a)
        assert_same(lstsq(a[-1].to(device), b[-1].to(device)), found.solution[-1])


@pytest.mark.parametrize("shape", [(70, 64), (3, 64), (40, 64)], ids=str)
def test_the_cpu_takes_64_columns(shape):
    ranks = [2, min(shape) - 1, min(shape)]
    a, b = of_ranks(ranks, *shape), torch.randn(3, shape[0], 2)
    found = routed(lambda: torch.linalg.lstsq(a, b))
    assert found.rank.tolist() == ranks
    assert_close(found.solution, torch.linalg.pinv(a.double(), rtol=1e-10) @ b.double(), 1e-4)
    assert kernels_run(lambda: lstsq(a, b))


@pytest.mark.parametrize("shape", [(12, 8), (6, 9), (130, 8)], ids=str)
@pytest.mark.parametrize("rcond", [0.3, 0.02])
def test_rcond_cuts_where_gelsy_does(shape, rcond, device):
    """Its estimates are neither the singular values nor R's diagonal."""
    count, (m, n) = 60 if device == "cpu" else 12, shape
    a = torch.randn(count, m, n) * 0.5 ** torch.arange(n) @ torch.randn(count, n, n)
    b = torch.randn(count, m, 1)
    (exact, ranks), lower, higher = (
        gelsy(a.double(), b.double(), rcond * x) for x in (1, 0.999, 1.001)
    )
    clear = lower[1] == higher[1]
    found = routed(lambda: torch.linalg.lstsq(a.to(device), b.to(device), rcond, driver="gelsy"))
    assert found.rank.cpu()[clear].tolist() == ranks[clear].tolist()
    assert_close(found.solution.cpu()[clear], exact[clear], 1e-3)
    assert_same(lstsq(a.to(device), b.to(device), rcond), found.solution)


@pytest.mark.parametrize("rows", [5, 130, 1025])
@pytest.mark.parametrize("rcond", [2, torch.inf, torch.nan])
def test_any_rcond_keeps_the_longest_column(rows, rcond, device):
    a, b = torch.eye(rows, 3) * torch.tensor([4.0, 2, 1]), torch.ones(rows, 1)
    exact, rank = gelsy(a[None], b[None], rcond)
    assert rank.tolist() == [1]
    assert_close(lstsq(a.to(device), b.to(device), rcond)[None], exact, 1e-6)
    assert not lstsq(0 * a.to(device), b.to(device), rcond).cpu().any()
    if rows <= 1024:
        found = routed(lambda: torch.linalg.lstsq(a.to(device), b.to(device), rcond))
        assert found.rank.item() == 1
        assert_close(found.solution[None], exact, 1e-6)


def test_rcond_keeps_the_range_of_float64():
    a = torch.tensor([1, 1e-100, 1e-200], dtype=torch.float64).diag()
    assert lstsq(a, a.diag(), 1e-150).tolist() == [1, 1, 0]


@pytest.mark.parametrize("rows", [9, 130])
def test_columns_in_mixed_units(rows, device):
    a, b = torch.randn(4, rows, 3), torch.randn(4, rows, 1)
    exact = torch.linalg.pinv(a.double()) @ b.double()
    for units, rcond in ([1e-2, 1e2 / rows, 1], None), ([1e-30, 1e30, 1], 0):
        units = torch.tensor(units)
        x = lstsq((a * units).to(device), b.to(device), rcond).cpu()
        assert_close(x * units[:, None], exact, 1e-5)


@pytest.mark.parametrize("light", [6, 130])
def test_constraints_by_heavy_weights_keep_the_light_equations(light, device):
    """Two equations at the end fix x₀ and x₁, and the rest fit x₂."""
    rest, values = torch.randn(9, light, 3), torch.randn(9, light, 1)
    heavy = torch.tensor([[3.0, 1, 0], [1, -2, 0]]).expand(9, 2, 3) * 2.0**30
    a = torch.cat([rest, heavy], 1).to(device)
    b = torch.cat([values, heavy.sum(-1, keepdim=True)], 1).to(device).requires_grad_()
    left, last = (values - rest[..., :2].sum(-1, keepdim=True)).double(), rest[..., 2:].double()
    inverse = last / last.square().sum(1, keepdim=True)
    x = lstsq(a, b, 0)
    assert_close(x, torch.cat([torch.ones(9, 2, 1), inverse.mT @ left], 1), 1e-5)
    assert_close(torch.autograd.grad(x[:, 2].sum(), b)[0][:, :light], inverse, 1e-5)


@pytest.mark.parametrize("shape", [(7, 4), (4, 7), (130, 4), (66, 65)], ids=str)
def test_any_scale(shape, device):
    a, b = of_ranks([3, min(shape)], *shape), torch.randint(-9, 10, (2, shape[0], 1)).float()
    exact = torch.linalg.pinv(a.double(), rtol=1e-10) @ b.double()
    for of_a, of_b in (-140, -140), (117, 124), (-100, 0), (0, -100), (0, 124), (100, 0):
        scaled = (
            (x.double() * 2.0**shift).float().to(device) for x, shift in [(a, of_a), (b, of_b)]
        )
        assert_close(lstsq(*scaled).cpu().double() * 2.0 ** (of_a - of_b), exact, 1e-4)


@pytest.mark.parametrize("shape", [(6, 3), (3, 6), (130, 3), (66, 65)], ids=str)
def test_what_is_not_finite_spoils_only_its_own(shape, device):
    a, b = torch.eye(*shape).repeat(5, 1, 1), torch.ones(5, shape[0], 2)
    a[0, -1, -1], a[1, -1, -1], b[2, -1, 1], b[3, -1, 1] = [torch.nan, torch.inf] * 2
    x = lstsq(a.to(device), b.to(device)).cpu()
    assert x[:2].isnan().all()
    assert x[2:4, :, 1].isnan().all()
    torch.testing.assert_close(x[2:, :, 0], a[2:].sum(-2))


@pytest.mark.parametrize(("m", "n", "k"), [(6, 3, 70), (3, 6, 600), (130, 3, 37), (1024, 16, 33)])
def test_many_right_sides(m, n, k, device):
    a, b = of_ranks([2, 3], m, n), torch.randn(2, m, k)
    found = routed(lambda: torch.linalg.lstsq(a.to(device), b.to(device)))
    assert found.rank.tolist() == [2, 3]
    assert_close(found.solution, torch.linalg.pinv(a.double(), rtol=1e-10) @ b.double(), 1e-4)
    assert_same(lstsq(a.to(device), b[..., -1].to(device)), found.solution.cpu()[..., -1])


def test_vectors_and_batches_that_broadcast(device):
    a, b = torch.randn(3, 1, 5, 2), torch.randn(4, 5, 1)
    exact = torch.linalg.pinv(a.double()) @ b.double()
    assert_close(lstsq(a.to(device), b.to(device)), exact, 1e-4)
    assert_close(lstsq(a.to(device), b[0, :, 0].to(device))[..., None], exact[:, :1], 1e-4)
    with pytest.raises(RuntimeError, match=r"^lstsq: takes a vector b with as many rows as a"):
        lstsq(a, torch.ones(2))


def test_empty_sides(device):
    for m, n, k in (0, 3, 2), (3, 0, 2), (3, 2, 0):
        a, b = (torch.ones(m, side, device=device, requires_grad=True) for side in (n, k))
        x = lstsq(a, b)
        assert_same(x, torch.zeros(n, k))
        for found, given in zip(torch.autograd.grad(x.sum(), (a, b)), (a, b), strict=True):
            assert_same(found, torch.zeros(given.shape))


@pytest.mark.parametrize(("m", "rank", "n"), [(4, 2, 2), (2, 2, 4), (4, 2, 3), (3, 1, 4)])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
def test_against_finite_differences_at_constant_rank(m, rank, n, dtype):
    shapes = (m, rank), (rank, n), (2, m, 1)
    inputs = [
        (torch.randn(x, dtype=dtype) + 3 * torch.eye(*x[-2:])).requires_grad_() for x in shapes
    ]

    def f(left, right, b):
        return lstsq(left @ right, b, 1e-10)

    assert gradcheck(f, inputs, check_forward_ad=True, check_batched_grad=True, fast_mode=True)
    assert gradgradcheck(
        f, inputs, check_fwd_over_rev=True, check_batched_grad=True, fast_mode=True
    )


def gradients(solve, a, b):
    a, b = a.requires_grad_(), b.requires_grad_()
    return [x.cpu().double() for x in torch.autograd.grad(solve(a, b).sum(), (a, b))]


@pytest.mark.parametrize("shape", [(6, 3), (3, 6), (130, 3)], ids=str)
@pytest.mark.parametrize("scale", [2.0**-100, 1, 2.0**100])
def test_the_gradient_at_any_scale_and_rank(shape, scale, device):
    a, b = of_ranks([0, 2, 3], *shape), torch.randn(3, shape[0], 2)
    exact = gradients(lambda a, b: torch.linalg.pinv(a, rtol=1e-10) @ b, a.double(), b.double())
    for found, wanted in zip(
        gradients(lstsq, (a * scale).to(device), (b * scale).to(device)), exact, strict=True
    ):
        assert_close(found * scale, wanted, 1e-4)


def test_the_gradient_in_mixed_units(device):
    a, b, units = torch.randn(4, 9, 3), torch.randn(4, 9, 1), torch.tensor([1e-2, 1e2, 1])

    def in_units(solve):
        return lambda a, b: solve(a * units.to(a.device), b) * units[:, None].to(a.device)

    exact = gradients(lambda a, b: torch.linalg.pinv(a) @ b, a.double(), b.double())
    for pair in zip(gradients(in_units(lstsq), a.to(device), b.to(device)), exact, strict=True):
        assert_close(*pair, 1e-4)


@pytest.mark.parametrize(
    ("of_a", "of_b"),
    [
        ((5, 3), (5,)),
        ((2, 5, 3), (2, 5)),
        ((2, 3, 5), (2, 3, 4)),
        ((1, 5, 3), (2, 5, 4)),
        ((2, 130, 3), (1, 130, 2)),
        ((1, 130, 3), (2, 130, 2)),
    ],
    ids=str,
)
def test_the_route(of_a, of_b, device):
    check_route(
        torch.linalg.lstsq,
        torch.randn(of_a) + 4 * torch.eye(*of_a[-2:]),
        torch.randn(of_b),
        device=device,
    )


def test_what_the_route_leaves_to_torch():
    a, b = torch.randn(2, 5, 3), torch.randn(2, 5, 1)
    for driver in "gels", "gelsd", "gelss", "other":
        assert_left_to_torch(partial(torch.linalg.lstsq, a, b, driver=driver))
    for pair in (a, b[0, :, 0]), (a[0], b), (a, b[0]), (a, b.double()), (a, b[:, :4]):
        assert_left_to_torch(partial(torch.linalg.lstsq, *pair))
    for other in torch.eye(65), torch.eye(1025, 1), torch.eye(2) * 1j, torch.eye(2).half():
        assert_left_to_torch(partial(torch.linalg.lstsq, other, other))


@pytest.mark.parametrize("with_out", [False, True])
def test_torch_decides_what_nan_gives(with_out):
    def outcome():
        outs = tuple(torch.empty(0, dtype=x) for x in (a.dtype, a.dtype, torch.int64, a.dtype))
        try:
            return (
                torch.linalg.lstsq(a, b, **{"out": outs} if with_out else {})
                .solution.isnan()
                .tolist()
            )
        except RuntimeError as error:
            return str(error)

    a, b = torch.eye(3), torch.tensor([[1, 1], [1, 1], [1, torch.nan]])
    with omf.override():
        found = outcome()
    assert found == outcome()


@pytest.mark.npu
@pytest.mark.simulator
def test_the_route_never_waits():
    for rows in 28, 130:
        a, b = torch.randn(3, rows, 4).npu(), torch.randn(3, rows).npu()
        with omf.override(), never_waiting():
            assert kernels_run(partial(torch.linalg.lstsq, a, b))


@pytest.mark.slow
def test_opcheck():
    a, b = (torch.randn(2, 4, k, dtype=torch.float64, requires_grad=True) for k in (3, 2))
    ours = torch.ops.ops_multimodal_fusion
    torch.library.opcheck(ours.lstsq, (a, b))
    torch.library.opcheck(ours._lstsq_inverse, (a, None))
