"""A program with its sizes, and what it means for two of its answers to agree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec

import torch
from torch import Tensor

from .programs import Step


@dataclass(frozen=True)
class Job:
    title: str
    program: Callable[[int, str], Step]
    size: int
    small_size: int
    """For the simulator, and for tests."""
    tolerance: float
    library: str = "torch"
    comparable: Callable[[Sequence[Tensor]], Sequence[Tensor]] = list
    """Removes what the mathematics leaves open, such as a vector's sign."""
    ill_conditioned: float = 0
    """The share of elements that float32 leaves undetermined. They need only be finite."""
    draws_samples: bool = False
    """The CPU's random stream is the same under `override()`, but the NPU's is another."""
    npu_tolerance: float | None = None
    """For a job that runs in a narrower type there."""
    least_gain: float = 0.95

    def allowed(self, device: str) -> float:
        return self.npu_tolerance if device == "npu" and self.npu_tolerance else self.tolerance

    def is_available(self) -> bool:
        return find_spec(self.library) is not None

    def prepare(self, size: int, device: str) -> Step:
        torch.manual_seed(0)
        return self.program(size, device)

    def disagreement(self, answer: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
        """The worst element's error, over its size plus its tensor's typical size."""
        found, wanted = (
            self.comparable([x.detach().cpu().double() for x in side])
            for side in (answer, expected)
        )
        errors = [
            (x - y).abs() / (y.abs() + y.square().mean().sqrt())
            for x, y in zip(found, wanted, strict=True)
        ]
        if not all(error.isfinite().all() for error in errors):
            return torch.inf
        return max(float(error.quantile(1 - self.ill_conditioned)) for error in errors)

    def disagreement_with_draws(self, answer: Sequence[Tensor], size: int) -> float:
        """How far a tensor's mean magnitude lies beyond 6 deviations of torch's on the CPU."""

        def magnitudes(tensors: Sequence[Tensor]) -> Tensor:
            return torch.stack([x.detach().cpu().double().abs().mean() for x in tensors])

        draws = []
        for seed in range(1, 17):
            step = self.prepare(size, "cpu")
            torch.manual_seed(seed)
            draws.append(magnitudes(step()))
        deviation, mean = torch.std_mean(torch.stack(draws), 0)
        excess = ((magnitudes(answer) - mean).abs() - 6 * deviation) / mean
        return float(excess.nan_to_num(torch.inf, torch.inf).clamp(min=0).max())
