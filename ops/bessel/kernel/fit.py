"""Fits the sine, the series about zero, and the moduli and phases; and expands 1 / (2 pi)."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import mpmath as mp

from ops_multimodal_fusion.fitting import array, fit, function, nodes, write_header

Real = Callable[[mp.mpf], mp.mpf]
Degrees = tuple[tuple[int, ...], tuple[int, ...]]  # for float and for double
COUNT = 64
NEAR = 2  # kNear
AIRY_LEFT, AIRY_RIGHT = -2, 1  # kAiryLeft, kAiryRight


def fitted(
    name: str, comment: str, f: Real, points: list[mp.mpf], degrees: Degrees, scale: Real
) -> str:
    f = cache(f)
    pairs = zip(("float", "double"), degrees, strict=True)
    return function(name, comment, *(fit(f, points, c, *d, scale=scale) for c, d in pairs))


def in_square(
    name: str, comment: str, f: Real, end: float, degrees: Degrees, power: float = 0
) -> str:
    """f(t) for 0 < t < end, as a function of t^2 that will be multiplied by t^power."""
    points = [t * t for t in nodes(0, end, COUNT)]
    return fitted(
        name, comment, lambda w: f(mp.sqrt(w)), points, degrees, lambda w: w ** (-power / 2)
    )


def series() -> list[str]:
    def y0(t: mp.mpf) -> mp.mpf:
        return mp.bessely(0, t) - 2 / mp.pi * mp.log(t) * mp.j0(t)

    def y1(t: mp.mpf) -> mp.mpf:
        return (mp.bessely(1, t) - 2 / mp.pi * (mp.log(t) * mp.j1(t) - 1 / t)) / t

    return [
        in_square(name, f"{what}, for x = t^2 <= {NEAR**2}.", f, NEAR, degrees)
        for name, what, f, degrees in [
            ("j0_series", "J0(t)", mp.j0, ((5,), (9,))),
            ("j1_series", "J1(t) / t", lambda t: mp.j1(t) / t, ((5,), (8,))),
            ("j1_second_series", "J1''(t) / t", lambda t: mp.besselj(1, t, 2) / t, ((5,), (8,))),
            ("y0_series", "Y0(t) - 2 log(t) J0(t) / pi", y0, ((5,), (9,))),
            ("y1_series", "(Y1(t) - 2 (log(t) J1(t) - 1 / t) / pi) / t", y1, ((5,), (8,))),
            ("sinc_series", "sin(t) / t", mp.sinc, ((5,), (8,))),
            (
                "sinc_slope_series",
                "The slope of sin(t) / t, over t",
                lambda t: (mp.cos(t) - mp.sinc(t)) / t**2,
                ((4,), (8,)),
            ),
        ]
    ]


def wave(name: str, slow: Callable[[mp.mpf], mp.mpc], limit: mp.mpf, end: mp.mpf) -> list[str]:
    """The modulus and phase of slow(t), which tends to `limit` as t grows from 1 / end."""
    at = cache(lambda u: slow(1 / u))
    degrees = (7,), (8, 9)
    return [
        in_square(
            f"{name}_modulus",
            "What the scaled modulus has over its limit, divided by x = 1 / t^2.",
            lambda u: (abs(at(u)) - limit) / u**2,
            end,
            degrees,
            power=2,
        ),
        in_square(
            f"{name}_phase",
            "What the phase has over its asymptote, times t, for x = 1 / t^2.",
            lambda u: mp.arg(at(u)) / u,
            end,
            degrees,
            power=1,
        ),
    ]


def slow_hankel(order: int, t: mp.mpf) -> mp.mpc:
    """DLMF 10.18.4, without its decay and its steady turning."""
    return mp.hankel1(order, t) * mp.sqrt(t) / mp.expj(t - (2 * order + 1) * mp.pi / 4)


def airy(order: int) -> list[str]:
    """Of Ai or Ai'. Outside the middle, t is 2 |x|^(3/2) / 3 and a power of |x| is taken out."""
    name, sign = ("airy", "airy_slope")[order], (-1) ** order
    limit = 1 / mp.sqrt(mp.pi)

    def scaled(f: Callable[..., mp.mpf], side: int, t: mp.mpf) -> mp.mpf:
        size = mp.cbrt(1.5 * t) ** 2
        return f(side * size, order) * size ** (sign / 4)

    def slow(t: mp.mpf) -> mp.mpc:
        pair = mp.mpc(scaled(mp.airybi, -1, t), scaled(mp.airyai, -1, t))
        return pair / mp.expj(t + sign * mp.pi / 4)

    return [
        fitted(
            f"{name}_middle",
            f"For {AIRY_LEFT} <= x <= {AIRY_RIGHT}.",
            lambda x: mp.airyai(x, order),
            nodes(AIRY_LEFT, AIRY_RIGHT, COUNT),
            ((13,), (23,)),
            lambda x: mp.airyai(max(x, 0), order),
        ),
        *wave(name, slow, limit, 1.5 / mp.mpf(-AIRY_LEFT) ** 1.5),
        fitted(
            f"{name}_decay",
            "What the scaled size has over its limit on the right, divided by x = 1 / t.",
            lambda u: (sign * scaled(mp.airyai, 1, 1 / u) * mp.exp(1 / u) - limit / 2) / u,
            nodes(0, 1.5 / AIRY_RIGHT**1.5, COUNT),
            ((3, 3), (8, 9)),
            lambda u: limit / 2 / u,
        ),
    ]


def pieces(name: str, ctype: str, value: mp.mpf, widths: list[int]) -> str:
    """Numbers of so many bits each, whose sum is `value`."""
    found = []
    for width in widths:
        with mp.workprec(width):
            piece = +value
        found.append(float(piece))
        value -= piece
    return "static " + array(name, ctype, found)


@mp.workprec(1400)
def circle(ctype: str, bits: int, short: int, scale: int, count: int) -> str:
    lines = [
        f"template <>\nstruct Circle<{ctype}> {{",
        f"// The first two have {short} bits, so that their multiples are exact.",
        pieces("kPi", ctype, +mp.pi, [short, short, bits]),
        "// 1 / (2 pi kScale). Unscaled, the last ones would underflow.",
        pieces("kTurns", ctype, mp.ldexp(1 / mp.pi, scale - 1), [bits] * count),
        f"static constexpr {ctype} kScale = 0x1p-{scale};",
        "};",
    ]
    return "\n".join(lines)


write_header(
    Path(__file__).with_name("coefficients.h"),
    "omf::op_bessel",
    "template <class T>\nstruct Circle;",
    circle("float", 24, 10, 64, 7),
    circle("double", 53, 24, 512, 21),
    in_square(
        "sine_remainder",
        "(sin(t) - t) / t^3, for x = t^2 and t up to a little over pi / 2.",
        lambda t: (mp.sin(t) - t) / t**3,
        1.58,
        ((3,), (7,)),
        power=3,
    ),
    *series(),
    *wave("order0", partial(slow_hankel, 0), mp.sqrt(2 / mp.pi), 1 / NEAR),
    *wave("order1", partial(slow_hankel, 1), mp.sqrt(2 / mp.pi), 1 / NEAR),
    *airy(0),
    *airy(1),
)
