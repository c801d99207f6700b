"""Every forward-mode transform of a function at once, so that one graph serves them all."""

from collections.abc import Callable
from typing import Any

import pytest
import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.func import hessian, jacfwd, jvp, vmap
from torch.fx.experimental.proxy_tensor import make_fx

_TRACED = [
    pytest.param(way, marks=pytest.mark.slow) for way in ("compiled", "exported", "retraced")
]
each_way_to_run = pytest.mark.parametrize("way", ["eager", *_TRACED])


def exported(f: Callable[..., Any], *example: Tensor) -> Callable[..., Any]:
    module = type("Model", (torch.nn.Module,), {"forward": lambda self, *inputs: f(*inputs)})()
    return torch.export.export(module, example).module()


def forward_derivatives(
    f: Callable[[Tensor], Tensor], x: Tensor, direction: Tensor, way: str, orders: int = 2
) -> dict[str, Tensor]:
    """By transform, how `f` changes along `direction`; for "hessian", how its sum's gradient does.

    `f` must treat the entries of the first dimension separately. The results are on the CPU.
    """

    if way in ("exported", "retraced") and torch.__version__ < "2.13":
        pytest.skip("older torch, such as 2.10, cannot export forward mode of any function")

    def along(jacobian: Tensor, direction: Tensor) -> Tensor:
        return (jacobian * direction).flatten(-direction.dim()).sum(-1)

    def transforms(x: Tensor, direction: Tensor) -> dict[str, Tensor]:
        found: dict[str, Any] = {}
        with forward_ad.dual_level():
            dual = f(forward_ad.make_dual(x, direction))
            found["dual_level"] = forward_ad.unpack_dual(dual).tangent
        found["jvp"] = jvp(f, (x,), (direction,))[1]
        found["jvp(vmap)"] = jvp(vmap(f), (x,), (direction,))[1]
        if way in ("eager", "compiled"):  # torch cannot export these, whatever the function
            found["jacfwd"] = along(jacfwd(f)(x), direction)
            if orders > 1:
                found["hessian"] = along(hessian(lambda x: f(x).sum())(x), direction)
        return found

    run: Callable[..., dict[str, Tensor]] = transforms
    example = x.flip(0), torch.ones_like(direction)  # so that a value held as a constant shows
    if way == "compiled":
        torch.compiler.reset()
        run = torch.compile(transforms, fullgraph=True, backend="aot_eager")
    elif way == "exported":
        run = exported(transforms, *example)
    elif way == "retraced":
        run = make_fx(exported(transforms, *example))(*example)
    return {name: value.cpu() for name, value in run(x, direction).items()}
