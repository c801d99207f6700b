"""igamma and igammac are gammainc and gammaincc under other names."""

import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import gradient
from ops_multimodal_fusion.testing.checks import assert_same
from ops_multimodal_fusion.testing.derivatives import backward
from ops_multimodal_fusion_gammainc import contract

pytestmark = pytest.mark.parametrize(
    ("alias", "original"), [("igamma", omf.gammainc), ("igammac", omf.gammaincc)]
)


def test_values_derivatives_and_vmap_are_the_originals(alias, original, device):
    inputs = contract.LOWER.inputs(50, torch.float32, device)
    forms = [
        lambda f: f,
        lambda f: gradient(f, 0),
        lambda f: backward(backward(f, 1), 0),
        lambda f: torch.vmap(torch.func.grad(f, 1)),
    ]
    for f in (getattr(omf, alias), getattr(torch.ops.ops_multimodal_fusion, alias)):
        for form in forms:
            assert_same(form(f)(*inputs), form(original)(*inputs))


def test_an_error_has_the_name_that_was_called(alias, original, device):
    for name in (alias, original.__name__):
        with pytest.raises(RuntimeError, match=rf"\b{name}: .*broadcast"):
            getattr(omf, name)(torch.ones(4).to(device), torch.ones(5).to(device))
