import math
from dataclasses import replace
from functools import cache, partial

import mpmath
import pytest
import torch
from torch.autograd import gradgradcheck

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing.checks import assert_same, kernels_run
from ops_multimodal_fusion.testing.matrices import (
    KINDS,
    MatrixCase,
    MatrixSuite,
    never_waiting,
)
from ops_multimodal_fusion.testing.routes import assert_left_to_torch, routed
from ops_multimodal_fusion_matrix_exp import contract, matrix_exp

OURS = torch.ops.ops_multimodal_fusion


def moderate(batch, n, dtype=torch.float32):
    return (torch.randn(*batch, n, n, dtype=dtype) / max(n, 1) ** 0.5,)


def torchs_unless_the_norm_overflows(a):
    """On Arm, torch then squares the matrix 2⁶³ times."""
    overflows = ~(a.abs().sum(-2).amax(-1) * 2).isfinite()[..., None, None]
    return torch.linalg.matrix_exp(a.masked_fill(overflows, 0)).masked_fill(overflows, math.nan)


class TestAsAnyMatrixFunction(MatrixSuite):
    @pytest.fixture
    def case(self, request):
        is_on_npu = request.node.get_closest_marker("npu")
        return MatrixCase(
            name="matrix_exp",
            ours=matrix_exp,
            torch=torch.linalg.matrix_exp,
            exact=mpmath.expm,
            must_succeed=lambda a: a.abs().amax((-2, -1)) * a.shape[-1] < 80,
            draw=moderate,
            max_order=16 if is_on_npu else 32,
            orders=(2, 4, 9),
            shapes=((3, 3),) if is_on_npu else ((2, 2), (4, 4), (7, 7)),
        )

    @pytest.mark.parametrize("kind", KINDS)
    def test_structured_matrices_at_every_scale(self, case, kind, device):
        guarded = replace(case, torch=torchs_unless_the_norm_overflows)
        super().test_structured_matrices_at_every_scale(guarded, kind, device)

    def test_our_kernel_runs_up_to_its_limit(self, case, device):
        def runs(n, dtype):
            (a,) = case.inputs(2, n, dtype, device)
            return bool(kernels_run(lambda: matrix_exp(a)))

        assert all(runs(case.max_order, t) for t in (torch.float32, torch.half, torch.float64))
        assert runs(16, torch.complex64)
        assert not runs(33, torch.float32)
        assert not runs(17, torch.complex64)


def types_of(device):
    return (torch.float32, torch.float64)[: 1 + (device == "cpu")]


