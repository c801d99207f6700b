"""A matrix kernel as binding/kernels.toml declared it: its schema, checks, limits and layouts."""

import ast
import re
from collections.abc import Sequence
from functools import cache
from types import CodeType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._host.layout import require_strided
from .matrices import REALS, check_matrices

Entry = dict[str, Any]  # as _omf_cli/solver_declaration.py wrote it
_FUNCTIONS = {"__builtins__": {}, "min": torch.sym_min, "max": torch.sym_max}
_UNKNOWN = -1  # a size that no input has given, as in omf/matrix/call.h
Pattern = tuple[str | int, ...]  # an input's last dimensions, by name or by size


class Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype


class Plan(NamedTuple):
    """What follows from a call's type, options and shapes."""

    names: dict[str, Any]
    results: list[Layout]

    def empty_results(self, like: Tensor) -> list[Tensor]:
        return [like.new_empty_strided(x.shape, x.strides, dtype=x.dtype) for x in self.results]


@cache
def _compiled(expression: str) -> CodeType:
    return compile(expression, "<kernels.toml>", "eval")


def _value(expression: str, names: dict[str, Any]) -> Any:
    """The build has checked that it holds only names, numbers and a few operators."""
    return eval(_compiled(expression), _FUNCTIONS, names)


def _choices(shape: ast.expr) -> list[tuple[str, Pattern]]:
    """An input's patterns, each after its condition. The first whose condition holds applies."""
    if isinstance(shape, ast.IfExp):
        test = ast.unparse(shape.test)
        chosen = [(f"({test}) and ({inner})", pattern) for inner, pattern in _choices(shape.body)]
        return chosen + _choices(shape.orelse)
    assert isinstance(shape, ast.Tuple)
    sizes = (x.id if isinstance(x, ast.Name) else ast.literal_eval(x) for x in shape.elts)
    return [("True", tuple(sizes))]


class Declared:
    def __init__(self, entry: Entry, reported_as: str) -> None:
        self.entry, self.name = entry, reported_as
        self.inputs: list[Entry] = entry["inputs"]
        self._options: list[Entry] = entry["options"]
        self._choices = [_choices(ast.parse(x["shape"], mode="eval").body) for x in self.inputs]
        self._patterns = [pattern for choices in self._choices for _, pattern in choices]
        self._sizes = {x: _UNKNOWN for each in self._patterns for x in each if isinstance(x, str)}

    @property
    def core_dims(self) -> int | None:
        """None where one number cannot tell every tensor's batch."""
        ranks = set(map(len, self._patterns))
        may_be_absent = any(re.search(r"\bNone\b", x["shape"]) for x in self.entry["outputs"])
        return None if may_be_absent or len(ranks) > 1 else ranks.pop()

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

    def plan(self, dtype: torch.dtype, options: tuple[Any, ...], *shapes: Sequence[int]) -> Plan:
        """Raises for bad shapes."""
        names, patterns, batches = self._match(dtype, shapes, options)
        if batches[0] is None and patterns[0][1:] == patterns[0][:1]:
            shape = tuple(shapes[0])
            raise RuntimeError(
                f"{self.name}: takes square matrices in the last two dimensions, got shape {shape}"
            )
        if (batch := _broadcast(batches)) is None:
            wanted = " and ".join(
                f"{declared['name']} of shape (..., {', '.join(map(str, pattern))})"
                for declared, pattern in zip(self.inputs, patterns, strict=True)
            )
            given = " and ".join(str(tuple(shape)) for shape in shapes)
            rule = wanted + ", with batches that broadcast" * (len(shapes) > 1)
            raise RuntimeError(f"{self.name}: takes {rule}, got shapes {given}")
        return Plan(names, [_layout(x, dtype, batch, names) for x in self.entry["outputs"]])

    def takes(
        self, is_cpu: bool, dtype: torch.dtype, options: tuple[Any, ...], *shapes: Sequence[int]
    ) -> bool:
        """Whether the kernel has the type and the sizes. Shapes may lack their batch dimensions."""
        if dtype not in REALS and not (is_cpu and self.entry["complex"] == "solver"):
            return False
        options = self.with_defaults((*shapes, *options))[len(shapes) :]
        names, _, batches = self._match(dtype, shapes, options)
        return None not in batches and not self.broken_limit("cpu" if is_cpu else "npu", names)

    def _match(
        self, dtype: torch.dtype, shapes: Sequence[Sequence[int]], options: Sequence[Any]
    ) -> tuple[dict[str, Any], list[Pattern], list[Sequence[int] | None]]:
        given = {x["name"]: value for x, value in zip(self._options, options, strict=True)}
        names = self._sizes | given | {"float64": dtype is torch.float64}
        patterns, batches = [], []
        for shape, choices in zip(shapes, self._choices, strict=True):
            patterns.append(next(pattern for test, pattern in choices if _value(test, names)))
            batches.append(_batch_of(shape, patterns[-1], names))
        return names, patterns, batches

    def check_types(self, tensors: tuple[Tensor, ...]) -> None:
        first, first_name = tensors[0], self.inputs[0]["name"]
        if self.entry["complex"] == "refused" and first.dtype not in REALS:
            raise RuntimeError(
                f"{self.name}: takes float16, bfloat16, float32 or float64, got {first.dtype}"
            )
        is_vector = first.dim() == 1 and any(len(x) == 1 for _, x in self._choices[0])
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


def _layout(
    output: Entry, given: torch.dtype, batch: Sequence[int], names: dict[str, Any]
) -> Layout:
    """As omf/matrix/layout.h gives it."""
    dtype = {"same": given, "real": given.to_real(), "int": torch.int32}[output["type"]]
    if (own := _value(output["shape"], names)) is None:
        return Layout((0,), (1,), dtype)
    shape, outer = (*batch, *own), list(range(len(batch)))
    inner = list(range(len(batch), len(shape)))[:: 1 if _value(output["row_major"], names) else -1]
    kept = len(outer) - bool(outer and _value(output["interleaved"], names))
    strides, step = [0] * len(shape), 1
    for dim in reversed(outer[:kept] + inner + outer[kept:]):
        strides[dim], step = step, step * torch.sym_max(shape[dim], 1)
    return Layout(shape, tuple(strides), dtype)


def _batch_of(
    shape: Sequence[int], pattern: Pattern, names: dict[str, Any]
) -> Sequence[int] | None:
    """None unless `shape` ends in `pattern`. A name that is new takes its size from there."""
    if (rank := len(shape) - len(pattern)) < 0:
        return None
    for wanted, size in zip(pattern, shape[rank:], strict=True):
        if isinstance(wanted, str) and names[wanted] is _UNKNOWN:
            names[wanted] = size
        elif size != (names[wanted] if isinstance(wanted, str) else wanted):
            return None
    return shape[:rank]


def _broadcast(batches: list[Sequence[int] | None]) -> Sequence[int] | None:
    if any(batch is None for batch in batches):
        return None
    try:
        return batches[0] if len(batches) == 1 else torch.broadcast_shapes(*batches)
    except RuntimeError:
        return None
