"""What CANN's operators refuse, though the CPU that stands in for them would take it."""

import functools
import os
from collections.abc import Iterable
from configparser import ConfigParser
from pathlib import Path

import torch

_FAMILIES = {"integers": "uint8 int8 int16 int32 int64", "complex": "complex64 complex128"}


@functools.cache
def _refused_types() -> dict[str, set[torch.dtype]]:
    table = ConfigParser()
    table.read_string(Path(__file__).with_name("refused_types.ini").read_text())
    refused: dict[str, set[torch.dtype]] = {}
    for chips in table.sections():
        if os.environ["OMF_SIM_ARCH"] not in chips.split():
            continue
        for words, operators in table.items(chips):
            names = [name for word in words.split() for name in _FAMILIES.get(word, word).split()]
            for operator in operators.split():
                refused.setdefault(operator, set()).update(getattr(torch, name) for name in names)
    return refused


def check_types(name: str, tensors: Iterable[torch.Tensor]) -> None:
    """`name` is such as `aten::mul_.Tensor`. Integers after the first tensor may be indices."""
    base = name.partition("::")[2].partition(".")[0]
    refused = _refused_types().get(base if base.endswith("__") else base.removesuffix("_"), ())
    for place, x in enumerate(tensors):
        if x.dtype in refused and (place == 0 or x.is_floating_point() or x.is_complex()):
            chip = os.environ["OMF_SIM_ARCH"]
            raise RuntimeError(f"omf-sim: {name}: CANN does not take {x.dtype} on {chip}")
