"""Minimax fits in mpmath, and the C++ headers that hold their coefficients.

For a script such as an operator's `kernel/fit.py`. Needs the `fitting` extra. Importing this module
sets mpmath's precision to 60 digits, so that the script's own constants and functions have it too.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import mpmath as mp
import numpy as np

__all__ = ["Fit", "Pieces", "array", "fit", "fit_pieces", "function", "nodes", "write_header"]

_RealFunction = Callable[[mp.mpf], mp.mpf]

_TYPES: dict[str, type[np.float32] | type[np.float64]] = {"float": np.float32, "double": np.float64}
_MOST_PIECES = 32  # as in omf/cpu/piecewise.h

mp.mp.dps = 60


@dataclass(frozen=True)
class Fit:
    """numerator / denominator, constant terms first, rounded to `ctype`."""

    ctype: str
    numerator: list[float]
    denominator: list[float]
    error: float  # the worst weighted error of the rounded coefficients, in exact arithmetic


@dataclass(frozen=True)
class Pieces:
    """The fields of omf/formula.h's `Pieces`, rounded to `ctype`."""

    ctype: str
    shift: float
    dropped_bits: int
    centres: list[float]
    coefficients: list[list[float]]
    error: float  # as in Fit


def _number_type(ctype: str) -> type[np.float32] | type[np.float64]:
    if ctype not in _TYPES:
        raise ValueError(f'fit: ctype must be "float" or "double", got {ctype!r}')
    return _TYPES[ctype]


def nodes(low: float, high: float, count: int = 120) -> list[mp.mpf]:
    """Chebyshev points inside (low, high). Map them to fit over a long or infinite range."""
    middle, radius = (mp.mpf(low) + high) / 2, (mp.mpf(high) - low) / 2
    return [middle - radius * mp.cospi(mp.mpf(2 * i + 1) / (2 * count)) for i in range(count)]


def _least_squares(rows: list[list[mp.mpf]], targets: list[mp.mpf]) -> list[mp.mpf]:
    columns = list(zip(*rows, strict=True))
    norms = [mp.sqrt(mp.fdot(c, c)) for c in columns]
    units = [[v / norm for v in c] for c, norm in zip(columns, norms, strict=True)]
    gram = mp.matrix([[mp.fdot(a, b) for b in units] for a in units])
    solution = mp.lu_solve(gram, [mp.fdot(c, targets) for c in units])
    return [value / norm for value, norm in zip(solution, norms, strict=True)]


def fit(
    f: _RealFunction,
    points: Sequence[mp.mpf],
    ctype: str,
    degree: int,
    denominator_degree: int = 0,
    scale: _RealFunction | None = None,
    fixed: dict[int, mp.mpf] | None = None,
) -> Fit:
    """Minimise the worst |fit - f| / scale over `points`; the scale defaults to |f|.

    Lawson's reweighting turns least squares into minimax. Coefficients are then rounded one at a
    time, and the rest refitted to absorb each rounding. `fixed` pins numerator coefficients.
    """
    rounded = _number_type(ctype)
    values = [f(x) for x in points]
    scales = [abs(scale(x) if scale else v) for x, v in zip(points, values, strict=True)]
    # The unknowns p0.., q1.. enter linearly in p(x) - f(x) (q(x) - 1) = f(x).
    basis = [
        [x**k for k in range(degree + 1)] + [-v * x**k for k in range(1, denominator_degree + 1)]
        for x, v in zip(points, values, strict=True)
    ]
    powers = [*range(degree + 1), *range(1, denominator_degree + 1)]
    known = dict(fixed or {})
    weights = [mp.mpf(1)] * len(points)
    denominators = [mp.mpf(1)] * len(points)

    def solve() -> list[mp.mpf]:
        free = [k for k in range(len(powers)) if k not in known]
        factors = [
            mp.sqrt(w) / s / q for w, s, q in zip(weights, scales, denominators, strict=True)
        ]
        rows = [[row[k] * c for k in free] for row, c in zip(basis, factors, strict=True)]
        targets = [
            (v - mp.fsum(row[k] * known[k] for k in known)) * c
            for row, v, c in zip(basis, values, factors, strict=True)
        ]
        with mp.workdps(150):
            found = known | dict(zip(free, _least_squares(rows, targets), strict=True))
        return [found[k] for k in range(len(powers))]

    def errors(c: list[mp.mpf]) -> list[mp.mpf]:
        denominators[:] = [mp.polyval([*c[:degree:-1], 1], x) for x in points]
        return [
            abs(mp.polyval(c[degree::-1], x) / q - v) / s
            for x, q, v, s in zip(points, denominators, values, scales, strict=True)
        ]

    for step in range(30):
        found = errors(solve())
        if step >= 6 and any(found):  # once the denominator has settled, unless the fit is exact
            weights[:] = [w * e / max(found) for w, e in zip(weights, found, strict=True)]
            weights[:] = [w / max(weights) + 1e-6 for w in weights]
    for k in sorted(range(len(powers)), key=powers.__getitem__):
        known[k] = mp.mpf(float(rounded(float(known[k] if k in known else solve()[k]))))
    result = [known[k] for k in range(len(powers))]
    error = float(max(errors(result)))
    if min(denominators) <= 0:
        raise ArithmeticError("the fit has a pole in its range; try other degrees")
    floats = [float(c) for c in result]
    return Fit(ctype, floats[: degree + 1], [1.0, *floats[degree + 1 :]], error)


