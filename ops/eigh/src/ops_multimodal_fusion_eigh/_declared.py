"""The kernels of binding/kernels.toml."""

from ops_multimodal_fusion.plugin import Solvers

solvers = Solvers("ops_multimodal_fusion_eigh")
