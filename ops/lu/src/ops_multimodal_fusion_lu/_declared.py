"""The kernels and limits of binding/kernels.toml."""

from ops_multimodal_fusion.plugin import Solvers

solvers = Solvers("ops_multimodal_fusion_lu")
MAX_ORDER, MAX_RIGHT_SIDES = solvers.constants["max_order"], solvers.constants["max_right_sides"]
