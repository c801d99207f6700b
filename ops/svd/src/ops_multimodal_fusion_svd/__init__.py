"""The svd plugin of ops_multimodal_fusion."""

import ops_multimodal_fusion  # noqa: F401 (registers the operators)

from ._functions import nearest_rotation, svd, svdvals

__all__ = ["nearest_rotation", "svd", "svdvals"]
