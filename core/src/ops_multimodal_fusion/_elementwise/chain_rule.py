"""The derivative of a declared kernel, from its slope in each input."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from .._host.spec import NAMESPACE, Derivative
from .._transforms.autograd import OfOneTensor
from .declaration import Declared

# (gradient, inputs..., scalars...) -> the gradient times one partial derivative.
Rule = Callable[..., Tensor]


def kernel_rule(name: str) -> Rule:
    """The rule that a private kernel is: the gradient goes in as its factor."""

    def rule(gradient: Tensor, *arguments: Any) -> Tensor:
        return getattr(getattr(torch.ops, NAMESPACE), name).default(*arguments, gradient)

    return rule


def _ready_to_sum(gradient: Tensor, x: Tensor) -> Tensor:
    """torch sums in the order of memory, so the inputs' layout would show in the last bits."""
    if gradient.is_contiguous() or gradient.shape == x.shape:
        return gradient
    return gradient.contiguous()


def chain_rule(
    declared: Declared, rule_for: Callable[[str], Rule], slope_kernel: Callable[[], Any]
) -> Derivative:
    """`rule_for(input)` gives the rule for the kernel's own slope, or raises.

    `slope_kernel` is as `OfOneTensor.kernel`, and is called once the plugin has loaded.
    """
    count = len(declared.names)

    def save(arguments: tuple[Any, ...], result: Tensor) -> tuple[Any, ...]:
        wanted = [isinstance(x, Tensor) and x.requires_grad for x in arguments]
        return wanted, result.shape, result.dtype, *arguments

    def term(place: int, weight: Tensor, arguments: tuple[Any, ...]) -> Tensor:
        """`weight` times the slope in the argument at `place`."""
        if place == count:  # the result is linear in the factor
            return kernel_rule(declared.name)(weight, *arguments[:count])
        if declared.takes_factor and arguments[count] is not None:
            weight = weight * arguments[count]
        return rule_for(declared.inputs[place])(weight, *arguments[:count])

    def backward(saved: tuple[Any, ...], gradient: Tensor) -> tuple[Any, ...]:
        """Autograd itself sums each gradient over the broadcast dimensions, and casts it."""
        wanted, arguments = saved[0], saved[3:]
        return tuple(
            _ready_to_sum(term(i, gradient, arguments), arguments[i]) if is_wanted else None
            for i, is_wanted in enumerate(wanted)
        )

    def forward(saved: tuple[Any, ...], *tangents: Tensor | None) -> Tensor:
        (_, shape, dtype), arguments = saved[:3], saved[3:]
        places = [*range(len(declared.inputs)), count]
        given = [(i, t) for i, t in zip(places, tangents, strict=False) if t is not None]
        total = reduce(torch.add, (term(i, tangent, arguments) for i, tangent in given)).to(dtype)
        return total if total.shape == shape else total.expand(shape).clone()

    if count > 1 or declared.takes_factor:
        return Derivative(save=save, backward=backward, forward=forward)
    # A lone argument is the one that is wanted, and has the result's shape and type.
    (name,) = declared.inputs
    return OfOneTensor(
        kernel=slope_kernel,
        save=lambda arguments, _: arguments,
        backward=lambda saved, gradient: (rule_for(name)(gradient, saved[0]),),
        forward=lambda saved, tangent: forward(save(saved, saved[0]), tangent),
    )
