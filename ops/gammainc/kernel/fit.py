"""Writes coefficients.h: two power series, a rough normal quantile and 1 / Gamma near 1."""

from pathlib import Path

import mpmath as mp

from ops_multimodal_fusion.fitting import Fit, array, fit, function, nodes, write_header


def eta_over_mu(count):
    """The Taylor series of eta / mu in eta, where eta^2 / 2 = mu - log(1 + mu)."""
    mu = [0, mp.mpf(1)]  # from mu mu' = eta (1 + mu)
    for n in range(2, count + 1):
        known = mp.fsum(mu[k] * mu[n + 1 - k] for k in range(2, n))
        mu.append(mu[n - 1] / (n + 1) - known / 2)
    series = [mp.mpf(1)]
    for n in range(1, count):
        series.append(-mp.fsum(mu[k + 1] * series[n - k] for k in range(1, n + 1)))
    return series


def alternating_factorials(count):
    return [(-1) ** n / mp.factorial(n) for n in range(count)]


def table(name, comment, terms, in_float, in_double):
    """A lane template that hands the coefficients to `use`, which sums them in its own way."""
    single, double = (
        array("c", ctype, [float(c) for c in terms(count)])
        for ctype, count in (("float", in_float), ("double", in_double))
    )
    return (
        f"// {comment}\ntemplate <class V, class Use>\nOMF_INLINE auto {name}(const Use& use) {{\n"
        f"if constexpr (kIsFloat<V>) {{\n{single}\nreturn use(c);\n}} else {{\n"
        f"{double}\nreturn use(c);\n}}\n}}"
    )


def quantile_shortfall(t):
    return t - mp.findroot(lambda z: mp.log(mp.ncdf(-z)) + t * t / 2, t)


points = [mp.exp(u) for u in nodes(mp.log(1.17), mp.log(39), 40)]
fits = [fit(quantile_shortfall, points, c, 2, 2, scale=lambda t: 1) for c in ("float", "double")]


def rgamma1p_factor(ctype: str, degree: int) -> Fit:
    def factor(y: mp.mpf) -> mp.mpf:
        return (1 - mp.rgamma(2 + y)) / (y * (y + 1))

    return fit(factor, nodes(-1, 1, 60), ctype, degree)


write_header(
    Path(__file__).with_name("coefficients.h"),
    "omf::op_gammainc",
    table("with_uniform_series", "eta / mu in powers of eta.", eta_over_mu, 10, 24),
    table("with_exponential_series", "exp(-x) in powers of x.", alternating_factorials, 13, 21),
    function("quantile_shortfall", "x - z where Phi(-z) = exp(-x^2 / 2), from 1.17 to 39.", *fits),
    function(
        "rgamma1p_factor",
        "(1 - 1 / Gamma(2 + x)) / (x (x + 1)) for |x| <= 1.",
        rgamma1p_factor("float", 9),
        rgamma1p_factor("double", 17),
    ),
)
