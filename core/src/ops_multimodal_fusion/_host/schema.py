"""What an operator's schema says about its arguments and results."""

import re
from typing import Any

import torch


def is_tensor(parameter: Any) -> bool:
    """`Tensor` or `Tensor?`."""
    return parameter.type.isSubtypeOf(torch.OptionalType.ofTensor())


def takes_only_tensors(schema: str) -> bool:
    """Whether each parameter in the text of a schema is a `Tensor` or a `Tensor?`."""
    parameters = re.split(r"\)\s*->", schema.partition("(")[2])[0].split(",")
    return all(re.match(r"\s*(\*|$|Tensor(\(.*\))?\??\s)", text) for text in parameters)


def is_tensor_list(parameter: Any) -> bool:
    """`Tensor[]`, `Tensor?[]` or `Tensor[]?`."""
    return "Tensor" in str(parameter.type) and not is_tensor(parameter)


def has_tensor_list(schema: Any) -> bool:
    return any(map(is_tensor_list, [*schema.arguments, *schema.returns]))


def type_in_schema(parameter: Any) -> str:
    return re.sub(r"Optional\[(\w+)\]", r"\1?", str(parameter.type))