def _fit_piece(
    f: _RealFunction, centre: mp.mpf, low: mp.mpf, high: mp.mpf, ctype: str, degree: int
) -> tuple[list[float], float]:
    """Interpolation at Chebyshev points, which on a narrow piece is all but minimax."""
    at = cache(lambda t: f(centre + t))
    ends = (low - centre, high - centre)
    if abs(at(0)) < 1e-40:  # a zero, which stays exact
        exact = [*mp.chebyfit(lambda t: at(t or mp.eps**0.5) / (t or mp.eps**0.5), ends, degree), 0]
    else:
        exact = mp.chebyfit(at, ends, degree + 1)
    row = [float(_number_type(ctype)(float(c))) for c in exact]
    points = nodes(*ends, 2 * degree + 2)
    return row[::-1], float(max(abs(mp.polyval(row, t) / at(t) - 1) for t in points))


def fit_pieces(
    f: _RealFunction,
    low: float,
    high: float,
    ctype: str,
    degree: int,
    bits: int | None = None,
    shift: float = 0,
    width: float = 1,
) -> Pieces:
    """Polynomials that cover [low, high], each in the distance from its centre.

    With `bits`, each octave of x + shift has 2^bits centres. Without, the centres are the multiples
    of `width`, a power of two, and a tie takes the even one. f may be zero only at a centre.
    """
    precision = np.finfo(_number_type(ctype)).nmant
    if bits is None:
        bits, shift = precision, 1.5 * 2.0**precision * width
    if low + shift <= 0:
        raise ValueError(f"fit_pieces: low + shift must be positive, got {low + shift}")

    def step(x: mp.mpf) -> mp.mpf:
        return mp.ldexp(1, mp.frexp(x + shift)[1] - 1 - bits)

    start = mp.mpf(low)
    centre = mp.floor((start + shift) / step(start) + 0.5) * step(start) - shift
    centres: list[float] = []
    pieces = []
    while start < high:
        if len(centres) == _MOST_PIECES:
            raise ValueError(f"fit_pieces: {_MOST_PIECES} pieces reach {start}, and not {high}")
        end = min(centre + step(centre) / 2, mp.mpf(high))
        centres.append(float(centre))
        pieces.append(_fit_piece(f, centre, start, end, ctype, degree))
        start, centre = end, centre + step(centre)
    rows, errors = zip(*pieces, strict=True)
    return Pieces(ctype, float(shift), precision - bits, centres, list(rows), max(errors))


def _literal(ctype: str, value: float) -> str:
    return f"{np.float32(value)!s}f" if ctype == "float" else repr(value)


def _literals(ctype: str, values: Sequence[float]) -> str:
    return f"{{{', '.join(_literal(ctype, value) for value in values)}}}"


def array(name: str, ctype: str, values: Sequence[float]) -> str:
    """A C++ array with the shortest literals that round-trip."""
    return f"constexpr {ctype} {name}[] = {_literals(ctype, values)};"


def _table(pieces: Pieces) -> str:
    ctype, rows = pieces.ctype, pieces.coefficients
    fields = [
        _literal(ctype, pieces.shift),
        str(pieces.dropped_bits),
        _literals(ctype, pieces.centres),
        f"{{{', '.join(_literals(ctype, row) for row in rows)}}}",
    ]
    return f"Pieces<{ctype}, {len(rows)}, {len(rows[0])}> kPieces = {{{', '.join(fields)}}}"


def _body(fitted: Fit | Pieces) -> str:
    lines = [f"// Fit error {fitted.error:.1e}."]
    if isinstance(fitted, Pieces):
        lines += [f"static constexpr {_table(fitted)};", "return piecewise<kPieces>(x);"]
        return "\n".join(lines)
    lines.append(array("p", fitted.ctype, fitted.numerator))
    if len(fitted.denominator) == 1:
        return "\n".join([*lines, "return polynomial(x, p);"])
    lines += [array("q", fitted.ctype, fitted.denominator), "return rational(x, p, q);"]
    return "\n".join(lines)


def function(name: str, comment: str, *fits: Fit | Pieces) -> str:
    """A lane template that evaluates one fit, or a float and a double fit in that order."""
    body = _body(fits[0])
    if len(fits) == 2:
        body = f"if constexpr (kIsFloat<V>) {{\n{body}\n}} else {{\n{_body(fits[1])}\n}}"
    print(name, *(f"{fitted.ctype} {fitted.error:.1e}" for fitted in fits))
    return f"// {comment}\ntemplate <class V>\nOMF_INLINE V {name}(const V& x) {{\n{body}\n}}"


def write_header(path: Path, namespace: str, *definitions: str) -> None:
    """Write and format a generated header that names the running script as its source."""
    # An environment's own programs are not on PATH unless it is activated.
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    formatter = shutil.which("clang-format", path=folders)
    if not formatter:
        raise FileNotFoundError(
            "write_header needs clang-format: pip install 'ops-multimodal-fusion[fitting]'"
        )
    script = os.path.relpath(Path(sys.argv[0]).resolve(), path.resolve().parent)
    parts = [
        f"// Generated by {script}; edit and run that instead.\n#pragma once",
        '#include "omf/formula.h"',
        f"namespace {namespace} {{",
        *definitions,
        f"}}  // namespace {namespace}\n",
    ]
    path.write_text("\n\n".join(parts))
    subprocess.run([formatter, "--fallback-style=Google", "-i", path], check=True)
