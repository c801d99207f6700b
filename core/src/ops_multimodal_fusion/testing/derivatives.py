"""The tests that every differentiable elementwise function must pass."""

import importlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import mpmath as mp
import pytest
import torch
from torch import Tensor
from torch.autograd import gradcheck, gradgradcheck
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vmap
from torch.testing import assert_close

from ._contract import Function
from .checks import assert_same, count_npu_launches, operators_called
from .forward_mode import each_way_to_run, exported, forward_derivatives

_Map = Callable[[Tensor], Tensor]


def _total(f: _Map) -> _Map:
    return lambda x: f(x).sum()


def _forward(f: _Map) -> _Map:
    return lambda x: jvp(f, (x,), (torch.ones_like(x),))[1]


def backward(f: _Map) -> _Map:
    """The derivative of the elementwise `f` by plain autograd, itself differentiable."""

    def derivative(x: Tensor) -> Tensor:
        x = x if x.requires_grad else x.detach().requires_grad_()
        y = f(x)
        return torch.autograd.grad(y, x, torch.ones_like(y), create_graph=True)[0]

    return derivative


def _compiled(f: _Map) -> _Map:
    torch.compiler.reset()
    return torch.compile(f, fullgraph=True, dynamic=True, backend="aot_eager")


# Ways to take a derivative of an elementwise f at a vector x, and the order that each gives.
COMPOSITIONS: dict[str, tuple[int, Callable[[_Map, Tensor], Tensor]]] = {
    "backward": (1, lambda f, x: backward(f)(x)),
    "jvp": (1, lambda f, x: _forward(f)(x)),
    "grad(vmap)": (1, lambda f, x: grad(_total(vmap(f)))(x)),
    "vmap(grad)": (1, lambda f, x: vmap(grad(f))(x)),
    "backward after vmap": (1, lambda f, x: backward(vmap(f))(x)),
    "backward after export": (1, lambda f, x: backward(exported(f, x))(x)),
    "compile(grad)": (1, lambda f, x: _compiled(grad(_total(f)))(x)),
    "hessian": (2, lambda f, x: hessian(_total(f))(x).diagonal()),
    "jacfwd(jacfwd)": (2, lambda f, x: jacfwd(jacfwd(_total(f)))(x).diagonal()),
    "jacrev(jacfwd)": (2, lambda f, x: jacrev(jacfwd(_total(f)))(x).diagonal()),
    "backward thrice": (3, lambda f, x: backward(backward(backward(f)))(x)),
    "jvp thrice": (3, lambda f, x: _forward(_forward(_forward(f)))(x)),
    "vmap(grad(jvp(grad)))": (3, lambda f, x: vmap(grad(_forward(grad(f))))(x)),
}


def exact_derivative(function: Function, x: Tensor, order: int) -> Tensor:
    with mp.workdps(30):
        values = [float(mp.diff(function.exact, mp.mpf(v), order)) for v in x.tolist()]
    return torch.tensor(values, dtype=torch.float64)


def _points(function: Function, count: int = 5) -> Tensor:
    return function.draw(count).float().double()


