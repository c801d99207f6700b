"""Every accuracy test trusts this measure, so it gets errors of known size."""

import math
from dataclasses import replace

import mpmath as mp
import numpy as np
import pytest
import torch

from ops_multimodal_fusion.testing import Function, assert_within, bit_sweep, exact_error

IDENTITY = {
    "name": "identity",
    "torch": torch.clone,
    "exact": mp.mpf,
    "reference": lambda x: x,
    "bound": lambda x, device: 2,
    "draw": torch.rand,
    "draw_hard": torch.rand,
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_known_errors(dtype):
    info, inf, nan = torch.finfo(dtype), math.inf, math.nan
    cases = [
        (1.5, 1.5 + 3 * info.eps, 3),
        (0, 2 * info.tiny * info.eps, 2),
        (inf, inf, 0),
        (nan, nan, 0),
        (inf, info.max, inf),
        (inf, -inf, inf),
        (1, nan, inf),
        (nan, 1, inf),
    ]
    x, got, expected = torch.tensor(cases, dtype=dtype).T
    error = exact_error(Function(ours=torch.clone, **IDENTITY), x, got)
    assert error.tolist() == expected.tolist()


def test_a_broken_bound_fails():
    function = Function(ours=lambda x: x + 3 * 2**-23, **IDENTITY)
    with pytest.raises(AssertionError, match=r"3\.00 ULP off, and the bound is 2"):
        assert_within(function, torch.tensor([1.0]))


def test_a_sweep_of_a_half_type_has_every_value():
    assert len(bit_sweep(torch.float16, 1 << 18).view(torch.int16).unique()) == 1 << 16


def product(steps, **fields):
    """x y, that many representable values too high."""

    def ours(x, y):
        words = torch.int32 if x.dtype is torch.float32 else torch.int64
        return ((x * y).view(words) + steps).view(x.dtype)

    shared = {"exact": mp.fmul, "reference": np.multiply, "bound": lambda x, y, device: 2}
    return Function(**IDENTITY | shared | fields, ours=ours)


def test_a_bound_sees_every_input_broadcast():
    function = product(3, bound=lambda x, y, device: np.where(y > x, 2, 3))
    x = torch.tensor([[4.0], [8.0]])
    assert_within(function, (x, torch.tensor([1.0, 2.0])))
    with pytest.raises(AssertionError, match=r"identity\(4\.0, 5\.0\).* the bound is 2"):
        assert_within(function, (x, torch.tensor([1.0, 5.0])))


def test_float64_may_have_its_own_bound():
    function, x = product(3, float64_bound=lambda x, y, device: 3), torch.ones(1)
    assert_within(function, (x.double(), x.double()))
    with pytest.raises(AssertionError, match="the bound is 2"):
        assert_within(function, (x, x))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_a_logarithmic_bound_grows_with_the_exact_value(dtype):
    function = product(30, logarithmic=True)
    x = torch.tensor([1, 2**-20, 2**20], dtype=dtype), torch.ones(3, dtype=dtype)
    expected = [30, *[30 / (1 + 20 * math.log(2))] * 2]
    assert exact_error(function, x, function.ours(*x)) == pytest.approx(expected)
    with pytest.raises(AssertionError, match=r"\(0\.0, 1\.0\)"):
        assert_within(replace(function, ours=torch.add), (0 * x[1], x[1]))
