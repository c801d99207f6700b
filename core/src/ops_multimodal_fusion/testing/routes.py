"""Checks of a plugin's routes. The profiler tells whose kernel ran."""

import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import mpmath
import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import ops_multimodal_fusion

from .. import _torch
from .._override.switch import override
from .checks import LAYOUTS, assert_same, kernels_run, operators_called


def routed(call: Callable[[], Any]) -> Any:
    """The result of `call` under `override()`, which must run a kernel of ours and not warn."""
    result, ours, warned = _observe(call, override())
    if isinstance(result, Exception):
        raise result
    assert ours, "none of our kernels ran"
    assert not warned, warned
    return result


def assert_left_to_torch(call: Callable[[], Any], devices: str | None = None) -> None:
    """Under `override(devices)`, `call` runs no kernel of ours, and gives or raises what it did."""
    expected, _, warned_before = _observe(call, nullcontext())
    actual, ours, warned = _observe(call, override(devices))
    assert not ours, ours
    assert warned <= warned_before, warned
    if isinstance(expected, Exception):
        assert type(actual) is type(expected), actual
        assert str(actual).splitlines()[0] == str(expected).splitlines()[0], actual
    else:
        torch.testing.assert_close(
            _on_host(actual), _on_host(expected), rtol=0, atol=0, equal_nan=True
        )


def check_elementwise_route(
    theirs: Callable[..., Tensor], ours: Callable[..., Tensor], device: str, inputs: int = 1
) -> None:
    """Under `override()`, `theirs(x)` and `theirs(x, out=...)` are `ours(x)`, as torch lays out."""
    host = [torch.rand(2, 3, 4, 5) for _ in range(inputs)]
    placed = [x.to(device) for x in host]

    def check(xs: list[Tensor]) -> Tensor:
        expected = ours(*xs)
        result = routed(lambda: theirs(*xs))
        assert_same(result, expected)
        out = expected.new_empty(0)
        assert routed(lambda: theirs(*xs, out=out)) is out
        assert_same(out, expected)
        assert out.stride() == result.stride() or out.numel() == 0
        return result

    def check_left_to_torch(dtype: torch.dtype, where: str, devices: str | None = None) -> None:
        assert_left_to_torch(lambda: theirs(*(x.to(dtype).to(where) for x in host)), devices)

    layouts = {name: layout for name, layout in LAYOUTS.items() if name != "empty"}
    strides = {name: theirs(*map(layout, host)).stride() for name, layout in layouts.items()}
    with override():  # once for all, since turning it on takes longer than each check
        for dtype in (torch.float16, torch.bfloat16, torch.int64, torch.uint8, torch.bool):
            check([(2 * x).to(dtype).to(device) for x in host])
        for name, layout in layouts.items():
            assert check([layout(x) for x in placed]).stride() == strides[name], name
        assert theirs(*(x[:, :0] for x in placed)).shape == (2, 0, 4, 5)
    if placed[0].is_cpu:
        check([x.double() for x in placed])
    else:
        check_left_to_torch(torch.float64, device)
        check_left_to_torch(torch.float32, "cpu", device)
    for dtype in (torch.complex64, torch.float8_e5m2):
        check_left_to_torch(dtype, "cpu")


