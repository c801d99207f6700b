"""A matrix kernel as binding/kernels.toml declared it: its schema, checks, limits and layouts."""

from collections.abc import Sequence
from functools import cache
from types import CodeType
from typing import Any

import torch
from torch import Tensor

from .._host.layout import require_strided
from .matrices import REALS, check_matrices, real_type

Entry = dict[str, Any]  # as _omf_cli/solver_declaration.py wrote it
_FUNCTIONS = {"__builtins__": {}, "min": torch.sym_min, "max": torch.sym_max}


@cache
def _compiled(expression: str) -> CodeType:
    return compile(expression, "<kernels.toml>", "eval")


def _value(expression: str, names: dict[str, Any]) -> Any:
    """The build has checked that it holds only names, numbers and a few operators."""
    return eval(_compiled(expression), _FUNCTIONS, names)


class _Names(dict[str, Any]):
    """In an input's shape, a size that is not known yet stands for its own name."""

    def __missing__(self, name: str) -> str:
        return name


class Declared:
    def __init__(self, entry: Entry, reported_as: str) -> None:
        self.entry, self.name = entry, reported_as
        self.inputs: list[Entry] = entry["inputs"]
        self._options: list[Entry] = entry["options"]

    @property
    def parameters(self) -> str:
        def option(x: Entry) -> str:
            return f"{x['type']} {x['name']}" + ("" if x["default"] is None else f"={x['default']}")

        return ", ".join(
            [*(f"Tensor {x['name']}" for x in self.inputs), *map(option, self._options)]
        )

    @property
    def returns(self) -> str:
        named = [f"Tensor {output['name']}" for output in self.entry["outputs"]]
        return f"({', '.join(named)})" if len(named) > 1 else "Tensor"

    def with_defaults(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        """The dispatcher leaves out those that equal their defaults."""
        missing = self._options[len(arguments) - len(self.inputs) :]
        return *arguments, *(option["default"] for option in missing)

    def check(self, arguments: tuple[Any, ...]) -> tuple[Sequence[int], dict[str, Any]]:
        """Raises for bad arguments. Gives their batch's shape, and the value of each name."""
        tensors = arguments[: len(self.inputs)]
        self._check_types(tensors)
        shapes, options = [x.shape for x in tensors], arguments[len(tensors) :]
        names, patterns, batches = self._match(tensors[0].dtype, shapes, options)
        if batches[0] is None and patterns[0][1:] == patterns[0][:1]:
            shape = tuple(tensors[0].shape)
            raise RuntimeError(
                f"{self.name}: takes square matrices in the last two dimensions, got shape {shape}"
            )
        if (batch := _broadcast(batches)) is None:
            wanted = " and ".join(
                f"{declared['name']} of shape (..., {', '.join(map(str, pattern))})"
                for declared, pattern in zip(self.inputs, patterns, strict=True)
            )
            given = " and ".join(str(tuple(shape)) for shape in shapes)
            rule = wanted + ", with batches that broadcast" * (len(tensors) > 1)
            raise RuntimeError(f"{self.name}: takes {rule}, got shapes {given}")
        return batch, dict(names)

    def takes(
        self, is_cpu: bool, dtype: torch.dtype, options: tuple[Any, ...], *shapes: Sequence[int]
    ) -> bool:
        """Whether the kernel has the type and the sizes. Shapes may lack their batch dimensions."""
        if dtype not in REALS and not (is_cpu and self.entry["complex"] == "solver"):
            return False
        options = self.with_defaults((*shapes, *options))[len(shapes) :]
        names, _, batches = self._match(dtype, shapes, options)
        return None not in batches and not self.broken_limit(
            "cpu" if is_cpu else "npu", dict(names)
        )

    def _match(
        self, dtype: torch.dtype, shapes: Sequence[Sequence[int]], options: Sequence[Any]
    ) -> tuple[_Names, list[Any], list[Sequence[int] | None]]:
        given = {x["name"]: value for x, value in zip(self._options, options, strict=True)}
        names = _Names(given, float64=dtype is torch.float64)
        patterns = [_value(declared["shape"], names) for declared in self.inputs]
        pairs = zip(shapes, patterns, strict=True)
        return names, patterns, [_batch_of(shape, pattern, names) for shape, pattern in pairs]

    def _check_types(self, tensors: tuple[Tensor, ...]) -> None:
        first, first_name = tensors[0], self.inputs[0]["name"]
        if self.entry["complex"] == "refused" and first.dtype not in REALS:
            raise RuntimeError(
                f"{self.name}: takes float16, bfloat16, float32 or float64, got {first.dtype}"
            )
        is_vector = self.inputs[0]["shape"].endswith(",)") and first.dim() == 1
        check_matrices(self.name, first[None] if is_vector else first)
        for x, declared in zip(tensors[1:], self.inputs[1:], strict=True):
            require_strided(self.name, x)
            if declared["type"] == "int" and x.dtype is not torch.int32:
                raise RuntimeError(f"{self.name}: takes {declared['name']} in int32, got {x.dtype}")
            dtype = first.dtype if declared["type"] == "int" else x.dtype
            for kind, own, other in (
                ("type", first.dtype, dtype),
                ("device", first.device, x.device),
            ):
                if own != other:
                    raise RuntimeError(
                        f"{self.name}: takes {first_name} and {declared['name']} of one {kind}, "
                        f"got {own} and {other}"
                    )

    def broken_limit(self, device: str, names: dict[str, Any]) -> str | None:
        limits = self.entry["limits"].get(device, ())
        return next((limit for limit in limits if not _value(limit, names)), None)

    def empty_results(
        self, like: Tensor, batch: Sequence[int], names: dict[str, Any]
    ) -> list[Tensor]:
        """Laid out as omf/matrix/layout.h does it."""

        def empty(output: Entry) -> Tensor:
            dtype = {"same": like.dtype, "real": real_type(like), "int": torch.int32}[
                output["type"]
            ]
            if (own := _value(output["shape"], names)) is None:
                return like.new_empty(0, dtype=dtype)
            shape, outer = (*batch, *own), list(range(len(batch)))
            inner = list(range(len(batch), len(shape)))[
                :: 1 if _value(output["row_major"], names) else -1
            ]
            kept = len(outer) - bool(outer and _value(output["interleaved"], names))
            strides, step = [0] * len(shape), 1
            for dim in reversed(outer[:kept] + inner + outer[kept:]):
                strides[dim], step = step, step * torch.sym_max(shape[dim], 1)
            return like.new_empty_strided(shape, strides, dtype=dtype)

        return [empty(output) for output in self.entry["outputs"]]


def _batch_of(shape: Sequence[int], pattern: Sequence[Any], names: _Names) -> Sequence[int] | None:
    """None unless `shape` ends in `pattern`. A name that is new takes its size from there."""
    if (rank := len(shape) - len(pattern)) < 0:
        return None
    for wanted, size in zip(pattern, shape[rank:], strict=True):
        if size != (names.setdefault(wanted, size) if isinstance(wanted, str) else wanted):
            return None
    return shape[:rank]


def _broadcast(batches: list[Sequence[int] | None]) -> Sequence[int] | None:
    if any(batch is None for batch in batches):
        return None
    try:
        return batches[0] if len(batches) == 1 else torch.broadcast_shapes(*batches)
    except RuntimeError:
        return None
