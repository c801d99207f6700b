"""torch's Poisson and binomial samplers on the NPU, from the device's own random numbers."""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from ops_multimodal_fusion.plugin import Kernels, Route

__all__: list[str] = []
_kernels = Kernels(__name__)

# Asking whether every element is accepted would make the host wait. After these rounds, at most
# 0.265^13 = 3.2e-8 of them are not, and those get the rounded mean.
_ROUNDS = 13
_TYPES = (torch.float32, torch.float16, torch.bfloat16)
_Step = Callable[..., Tensor]

_POISSON = (
    _kernels.private("_poisson_round", known={(100, 0.5, 0.5): -100}),
    _kernels.private("_poisson_finish", known={(1, 0.5, 0): 2}),
)
_BINOMIAL = (
    _kernels.private("_binomial_round", known={(400, 0.75, 0.5, 0.5): -300}),
    _kernels.private("_binomial_finish", known={(3, 0.5, 0.5, 0): 2}),
)


def _refusal(*parameters: Tensor) -> str | None:
    first = parameters[0]
    if first.dtype not in _TYPES:
        return "the type is not float32, float16 or bfloat16"
    if any((x.dtype, x.device) != (first.dtype, first.device) for x in parameters):
        return "the tensors differ in type or device"
    if not _kernels.native.serves(first):
        return "this wheel has no kernels for the chip"
    return None


def _draw(steps: tuple[_Step, _Step], generator: Generator | None, *parameters: Tensor) -> Tensor:
    """The first parameter becomes the kernels' state, so it must not be negative."""
    state, *others = (x.float().contiguous() for x in torch.broadcast_tensors(*parameters))
    rejection, finish = steps
    for step in [*[rejection] * _ROUNDS, finish]:
        u, v = torch.rand(
            (2, *state.shape), generator=generator, dtype=state.dtype, device=state.device
        )
        state = step(state, *others, u, v)
    return state.to(parameters[0].dtype)


def _poisson(rate: Tensor, generator: Generator | None = None) -> Tensor | str:
    return _refusal(rate) or _draw(_POISSON, generator, rate.masked_fill(rate < 0, torch.nan))


def _binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor | str:
    return _refusal(count, prob) or _draw(_BINOMIAL, generator, count.clamp(min=0), prob)


omf_plugin = _kernels.hook(
    routes=[
        Route(aten="poisson", compute=_poisson, devices=["npu"]),
        Route(aten="binomial", compute=_binomial, devices=["npu"]),
    ]
)
