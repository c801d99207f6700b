"""Fits the first three derivatives of erfcx for x >= 0."""

from functools import partial
from pathlib import Path

import mpmath as mp

from ops_multimodal_fusion.fitting import Fit, fit, function, nodes, write_header

FAR = {"float": 2.0**12, "double": 2.0**26}  # kFarTail


def derivative(order: int, x: mp.mpf) -> mp.mpf:
    with mp.extradps(80):
        previous = mp.exp(x * x) * mp.erfc(x)
        current = 2 * x * previous - 2 / mp.sqrt(mp.pi)
        for n in range(1, order):
            previous, current = current, 2 * x * current + 2 * n * previous
        return current


def fitted(order: int, ctype: str, degree: int) -> Fit:
    points = [3 * t / (1 - t) for t in nodes(0, FAR[ctype] / (FAR[ctype] + 3))]
    return fit(partial(derivative, order), points, ctype, degree, degree + order + 1)


write_header(
    Path(__file__).with_name("coefficients.h"),
    "omf::op_ndtr",
    *(
        function(
            f"erfcx_{ordinal}_derivative",
            "For 0 <= x <= kFarTail.",
            fitted(order, "float", 4),
            fitted(order, "double", 10),
        )
        for order, ordinal in enumerate(["first", "second", "third"], 1)
    ),
)
