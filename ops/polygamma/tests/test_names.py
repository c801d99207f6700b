import math

import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.derivatives import backward


def test_digamma(device):
    euler = 0.5772156649015329
    got = omf.digamma(torch.tensor([1.0, 0.5]).to(device)).cpu()
    torch.testing.assert_close(got, torch.tensor([-euler, -euler - 2 * math.log(2)]))


def test_digammas_operator_has_the_next_orders_as_derivatives(device):
    f, x = torch.ops.ops_multimodal_fusion.digamma, torch.tensor([0.3, 2.5, -1.7]).to(device)
    assert_same(torch.func.jvp(f, (x,), (torch.ones_like(x),))[1], omf.polygamma(x, 1))
    assert_same(torch.vmap(torch.func.grad(f))(x), omf.polygamma(x, 1))
    for order in range(3):
        assert_same(f(x), omf.polygamma_any(x, order))
        f = backward(f, 0)


@pytest.mark.parametrize("name", ["polygamma", "polygamma_any"])
def test_torch_s_order_of_arguments_is_told_what_to_write(name):
    with pytest.raises(TypeError, match=rf"the tensor comes first.*write {name}\(x, 1\)"):
        getattr(omf, name)(1, torch.ones(2))
