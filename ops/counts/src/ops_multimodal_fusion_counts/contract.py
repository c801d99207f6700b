"""The samplers are routes on the NPU alone, so there is no function to bound, time or show."""

from ops_multimodal_fusion.testing import Benchmark, Function

FUNCTIONS: list[Function] = []
BENCHMARKS: list[Benchmark] = []