def exactly(a, *directions):
    """A derivative is the corner of a larger exponential."""
    n, big = len(a), a
    for direction in directions:
        above = torch.block_diag(*[direction] * (len(big) // n))
        big = torch.cat([torch.cat([big, above], 1), torch.cat([big * 0, big], 1)])
    with mpmath.workdps(40):
        found = mpmath.expm(mpmath.matrix(big.tolist()))[:n, len(big) - n :]
    kind, dtype = (complex, torch.complex128) if a.is_complex() else (float, torch.float64)
    return torch.tensor([[*map(kind, row)] for row in found.tolist()], dtype=dtype)


def chain(rates):
    return rates - rates.sum(-1).diag_embed()


def turn(angle):
    return angle * torch.tensor([[0, -6, 3], [6, 0, -2], [-3, 2, 0]]).double() / 8


def mixed(a):
    """In a basis whose change rounds nothing."""
    basis = torch.tensor([[1, 1, 0], [1, 2, 1], [0, 1, 2]]).double()
    return basis @ a @ basis.inverse().round()


HARD = {
    "overscaled": [[1, 1e8, 0], [0, -1, 0], [0, 0, 1e-3]],
    "overscaled chain": [[-1, 1e9, 0], [0, 2, 1e9], [0, 0, -30]],
    "overscaled rotation": [[0, -2, 1e12], [2, 0, -1e11], [0, 0, 0]],
    "decays": [[-60, 1e6, 0], [0, -61, 0], [0, 0, -70]],
    "stiff decay chain": [[-1e15, 1e15, 0], [0, -1e-3, 1e-3], [0, 0, -2]],
    "masked": [[-1e30, 1, 1], [1, -1, 2], [1, -2, 0.25]],
    "stiff Markov chain": chain(torch.tensor([[0, 2**16, 0], [2**15, 0, 1], [0.25, 0, 0]])),
    "mixed Markov chain": chain(torch.tensor([[0, 3, 1], [2, 0, 5], [1, 1, 0]]) * 2.0**12),
    "rotation": turn(100),
    "large rotation": turn(2**16),
    "not normal": mixed(torch.tensor([[-1, 256, 0], [0, -2, 0], [0, 0, 1]]).double()),
    "nilpotent": mixed(torch.tensor([[0, 32, 0], [0, 0, 32], [0, 0, 0]]).double()),
    "grows": [[70, 1, 0], [2, 71, 1], [0, -3, 5]],
    "tiny": torch.tensor([[1, 2, 3], [4, 5, 6], [7, 8, 9]]) * 2.0**-100,
}
DIRECTIONS = torch.tensor(
    [[[2, 1, -1], [3, -2, 1], [-1, 4, 1]], [[1, 0, 2], [-3, 1, 1], [2, 2, 1]]]
)


@cache
def hard(order):
    a = torch.stack([torch.as_tensor(x, dtype=torch.float32) for x in HARD.values()])
    if order:  # whose derivatives overflow
        a = a[["overscaled" not in name for name in HARD]]
    return a, torch.stack([exactly(x, *DIRECTIONS[:order].float()) for x in a])


def ours(a, *directions):
    function = (matrix_exp, OURS._matrix_exp_first, OURS._matrix_exp_second)[len(directions)]
    return function(a, *(x.to(a.dtype).to(a.device) for x in directions)).cpu()


def errors_by_line(found, exact):
    """Over the lesser of the largest in an entry's row and in its column."""
    sizes = exact.abs().amax(-1, keepdim=True).minimum(exact.abs().amax(-2, keepdim=True))
    return ((found - exact).abs() / sizes.clamp(min=1e-37)).amax((-2, -1))


@pytest.mark.parametrize("order", [0, 1])
def test_hard_matrices_need_no_allowance_for_their_condition(order, device):
    a, exact = hard(order)
    for dtype in types_of(device):
        errors = errors_by_line(ours(a.to(dtype).to(device), *DIRECTIONS[:order]), exact)
        limit = 2**13 if dtype is torch.float64 else 2**10 if device == "npu" else 2**7
        assert errors.max() <= limit * torch.finfo(dtype).eps, errors / torch.finfo(dtype).eps


def test_second_derivatives_of_hard_matrices_are_right_or_nan(device):
    a, exact = hard(2)
    errors = errors_by_line(ours(a.to(device), *DIRECTIONS), exact)
    assert not (errors > 2.0**-8).any(), errors
    assert errors.isnan().sum() <= (0 if device == "cpu" else 5)


def test_past_the_limit_hard_matrices_are_right_too():
    a, exact = hard(0)
    found = matrix_exp(torch.nn.functional.pad(a, (0, 30, 0, 30)))[:, :3, :3]
    assert errors_by_line(found, exact).max() <= 2**7 * torch.finfo(a.dtype).eps


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 8, 11, 16])
def test_the_bound_on_normal_matrices(n, device):
    """Symmetric or skew ones, whose condition number is their norm, by LAPACK's eigenvectors."""
    x = torch.randn(6, n, n) * torch.tensor([1e-4, 0.05, 0.3, 1, 3, 20])[:, None, None] / n**0.5
    for a, factor in (x + x.mT, 1), (x - x.mT, 1j):
        values, vectors = torch.linalg.eigh(a.double() / factor)
        half, e = values[:, None] * factor / 2, torch.randn(6, n, n)
        gaps = half - half.mT
        table = (half + half.mT).exp() * (gaps.sinh() / gaps).where(gaps != 0, 1)
        inner = (2 * half[:, 0]).exp().diag_embed(), vectors.mH @ e.to(vectors) @ vectors * table
        for dtype in types_of(device):
            for order, middle in enumerate(inner):
                exact = torch.real(vectors @ middle @ vectors.mH)
                error = ours(a.to(dtype).to(device), *[e][:order]) - exact
                sizes = exact.norm(dim=(1, 2)) * values.abs().amax(-1).clamp(min=1)
                assert (error.norm(dim=(1, 2)) / sizes).max() <= contract.bound(a.to(dtype))


@pytest.mark.parametrize("order", [0, 1, 2])
def test_any_units(order, device):
    a = torch.tensor([[-1, 2, 0.5], [-3, 0.25, 1], [1, -1, 2]])
    exact = exactly(a, *DIRECTIONS[:order].float())
    for dtype in types_of(device):
        top = 120 if dtype is torch.float32 else 1000
        units = torch.tensor([[0, 0, 1], [1, 0.5, 0], [0, 1, 0.125], [0.25, 0, 0]]).double() * top
        units = (units[:, :, None] - units[:, None]).exp2()
        given = [(x * units).to(dtype).to(device) for x in (a, *DIRECTIONS[:order])]
        error = (ours(*given) / units - exact).abs().max() / exact.abs().max()
        assert error <= contract.bound(given[0])


@pytest.mark.parametrize("size", [2.0**-120, 2.0**120])
def test_a_direction_may_have_any_size(size, device):
    a = turn(3).float().to(device)
    assert_same(ours(a, DIRECTIONS[0] * size), ours(a, DIRECTIONS[0]) * size)
    assert_same(ours(a, DIRECTIONS[0] * size, DIRECTIONS[1] / size), ours(a, *DIRECTIONS))


