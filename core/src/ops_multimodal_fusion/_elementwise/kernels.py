"""`Kernels`: how a plugin's package turns its declared kernels into functions."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling
from torch.overrides import handle_torch_function, is_tensor_like

from .. import _torch
from .._host import gates, registry
from .._host.libraries import Native
from .._host.schema import is_tensor
from .._host.spec import API_VERSION, NAMESPACE, Derivative, Operator, Plugin, Route, hookimpl
from .._torch import nothing_is_watching
from .._transforms import scripting
from . import declaration, higher_orders, overloads
from .arguments import with_tensors
from .chain_rule import Rule, chain_rule, kernel_rule
from .declaration import Declared
from .operator import Alias, Elementwise
from .route import declared_route

_Function = TypeVar("_Function", bound=Callable[..., Tensor])
_OPERATORS = getattr(torch.ops, NAMESPACE)


def _no_shortcut(inputs: tuple[Tensor, ...], scalars: tuple[Any, ...]) -> Tensor | None:
    """Until core has loaded the plugin."""


@dataclass(frozen=True, kw_only=True)
class _DeclaredOperator(Operator):
    register_forms: Callable[[torch.library.Library, Any], None]

    def _register_forms(self, library: torch.library.Library, overload: Any) -> None:
        self.register_forms(library, overload)


class Kernels:
    """The kernels that the plugin's binding/kernels.toml declares. Make it with `__name__`."""

    def __init__(self, module: str) -> None:
        self._module = sys.modules[module]
        self.native = Native(str(self._module.__file__))
        """For the plugin's hand-written kernels, if it has any."""
        self._declared = declaration.load(self.native._folder / "kernels.json")
        self._input_counts = {name: len(k.inputs) for name, k in self._declared.items()}
        self._functions: dict[str, Callable[..., Tensor]] = {}
        self._portable: dict[str, Callable[..., Tensor] | None] = {}
        self._derivatives: dict[str, Derivative | None] = {}
        self._unrounded: dict[str, int] = {}
        self._known: list[tuple[str, tuple[float, ...], float]] = []
        self._routes: list[Route] = []
        self._further: list[Operator] = []
        self._shortcuts = dict.fromkeys(self._declared, _no_shortcut)
        self._gated: dict[str, Callable[..., Tensor]] = {}
        self._elementwise: dict[str, Elementwise] = {}
        self._aliases: dict[str, tuple[str, tuple[float, ...]]] = {}
        self._slopes = {(k.root, k.wrt): name for name, k in self._declared.items() if k.wrt}
        self._rules = {key: kernel_rule(name) for key, name in self._slopes.items()}

    def run(self, name: str, *arguments: Any, out: Tensor | None = None) -> Tensor:
        """Call a kernel's operator with its inputs, its scalars and, if it is private, a factor.

        This is the body of a public function. Python numbers may stand beside a tensor.
        """
        inputs = arguments[: self._input_counts[name]]
        for x in inputs:
            if not isinstance(x, Tensor):
                return self._run_with_others(name, arguments, out)
        if out is None:
            if not is_dynamo_compiling():
                if gated := self._gated.get(name):
                    return gated(*arguments)
                # The trip to a Python kernel takes twice as long as a small kernel of ours.
                if nothing_is_watching(inputs):
                    result = self._shortcuts[name](inputs, arguments[len(inputs) :])
                    if result is not None:
                        return result
            return getattr(_OPERATORS, name).default(*arguments)
        if not isinstance(out, Tensor):
            return self._run_with_others(name, arguments, out)
        return getattr(_OPERATORS, name).out(*arguments, out=out)

    def _run_with_others(self, name: str, arguments: tuple[Any, ...], out: Any) -> Tensor:
        # Such as torch.fx's proxies, which then record the function itself.
        proxies = [x for x in (*arguments, out) if is_tensor_like(x) and not isinstance(x, Tensor)]
        if proxies:
            function = self._functions.get(name) or getattr(_OPERATORS, name).default
            keywords = {} if out is None else {"out": out}
            return handle_torch_function(function, proxies, *arguments, **keywords)
        return self.run(name, *with_tensors(self._declared[name], arguments, out), out=out)

    def function(
        self,
        *,
        portable: Callable[..., Tensor] | None = None,
        known: Mapping[Any, float] | None = None,
        derivative: Derivative | None = None,
    ) -> Callable[[_Function], _Function]:
        """Decorates the typed, documented function that has a kernel's name and calls `run`.

        `portable` is the same in torch's operators, for float32 and float64 on devices without our
        kernels; those use our CPU kernel if there is none. With `integers = true` it takes every
        type that the kernel does not, on any device. `known` maps an argument, or a tuple of all,
        to the result, for `omf doctor`. `derivative` replaces the chain rule.
        """

        def register(function: _Function) -> _Function:
            name = self._find(function.__name__).name
            self._functions[name], self._portable[name] = function, portable
            self._derivatives[name] = derivative
            self._note_known(name, known)
            source = cache(partial(scripting.scriptable, self._declared[name], function.__module__))
            function.__prepare_scriptable__ = source  # type: ignore[attr-defined]
            return function

        return register

    def alias(self, name: str, *scalars: float) -> Callable[[_Function], _Function]:
        """Decorates a function that gives kernel `name` another name, under which it calls `run`.

        It gets an operator of its own, with that kernel and its derivatives, so nothing more is
        built. `scalars`, if any, fix all of the kernel's. Put it after the kernel's own function.
        """
        original = self._find(name)
        if scalars and (len(scalars) != len(original.scalars) or self._derivatives.get(name)):
            raise ValueError(
                f"{name}: an alias fixes all {len(original.scalars)} scalars or none, and none "
                f"where `derivative` replaces the chain rule, got {scalars}"
            )

        def register(function: _Function) -> _Function:
            alias, free = function.__name__, () if scalars else original.scalars
            if alias in self._declared:
                raise ValueError(f"{name}: an alias needs a new name, got {alias!r}")
            self._declared[alias] = replace(original, name=alias, scalars=free)
            self._input_counts[alias], self._shortcuts[alias] = len(original.inputs), _no_shortcut
            self._aliases[alias] = name, scalars
            return self.function(derivative=self._derivatives.get(name))(function)

        return register

    def private(
        self,
        name: str,
        *,
        portable: Callable[..., Tensor] | None = None,
        known: Mapping[Any, float] | None = None,
    ) -> Callable[..., Tensor]:
        """The function of a kernel such as `_ndtri_dx`, which `derivatives.x` declares.

        It takes inputs, scalars and an optional factor, by which it multiplies the result before
        rounding; a zero factor gives zero. `portable` and `known` are as for `function`, and have
        no factor.
        """
        self._portable[self._find(name).name] = portable
        self._note_known(name, known)
        return partial(self.run, name)

    def rule(self, name: str, wrt: str, rule: Rule) -> None:
        """Give a derivative that has no kernel of its own, such as "x" or "a,x", of kernel `name`.

        `rule(gradient, inputs..., scalars...)` gives the gradient times that derivative, in
        differentiable operators, from which all higher ones follow.
        """
        inputs, parts = self._find(name).inputs, [part.strip() for part in wrt.split(",")]
        if not set(parts) <= set(inputs):
            raise ValueError(f"{name}: a derivative is in names among {inputs}, got {wrt!r}")
        key = name, tuple(sorted(parts, key=inputs.index))
        self._rules[key] = rule
        self._slopes.pop(key, None)

    def higher_orders(self, name: str, formula: Callable[[Tensor, int], Tensor]) -> None:
        """Give all the derivatives past the declared ones, of a kernel with one input.

        `formula(x, n)` gives the n-th at a float64 CPU vector, and need not be differentiable.
        """
        declared = self._find(name)
        if len(declared.names) != 1:
            raise ValueError(f"{name}: higher_orders is for one argument, got {declared.names}")
        first = 1 + sum(root == name for root, _ in self._slopes)
        self._further.append(higher_orders.operator(name, first, formula, self.native))
        self._rules[name, declared.inputs * first] = partial(higher_orders.times_order, name, first)

    def unrounded(self, name: str, which: str) -> None:
        """Keep a half type from rounding a kernel's input `which`, such as a degree.

        Where promotion would do so, the kernel runs in float32 and its result is rounded.
        """
        inputs = self._find(name).inputs
        if which not in inputs:
            raise ValueError(f"{name}: unrounded takes a name among {inputs}, got {which!r}")
        self._unrounded[name] = inputs.index(which)

    def limits(self, name: str, scalar: str) -> tuple[float, float]:
        """The least and the greatest value that a kernel's scalar may have."""
        return {s.name: (s.min, s.max) for s in self._find(name).scalars}[scalar]

    def route(
        self,
        aten: str,
        name: str,
        *scalars: float,
        devices: Sequence[str] = ("cpu", "npu"),
        saves: Sequence[str] = (),
        adds_halves: bool = False,
        adds_derivative: bool = False,
        adds_derivative_in: str | None = None,
        ceiling: tuple[str, int] | None = None,
        ceiling_on_cpu: int | None = None,
        in_float64: Callable[..., Tensor | None] | None = None,
    ) -> None:
        """Let `override()` send torch's operator `aten` to a kernel.

        Its tensors become the inputs. Its other arguments, then `scalars`, become the scalars.
        torch's derivative stays. If it is wrong or slow, list in `saves` what torch saves for it,
        in order, such as ("self", "result"), and ours is used. That must include every argument.
        `adds_halves` says that torch refuses half types in this function of one tensor. Its formula
        for the derivative is then never run in them. `adds_derivative` takes the place of `saves`
        where torch has no derivative and would drop the gradient. Tracers then record ours too.
        `adds_derivative_in`, beside `saves`, names the one argument in which torch has none.
        `ceiling`, such as ("n", 100), leaves a call to torch if that input is on the CPU and has a
        greater element. `ceiling_on_cpu` replaces its number for the CPU's float32 and float64.
        `in_float64` is as in `Route`.
        """
        declared = self._find(name)
        given = _torch.schema_of(getattr(torch.ops.aten, aten).default).arguments
        tensors = [argument.name for argument in given if is_tensor(argument)]
        saves = tensors if adds_derivative else saves
        takes = len(declared.inputs), len(declared.scalars)
        if (counts := (len(tensors), len(given) - len(tensors) + len(scalars))) != takes:
            raise ValueError(f"{name}: takes {takes} tensors and scalars, got {counts} from {aten}")
        if saves and (declared.scalars or set(saves) - {"result"} != set(tensors)):
            raise ValueError(
                f"{name}: saves is for kernels without scalars, and must name all of {tensors} "
                f"and at most 'result' too, got {saves!r}"
            )
        if adds_derivative_in and adds_derivative_in not in saves:
            raise ValueError(
                f"{name}: adds_derivative_in names one of saves, {saves!r}, "
                f"got {adds_derivative_in!r}"
            )
        if adds_halves and len(given) > 1:
            raise ValueError(
                f"{name}: adds_halves is for one argument, got {len(given)} from {aten}"
            )
        if ceiling[0] not in declared.inputs if ceiling else ceiling_on_cpu is not None:
            raise ValueError(f"{name}: a ceiling names one of {declared.inputs}, got {ceiling!r}")
        self._routes.append(
            declared_route(
                aten,
                declared,
                self.native,
                fixed=scalars,
                devices=devices,
                saves=saves,
                adds_halves=adds_halves,
                adds_derivative=adds_derivative,
                adds_derivative_in=adds_derivative_in,
                ceiling=ceiling,
                ceiling_on_cpu=ceiling_on_cpu,
                in_float64=in_float64,
                unrounded=lambda: self._unrounded.get(name, -1),
                derivative=self._derivative(declared),
                slopes=partial(self._slope_operators, declared),
            )
        )

    def hook(
        self,
        *,
        functions: Sequence[Callable[..., Any]] = (),
        operators: Sequence[Operator] = (),
        routes: Sequence[Route] = (),
    ) -> Callable[[], Plugin]:
        """The module's last line is `omf_plugin = kernels.hook()`.

        `functions` are further names, in plain Python; `operators` and `routes` are hand-written.
        """

        @hookimpl
        def omf_plugin() -> Plugin:
            return Plugin(
                api=API_VERSION,
                native=self.native,
                operators=[
                    *map(self._operator, self._declared.values()),
                    *self._further,
                    *operators,
                ],
                functions=functions,
                routes=[*self._routes, *routes],
                self_test=self._self_test if self._known else None,
            )

        registry.resume(self._module, omf_plugin)
        return omf_plugin

    def _find(self, name: str) -> Declared:
        if name not in self._declared:
            declared = ", ".join(self._declared)
            raise ValueError(f"binding/kernels.toml has no kernel {name!r}; it declares {declared}")
        return self._declared[name]

    def _note_known(self, name: str, known: Mapping[Any, float] | None) -> None:
        for given, result in (known or {}).items():
            self._known.append((name, given if isinstance(given, tuple) else (given,), result))

    def _operator(self, declared: Declared) -> Operator:
        name = declared.name
        if name in self._aliases:
            original, fixed = self._aliases[name]
            elementwise: Elementwise = Alias(declared, self._elementwise[original], fixed)
        else:
            portable, unrounded = self._portable.get(name), self._unrounded.get(name)
            elementwise = Elementwise(declared, self.native, portable, unrounded)
        self._elementwise[name], self._shortcuts[name] = elementwise, elementwise.shortcut
        return _DeclaredOperator(
            schema=f"{name}({declared.parameters}) -> Tensor",
            compute=elementwise.compute,
            fake=elementwise.fake,
            function=self._functions.get(name),
            derivative=self._derivative(declared),
            core_dims=0,
            register_forms=partial(self._register_forms, declared),
        )

    def _register_forms(
        self, declared: Declared, library: torch.library.Library, overload: Any
    ) -> None:
        name = declared.name
        if not declared.takes_factor:
            overloads.register(self._elementwise[name], library, overload)
        original, fixed = self._aliases.get(name, (name, ()))
        if gates.put_before_kernel(
            self.native,
            overload,
            original,
            slopes=self._slope_operators(declared),
            fixed=fixed,
            takes_integers=declared.integers,
        ):
            self._gated[name] = overload.op

    def _slope_operators(self, declared: Declared) -> list[str]:
        """One for each input, if declared kernels are all of the derivative."""
        if declared.takes_factor or declared.scalars or self._fixed(declared):
            return []
        found = [self._slopes.get((declared.root, (x,))) for x in declared.inputs]
        is_whole = all(found) and not self._derivatives.get(declared.name)
        return [f"{NAMESPACE}::{name}" for name in found] if is_whole else []

    def _derivative(self, declared: Declared) -> Derivative:
        given = self._derivatives.get(declared.name)
        return given or chain_rule(
            declared, partial(self._rule_for, declared), partial(self._slope_kernel, declared)
        )

    def _slope_kernel(self, declared: Declared) -> Callable[..., Tensor] | None:
        name = self._slopes.get((declared.root, declared.inputs))
        return self._elementwise[name].compute if name and not self._fixed(declared) else None

    def _fixed(self, declared: Declared) -> tuple[float, ...]:
        return self._aliases[declared.name][1] if declared.name in self._aliases else ()

    def _rule_for(self, declared: Declared, further: str) -> Rule:
        root, wrt = declared.root, sorted((*declared.wrt, further), key=declared.inputs.index)
        if rule := self._rules.get((root, tuple(wrt))):
            fixed = self._fixed(declared)
            return (lambda *arguments: rule(*arguments, *fixed)) if fixed else rule
        if not any(name == root for name, _ in self._rules):
            raise NotImplementedError(f"{root}: this operator has no derivative")
        if len(declared.inputs) > 1:
            raise NotImplementedError(f"{root}: has no derivative in {', then '.join(wrt)}")
        orders = "order 1" if len(wrt) == 2 else f"orders 1 to {len(wrt) - 1}"
        raise NotImplementedError(f"{root}: has derivatives of {orders}, got order {len(wrt)}")

    def _self_test(self, device: str) -> tuple[Tensor, list[float]]:
        def result(name: str, given: tuple[float, ...]) -> Tensor:
            count = self._input_counts[name]
            inputs = [torch.tensor([x], dtype=torch.float32).to(device) for x in given[:count]]
            return self.run(name, *inputs, *given[count:]).cpu()

        results = [result(name, given) for name, given, _ in self._known]
        return torch.cat(results), [float(expected) for *_, expected in self._known]
