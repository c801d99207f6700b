"""Every accuracy test trusts this measure, so it gets errors of known size."""

import math

import mpmath as mp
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
