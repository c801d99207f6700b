"""The scalars with which a kernel is traced."""

import math
import random
import re
from itertools import product
from pathlib import Path

from ..declaration import Scalar

_MOST = 1024  # combinations, and values of an int that are all tried
_USUAL = [k / 4 for k in range(17)] + [2.0**k for k in (-149, -126, -30, -10, 3, 5, 10, 30, 127)]
_USUAL += [0.1, 1 / 3, math.e, math.pi, 10.0, math.inf]
_NUMBER = r"(?<![\w.])(0x[\d.a-f]+p[-+]?\d+|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"
_THRESHOLD = re.compile(rf"(?:[<>=] *|case )-?(?:\w+\()?-?{_NUMBER}", re.IGNORECASE)


def thresholds(folder: Path) -> set[float]:
    """The numbers that a plugin's formulas name or compare with, where a course may change."""
    texts = (path.read_text("utf-8", "replace") for path in folder.glob("kernel/*.h"))
    found = {number for text in texts for number in _THRESHOLD.findall(text)}
    return {float.fromhex(number) if "x" in number.lower() else float(number) for number in found}


def _values(scalar: Scalar, named: set[float], is_whole: bool) -> list[float]:
    if is_whole and scalar.max - scalar.min < _MOST:
        return list(range(math.ceil(scalar.min), math.floor(scalar.max) + 1))
    beside = (x + step for x in named for step in (0, -1, 1, x / -1024, x / 1024))
    sizes = {*_USUAL, *beside, scalar.min, scalar.max, scalar.default or 0}
    values = [sign * size for size in sorted(set(map(abs, sizes))) for sign in (1.0, -1.0)]
    if is_whole:
        values = sorted({int(x) for x in values if abs(x) < 2**31})
    is_free = not is_whole and (scalar.min, scalar.max) == (-math.inf, math.inf)
    return [x for x in values if scalar.min <= x <= scalar.max] + [math.nan] * is_free


def samples(
    scalars: tuple[Scalar, ...], named: set[float], on_integers: bool
) -> list[tuple[float, ...]]:
    """Every combination if they are few, and otherwise each value beside others at random."""
    values = [_values(s, named, on_integers or s.type == "int") for s in scalars]
    if math.prod(map(len, values)) <= _MOST:
        return list(product(*values))
    draw = random.Random(0).choice
    return [
        tuple(value if other is own else draw(other) for other in values)
        for own in values
        for value in own * max(1, _MOST // len(own) // len(values))
    ]
