"""Fits lgamma's ranges, and writes the series for lbeta's higher derivatives."""

from pathlib import Path

import mpmath as mp

from ops_multimodal_fusion.fitting import Fit, array, fit, function, nodes, write_header


def middle_factor(ctype: str, degree: int) -> Fit:
    def factor(x: mp.mpf) -> mp.mpf:
        return mp.loggamma(x) / ((x - 2) * mp.log(x))

    points = [2**power for power in nodes(-1, 3, 70)]
    return fit(lambda x: factor(x) - 0.625, points, ctype, degree, degree, scale=factor)


def short_log2_factor() -> Fit:
    def factor(square: mp.mpf) -> mp.mpf:
        return 2 * mp.atanh(mp.sqrt(square)) / mp.sqrt(square) / mp.log(2)

    return fit(factor, nodes(0, (3 - mp.sqrt(8)) ** 2, 20), "double", 3)


def for_float() -> str:
    """ForFloat's F in both ranges, as arrays, so that they can share a division."""

    def arrays(name: str, shift: int, points: list[mp.mpf]) -> str:
        def factor(x: mp.mpf) -> mp.mpf:
            rest = (x - 0.5) * mp.log(x) - 1.5 * (x - 1) * mp.log(2) if shift else -mp.log(x)
            return (mp.loggamma(x) - rest) / ((x - shift) * (x - shift - 1))

        def scale(x: mp.mpf) -> mp.mpf:
            return mp.loggamma(x) / ((x - shift) * (x - shift - 1))

        fitted = fit(factor, points, "double", 2, 3, scale=scale)
        p = array(f"k{name}P", "double", fitted.numerator)
        q = array(f"k{name}Q", "double", fitted.denominator)
        return f"// Fit error {fitted.error:.1e}.\n{p}\n{q}"

    return "\n".join(
        [
            "// ForFloat's F is P / Q.",
            arrays("BelowOne", 0, nodes(0, 1, 40)),
            arrays("FromOne", 1, [1 + 2 * t / (1 - t) for t in nodes(0, 1, 40)]),
        ]
    )


def far_stirling(ctype: str, degree: int) -> Fit:
    def factor(inverse_square: mp.mpf) -> mp.mpf:
        x = 1 / mp.sqrt(inverse_square)
        return (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2) * x

    return fit(factor, nodes(0, 1 / 64, 40), ctype, degree)


def sinc(ctype: str, degree: int) -> Fit:
    return fit(lambda x: mp.sincpi(mp.sqrt(x)), nodes(0, 0.25, 40), ctype, degree, fixed={0: 1})


def series() -> str:
    def terms(n: int, ctype: str, count: int) -> str:
        c = [
            (0.5 if k == 1 else mp.bernoulli(k)) * mp.factorial(k + n - 1) / mp.factorial(k)
            for k in range(count)
        ]
        body = array("c", ctype, [0.0] * n + [*map(float, c)])
        condition = "kIsFloat<V>" if ctype == "float" else "!kIsFloat<V>"
        return f"if constexpr (N == {n} && {condition}) {{\n{body}\nreturn use(c);\n}}"

    return "\n".join(
        [
            "// Calls use(c) with |psi_N(1 / t)| in powers of t <= 1/6, or 1/12 in double.",
            "template <int N, class V, class Use>",
            "OMF_INLINE V with_asymptotic_series(const Use& use) {",
            *(terms(n, *size) for n in (1, 2) for size in [("float", 11), ("double", 19)]),
            "}",
        ]
    )


write_header(
    Path(__file__).with_name("coefficients.h"),
    "omf::op_lgamma",
    function(
        "middle_factor",
        "lgamma(x) / ((x - 2) log x) - 5/8 for 1/2 <= x <= 8.",
        middle_factor("float", 4),
        middle_factor("double", 10),
    ),
    function(
        "short_log2_factor",
        "log2((1 + s) / (1 - s)) / s at x = s^2, for |s| <= 3 - 2 sqrt(2).",
        short_log2_factor(),
    ),
    for_float(),
    function(
        "far_stirling_factor",
        "S(y) y at x = 1 / y^2 <= 1/64, for Stirling's remainder S.",
        far_stirling("float", 2),
        far_stirling("double", 6),
    ),
    function("sinc", "sin(pi r) / (pi r) at x = r^2 <= 1/4.", sinc("float", 4), sinc("double", 8)),
    series(),
)
