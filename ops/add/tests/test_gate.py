from functools import partial

import pytest
import torch

from ops_multimodal_fusion.testing.checks import python_functions_run
from ops_multimodal_fusion_add import _kernels


@pytest.mark.skipif(
    not _kernels.native.has_unboxed_routes, reason="the wheel was built against another torch"
)
@pytest.mark.parametrize("dtype", [torch.float16, torch.float64, torch.int32, torch.int64], ids=str)
def test_alpha_needs_no_python_and_stays_exact(dtype):
    alpha = {torch.int32: 2**24 + 1, torch.int64: 2**53 + 1}.get(dtype, 0.5)
    x, y = torch.tensor([2, -4], dtype=dtype), torch.tensor([1, 3], dtype=dtype)
    call = partial(torch.ops.ops_multimodal_fusion.add.default.op, x, y, alpha)
    assert not python_functions_run(call)
    assert call().tolist() == [2 + alpha, -4 + 3 * alpha]
