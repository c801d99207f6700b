"""betaincinv, stdtr and stdtrit."""

import math
from dataclasses import replace

import mpmath as mp
import numpy as np
import pytest
import torch

from ops_multimodal_fusion.testing import assert_within, gradient
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.derivatives import DerivativeSuite, backward
from ops_multimodal_fusion.testing.suite import ElementwiseSuite
from ops_multimodal_fusion_betainc import betaincinv, contract, stdtr, stdtrit

INF, NAN = math.inf, math.nan
SINGLE, DOUBLE = torch.float32, torch.float64
each_width = pytest.mark.parametrize("dtype", [SINGLE, DOUBLE], ids=str)


def each(functions):
    return pytest.mark.parametrize("function", functions, ids=lambda function: function.name)


@each(contract.RELATIVES)
class TestValues(ElementwiseSuite):
    pass


@each(contract.RELATIVES)
class TestDerivatives(DerivativeSuite):
    pass


@each(contract.RELATIVES_DERIVATIVES)
class TestSlopes:
    test_edges = ElementwiseSuite.test_edges
    test_neighbours_change_nothing = ElementwiseSuite.test_neighbours_change_nothing

    @pytest.mark.parametrize(("dtype", "count"), [(SINGLE, 8000), (DOUBLE, 40)], ids=str)
    def test_drawn(self, function, dtype, count, device):
        if dtype is DOUBLE and device != "cpu":
            pytest.skip("float64 runs on the CPU")
        assert_within(function, function.inputs(count // 4, dtype, device))
        assert_within(function, function.inputs(count, dtype, device, hard=True))


@pytest.mark.parametrize(("n", "t"), [(0.01, 3), (1, -0.2), (7.5, -40), (300, 1.5)])
def test_the_exact_values_are_integrals_of_the_density(n, t):
    with mp.workdps(25):
        n, t = mp.mpf(n), mp.mpf(t)
        area = mp.quad(lambda s: (1 + s * s / n) ** (-(n + 1) / 2), [0, t / 16, t])
        p = 0.5 + area / mp.sqrt(n) / mp.beta(n / 2, 0.5)
        assert abs(contract.STUDENT.exact(n, t) / p - 1) < 1e-14
        assert abs(contract.STUDENT_INVERSE.exact(n, p) / t - 1) < 1e-14


@pytest.mark.parametrize(
    ("f", "dtype", "point", "expected", "within"),
    [
        (betaincinv, DOUBLE, (0.05, 40, 0.001), 1.478678452177321e-62, 3e-74),
        (betaincinv, SINGLE, (5000, 2, 0.5), 0.99966442048237, 7.6e-6),
        (gradient(stdtr, 1), SINGLE, (4, 0), 0.375, 5.7e-6),
        (stdtr, SINGLE, (2.5, -1e6), 7.193397190814239e-16, 4.9e-20),
        (stdtrit, SINGLE, (3, 0.5 + 2**-12), 0.0006642332307383402, 4.2e-8),
        (stdtrit, DOUBLE, (1.5, 1e-30), -5.219469427344636e19, 3.4e7),
    ],
    ids=["unequal", "one large", "slope at 0", "heavy tail", "beside the median", "far quantile"],
)
def test_hard_cases(f, dtype, point, expected, within, device):
    got = f(*(torch.tensor([v], dtype=dtype).to(device) for v in point))
    assert abs(got.item() - expected) <= within


def assert_rows(f, rows, dtype, device):
    """Each row has the inputs, then the value and each slope."""
    columns = torch.tensor(rows, dtype=dtype).to(device).T
    inputs, expected = columns[: len(columns) // 2], columns[len(columns) // 2 :]
    for got, wanted in zip([f(*inputs), *gradient(f)(*inputs)], expected, strict=True):
        torch.testing.assert_close(got.cpu(), wanted.cpu(), equal_nan=True)


@each_width
def test_limits(dtype, device):
    peak = (2 * math.pi) ** -0.5
    rows = [[3, -INF, 0, 0, 0], [3, INF, 1, 0, 0], [INF, 0, 0.5, 0, peak], [4, 0, 0.5, 0, 0.375]]
    assert_rows(stdtr, [*rows, [0, 1, *[NAN] * 3], [1, NAN, *[NAN] * 3]], dtype, device)
    rows = [[3, 0, -INF, 0, INF], [3, 1, INF, 0, INF], [INF, 0.5, 0, 0, 1 / peak]]
    assert_rows(stdtrit, [*rows, [0, 0.5, *[NAN] * 3], [1, 1.5, *[NAN] * 3]], dtype, device)
    rows = [[2, 3, 0, 0, 0, 0, INF], [1, 4, 0, 0, 0, 0, 0.25], [2, 0.5, 1, 1, 0, 0, 0]]
    rows += [[0, 2, 0.9, 0, 0, 0, 0], [INF, 2, 0.1, 1, 0, 0, 0], [0, 0, 0.5, *[NAN] * 4]]
    assert_rows(betaincinv, rows, dtype, device)


@each_width
def test_the_median_is_exact(dtype, device):
    n = torch.tensor([1e-30, 0.1, 1, 3, 7.3, 1e3, 1e30, INF], dtype=dtype).to(device)
    assert_same(stdtr(n, 0 * n.clamp(max=1)), torch.full_like(n, 0.5))
    assert_same(stdtrit(n, 0.5), torch.zeros_like(n))


@each([contract.INVERSE, *contract.RELATIVES_DERIVATIVES[:3]])
@pytest.mark.parametrize(("dtype", "reach"), [(SINGLE, 28), (DOUBLE, 58)], ids=str)
def test_shapes_beyond_the_promised_ones_are_right_and_then_nan(function, dtype, reach, device):
    if dtype is DOUBLE and device != "cpu":
        pytest.skip("float64 runs on the CPU")
    least, most = 2.0**-reach, 2.0**reach
    rows = [(3, most, 0.1), (most, most / 3, 0.9), (least, least, 0.5), (most, least, least / 4)]
    inputs = torch.tensor(rows, dtype=dtype).to(device).T
    bound = replace(function, bound=lambda *at: function.bound(*np.ones((3, 1)), at[-1]))
    assert_within(bound, tuple(inputs), exact=True)
    beyond = torch.tensor([(1, 2 * most, 0.5), (least / 2, 1, 0.5)], dtype=dtype).to(device).T
    assert function.ours(*beyond).cpu().isnan().all()


@each_width
def test_the_iteration_converges(dtype, device):
    """A lane that does not is NaN."""
    count, reach = (1 << 18 if device == "cpu" else 1 << 13), (28 if dtype is SINGLE else 58)
    a, b = 2 ** (reach * (2 * torch.rand(2, count, dtype=dtype) - 1) ** 3)
    p = contract.STUDENT_INVERSE.inputs(count, dtype, hard=True)[1]
    x = betaincinv(a.to(device), b.to(device), p.to(device)).cpu()
    assert 0 <= x.min() <= x.max() <= 1


@each(contract.RELATIVES)
def test_a_second_derivative_raises(function):
    with pytest.raises(NotImplementedError, match=f"{function.name}: has no derivative in"):
        backward(backward(function.ours, 1), 1)(*function.inputs(1))
