"""The contract between core and a plugin."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pluggy
import torch
from torch import Tensor

from .libraries import Native
from .schema import takes_only_tensors

NAMESPACE = "ops_multimodal_fusion"
API_VERSION = 1

hookimpl = pluggy.HookimplMarker(NAMESPACE)
"""Decorates a hand-written `omf_plugin()`, the hook that gives core the `Plugin`."""
_hookspec = pluggy.HookspecMarker(NAMESPACE)
_FROM_SCHEMA = -1


@dataclass(frozen=True, kw_only=True)
class Derivative:
    """Rules for autograd. Write them in differentiable operators, and higher orders follow."""

    save: Callable[[tuple[Any, ...], Any], tuple[Any, ...]]
    """From the arguments and the result, picks the tensors and other values that the rules need."""
    backward: Callable[..., tuple[Any, ...]]
    """(saved, each result's gradient or None) -> each leading tensor argument's gradient."""
    forward: Callable[..., Any]
    """(saved, each tensor argument's tangent or None) -> the result's tangent, or a tuple.
    Trailing `Tensor?` arguments that have no tangent are left out."""
    by_shard: bool = False
    """Whether `backward` gets the local shards of several DTensors of matrices that share a batch
    shape. For an operator of one tensor with `core_dims` above 0, it always does."""
    stays_on_npu: bool = False
    """Whether the rules use only operators that CANN has for float64 and complex types. Otherwise,
    on an NPU, a call in such a type has its tensors copied to the CPU for them."""
    slope: tuple[str, int] | None = None
    """For one number from each square matrix: the operator of the matrix that `backward` multiplies
    by the gradient, and the greatest order that its kernel takes. With `GATES`, C++ records it."""


@dataclass(frozen=True, kw_only=True)
class Operator:
    """One entry of `torch.ops.ops_multimodal_fusion`."""

    schema: str
    """Such as `name(Tensor x) -> Tensor`. A name that starts with an underscore is not listed."""
    compute: Callable[..., Any]
    """Checks the arguments and gives the result, for real tensors on any device."""
    fake: Callable[..., Any]
    """Makes the same checks and gives empty results with the same shapes, types and strides."""
    function: Callable[..., Any] | None = None
    """The typed, documented function that `ops_multimodal_fusion.<name>` becomes."""
    derivative: Derivative | None = None
    """Without one, asking for a derivative raises."""
    core_dims: int | None = _FROM_SCHEMA
    """How many trailing dimensions make one problem: 0 for an element, 2 for a matrix. The others
    broadcast and lead each result, so `vmap` may add to them and DTensor may shard them. None
    says that it has no such dimensions. Unstated, it becomes 0 if every argument is a `Tensor` or
    a `Tensor?`, and otherwise None, because another argument may name a dimension."""
    vmap_rule: Callable[..., Any] | None = None
    """`(info, in_dims, *arguments) -> (results, out_dims)`, as for `torch.library.register_vmap`.
    It takes precedence over `core_dims`. With neither, `vmap` loops over the samples."""
    sharding_rule: Callable[..., Any] | None = None
    """`(*arguments) -> [(results' placements, arguments' placements), ...]`, as for DTensor's
    `register_sharding`. It takes precedence over `core_dims`. With neither, a DTensor raises
    `NotImplementedError`."""
    autocast_to_float32: bool = False
    """Whether autocast widens half types first, as it does for torch's linear algebra."""
    composite: bool = False
    """Whether `compute` only arranges calls of other operators. It then sees the user's shapes,
    and autograd, `vmap` and DTensor see its calls. No rule of its own is used."""

    def __post_init__(self) -> None:
        if self.core_dims == _FROM_SCHEMA:
            object.__setattr__(self, "core_dims", 0 if takes_only_tensors(self.schema) else None)

    @property
    def name(self) -> str:
        """The name in `schema`."""
        return self.schema.partition("(")[0]

    def _register_forms(self, library: torch.library.Library, overload: Any) -> None:
        """Declared functions have more overloads and kernels than the plain one."""


@dataclass(frozen=True, kw_only=True)
class CppRoute:
    """A route's entry in the plugin's CPU library. Where there is none, `compute` does it all."""

    name: str | None = None
    """By default `aten::` and the operator's name."""
    scalars: Callable[[], Sequence[float]] = tuple
    """Gives what follows each call's arguments. It is first called when an override begins."""
    compute_casts: bool = False
    """Whether `compute` gets the calls that C++ hands back, to say why or to call again."""
    slopes: Callable[[], Sequence[str]] = tuple
    """Gives the operator for the derivative in each input, where that is all of it."""
    first_alone: tuple[str, str, int] | None = None
    """As in `Solvers.route`."""


def _never(_: Tensor) -> bool:
    return False


def _no_refusal(*_: Any) -> None:
    return None


@dataclass(frozen=True, kw_only=True)
class Route:
    """One of torch's operators that `override()` sends to a plugin."""

    aten: str
    """Its name in `torch.ops.aten`. Core routes the functional, `out=` and in-place forms. Where
    torch takes a number for one of two tensors, that comes as a 0-d CPU tensor."""
    compute: Callable[..., Any]
    """Takes the functional form's arguments. Gives its result, or else leaves the call to torch by
    giving None or, for `omf run --report`, one of a few fixed reasons as a `str`."""
    own_derivative: bool = False
    """Whether autograd differentiates `compute`, in place of using torch's formula. It should then
    save the tensors that torch saves."""
    devices: Sequence[str] = ("cpu", "npu")
    """The devices on which it is routed."""
    refusal: Callable[..., str | None] = _no_refusal
    """Why `compute` would decline those arguments, if it would. It reads no values."""
    derivative: Derivative | None = None
    """Of the first result. Unless `refusal` gives a reason, autograd records torch's operator with
    this in place of torch's formula. It implies `own_derivative`."""
    saves: Sequence[str] = ()
    """With `derivative`: the arguments and results that torch saves, in its order. The first result
    is "result". The derivative may save no other tensors."""
    adds_halves: bool = False
    """Whether torch refuses half types in this function of one tensor, which `compute` takes."""
    adds_derivative: bool = False
    """With `derivative`: whether torch has none, so that traced graphs must hold ours too."""
    adds_derivative_in: str | None = None
    """The same for one argument, and for forward mode."""
    resizes_to_row_major: Callable[[Tensor], bool] = _never
    """Whether torch makes this `out` row-major when it resizes it. Otherwise it gets the result's
    strides."""
    stays_in_graphs: bool = False
    """Whether inductor keeps torch's operator, which it fuses in patterns or else calls. Otherwise
    one that it could replace by its own code is hidden from it."""
    in_float64: Callable[..., Tensor | None] | None = None
    """Takes the arguments with float64 tensors, and gives the result in torch's operators, right to
    float32's last bit or so, or None. Inductor fuses that in place of a small float32 CPU call."""
    cpp: CppRoute = CppRoute()
    """Only core's engines set it: how C++ serves the CPU's calls, with no Python."""

    def __post_init__(self) -> None:
        devices = (self.devices,) if isinstance(self.devices, str) else tuple(self.devices)
        if not devices or not set(devices) <= {"cpu", "npu"}:
            raise ValueError(f"{self.aten}: a route is for 'cpu', 'npu' or both, got {devices!r}")
        object.__setattr__(self, "devices", devices)
        object.__setattr__(self, "saves", tuple(self.saves))
        if self.derivative:
            object.__setattr__(self, "own_derivative", True)


@dataclass(frozen=True, kw_only=True)
class Plugin:
    """Everything that one wheel adds."""

    api: int
    """The contract's version, now 1. Write the number itself: core loads only its own version."""
    native: Native
    """`Native(__file__)`: the plugin's compiled libraries."""
    operators: Sequence[Operator]
    """What core registers in `torch.ops.ops_multimodal_fusion`."""
    routes: Sequence[Route] = ()
    """torch's operators that `override()` sends here."""
    self_test: Callable[[str], tuple[Tensor, Any]] | None = None
    """For `omf doctor`: given a device, a small float32 result and the numbers it should equal."""
    functions: Sequence[Callable[..., Any]] = ()
    """Further functions of `ops_multimodal_fusion`, which have no operator of their own."""


@_hookspec(historic=True)
def omf_plugin() -> Plugin:
    """Describe the plugin. Core calls this once, and does the registering."""
    raise NotImplementedError
