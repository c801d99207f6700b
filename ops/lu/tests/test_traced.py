"""The orders that run as generated code on the simulated 950."""

import pytest
import torch

from ops_multimodal_fusion.testing import traced
from ops_multimodal_fusion_lu import det, inv, solve

pytestmark = traced.on_the_simulator


@traced.each_order_and_its_neighbours
@pytest.mark.parametrize("ours", [inv, det, solve], ids=lambda ours: ours.__name__)
def test_orders_2_to_4_run_traced_code(ours, n):
    inputs = [traced.definite(n), *[torch.randn(300, n, n)] * (ours is solve)]
    traced.check_orders_2_to_4_are_traced(ours, getattr(torch.linalg, ours.__name__), inputs)


@traced.each_order
def test_rare_steps_give_the_bits_that_tiles_give(n):
    traced.check_rare_steps_give_the_bits_of_tiles(solve, torch.randn(2100, n, n))


@traced.where_traced
def test_one_doubtful_matrix_does_not_hold_up_an_inverse():
    a = torch.randn(100_000, 3, 3, generator=torch.Generator().manual_seed(0))
    a[5, 2] = a[5, 0] + a[5, 1]
    assert traced.cycles_over_floor(inv, a) <= 1.5
