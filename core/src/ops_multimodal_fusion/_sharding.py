"""DTensor rules: an operator works shard by shard on all but its `core_dims` last dimensions.

`torch.distributed.tensor` is slow to import, so the rules wait until someone else imports it.
"""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ._spec import Derivative, Operator

_MODULE = "torch.distributed.tensor"


class _AfterImport:
    """An entry of `sys.meta_path` that runs the waiting calls once `_MODULE` has loaded."""

    def __init__(self) -> None:
        self._waiting: list[Callable[[], None]] = []

    def call(self, function: Callable[[], None]) -> None:
        if _MODULE in sys.modules:
            function()
            return
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        self._waiting.append(function)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != _MODULE or not (spec := PathFinder.find_spec(name, path, target)):
            return None
        loader: Any = spec.loader
        load = loader.exec_module

        def load_and_call(module: ModuleType) -> None:
            load(module)
            while self._waiting:
                self._waiting.pop()()

        loader.exec_module = load_and_call
        return spec


_after_import = _AfterImport()


def is_dtensor(x: object) -> bool:
    return isinstance(x, getattr(sys.modules.get(_MODULE), "DTensor", ()))


def shardable(operator: Operator, overload: Any) -> Operator:
    """Give `overload` its sharding rule. The result is `operator`, with a derivative to match."""
    _after_import.call(partial(_register, operator.core_dims, overload))
    if operator.core_dims and operator.derivative:
        return replace(operator, derivative=_shard_by_shard(operator.derivative))
    return operator


def _register(core_dims: int, overload: Any) -> None:
    from torch.distributed.tensor import DTensor
    from torch.distributed.tensor._op_schema import RuntimeSchemaInfo

    # The public register_sharding refuses a dimension shorter than the mesh, and leaves bool
    # arguments out of its cache key, though full_matrices changes the results' shapes.
    DTensor._op_dispatcher.sharding_propagator.register_op_strategy(
        overload, partial(_strategy, core_dims), RuntimeSchemaInfo(static_argnum=1)
    )


def _strategy(core_dims: int, call: Any) -> Any:
    """On each mesh dimension, follow the largest operand that is sharded where results can be."""
    from torch.distributed.tensor import Replicate
    from torch.distributed.tensor._dtensor_spec import DTensorSpec
    from torch.distributed.tensor._op_schema import OpSpec, OpStrategy
    from torch.distributed.tensor._ops.utils import generate_redistribute_costs

    mesh = call.get_mesh_from_args()
    operands = [operand.strategies[0].output_spec for operand in call.args_strategy]
    leading = torch.broadcast_shapes(*(x.shape[: x.ndim - core_dims] for x in operands))

    def offset(x: Any) -> int:
        return len(leading) + core_dims - x.ndim

    def spans(x: Any, dim: int) -> bool:
        """Whether `x` has all of the result's dimension `dim`, rather than broadcasting to it."""
        return offset(x) <= dim < len(leading) and x.shape[dim - offset(x)] == leading[dim]

    chosen: list[Any] = [Replicate()] * mesh.ndim
    for x in sorted(operands, key=lambda x: math.prod(x.shape)):
        for axis, placement in enumerate(x.placements):
            if hasattr(placement, "dim") and spans(x, placement.dim + offset(x)):
                chosen[axis] = _shifted(placement, offset(x))

    def spec(placements: list[Any], meta: Any = None) -> Any:
        # An operand's own spec also says in which order the mesh dimensions cut it.
        alike = next((x for x in operands if x.placements == tuple(placements)), None)
        return replace(alike or DTensorSpec(mesh, tuple(placements)), tensor_meta=meta)

    def wanted(x: Any) -> Any:
        placements = [
            _shifted(p, -offset(x)) if hasattr(p, "dim") and spans(x, p.dim) else Replicate()
            for p in chosen
        ]
        return spec(placements, x.tensor_meta)

    inputs = [wanted(x) for x in operands]
    outputs = tuple(spec(chosen) for _ in call.op._schema.returns)
    costs = list(map(generate_redistribute_costs, call.args_strategy, inputs))
    return OpStrategy([OpSpec(outputs if len(outputs) > 1 else outputs[0], inputs, costs)])


def _shifted(shard: Any, by: int) -> Any:
    strided = {"split_factor": shard.split_factor} if hasattr(shard, "split_factor") else {}
    return type(shard)(shard.dim + by, **strided)


def _shard_by_shard(derivative: Derivative) -> Derivative:
    """Runs the backward rule of a function of one batch of matrices on the local shards.

    On DTensors its products would flatten the batch dimensions, which gathers uneven shards.
    """

    def save(arguments: tuple[Any, ...], result: Any) -> tuple[Any, ...]:
        first = result[0] if isinstance(result, tuple) else result
        layout = None
        if is_dtensor(first) and sum(isinstance(x, Tensor) for x in arguments) == 1:
            layout = first.device_mesh, first.placements, arguments[0].shape
        return layout, *derivative.save(arguments, result)

    def backward(saved: tuple[Any, ...], *gradients: Tensor | None) -> tuple[Any, ...]:
        if saved[0] is None:
            return derivative.backward(saved[1:], *gradients)
        from torch.distributed.tensor import DTensor

        mesh, placements, shape = saved[0]

        def local(x: Any) -> Any:
            return x.redistribute(mesh, placements).to_local() if is_dtensor(x) else x

        (found,) = derivative.backward(tuple(map(local, saved[1:])), *map(local, gradients))
        stride = torch.empty(shape, device="meta").stride()
        return (
            DTensor.from_local(found.contiguous(), mesh, placements, shape=shape, stride=stride),
        )

    return Derivative(
        save=save,
        backward=backward,
        forward=lambda saved, *tangents: derivative.forward(saved[1:], *tangents),
    )
