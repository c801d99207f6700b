"""Under `override()`, all of torch.special stays on the NPU and can be differentiated."""

import importlib
from pathlib import Path

import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion._host import registry

OPERATORS = {path.parent.name for path in Path(__file__).parents[1].glob("ops/*/pyproject.toml")}
pytestmark = pytest.mark.skipif(
    not set(registry.loaded) >= OPERATORS, reason="needs every operator"
)

X = torch.tensor([0.2, 0.45, 0.7, 0.9], dtype=torch.float64)


def arguments(schema, x):
    """The first of several is above 1, as a shape or an exponent must be. Degrees are up to 5."""
    needed = [str(a.type) for a in schema.arguments if not a.has_default_value()]
    tensors = [x] if len(needed) == 1 else [x + 1.5, x * 6]
    numbers = {"number": 2.5, "int": 0 if "dim" in str(schema) else 2, "List[int]": [0]}
    return [tensors[i] if type_ == "Tensor" else numbers[type_] for i, type_ in enumerate(needed)]


def call(name, x):
    """The sum over its overloads."""
    packet = getattr(torch.ops.aten, f"special_{name}")
    schemas = (getattr(packet, form)._schema for form in packet.overloads())
    calls = (arguments(schema, x) for schema in schemas if not schema.is_mutable)
    return sum(getattr(torch.special, name)(*given) for given in calls)


def value_and_slope(name, x):
    """The weights keep a softmax's slope from being zero."""
    x = x.clone().requires_grad_()
    y = call(name, x)
    return y.detach(), *torch.autograd.grad((y * x.detach()).sum(), x)


@pytest.mark.parametrize("name", torch.special.__all__)
def test_its_slope_is_that_of_its_values(name):
    with omf.override("cpu"):
        assert torch.autograd.gradcheck(lambda x: call(name, x), X.clone().requires_grad_())
        assert call(name, X.clone().requires_grad_()).requires_grad


@pytest.mark.npu
@pytest.mark.simulator
@pytest.mark.parametrize("name", torch.special.__all__)
def test_it_stays_on_the_npu_forward_and_backward(name):
    host_waits, x = importlib.import_module("omf_sim").host_waits, X.float().npu()
    with omf.override():
        before = host_waits()
        got = value_and_slope(name, x)
        assert host_waits() == before
        expected = value_and_slope(name, X)
    torch.testing.assert_close([y.cpu().double() for y in got], expected, rtol=1e-4, atol=1e-5)
