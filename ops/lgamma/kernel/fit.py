"""Fits lgamma's ranges, and writes the series for lbeta's higher derivatives."""

from pathlib import Path

import mpmath as mp

from ops_multimodal_fusion.fitting import Fit, array, fit, function, nodes, write_header


def middle_factor(ctype: str, degree: int) -> Fit:
    def factor(x: mp.mpf) -> mp.mpf:
        return mp.loggamma(x) / ((x - 2) * mp.log(x))

    points = [2**power for power in nodes(-1, 3, 70)]
    return fit(lambda x: factor(x) - 0.625, points, ctype, degree, degree, scale=factor)


def wide_factor() -> Fit:
    points = [2**power - 1 for power in nodes(0, 3, 50)]
    return fit(lambda x: mp.loggamma(1 + x) / (x * (x - 1)), points, "double", 5, 6)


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
        "wide_factor",
        "lgamma(1 + x) / (x (x - 1)) for 0 <= x <= 7, for float results from double lanes.",
        wide_factor(),
    ),
    function(
        "far_stirling_factor",
        "S(y) y at x = 1 / y^2 <= 1/64, for Stirling's remainder S.",
        far_stirling("float", 2),
        far_stirling("double", 6),
    ),
    function("sinc", "sin(pi r) / (pi r) at x = r^2 <= 1/4.", sinc("float", 4), sinc("double", 8)),
    series(),
)
