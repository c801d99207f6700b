"""The add plugin of ops_multimodal_fusion."""

import ops_multimodal_fusion  # noqa: F401 (registers the operator)

from ._plugin import add

__all__ = ["add"]
