"""The cholesky plugin of ops_multimodal_fusion."""

import ops_multimodal_fusion  # noqa: F401 (registers the operators)

from ._function import cholesky

__all__ = ["cholesky"]
