"""Each contract's `orders` holds, and the kit's checks of derivatives excuse no other refusal."""

from dataclasses import replace
from itertools import combinations_with_replacement

import mpmath
import numpy as np
import pytest
import torch

from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing import Function, contract_of
from ops_multimodal_fusion.testing.derivatives import DerivativeSuite, missing_derivative

FUNCTIONS = [function for name in registry.loaded for function in contract_of(name).FUNCTIONS]
EXP = Function(
    name="exp",
    ours=torch.exp,
    exact=mpmath.exp,
    reference=np.exp,
    bound=lambda x, device: 1,
    draw=lambda count: torch.rand(count, dtype=torch.float64),
    draw_hard=lambda count: torch.rand(count, dtype=torch.float64),
    orders=1,
)


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.name)
def test_every_promised_derivative_exists(function):
    for places in combinations_with_replacement(range(function.arity), function.orders):
        assert missing_derivative(function, *places) is None


class WithoutForwardMode(torch.autograd.Function):
    @staticmethod
    def forward(x):
        return x.exp()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.saved_tensors[0]


def test_a_derivative_that_backward_has_may_not_be_refused_in_forward_mode():
    check = DerivativeSuite().test_composition
    spoilt = replace(EXP, ours=WithoutForwardMode.apply)
    check(EXP, "jvp thrice", "cpu")
    check(spoilt, "backward thrice", "cpu")
    with pytest.raises(NotImplementedError, match="jvp"):
        check(spoilt, "jvp thrice", "cpu")
