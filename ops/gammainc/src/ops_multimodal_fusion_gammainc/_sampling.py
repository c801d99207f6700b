"""torch's gamma and Dirichlet samplers on the NPU, from the device's own random numbers."""

from collections.abc import Callable

import torch
from torch import Generator, Tensor

from ops_multimodal_fusion.plugin import Native, Route

# Asking whether every element is accepted would make the host wait. After six rounds, at most
# 0.049^6 = 1.4e-8 of them are not, and those keep their last proposal.
_ROUNDS = 6
_TYPES = (torch.float32, torch.float16, torch.bfloat16)
_UNIT = 2.0**32  # of an exponent, which is then finite for subnormal shapes too
_LEAST_SHAPE = 2.0**-122  # in that unit, and below any but 0
_MAX_LOG = -(2.0**-25)  # a uniform of exactly 1 would give a tiny shape a sample near 1


def _draw(shapes: Tensor, generator: Generator | None) -> tuple[Tensor, Tensor]:
    """A gamma sample as m and e of m exp(_UNIT e), in float32. For small shapes that underflows."""
    a = shapes.float().contiguous()

    def noise(kind: Callable[..., Tensor]) -> Tensor:
        return kind(a.shape, generator=generator, dtype=a.dtype, device=a.device)

    sample = a.new_zeros(())
    for _ in range(_ROUNDS):
        sample = torch.ops.ops_multimodal_fusion._gamma_round(
            a, sample, noise(torch.randn), noise(torch.rand)
        )
    # Gamma(a) is Gamma(a + 1) times a uniform to the power 1 / a.
    logarithm = (1 - noise(torch.rand)).log().clamp(max=_MAX_LOG)
    exponent = logarithm / (a * _UNIT).clamp(min=_LEAST_SHAPE)
    return sample.abs().masked_fill(a < 0, torch.nan), exponent.masked_fill(a >= 1, 0)


def _gamma(shapes: Tensor, generator: Generator | None) -> Tensor:
    size, exponent = _draw(shapes, generator)
    sample = size * (exponent * _UNIT).exp()
    return sample.to(shapes.dtype).clamp(min=torch.finfo(shapes.dtype).tiny)


def _dirichlet(shapes: Tensor, generator: Generator | None) -> Tensor:
    if shapes.numel() == 0:
        return torch.empty_like(shapes)
    size, exponent = _draw(shapes, generator)
    weights = size * ((exponent - exponent.amax(-1, keepdim=True)) * _UNIT).exp()
    weights = weights / weights.amax(-1, keepdim=True)  # or their sum could overflow
    limits = torch.finfo(shapes.dtype)
    sample = (weights / weights.sum(-1, keepdim=True)).to(shapes.dtype)
    return sample.clamp(limits.tiny, 1 - limits.eps / 2)  # as torch does


def routes(native: Native) -> list[Route]:
    def route(aten: str, sampler: Callable[[Tensor, Generator | None], Tensor]) -> Route:
        def compute(shapes: Tensor, generator: Generator | None = None) -> Tensor | str:
            if shapes.dtype not in _TYPES:
                return "the type is not float32, float16 or bfloat16"
            if not native.serves(shapes):
                return "this wheel has no kernels for the chip"
            return sampler(shapes, generator)

        return Route(aten=aten, compute=compute, devices=["npu"])

    return [route("_standard_gamma", _gamma), route("_sample_dirichlet", _dirichlet)]
