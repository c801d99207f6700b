"""Writes the coefficients of the Euler-Maclaurin formula."""

from pathlib import Path

import mpmath as mp

from ops_multimodal_fusion.fitting import array, write_header

ratios = [float(mp.bernoulli(2 * j) / mp.factorial(2 * j)) for j in range(1, 10)]
write_header(
    Path(__file__).with_name("coefficients.h"),
    "omf::op_zeta",
    "// The Bernoulli number B(2 j) over (2 j)!, from j = 1.\n"
    + array("kBernoulliRatios", "double", ratios),
)
