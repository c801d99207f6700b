"""Fits I and K of orders 0 and 1, and the first two derivatives of their scaled forms."""

import runpy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import mpmath as mp

from ops_multimodal_fusion.fitting import Fit, fit, function, nodes, write_header

SPLIT = {"i": 3, "k": 0.75}
BITS = {"float": 24, "double": 53}
COUNT = 70


@cache
def scaled_pair(kind: str, x: mp.mpf) -> list[mp.mpf]:
    if kind == "i":
        return [mp.besseli(order, x) * mp.exp(-x) for order in (0, 1)]
    return [mp.besselk(order, x) * mp.exp(x) for order in (0, 1)]


def scaled(kind: str, order: int, n: int, x: mp.mpf) -> mp.mpf:
    """The n-th derivative of exp(-x) I(x) or exp(x) K(x), by DLMF 10.29.2 and 10.25.1."""
    with mp.workdps(80):
        pair, sign = scaled_pair(kind, x), 1 if kind == "i" else -1
        value = pair[order]
        first = sign * pair[1 - order] - order * value / x
        second = value * (1 + order / x**2) - first / x
        return [value, first - sign * value, second - 2 * sign * first + value][n]


def both(
    name: str, comment: str, f: Callable, points: list[mp.mpf], *degrees: tuple[int, ...], **options
) -> str:
    fits = (fit(f, points, ctype, *d, **options) for ctype, d in zip(BITS, degrees, strict=True))
    return function(name, comment, *fits)


def constant(name: str, comment: str, value: object) -> str:
    return f"// {comment}\ntemplate <class V>\nconstexpr typename V::Scalar {name} = {value};"


def series() -> Iterator[str]:
    """Entire functions of the square of the argument."""

    def i(order: int, y: mp.mpf) -> mp.mpf:
        return mp.besseli(order, mp.sqrt(y)) / mp.sqrt(y) ** order

    def k(order: int, y: mp.mpf) -> mp.mpf:
        x = mp.sqrt(y)
        whole = mp.besselk(order, x)
        return ((whole - 1 / x) / x if order else whole) + (-1) ** order * mp.log(x) * i(order, y)

    for order in range(3):
        yield both(
            f"i{order}_series",
            f"I{order}(a) / a^{order} at x = a^2, for a up to kSplitOfI.",
            partial(i, order),
            nodes(0, SPLIT["i"] ** 2, COUNT),
            (6,) if order == 0 else (5,),
            (10,),
            fixed={0: 1 / (2**order * mp.factorial(order))},
        )
    for order, meaning in enumerate(["K0(a) + log(a) I0(a)", "(K1(a) - 1 / a - log(a) I1(a)) / a"]):
        yield both(
            f"k{order}_series",
            f"{meaning} at x = a^2, for a up to kSplitOfK.",
            cache(partial(k, order)),
            nodes(0, SPLIT["k"] ** 2, 30),
            (4,) if order == 0 else (3,),
            (7,),
        )


def near_slopes() -> Iterator[str]:
    points = nodes(0, SPLIT["i"], COUNT)
    peak = mp.findroot(partial(scaled, "i", 1, 1), 1.5)
    yield constant("kPeakOfI1e", "Where i1e is greatest.", float(peak))
    rests = [float(peak - mp.fadd(peak, 0, prec=bits)) for bits in BITS.values()]
    yield constant("kPeakOfI1eRest", "What that leaves.", "kIsFloat<V> ? {} : {}".format(*rests))
    for name, meaning, f in [
        ("i0e", "i0e'(x)", partial(scaled, "i", 0, 1)),
        ("i1e", "i1e'(x) / (x - kPeakOfI1e)", lambda x: scaled("i", 1, 1, x) / (x - peak)),
    ]:
        comment = f"{meaning} for 0 < x <= kSplitOfI."
        yield both(f"{name}_near_slope", comment, f, points, (4, 5), (7, 9))


def far(kind: str, order: int, n: int) -> str:
    limit = (1 / mp.sqrt(2 * mp.pi) if kind == "i" else mp.sqrt(mp.pi / 2)) * mp.ff(-0.5, n)
    split = SPLIT[kind]
    points = [(10 if kind == "i" else 3) * t / (1 - t) for t in nodes(0, 1, COUNT)]

    def whole(x: mp.mpf) -> mp.mpf:
        return scaled(kind, order, n, x + split) * (x + split) ** (n + mp.mpf(0.5))

    # i1e'' has a zero just below the split.
    scale = (lambda _: limit) if (kind, order, n) == ("i", 1, 2) else whole

    def fitted(ctype: str, degree: int) -> Fit:
        rounded = mp.fadd(limit, 0, prec=BITS[ctype])
        found = fit(lambda x: whole(x) - rounded, points, ctype, degree, degree, scale)
        # Both polynomials are shrunk, so that they do not overflow at kFlat.
        p, q = ([c * 2.0**-40 for c in side] for side in (found.numerator, found.denominator))
        return replace(found, numerator=p, denominator=q)

    degrees = (4, 10) if kind == "k" else (5, 14) if n == 0 else (6, 16 + (order * n == 2))
    name = f"{kind}{order}e_correction{n}"
    return "\n\n".join(
        [
            function(name, "For the FarFit below.", *map(fitted, BITS, degrees)),
            f"template <>\nstruct FarFit<Kind::k{kind.upper()}, {order}, {n}> {{\n"
            f"static constexpr double kLimit = {float(limit)};\n"
            "template <class V>\nOMF_INLINE static V correction(const V& x) "
            f"{{ return {name}(x); }}\n}};",
        ]
    )


write_header(
    Path(__file__).with_name("coefficients.h"),
    "omf::op_modified_bessel",
    *(
        constant(f"kSplitOf{kind.upper()}", "Series serve up to here, and far fits beyond.", split)
        for kind, split in SPLIT.items()
    ),
    constant("kFlat", "Where far corrections end.", "kIsFloat<V> ? 0x1p25 : 0x1p54"),
    *series(),
    *near_slopes(),
    "enum class Kind { kI, kK };",
    "// The n-th derivative of a scaled function, times a^(n + 1/2), is\n"
    "// kLimit + correction(a - split), for a from its kind's split to kFlat.\n"
    "template <Kind kKind, int kOrder, int kDerivative>\nstruct FarFit;",
    *(far(kind, order, n) for kind in SPLIT for order in (0, 1) for n in range(3)),
)
runpy.run_path(str(Path(__file__).with_name("log_fit.py")))
