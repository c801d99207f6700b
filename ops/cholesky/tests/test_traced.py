"""The orders that run as generated code on the simulated 950."""

import pytest
import torch

from ops_multimodal_fusion.testing import traced
from ops_multimodal_fusion_cholesky import cholesky, cholesky_inverse, cholesky_solve

pytestmark = traced.on_the_simulator


@traced.each_order_and_its_neighbours
@pytest.mark.parametrize(
    "ours", [cholesky, cholesky_solve, cholesky_inverse], ids=lambda ours: ours.__name__
)
def test_orders_2_to_4_run_traced_code(ours, n):
    a = traced.definite(n)
    torchs, *inputs = {
        cholesky: (torch.linalg.cholesky, a),
        cholesky_solve: (torch.cholesky_solve, torch.randn_like(a), torch.linalg.cholesky(a)),
        cholesky_inverse: (torch.cholesky_inverse, torch.linalg.cholesky(a)),
    }[ours]
    traced.check_orders_2_to_4_are_traced(ours, torchs, inputs)
