"""Names of chips and releases, for the runtime, builds and diagnosis alike."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

# The table is in C++, because the aclnn API needs it without Python.
_HEADER = Path(__file__).parents[1] / "ops_multimodal_fusion/include/omf/npu/chip.h"
_ROWS = re.findall(r'\{"(Ascend[^"]+)", "([^"]+)", (\d+)', _HEADER.read_text(encoding="utf-8"))

CHIPS = tuple(dict.fromkeys(chip for _, chip, _ in _ROWS))
BUFFER_BYTES = {chip: int(size) for _, chip, size in _ROWS}


def chip_of(soc: str) -> str | None:
    """The architecture of a SoC name such as "Ascend910B3", if we have kernels for it."""
    return next((chip for prefix, chip, _ in _ROWS if fnmatchcase(soc, prefix + "*")), None)


def release_of(version: str) -> str:
    """The part of a torch_npu version that fixes its C++ interface: 2.12 in 2.12.0.post1."""
    return ".".join(version.split(".")[:2])