@pytest.mark.parametrize("n", [2, 33])
def test_any_angle_or_rate_is_right_or_nan(n, device):
    for dtype in types_of(device):
        sizes = 1.375 * torch.arange(0, 126, 3).double().exp2()[:, None, None]
        turns, swaps = torch.tensor([[0, 1], [-1, 0]]), torch.tensor([[-1, 1], [1, -1]])
        a = torch.nn.functional.pad(torch.cat([sizes * turns, sizes * swaps]), (0, n - 2, 0, n - 2))
        exact = [sizes.cos() * torch.eye(2) + sizes.sin() * turns]
        exact += [torch.eye(2) - (-2 * sizes).expm1() * swaps / 2]
        errors = ours(a.to(dtype).to(device))[:, :2, :2] - torch.cat(exact)
        errors = errors.abs().amax((-2, -1)).view(2, -1)
        assert not (errors > 2.0**-7).any(), errors
        reach = 2.0**80 if (dtype, n) == (torch.float64, 2) else 2.0**30
        assert (errors[:, sizes.flatten() < reach] < 1e-4).all(), errors


def test_far_states_of_a_chain_keep_their_digits(device):
    a = torch.full((15,), 0.125).diag(1)
    exact = torch.tensor([0.125**k / float(mpmath.factorial(k)) for k in range(16)])
    torch.testing.assert_close(ours(a.to(device))[0], exact, rtol=1e-3, atol=0)


def test_hard_neighbours_change_no_bit(device):
    for order in range(3):
        for dtype in types_of(device):
            a = torch.cat([*moderate((5,), 3), hard(0)[0][:-2]]).to(dtype).to(device)
            alone = [ours(x, *DIRECTIONS[:order]) for x in a]
            assert_same(ours(a, *DIRECTIONS[:order]), torch.stack(alone))


@pytest.mark.parametrize("n", [11, 32])
def test_twofold_numbers_give_one_matrix_the_bits_of_a_batch(n):
    a = chain(torch.randint(9, (8, n, n)).double() * 2**30)
    found = matrix_exp(a)
    assert (found.sum(-1) - 1).abs().max() <= contract.bound(a)
    assert_same(matrix_exp(a[-1]), found[-1])


@pytest.mark.parametrize("order", [0, 1])
def test_complex_matrices(order):
    a = torch.tensor([[1j, 1e8, 0], [0, -1 + 2j, 0], [0, 1j, 300j]])
    directions = [(DIRECTIONS[0] + 1j * DIRECTIONS[1]).triu()][:order]
    assert errors_by_line(ours(a, *directions), exactly(a, *directions)) <= 2**7 * 2.0**-23


def test_third_derivatives():
    def slope(a):
        return torch.func.grad(lambda a: matrix_exp(a).square().sum())(a)

    (a,) = moderate((), 2, torch.float64)
    assert gradgradcheck(slope, a.requires_grad_(), check_fwd_over_rev=True, fast_mode=True)


def test_the_route(device):
    for batch, n in [((5,), 1), ((), 2), ((2, 3), 4), ((3,), 16)]:
        (a,) = moderate(batch, n)
        found = routed(partial(torch.matrix_exp, a.to(device).mT))
        assert found.stride() == torch.matrix_exp(a.mT).stride()
        torch.testing.assert_close(found.cpu(), torch.matrix_exp(a.mT))
    assert_left_to_torch(lambda: torch.linalg.matrix_exp(torch.eye(17)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_order_1_is_the_exponential_of_a_number(dtype):
    limits = torch.finfo(dtype)
    x = torch.linspace(-1.2, 1.2, 203, dtype=dtype) * math.log(limits.max)
    exact = x.new_tensor([float(mpmath.exp(y)) for y in x.tolist()])
    found, least = matrix_exp(a := x[:, None, None]), limits.tiny * limits.eps
    torch.testing.assert_close(found.flatten(), exact, rtol=2 * limits.eps, atol=least)
    assert_same(matrix_exp(a[1::2]), found[1::2])
    edges = torch.tensor([-math.inf, math.inf, math.nan], dtype=dtype)[:, None, None]
    assert matrix_exp(edges).isnan().all()
    assert_same(routed(partial(torch.matrix_exp, edges)), edges.exp())


def test_the_route_has_our_derivative(device):
    a, exact = hard(1)
    a = a.mT.to(device).requires_grad_()
    given = DIRECTIONS[0].float().expand_as(a).to(device)
    with omf.override():
        y = torch.linalg.matrix_exp(a)
    assert kernels_run(lambda: y.backward(given)) == ["_matrix_exp_first"]
    assert errors_by_line(a.grad.cpu(), exact).max() <= 2.0**-13


@pytest.mark.npu
@pytest.mark.simulator
def test_the_largest_order_never_waits():
    (a,) = moderate((2,), 16)
    given = a.npu().requires_grad_()

    def two_derivatives(x):
        (slope,) = torch.autograd.grad(x.matrix_exp().square().sum(), x, create_graph=True)
        return slope, *torch.autograd.grad(slope.square().sum(), x)

    with omf.override(), never_waiting():
        found = two_derivatives(given)
    for x, exact in zip(found, two_derivatives(a.double().requires_grad_()), strict=True):
        assert (x.cpu() - exact).abs().max() <= contract.bound(a) * exact.abs().max()
