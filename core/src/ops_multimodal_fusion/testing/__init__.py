"""For operators' tests and the project's tools. Needs the `testing` extra."""

from ._contract import Benchmark, Function
from ._ulp import assert_within, bit_sweep, exact_error, reference_error

__all__ = ["Benchmark", "Function", "assert_within", "bit_sweep", "exact_error", "reference_error"]
