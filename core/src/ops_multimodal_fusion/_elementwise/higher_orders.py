"""One operator for all the derivatives of a function that lie past its kernels."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._host.layout import conform, dense_layout
from .._host.libraries import Native
from .._host.spec import NAMESPACE, Derivative, Operator
from .operands import float_type

Formula = Callable[[Tensor, int], Tensor]


def times_order(name: str, n: int, gradient: Tensor, x: Tensor) -> Tensor:
    return gradient * getattr(getattr(torch.ops, NAMESPACE), f"_{name}_of_order").default(x, n)


def operator(name: str, first: int, formula: Formula, native: Native) -> Operator:
    def result_type(x: Tensor, n: int) -> torch.dtype:
        if n < first:
            raise RuntimeError(f"_{name}_of_order: n must be at least {first}, got {n}")
        return float_type(name, [x])

    def fake(x: Tensor, n: int) -> Tensor:
        return torch.empty_like(x, dtype=result_type(x, n))

    def compute(x: Tensor, n: int) -> Tensor:
        layout = dense_layout(x, result_type(x, n))
        if x.device.type == "npu":
            native.hand_over(name, f"derivatives from order {first}", to="the CPU")
        elif not x.is_cpu:
            reason = f"there is no {x.device.type} kernel for derivatives from order {first}"
            native._warn(name, reason, to="the CPU")
        values = formula(x.cpu().double().flatten(), n).view(x.shape)
        return conform(values.to(layout.dtype).to(x.device), layout)

    def next_order(saved: tuple[Any, ...], weight: Tensor) -> Tensor:
        x, n = saved
        return times_order(name, n + 1, weight, x)

    return Operator(
        schema=f"_{name}_of_order(Tensor x, int n) -> Tensor",
        compute=compute,
        fake=fake,
        derivative=Derivative(
            save=lambda arguments, _: arguments,
            backward=lambda saved, gradient: (next_order(saved, gradient),),
            forward=next_order,
        ),
        core_dims=0,
    )
