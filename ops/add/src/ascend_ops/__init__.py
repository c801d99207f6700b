"""Importing this gives `torch.ops.ascend_ops.add`, another name for ops_multimodal_fusion's add."""

import torch as _torch

from ops_multimodal_fusion_add import add as _add

_library = _torch.library.Library("ascend_ops", "FRAGMENT")
_library.define("add(Tensor x, Tensor y) -> Tensor")
_library.impl("add", _add, "CompositeImplicitAutograd")
