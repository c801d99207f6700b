"""The lu plugin of ops_multimodal_fusion."""

import ops_multimodal_fusion  # noqa: F401 (registers the operators)

from ._functions import det, inv, slogdet, solve

__all__ = ["det", "inv", "slogdet", "solve"]
