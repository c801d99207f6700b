"""The polygamma plugin of ops_multimodal_fusion."""

import ops_multimodal_fusion  # noqa: F401 (registers the operators)

from ._plugin import polygamma, polygamma_any

__all__ = ["polygamma", "polygamma_any"]
