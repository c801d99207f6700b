import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ops_multimodal_fusion.testing import assert_within
from ops_multimodal_fusion.testing.suite import ElementwiseSuite, check_boundaries
from ops_multimodal_fusion_logndtr import contract


@pytest.fixture(params=contract.FUNCTIONS, ids=lambda function: function.name)
def function(request):
    return request.param


class TestLogndtr(ElementwiseSuite):
    pass


@pytest.mark.parametrize(
    ("dtype", "x"),
    [
        pytest.param(torch.float64, 5.9, id="upper tail"),
        pytest.param(torch.float32, 12.699999809265137, id="far upper tail"),
        pytest.param(torch.float16, -10.0, id="half"),
        pytest.param(torch.float32, -2.5e19, id="the square overflows but its half fits"),
        pytest.param(torch.float64, 38.2, id="subnormal result"),
    ],
)
def test_hard_values(dtype, x, device):
    assert_within(contract.VALUE, torch.tensor([x], dtype=dtype).to(device), exact=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_either_side_of_each_seam_between_pieces(dtype):
    seams = torch.arange(-15.5, 16, dtype=dtype)
    x = torch.cat([seams, seams.nextafter(seams - 1), seams.nextafter(seams + 1)])
    assert_within(contract.VALUE, x, exact=True)


@given(st.lists(st.floats() | st.floats(-40, 40), min_size=1, max_size=8))
def test_any_float64(values):
    assert_within(contract.VALUE, torch.tensor(values, dtype=torch.float64))


@pytest.mark.npu
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_tile_boundaries(dtype):
    check_boundaries(contract.VALUE, dtype)
