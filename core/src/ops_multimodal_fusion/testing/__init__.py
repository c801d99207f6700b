"""For operators' tests and the project's tools. Needs the `testing` extra."""

from ._contract import Array, Benchmark, Function, Jobs, contract_of, gradient
from ._ulp import assert_within, bit_sweep, exact_error, reference_error

__all__ = [
    "Array",
    "Benchmark",
    "Function",
    "Jobs",
    "assert_within",
    "bit_sweep",
    "contract_of",
    "exact_error",
    "gradient",
    "reference_error",
]