class DerivativeSuite:
    """Subclass as `Test...`, beside a fixture `function` that gives each `Function`."""

    def test_gradcheck(self, function: Function) -> None:
        x = _points(function).requires_grad_()
        assert gradcheck(function.ours, x, check_forward_ad=True, check_batched_grad=True)
        assert gradgradcheck(function.ours, x, check_fwd_over_rev=True, check_batched_grad=True)

    @pytest.mark.parametrize("composition", COMPOSITIONS)
    def test_composition(self, function: Function, composition: str, device: str) -> None:
        order, derive = COMPOSITIONS[composition]
        x = _points(function)
        dtype, tolerance = (torch.float64, 1e-11) if device == "cpu" else (torch.float32, 3e-5)
        got = derive(function.ours, x.to(dtype).to(device)).detach().cpu().double()
        assert_close(got, exact_derivative(function, x, order), rtol=tolerance, atol=0)

    @each_way_to_run
    def test_forward_mode(self, function: Function, way: str, device: str) -> None:
        """Of x f(x), which still has a tangent if f loses its own."""
        x, direction = _points(function), torch.linspace(1, 2, 5, dtype=torch.float64)
        value, first, second = (exact_derivative(function, x, order) for order in range(3))
        dtype, tolerance = (torch.float64, 1e-11) if device == "cpu" else (torch.float32, 3e-5)
        inputs = x.to(dtype).to(device), direction.to(dtype).to(device)
        for name, got in forward_derivatives(lambda x: x * function.ours(x), *inputs, way).items():
            terms = [x * second, 2 * first] if name == "hessian" else [x * first, value]
            error = (got / direction - (terms[0] + terms[1])).abs()
            assert (error <= tolerance * (terms[0].abs() + terms[1].abs())).all(), name

    def test_vmap_is_one_call(self, function: Function) -> None:
        x = function.draw(24).view(2, 3, 4)
        mapped = vmap(vmap(function.ours, in_dims=1, out_dims=1), in_dims=2, out_dims=2)
        assert_same(mapped(x), function.ours(x))
        with torch.profiler.profile() as record:
            mapped(x)
        assert sum(event.name.startswith("_omf::") for event in record.events()) == 1

    def test_one_compiled_graph_serves_every_size(self, function: Function) -> None:
        compiled = _compiled(lambda x: function.ours(x.T))
        with torch._dynamo.config.patch(error_on_recompile=True):
            for shape in [(3, 4), (7, 5)]:
                x = function.draw(shape[0] * shape[1]).view(shape).clone().requires_grad_()
                y = compiled(x)
                assert_same(y, function.ours(x.T))
                assert_same(torch.autograd.grad(y.sum(), x)[0], backward(function.ours)(x))

    def test_opcheck(self, function: Function) -> None:
        """Of every operator that the function and its derivatives call."""
        calls: dict[Any, Any] = {}

        class Record(torch.utils._python_dispatch.TorchDispatchMode):
            def __torch_dispatch__(
                self, op: Any, _: Any, args: Any = (), kwargs: Any = None
            ) -> Any:
                if op.namespace == "ops_multimodal_fusion":
                    calls.setdefault(op, args)
                return op(*args, **kwargs or {})

        with Record():
            backward(function.ours)(function.draw(6).view(2, 3).T)
        assert calls
        for overload, (x, *rest) in calls.items():
            torch.library.opcheck(overload, (x.detach().requires_grad_(), *rest))

    def test_autocast_and_inference_mode(self, function: Function, device: str) -> None:
        x = function.draw(9).float().to(device)
        value, slope = function.ours(x), backward(function.ours)(x)
        with torch.autocast(device, dtype=torch.bfloat16):
            assert_same(function.ours(x), value)
            assert_same(backward(function.ours)(x), slope)
        with torch.inference_mode():
            assert_same(function.ours(x.clone()), value)

    def test_threads_and_data_loader_workers(self, function: Function) -> None:
        rows = function.draw(8 * 20_000).float().view(8, -1)
        expected = backward(function.ours)(rows).detach()

        def job(row: Tensor) -> Tensor:
            return backward(function.ours)(row).detach()

        with ThreadPoolExecutor(4) as pool:
            assert_same(torch.stack(list(pool.map(job, rows))), expected)
        loader: Any = torch.utils.data.DataLoader(
            list(rows),  # type: ignore[arg-type]
            batch_size=None,
            collate_fn=job,  # type: ignore[arg-type]
            num_workers=2,
            multiprocessing_context="fork",
        )
        assert_same(torch.stack(list(loader)), expected)

    def test_the_gradient_is_a_kernel_and_a_product(self, function: Function) -> None:
        x = function.draw(9).requires_grad_()
        y, ones = function.ours(x), torch.ones_like(x)
        called = operators_called(lambda: torch.autograd.grad(y, x, ones))
        assert any(name.startswith("_omf::") for name in called)
        assert {n for n in called if n.startswith("aten::") and "empty" not in n} == {"aten::mul"}

    @pytest.mark.npu
    @pytest.mark.simulator
    def test_the_npu_needs_nothing_from_the_host(self, function: Function) -> None:
        simulator = importlib.import_module("omf_sim")
        x = function.draw(9).float().to("npu")
        third = backward(backward(backward(function.ours)))
        assert count_npu_launches(lambda: third(x)) >= 4
        served, waits = simulator.served_by_cpu(), simulator.host_waits()
        third(x)
        assert simulator.host_waits() == waits
        used = {name for name, n in simulator.served_by_cpu().items() if n > served.get(name, 0)}
        assert used
        assert used <= simulator.native_operators()
