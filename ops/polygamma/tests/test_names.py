import math

import pytest
import torch

import ops_multimodal_fusion as omf


def test_digamma(device):
    euler = 0.5772156649015329
    got = omf.digamma(torch.tensor([1.0, 0.5]).to(device)).cpu()
    torch.testing.assert_close(got, torch.tensor([-euler, -euler - 2 * math.log(2)]))


@pytest.mark.parametrize("name", ["polygamma", "polygamma_any"])
def test_torch_s_order_of_arguments_is_told_what_to_write(name):
    with pytest.raises(TypeError, match=rf"the tensor comes first.*write {name}\(x, 1\)"):
        getattr(omf, name)(1, torch.ones(2))
