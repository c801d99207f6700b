"""The Python side of omf/route/slots.h: switches C++ routes, and takes what they decline."""

import ctypes
from functools import cache, partial
from itertools import count
from typing import Any

import torch
from torch import Tensor

from _omf_cli.run import tally

from .. import _torch
from .._host.schema import type_in_schema
from .._host.spec import Route
from . import state
from .python_kernel import Kernel, hidden_from_compiler
from .repeatable import must_be_repeatable

NAMESPACE = "_omf_routes"
LIBRARY = torch.library.Library(NAMESPACE, "FRAGMENT")
_KINDS = {"Tensor": "T", "int": "i", "float": "f", "bool": "b", "str": "s", "Optional[str]": "S"}
_KINDS |= {"Optional[float]": "F"}
_CPU = torch.DispatchKeySet(torch.DispatchKey.CPU)
_numbers = count()
_TallyOf = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)


def _name_in_library(route: Route) -> bytes:
    return (route.cpp.name or f"aten::{route.aten}").encode()


def has_route(library: ctypes.CDLL | None, route: Route) -> bool:
    """A library of hand-written kernels has no routes at all."""
    if library is None or not hasattr(library, "omf_route_exists"):
        return False
    library.omf_route_exists.restype = library.omf_route_on.restype = ctypes.c_bool
    return bool(library.omf_route_exists(_name_in_library(route)))


class _Carrier(Tensor):
    """Takes an error through C++, where the stable ABI would log it and lose its type.

    C++ gives it to one of torch's operators, outside the ABI's guard, and that raises the error.
    Where Python dispatch is off, C++ raises the text that the tensor holds.
    """

    @classmethod
    def __torch_dispatch__(cls, _: Any, __: Any, arguments: Any = (), ___: Any = None) -> Any:
        raise vars(arguments[0]).pop("error")

    @staticmethod
    def of(error: BaseException) -> Tensor:
        text = bytearray(f"{type(error).__name__}: {error}\0", "utf-8", "replace")
        carrier = torch.frombuffer(text, dtype=torch.uint8, count=1).as_subclass(_Carrier)
        vars(carrier)["error"] = error
        return carrier


def _roles(functional: Any, overload: Any) -> str:
    """As omf/route/call.h reads them."""
    places = [argument.name for argument in _torch.schema_of(functional).arguments]
    roles, outs = "", count()
    for argument in _torch.schema_of(overload).arguments:
        if argument.is_out:
            roles += f"O{next(outs)}"
        else:
            roles += "W" if argument.is_write else _KINDS[str(argument.type)]
            roles += str(places.index(argument.name))
    return roles


class Slot:
    """One overload's route in C++. `kernel` gets the calls that C++ hands back."""

    def __init__(self, library: ctypes.CDLL, route: Route, overload: Any) -> None:
        self.kernel: Kernel
        self.overload = overload
        self._library, self._schema = library, _torch.schema_of(overload)
        fixed, functional = route.cpp.scalars(), getattr(torch.ops.aten, route.aten).default
        follows_nodes = must_be_repeatable(route) and overload.namespace != NAMESPACE
        self._tally_of = _TallyOf(partial(tally.address_for_cpp, route.aten))
        self._index = library.omf_route_add(
            _name_in_library(route),
            overload.name().encode(),
            self._define_fallback().encode(),
            _roles(functional, overload).encode(),
            (ctypes.c_double * len(fixed))(*fixed),
            len(fixed),
            ctypes.c_void_p(tally.address_for_cpp(route.aten, None)),
            _torch.assert_in_cpp,
            torch.Tag.pointwise not in functional.tags,
            _torch.backward_pass_in_cpp if follows_nodes else None,
            self._tally_of if tally.folder() else None,
            _torch.profiler_may_watch,
            _torch.default_type_in_cpp,
        )
        if self._index < 0:
            raise RuntimeError(f"override: {route.aten}'s plugin routes over 64 overloads")
        state.libraries.add(library)
        library.omf_route_pause("cpu" in state.thread.paused)

    def on(self) -> None:
        torchs = _torch.function_behind(self.kernel.original, self.overload)
        if not self._library.omf_route_on(self._index, torchs):
            raise RuntimeError(f"override: torch refused our kernel for {self._schema}")

    def off(self) -> None:
        self._library.omf_route_off(self._index)

    def _define_fallback(self) -> str:
        parameters, returns = self._schema.arguments, len(self._schema.returns)
        names = [parameter.name for parameter in parameters if parameter.kwarg_only]
        positional = len(parameters) - len(names)

        def fallback(*given: Any) -> tuple[Any, ...]:
            keywords = dict(zip(names, given[positional:-1], strict=True))
            try:
                reason = ctypes.string_at(given[-1]).decode()
                result = self.kernel.run(_CPU, given[:positional], keywords, reason)
            except BaseException as error:
                return *[None] * returns, _Carrier.of(error)
            return *(result if returns > 1 else [result]), None

        name = f"fallback{next(_numbers)}"
        typed = "".join(f"{type_in_schema(p)} {p.name}, " for p in parameters)
        # The ABI reads the types of the results in reverse, so they must all be alike.
        LIBRARY.define(f"{name}({typed}int reason) -> ({'Tensor?, ' * returns}Tensor?)")
        LIBRARY.impl(name, hidden_from_compiler(fallback), "CPU")
        LIBRARY.impl(name, torch.library.fallthrough_kernel, "Autograd")
        return f"{NAMESPACE}::{name}"


slot = cache(Slot)


def as_own_operator(library: ctypes.CDLL, route: Route, original: Any) -> Any:
    """The functional form as an operator of ours, which reaches C++ whether or not that is on."""
    functional, name = getattr(torch.ops.aten, route.aten).default, f"own{next(_numbers)}"
    LIBRARY.define(f"{name}({str(_torch.schema_of(functional)).partition('(')[2]}")
    LIBRARY.impl(name, torch.library.fallthrough_kernel, "Autograd")
    overload = getattr(getattr(torch.ops, NAMESPACE), name).default
    own = slot(library, route, overload)
    own.kernel = Kernel(route.aten, "cpu", lambda *_, **__: None, original)
    own.on()
    return partial(overload.redispatch, _CPU)


class _PassingOn(Kernel):
    """It counts nothing, since its original calls torch's operator, whose route does."""

    def run(
        self, keyset: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], reason: str = ""
    ) -> Any:
        return self.original.call_boxed(keyset, *arguments, **keywords)


@cache
def serve_for_good(library: ctypes.CDLL, route: Route, overload: Any) -> None:
    """Puts a route before the Python kernel of an operator of ours that has torch's arguments."""
    own = slot(library, route, overload)
    original = torch.library.get_kernel(overload, "CPU")
    own.kernel = _PassingOn(route.aten, "cpu", overload, original)
    own.on()
