"""The svd plugin of ops_multimodal_fusion."""

import ops_multimodal_fusion  # noqa: F401 (registers the operators)

from ._plugin import svd, svdvals

__all__ = ["svd", "svdvals"]
