"""Keeps our operators out of the graphs that torchair builds for `torch.compile(backend="npu")`.

For an operator that has no converter, torchair takes the vendor's of the same name: our `inv` would
become `Inv`, the reciprocal of each element. So each of ours gets a converter, which raises.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn

from wrapt import when_imported

from .spec import NAMESPACE

_MODULE = "torchair._ge_concrete_graph.fx2ge_converter"


class _Refusal:
    require_meta = False  # torchair asks this of every converter

    def __init__(self, overload: Any) -> None:
        self._name = overload.name()

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError(
            f'{self._name}: torch.compile(backend="npu") builds a graph of CANN\'s own operators, '
            "which cannot hold this one. Call it from a function under @torch.compiler.disable, "
            "or compile with the default backend."
        )


def _is_ours(target: Any) -> bool:
    """By namespace, which covers kernels, routes and whatever is defined later."""
    namespace = str(getattr(target, "namespace", ""))
    return namespace in (NAMESPACE, "_omf") or namespace.startswith("_omf_")


def _refusing_ours(find: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @wraps(find)
    def find_converter(target: Any) -> Any:
        return find(target) or (_Refusal(target) if _is_ours(target) else None)

    return find_converter


def keep_our_operators_out() -> None:
    @when_imported(_MODULE)
    def wrap(module: Any) -> None:
        module._get_converter = _refusing_ours(module._get_converter)
