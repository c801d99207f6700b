"""DTensor rules: an operator's own, or shard by shard on all but its `core_dims` last dimensions.

`torch.distributed.tensor` is slow to import, so the rules wait until someone else imports it.
"""

import math
import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from wrapt import register_post_import_hook

from .. import _torch
from .._host.schema import has_tensor_list, is_tensor_list
from .._host.spec import Derivative, Operator

_MODULE = "torch.distributed.tensor"


def is_dtensor(x: object) -> bool:
    return isinstance(x, getattr(sys.modules.get(_MODULE), "DTensor", ()))


def shardable(operator: Operator, overload: Any) -> Operator:
    """Give `overload` its sharding rule. The result is `operator`, with a derivative to match."""
    if operator.composite:
        _once_imported(_decompose, overload, operator.compute)
    elif operator.sharding_rule:
        _once_imported(_register, overload, _own_strategy, operator.sharding_rule)
    elif (core_dims := operator.core_dims) is not None:
        _once_imported(_register, overload, _strategy, core_dims)
        if core_dims and operator.derivative:
            return replace(operator, derivative=_shard_by_shard(operator.derivative, core_dims))
    return operator


def _once_imported(function: Callable[..., None], *arguments: Any) -> None:
    register_post_import_hook(lambda _: function(*arguments), _MODULE)


def _is_supported() -> bool:
    if problem := _torch.problem_with("DTensor"):  # raising would break the import of DTensor
        warnings.warn(problem, RuntimeWarning, stacklevel=1)
    return not problem


def _decompose(overload: Any, compute: Callable[..., Any]) -> None:
    """In inference mode a composite reaches DTensor as it is, which would guess a rule for it."""
    if _is_supported():
        handlers = _torch.dtensor_handlers
        handlers[overload] = lambda _, arguments, keywords: compute(*arguments, **keywords)


def _register(overload: Any, strategy: Callable[[Any, Any], Any], rule: Any) -> None:
    if not _is_supported():
        return
    # The public register_sharding refuses a dimension shorter than the mesh, and its cache key
    # starts at the first int, though any argument may change the results' shapes or placements.
    cache_key = _torch.op_schema.RuntimeSchemaInfo(
        static_argnum=0,
        static_kwargkey=[p.name for p in _torch.schema_of(overload).arguments if p.kwarg_only]
        or None,
        needs_pytree=has_tensor_list(_torch.schema_of(overload)),
    )
    _torch.dtensor_dispatcher.sharding_propagator.register_op_strategy(
        overload, partial(strategy, rule), cache_key
    )


def _apply(function: Callable[..., Any], call: Any, stand_in: Callable[[Any], Any]) -> Any:
    """Gives `function` the arguments of `call`, with `stand_in(its spec)` for each DTensor."""

    def given(x: Any) -> Any:
        if isinstance(x, _torch.op_schema.TupleStrategy):
            return [given(child) for child in x.children]
        return (
            stand_in(x.strategies[0].output_spec)
            if isinstance(x, _torch.op_schema.OpStrategy)
            else x
        )

    keywords = {name: given(x) for name, x in call.kwargs_schema.items()}
    return function(*map(given, call.args_schema), **keywords)


def _own_strategy(rule: Callable[..., Any], call: Any) -> Any:
    """The cheapest of the placements that `rule` accepts, on each mesh dimension."""
    accepted = list(_apply(rule, call, lambda spec: spec))
    rows = [[*results, *arguments] for results, arguments in accepted]
    mesh = call.args_strategy[0].mesh
    return _torch.op_utils.expand_to_full_mesh_op_strategy(
        mesh, call, rows, input_index=len(accepted[0][0])
    )


def _strategy(core_dims: int, call: Any) -> Any:
    """On each mesh dimension, follow the largest operand that is sharded where results can be."""
    from torch.distributed.tensor import Replicate

    mesh = call.args_strategy[0].mesh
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
        return replace(alike or _torch.DTensorSpec(mesh, tuple(placements)), tensor_meta=meta)

    def wanted(x: Any) -> Any:
        placements = [
            _shifted(p, -offset(x)) if hasattr(p, "dim") and spans(x, p.dim) else Replicate()
            for p in chosen
        ]
        return spec(placements, x.tensor_meta)

    inputs = [wanted(x) for x in operands]
    results = _torch.schema_of(call.op).returns
    if gives_list := any(map(is_tensor_list, results)):  # only a call tells its length
        results = _torch.pytree.tree_leaves(_apply(call.op, call, _on_meta))
    outputs = tuple(spec(chosen) for _ in results)
    costs = list(map(_torch.op_utils.generate_redistribute_costs, call.args_strategy, inputs))
    several = gives_list or len(outputs) > 1
    return _torch.op_schema.OpStrategy(
        [_torch.op_schema.OpSpec(outputs if several else outputs[0], inputs, costs)]
    )


def _on_meta(spec: Any) -> Tensor:
    return torch.empty(spec.shape, dtype=spec.tensor_meta.dtype, device="meta")


def _shifted(shard: Any, by: int) -> Any:
    strided = {"split_factor": shard.split_factor} if hasattr(shard, "split_factor") else {}
    return type(shard)(shard.dim + by, **strided)


def _shard_by_shard(derivative: Derivative, core_dims: int) -> Derivative:
    """Runs the backward rule of a function of matrices on the local shards, unless they broadcast.

    On DTensors its products would flatten the batch dimensions, which gathers uneven shards.
    """

    def save(arguments: tuple[Any, ...], result: Any) -> tuple[Any, ...]:
        first = result[0] if isinstance(result, tuple | list) else result
        layout = None
        if is_dtensor(first) and is_dtensor(arguments[0]):
            shapes = [
                x.shape for x in _torch.pytree.tree_leaves(arguments) if isinstance(x, Tensor)
            ]
            leads = all(map(is_dtensor, arguments[: len(shapes)]))
            alike = all(shape[:-core_dims] == shapes[0][:-core_dims] for shape in shapes)
            if len(shapes) == 1 or (derivative.by_shard and leads and alike):
                layout = first.device_mesh, first.placements, shapes
        return layout, *derivative.save(arguments, result)

    def backward(saved: tuple[Any, ...], *gradients: Tensor | None) -> tuple[Any, ...]:
        if saved[0] is None:
            return derivative.backward(saved[1:], *gradients)
        from torch.distributed.tensor import DTensor

        mesh, placements, shapes = saved[0]

        def local(x: Any) -> Any:
            return x.redistribute(mesh, placements).to_local() if is_dtensor(x) else x

        def distributed(x: Tensor | None, shape: torch.Size) -> Any:
            if x is None:
                return None
            stride = torch.empty(shape, device="meta").stride()
            return DTensor.from_local(x.contiguous(), mesh, placements, shape=shape, stride=stride)

        found = derivative.backward(tuple(map(local, saved[1:])), *map(local, gradients))
        return tuple(map(distributed, found, shapes))

    return replace(
        derivative,
        save=save,
        backward=backward,
        forward=lambda saved, *tangents: derivative.forward(saved[1:], *tangents),
    )
