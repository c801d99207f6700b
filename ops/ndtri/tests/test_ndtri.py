import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ops_multimodal_fusion.testing import assert_within
from ops_multimodal_fusion.testing.checks import FLOATS, assert_same
from ops_multimodal_fusion.testing.suite import ElementwiseSuite, check_boundaries
from ops_multimodal_fusion_ndtri import contract, ndtri


@pytest.fixture(params=[contract.VALUE, contract.DERIVATIVE], ids=lambda function: function.name)
def function(request):
    return request.param


class TestNdtri(ElementwiseSuite):
    @pytest.fixture(params=contract.FUNCTIONS, ids=lambda function: function.name)
    def function(self, request):
        return request.param


@pytest.mark.parametrize(
    ("dtype", "p"),
    [
        pytest.param(torch.float16, 0.0010004043579101562, id="half"),
        pytest.param(torch.float32, 1.401298464324817e-45, id="subnormal"),
        pytest.param(torch.float32, 0.4999999701976776, id="next to one half"),
        pytest.param(torch.float32, 0.0, id="endpoint"),
    ],
)
def test_hard_values(dtype, p, device):
    assert_within(contract.VALUE, torch.tensor([p], dtype=dtype).to(device), exact=True)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_ends_and_outside(dtype, device):
    p = torch.tensor([0, -0.0, 1, 0.5, -1e-7, 1.01, math.inf], dtype=dtype)
    expected = [-math.inf, -math.inf, math.inf, 0, math.nan, math.nan, math.nan]
    assert_same(ndtri(p.to(device)), torch.tensor(expected, dtype=dtype))


def test_the_extremes_of_torch_rand(function, device):
    steps = torch.arange(1 << 14) * 2.0**-24
    assert_within(function, torch.cat([steps, 1 - steps]).to(device))


def test_either_side_of_a_tiles_tail(function, device):
    p = 2.0**-27 * (1 + torch.arange(-2048, 2048) * 2.0**-23)
    assert_within(function, p.to(device))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_either_side_of_each_seam_between_pieces(dtype):
    seams = torch.tensor([m * 2.0**-e for m in (1.25, 1.75) for e in range(2, 18)], dtype=dtype)
    p = torch.cat([seams, seams.nextafter(seams * 0), 1 - seams])
    assert_within(contract.VALUE, p, exact=True)


def test_a_far_tail_changes_no_neighbour(function, device):
    p = torch.cat([torch.tensor([0, -0.0, 1]), torch.logspace(-8, 0, 200)])
    beside = torch.cat([p, torch.tensor([1e-30])])
    assert_same(function.ours(beside.to(device))[:-1], function.ours(p.to(device)))


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_any_float64_probability(values):
    assert_within(contract.VALUE, torch.tensor(values, dtype=torch.float64))


@pytest.mark.npu
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_tile_boundaries(dtype):
    check_boundaries(contract.VALUE, dtype)
