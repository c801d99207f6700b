"""Names of chips and releases. Free of torch, so that builds and diagnosis can use it."""

import re

CHIPS = {"dav-3510": "Ascend950", "dav-2201": "Ascend910(B[0-9]|_93)"}


def chip_of(soc: str) -> str | None:
    """The architecture of a SoC name such as "Ascend910B3", if we have kernels for it."""
    return next((chip for chip, pattern in CHIPS.items() if re.match(pattern, soc)), None)


def release_of(version: str) -> str:
    """The part of a torch_npu version that fixes its C++ interface: 2.12 in 2.12.0.post1."""
    return ".".join(version.split(".")[:2])
