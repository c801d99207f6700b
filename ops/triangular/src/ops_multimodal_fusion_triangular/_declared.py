"""The kernels and limits of binding/kernels.toml."""

from ops_multimodal_fusion.plugin import Solvers

solvers = Solvers("ops_multimodal_fusion_triangular")
MAX_ORDER = solvers.constants["max_order"]
