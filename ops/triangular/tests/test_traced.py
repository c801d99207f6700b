"""The orders that run as generated code on the simulated 950."""

import torch

from ops_multimodal_fusion.testing import traced
from ops_multimodal_fusion_triangular import solve_triangular

pytestmark = traced.on_the_simulator


def lower(a, b, solve=solve_triangular):
    return solve(a, b, upper=False)


@traced.each_order_and_its_neighbours
def test_orders_2_to_4_run_traced_code(n):
    inputs = torch.linalg.cholesky(traced.definite(n)), torch.randn(300, n, n)
    traced.check_orders_2_to_4_are_traced(
        lower, lambda a, b: lower(a, b, torch.linalg.solve_triangular), inputs
    )


@traced.each_order
def test_rare_steps_give_the_bits_that_tiles_give(n):
    traced.check_rare_steps_give_the_bits_of_tiles(lower, torch.randn(2100, n, n).tril())
