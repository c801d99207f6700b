"""The eigh plugin of ops_multimodal_fusion."""

import ops_multimodal_fusion  # noqa: F401 (registers the operators)

from ._functions import eigh, eigvalsh

__all__ = ["eigh", "eigvalsh"]
