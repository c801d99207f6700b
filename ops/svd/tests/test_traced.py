"""The orders that run as generated code on the simulated 950."""

import pytest
import torch

from ops_multimodal_fusion.testing import traced
from ops_multimodal_fusion_svd import svd, svdvals

pytestmark = traced.on_the_simulator


@traced.where_traced
@traced.each_order
@pytest.mark.parametrize("ours", [svd, svdvals], ids=lambda ours: ours.__name__)
def test_it_keeps_to_registers_whatever_a_group_holds(ours, n):
    traced.check_any_group_keeps_to_registers(ours, n)


@traced.where_traced
def test_the_slowest_of_many_matrices_keeps_within_the_budget():
    a = torch.randn(100_000, 3, 3, generator=torch.Generator().manual_seed(0))
    assert traced.cycles_over_floor(svd, a) <= 2.7
