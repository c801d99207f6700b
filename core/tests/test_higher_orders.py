"""Derivatives past the kernels are computed on the CPU, which no other device may do silently."""

from unittest.mock import Mock

import pytest
import torch

from ops_multimodal_fusion._elementwise import higher_orders


def test_leaving_another_device_warns():
    native = Mock()
    compute = higher_orders.operator("f", 3, lambda x, n: x * n, native).compute
    assert compute(torch.ones(1), 4).item() == 4
    assert native.mock_calls == []
    # Meta stands for CUDA. It has no values, so the copy that follows the warning fails.
    with pytest.raises(NotImplementedError, match="meta tensor"):
        compute(torch.ones(1, device="meta"), 4)
    reason = "there is no meta kernel for derivatives from order 3"
    native._warn.assert_called_once_with("f", reason, to="the CPU")
