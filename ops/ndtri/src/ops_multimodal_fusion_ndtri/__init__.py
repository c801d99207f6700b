"""The ndtri plugin of ops_multimodal_fusion."""

import ops_multimodal_fusion  # noqa: F401 (registers the operator)

from ._plugin import ndtri

__all__ = ["ndtri"]
