"""The cases that the plugins declare, and what follows from a declaration."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import torch

from ops_multimodal_fusion import _torch
from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing import Benchmark, Routed, contract_of


def cases(plugin: str, quick: bool) -> dict[str, Benchmark]:
    declared = contract_of(plugin).BENCHMARKS
    return {case.name: _shrunk(case) if quick else case for case in declared}


def _shrunk(case: Benchmark) -> Benchmark:
    return replace(case, size=max(case.size // 1000, 2))


def public_name(case: Benchmark) -> str | None:
    """The function of ours that the case calls, as it is or through `partial`."""
    called = case.ours.func if isinstance(case.ours, partial) else case.ours
    return next((name for name, f in registry.functions.items() if f is called), None)


def through_torch_ops(case: Benchmark) -> Callable[..., Any] | None:
    operator = getattr(torch.ops.ops_multimodal_fusion, public_name(case) or "", None)
    if not operator or not isinstance(case.ours, partial):
        return operator
    # The function takes a number for a tensor, and the operator does not.
    tensors = {
        x.name for x in _torch.schema_of(operator.default).arguments if str(x.type) == "Tensor"
    }
    given = case.ours.keywords.items()
    keywords = {name: torch.tensor(float(x)) if name in tensors else x for name, x in given}
    return partial(operator, *case.ours.args, **keywords)


@dataclass(frozen=True)
class Subject:
    """A case or a routed job, as the plan sees it."""

    plugin: str
    declared: Benchmark | Routed
    leads: bool = False
    """Whether it is the first case of its function, or asks for a sweep."""

    @cached_property
    def elements(self) -> int:
        """How many the largest input holds for each unit of size."""
        return max(x.numel() for x in self.declared.draw(1))

    @cached_property
    def unit(self) -> str:
        if self.elements == 1:
            return "elements"
        return "matrices" if self.declared.draw(1)[0].dim() > 2 else "rows"

    @property
    def small_sizes(self) -> tuple[int, int, int]:
        """From the last of them up, we promise to be ahead of every peer."""
        return (8, 1000, 1 << 14) if self.elements == 1 else (1, 8, 1000)

    @property
    def large_sizes(self) -> tuple[int, int]:
        return max((1 << 20) // self.elements, 1), max((1 << 24) // self.elements, 1)


@cache
def subjects(plugin: str, quick: bool) -> dict[str, Subject]:
    found, seen = {}, set[str | None]([None])
    for name, case in cases(plugin, quick).items():
        found[name] = Subject(plugin, case, case.sweep or public_name(case) not in seen)
        seen.add(public_name(case))
    for job in getattr(contract_of(plugin), "ROUTED", []):
        found[job.name] = Subject(plugin, replace(job, size=min(job.size, 16)) if quick else job)
    return found
