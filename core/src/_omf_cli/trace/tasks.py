"""The tasks for which a declared solver is traced: all that its kernels pose at a few orders."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from ..solver_declaration import (
    MAX_INPUTS,
    MAX_OUTPUTS,
    MAX_SETTINGS,
    Declaration,
    Kernel,
    Operand,
)


@dataclass(frozen=True)
class Task:
    """What omf/matrix/task.h shows a solver, with one independent column."""

    solver: str
    settings: tuple[int, ...]
    shapes: tuple[tuple[int, int], ...]
    """Of every input, and then of every output."""


def _choices(kernel: Kernel) -> dict[str, list[Any]]:
    """The values of each option, and of each function that a route may ask of its tensors."""
    texts = [*kernel.settings.values(), *kernel.limits["npu"]]
    texts += [text for x in (*kernel.inputs, *kernel.outputs) for text in (x.shape, x.transposed)]
    constants = (x for t in texts for x in ast.walk(ast.parse(t)) if isinstance(x, ast.Constant))
    words = sorted({x.value for x in constants if isinstance(x.value, str)})
    values: dict[str, list[Any]] = {"bool": [False, True], "float?": [None]}
    values |= {"str": [*words, ""], "str?": [*words, None]}
    choices = {x.name: values.get(x.type, [x.default or 0]) for x in kernel.options}
    if kernel.is_route:
        no, yes = (lambda *_: False), (lambda *_: True)
        choices |= {"holds_vectors": [no, yes], "is_contiguous": [no, yes], "dim": [lambda _: 3]}
        choices |= {name: [yes] for name in ("same_batch", "is_one_batch", "all_within")}
    return choices


def _task(declaration: Declaration, kernel: Kernel, names: dict[str, Any]) -> Task | None:
    def value(text: str) -> Any:
        return eval(text, {"min": min, "max": max}, names)

    def seen(x: Operand) -> tuple[int, int]:
        if (shape := value(x.shape)) is None:
            return 0, 0
        rows, columns = (*shape, 1, 1)[:2]
        return (columns, rows) if len(shape) == 2 and value(x.transposed) else (rows, columns)

    def placed(kind: str, length: int, found: dict[str, Any], absent: object) -> tuple[Any, ...]:
        by_slot = {declaration.slots(kind)[name]: own for name, own in found.items()}
        return tuple(by_slot.get(slot, absent) for slot in range(length))

    if not all(map(value, kernel.limits["npu"])):
        return None
    settings = {name: int(value(text) or 0) for name, text in kernel.settings.items()}
    inputs = placed("inputs", MAX_INPUTS, {x.name: seen(x) for x in kernel.inputs}, (0, 0))
    outputs = placed("outputs", MAX_OUTPUTS, {x.name: seen(x) for x in kernel.outputs}, (0, 0))
    return Task(kernel.solver, placed("settings", MAX_SETTINGS, settings, 0), inputs + outputs)


def tasks_of(declaration: Declaration) -> Iterator[tuple[Kernel, int, Task]]:
    """With its kernel and its order, which is every size but the independent one."""
    for kernel in (kernel for kernel in declaration.kernels if kernel.npu):
        choices = _choices(kernel)
        for order in kernel.traced:
            names: dict[str, Any] = {x.name: None for x in kernel.inputs} | {"float64": False}
            names |= {size: 1 if size == kernel.independent else order for size in kernel.sizes}
            calls = (dict(zip(choices, own, strict=True)) for own in product(*choices.values()))
            found = dict.fromkeys(_task(declaration, kernel, names | call) for call in calls)
            yield from ((kernel, order, task) for task in found if task)
