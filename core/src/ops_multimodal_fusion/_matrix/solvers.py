"""`Solvers`: how a plugin's package turns its declared matrix kernels into operators."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._host import gates, registry
from .._host.libraries import Native
from .._host.spec import API_VERSION, Derivative, Operator, Plugin, Route, hookimpl
from .declaration import Declared, Entry
from .operator import MatrixOperator
from .route import declared_route


@dataclass(frozen=True, kw_only=True)
class _DeclaredOperator(Operator):
    runner: MatrixOperator

    def _register_forms(self, library: torch.library.Library, overload: Any) -> None:
        if self.compute == self.runner.compute:  # or the plugin has put a step before the kernel
            gates.put_before_kernel(
                self.runner.native, overload, self.runner.name, derivative=self.derivative
            )


class Solvers:
    """The matrix kernels that binding/kernels.toml declares. Make it with the package's name."""

    def __init__(self, module: str) -> None:
        self._module = sys.modules[module]
        self.native = Native(str(self._module.__file__))
        """The plugin's compiled libraries."""
        declaration = json.loads((self.native._folder / "solvers.json").read_text("utf-8"))
        self.constants: dict[str, int] = declaration["constants"]
        """The declaration's `[constants]`."""
        self._entries: list[Entry] = declaration["kernels"]

    def operator(
        self,
        name: str,
        *,
        portable: Callable[..., Any],
        function: Callable[..., Any] | None = None,
        derivative: Derivative | None = None,
        beyond_limits: Callable[..., Any] | None = None,
        reported_as: str | None = None,
    ) -> Operator:
        """The operator of kernel `name`, with its schema, checks, shape function and fallback.

        `portable` is the same in torch's operators, for all that the kernel does not take: sizes
        past its limits, empty or complex matrices, and other devices. It gets every argument,
        checked and never in a half type. Before that, `beyond_limits` may give the results for
        what a CPU's or an NPU's kernel does not take, or raise, or give None. Errors and warnings
        name `reported_as`.
        """
        declared = Declared(self._find(name, is_route=False), reported_as or name)
        runner = MatrixOperator(declared, self.native, portable, beyond_limits)
        return _DeclaredOperator(
            runner=runner,
            schema=f"{name}({declared.parameters}) -> {declared.returns}",
            compute=runner.compute,
            fake=runner.fake,
            function=function,
            derivative=derivative,
            core_dims=declared.core_dims,
            autocast_to_float32=not name.startswith("_"),
        )

    def route(
        self,
        aten: str,
        fixed: Callable[[], Sequence[Any]] = tuple,
        *,
        first_alone: tuple[str, str, int] | None = None,
    ) -> Route:
        """The route `[routes.aten]`, for a plugin that changes it or has options to fix.

        `fixed` gives the options that follow torch's own arguments. It is called once, when the
        first override begins, and may call torch to find out something in which releases differ.
        `first_alone`, such as ("linalg_det", "det", 32), names a function of torch's that takes
        square matrices and keeps only the first result, then a kernel for just that, and its
        greatest order. With `GATES`, that kernel serves the CPU's calls that need no derivative.
        """
        if first_alone:
            self._find(first_alone[1], is_route=False)
        return declared_route(self._find(aten, is_route=True), self.native, fixed, first_alone)

    def hook(
        self,
        *operators: Operator,
        routes: Sequence[Route] = (),
        self_test: Callable[[str], tuple[Tensor, Any]] | None = None,
        functions: Sequence[Callable[..., Any]] = (),
    ) -> Callable[[], Plugin]:
        """The package's last line is `omf_plugin = solvers.hook(operators...)`.

        Declared routes that are not among `routes` are added as they are.
        """
        given = {route.aten for route in routes}
        others = [x["name"] for x in self._entries if x["is_route"] and x["name"] not in given]
        plugin = Plugin(
            api=API_VERSION,
            native=self.native,
            operators=operators,
            routes=[*routes, *map(self.route, others)],
            self_test=self_test,
            functions=functions,
        )

        @hookimpl
        def omf_plugin() -> Plugin:
            return plugin

        registry.resume(self._module, omf_plugin)
        return omf_plugin

    def _find(self, name: str, is_route: bool) -> Entry:
        found = {x["name"]: x for x in self._entries if x["is_route"] == is_route}
        if name not in found:
            kind = "route" if is_route else "kernel"
            raise ValueError(
                f"binding/kernels.toml has no {kind} {name!r}; it declares {', '.join(found)}"
            )
        return found[name]