def check_route_derivatives(
    theirs: Callable[[Tensor], Tensor], ours: Callable[[Tensor], Tensor], x: Tensor
) -> None:
    """Under `override()`, each way to differentiate `theirs` gives the bits that `ours` gives.

    `x` is a vector, with points where torch's own derivative differs.
    """
    grad, vmap, ones = torch.func.grad, torch.func.vmap, torch.ones_like(x)

    def backward(f: Callable[[Tensor], Tensor]) -> Tensor:
        leaf = x.clone().requires_grad_()
        return torch.autograd.grad(f(leaf), leaf, ones)[0]

    def forward(f: Callable[[Tensor], Tensor]) -> Any:
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(f(forward_ad.make_dual(x, ones))).tangent

    def forward_in_a_graphs_level(f: Callable[[Tensor], Tensor]) -> Any:
        level = _torch.enter_dual_level()
        try:
            return _torch.unpack_dual(f(_torch.make_dual(x, ones, level)), level).tangent
        finally:
            _torch.exit_dual_level(level)

    def jvp(f: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
        return lambda x: torch.func.jvp(f, (x,), (ones,))[1]

    ways: list[Callable[[Any], Tensor]] = [
        backward,
        forward,
        forward_in_a_graphs_level,
        lambda f: vmap(grad(f))(x),
        lambda f: grad(lambda x: vmap(f)(x).sum())(x),
        lambda f: vmap(grad(grad(f)))(x),
        lambda f: jvp(jvp(f))(x),
        lambda f: backward(jvp(f)),
        # Only the outer level differentiates f.
        lambda f: backward(lambda x: grad(lambda y: (y * f(x)).sum())(ones)),
    ]
    with override():
        found = [way(theirs) for way in ways]
    for way, actual in zip(ways, found, strict=True):
        assert_same(actual, way(ours))
    if not x.is_cpu:
        return
    if theirs(x.clone().requires_grad_()).requires_grad:
        assert not torch.equal(backward(theirs), found[0]), "x cannot tell whose derivative ran"
    else:  # a graph that held torch's derivative would drop the gradient
        with override():
            traced = make_fx(lambda x: grad(lambda x: theirs(x).sum())(x))(x)
        assert_same(traced(x), found[0])


def check_higher_orders(
    theirs: Callable[[Tensor], Tensor], exact: Callable[[Any], Any], x: Tensor, orders: range
) -> None:
    """Under `override()`, these derivatives of `theirs` are those of mpmath's `exact`."""
    leaf, ones = x.clone().requires_grad_(), torch.ones_like(x)
    with mpmath.workdps(60):
        expected = [[*map(float, mpmath.diffs(exact, p, orders[-1]))] for p in x.tolist()]
    tolerance = 1e-10 if x.dtype is torch.float64 else 1e-5
    with override():
        found = [theirs(leaf)]
        for _ in range(orders[-1]):
            found += torch.autograd.grad(found[-1], leaf, ones, create_graph=True)
    for order in orders:
        wanted = torch.tensor([row[order] for row in expected], dtype=x.dtype)
        torch.testing.assert_close(found[order].cpu(), wanted, rtol=tolerance, atol=0)


def check_half_derivatives(
    theirs: Callable[[Tensor], Tensor], slope: Callable[[Any], Any], x: Tensor
) -> None:
    """At the half-precision vector `x`, each way to differentiate gives mpmath's `slope`."""
    ones = torch.ones_like(x)

    def backward(f: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        leaf = x.detach().requires_grad_()
        return torch.autograd.grad(f(leaf), leaf, ones)[0]

    with override():
        assert_same(theirs(x.clone().requires_grad_()).detach(), theirs(x))
        found = [
            backward(theirs, x),
            torch.func.jvp(theirs, (x,), (ones,))[1],
            torch.func.vmap(torch.func.grad(theirs))(x),
        ]
        if x.is_cpu:
            torch.compiler.reset()
            found.append(backward(torch.compile(lambda x: theirs(x), backend="aot_eager"), x))
            found.append(make_fx(lambda x: backward(theirs, x))(x)(x))
    with mpmath.workdps(60):
        expected = torch.tensor([float(slope(mpmath.mpf(p))) for p in x.tolist()])
    for actual in found:
        assert actual.dtype is x.dtype
        tolerance = torch.finfo(x.dtype).eps
        torch.testing.assert_close(actual.cpu().float(), expected, rtol=tolerance, atol=0)


def assert_no_cpu_fallback(statements: str) -> None:
    """Under `override()`, code that uses the NPU matrix `x` is free of torch_npu's CPU fallback.

    torch_npu warns only once for each operator, so this looks for the fallback's copy to the host.
    """
    x = torch.rand(5, 4).to("npu")
    names = {"torch": torch, "ops_multimodal_fusion": ops_multimodal_fusion, "x": x}
    copy = "aten::_to_cpu"
    assert copy in operators_called(lambda: torch.special.airy_ai(x)), "a fallback would not show"
    with override("npu"):
        assert copy not in operators_called(lambda: exec(statements, names))


def _observe(
    call: Callable[[], Any], context: AbstractContextManager[Any]
) -> tuple[Any, set[str], set[str]]:
    """The result or the error, the kernels of ours that ran, and the warnings."""
    outcome: list[Any] = []

    def record() -> None:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                outcome.append(call())
            except Exception as error:
                outcome.append(error)
        outcome.append({str(warning.message) for warning in caught})

    with context:
        names = kernels_run(record)
    return outcome[0], set(names), outcome[1]


def _on_host(result: Any) -> list[Tensor]:
    return [tensor.cpu() for tensor in (result if isinstance(result, tuple) else [result])]
