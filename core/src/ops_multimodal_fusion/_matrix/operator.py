"""Runs a declared matrix kernel, and holds the one rule for when something else computes."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from .._host.libraries import Native
from .declaration import Declared, Layout, Plan
from .matrices import HALVES, widened

Results = Tensor | Sequence[Tensor]


class MatrixOperator:
    def __init__(
        self,
        declared: Declared,
        native: Native,
        portable: Callable[..., Results],
        beyond_limits: Callable[..., Results | None] | None,
    ) -> None:
        self._declared, self.native, self.name = declared, native, declared.entry["name"]
        self._portable, self._beyond_limits = portable, beyond_limits
        self._kernel = native.kernel(f"{self.name}({declared.parameters}) -> Tensor[]")
        self._inputs, self._has_npu_kernel = len(declared.inputs), declared.entry["npu"]
        self._takes = lru_cache(256)(declared.takes)
        self._known_plan = lru_cache(256)(declared.plan)

    def fake(self, *arguments: Any) -> Any:
        plan = self._checked(self._declared.plan, self._declared.with_defaults(arguments))
        return _packed(plan.empty_results(arguments[0]))

    def compute(self, *arguments: Any) -> Any:
        """The kernel checks its arguments too, so Python words an error only if it refuses."""
        a = arguments[0]
        if self._has_kernel_for(a, arguments[1 : self._inputs], arguments[self._inputs :]):
            if a.dtype not in HALVES or not a.is_cpu:
                if results := self._kernel(*arguments):
                    return _packed(results)
            elif results := self._kernel(*_each_tensor(widened, arguments)):
                return _packed([x.to(a.dtype) if x.is_floating_point() else x for x in results])
        return self._fall_back(self._declared.with_defaults(arguments))

    def _checked(self, plan: Callable[..., Plan], arguments: tuple[Any, ...]) -> Plan:
        tensors = arguments[: self._inputs]
        self._declared.check_types(tensors)
        return plan(tensors[0].dtype, arguments[self._inputs :], *(x.shape for x in tensors))

    def _has_kernel_for(self, a: Tensor, others: tuple[Tensor, ...], options: Any) -> bool:
        is_cpu, dtype = a.is_cpu, a.dtype
        if a.layout is not torch.strided or not (is_cpu or self._has_npu_kernel):
            return False
        shapes = [a.shape[-2:]]
        for x in others:
            if x.layout is not torch.strided or x.device != a.device:
                return False
            if x.dtype is not dtype and x.dtype is not torch.int32:
                return False
            shapes.append(x.shape[-2:])
        return self.native.serves(a) and self._takes(is_cpu, dtype, options, *shapes)

    def _fall_back(self, arguments: tuple[Any, ...]) -> Any:
        a, inputs = arguments[0], arguments[: self._inputs]
        plan, device = self._checked(self._known_plan, arguments), a.device.type
        is_empty = any(x.numel() == 0 for x in inputs)
        broken = None if is_empty else self._declared.broken_limit(device, plan.names)
        is_beyond = broken or (device == "npu" and not (is_empty or self.native.serves(a)))
        found = self._beyond_limits(*arguments) if is_beyond and self._beyond_limits else None
        if found is None and any(0 not in x.shape for x in plan.results):
            found = self._compute_elsewhere(arguments, is_empty, broken)
        if isinstance(found, Tensor) and _needs_no_copy(found, plan, inputs):
            return found.detach()  # which is no view
        results = plan.empty_results(a)
        if found is not None:
            for pair in zip(results, [found] if isinstance(found, Tensor) else found, strict=True):
                _fill(*pair)
        return _packed(results)

    def _compute_elsewhere(
        self, arguments: tuple[Any, ...], is_empty: bool, broken: str | None
    ) -> Any:
        a = arguments[0]
        if is_empty:  # such as the determinant of a 0 by 0 matrix, which no kernel takes
            return self._run_portable(_each_tensor(Tensor.cpu, arguments))
        npu_has_type = a.dtype in HALVES or a.dtype is torch.float32
        if a.device.type != "npu" or (npu_has_type and not self._has_npu_kernel):
            return self._run_portable(arguments)
        case = (
            f"sizes that break its limit {broken}" if npu_has_type else "float64 or complex types"
        )
        self.native.hand_over(self._declared.name, case, "the CPU")
        return self.compute(*_each_tensor(Tensor.cpu, arguments))

    def _run_portable(self, arguments: tuple[Any, ...]) -> Results:
        # torch's last bits depend on the layout.
        return self._portable(*_each_tensor(lambda x: widened(x).contiguous(), arguments))


def _packed(results: Sequence[Tensor]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


def _each_tensor(change: Callable[[Tensor], Tensor], values: Sequence[Any]) -> tuple[Any, ...]:
    return tuple(change(x) if isinstance(x, Tensor) else x for x in values)


def _needs_no_copy(found: Tensor, plan: Plan, inputs: Sequence[Tensor]) -> bool:
    """Whether it can be the call's one result as it is. A copy takes as long as a small product."""
    if not inputs[0].is_cpu or found.is_conj() or found.is_neg() or found.storage_offset():
        return False
    is_new = all(x.untyped_storage() is not found.untyped_storage() for x in inputs)
    return is_new and plan.results == [Layout(found.shape, found.stride(), found.dtype)]


def _fill(result: Tensor, values: Tensor) -> None:
    if result.dim() > 1 and result.mT.is_contiguous():  # a copy between devices wants that
        result, values = result.mT, values.mT
    result.copy_(values)
