"""A plugin's kernels as its binding/kernels.toml declared them, and the schemas that follow."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Scalar:
    name: str
    type: str
    min: float
    max: float
    default: float | None
    about: str
    hint: str

    def allows(self, value: Any) -> bool:
        """NaN passes, as it does in a tensor."""
        return isinstance(value, complex) or not (value < self.min or value > self.max)

    def refusal(self, operator: str, value: Any) -> RuntimeError:
        subject = f"{self.about} {self.name}".lstrip()
        rule = f"{operator}: {subject} must be from {self.min} to {self.max}, got {value}"
        return RuntimeError(f"{rule}; {self.hint}" if self.hint else rule)


@dataclass(frozen=True)
class Declared:
    name: str
    root: str
    """The kernel that this one is a derivative of, or its own name."""
    wrt: tuple[str, ...]
    inputs: tuple[str, ...]
    scalars: tuple[Scalar, ...]
    integers: bool

    @cached_property
    def takes_factor(self) -> bool:
        """Private kernels serve as derivatives, and multiply by the gradient as they go."""
        return self.name.startswith("_")

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*self.inputs, *(scalar.name for scalar in self.scalars))

    @cached_property
    def parameters(self) -> str:
        """Of the operator in `torch.ops.ops_multimodal_fusion`."""

        def scalar(s: Scalar) -> str:
            type_ = "Scalar" if self.integers and s.type == "float" else s.type
            return f"{type_} {s.name}" + ("" if s.default is None else f"={s.default}")

        return self._joined([scalar(s) for s in self.scalars])

    @cached_property
    def kernel_parameters(self) -> str:
        """Of the kernel in `torch.ops._omf`. The stable ABI has no Scalar, so one comes as two."""

        def scalar(s: Scalar) -> str:
            exact = f", int {s.name}__integer" if self.integers and s.type == "float" else ""
            return f"{s.type} {s.name}{exact}"

        return self._joined([scalar(s) for s in self.scalars])

    def _joined(self, scalars: list[str]) -> str:
        factor = ["Tensor? factor=None"] * self.takes_factor
        return ", ".join([*(f"Tensor {name}" for name in self.inputs), *scalars, *factor])


def load(path: Path) -> dict[str, Declared]:
    return {
        entry["name"]: Declared(
            name=entry["name"],
            root=entry["root"],
            wrt=tuple(entry["wrt"]),
            inputs=tuple(entry["inputs"]),
            scalars=tuple(Scalar(**scalar) for scalar in entry["scalars"]),
            integers=entry["integers"],
        )
        for entry in json.loads(path.read_text(encoding="utf-8"))
    }
