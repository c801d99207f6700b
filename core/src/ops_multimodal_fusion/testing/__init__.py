"""For operators' tests and the project's tools. Needs the `testing` extra."""

from ._contract import Array, Benchmark, Function, Inputs, Jobs, Routed, contract_of, gradient
from ._residuals import backward_error
from ._samples import any_positive, bit_sweep, one_of
from ._ulp import assert_within, exact_error, reference_error

__all__ = [
    "Array",
    "Benchmark",
    "Function",
    "Inputs",
    "Jobs",
    "Routed",
    "any_positive",
    "assert_within",
    "backward_error",
    "bit_sweep",
    "contract_of",
    "exact_error",
    "gradient",
    "one_of",
    "reference_error",
]
