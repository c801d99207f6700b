"""What an operator's schema says about its arguments and results."""

from typing import Any

import torch


def is_tensor(parameter: Any) -> bool:
    """`Tensor` or `Tensor?`."""
    return parameter.type.isSubtypeOf(torch.OptionalType.ofTensor())


def is_tensor_list(parameter: Any) -> bool:
    """`Tensor[]`, `Tensor?[]` or `Tensor[]?`."""
    return "Tensor" in str(parameter.type) and not is_tensor(parameter)


def has_tensor_list(schema: Any) -> bool:
    return any(map(is_tensor_list, [*schema.arguments, *schema.returns]))
