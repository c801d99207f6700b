"""The tests that every differentiable elementwise function must pass, in each of its inputs."""

import importlib
import itertools
import math
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import mpmath as mp
import numpy as np
import pytest
import torch
from torch import Tensor
from torch.autograd import gradcheck, gradgradcheck
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vmap
from torch.testing import assert_close

from .. import _torch
from ._contract import Function, Inputs, as_tuple, gradient
from ._engine import calls_made, declared_kernel, disown_the_cpu
from ._samples import Sample, mixed, moved, picked
from ._ulp import arrays
from .checks import FLOATS, assert_same, count_npu_launches, kernels_run, work_left_to_torch
from .forward_mode import each_way_to_run, exported, forward_derivatives

_Map = Callable[..., Tensor]


def _total(f: _Map) -> _Map:
    return lambda *xs: f(*xs).sum()


def _forward(f: _Map) -> _Map:
    return lambda x, *rest: jvp(lambda x: f(x, *rest), (x,), (torch.ones_like(x),))[1]


def backward(f: _Map, wrt: int = 0) -> _Map:
    """The derivative of the elementwise `f` in one input, by autograd, itself differentiable."""

    def derivative(*inputs: Tensor) -> Tensor:
        x = inputs[wrt] if inputs[wrt].requires_grad else inputs[wrt].detach().requires_grad_()
        y = f(*inputs[:wrt], x, *inputs[wrt + 1 :])
        if not y.requires_grad:  # such as the slope of a linear function
            return torch.zeros_like(x)
        ones = torch.ones_like(y)
        return torch.autograd.grad(y, x, ones, create_graph=True, materialize_grads=True)[0]

    return derivative


def _compiled(f: _Map) -> _Map:
    torch.compiler.reset()
    return torch.compile(f, fullgraph=True, dynamic=True, backend="aot_eager")


# Ways to take a derivative of an elementwise f in the first of its vectors, and each one's order.
COMPOSITIONS: dict[str, tuple[int, _Map]] = {
    "backward": (1, lambda f, *xs: backward(f)(*xs)),
    "jvp": (1, lambda f, *xs: _forward(f)(*xs)),
    "grad(vmap)": (1, lambda f, *xs: grad(_total(vmap(f)))(*xs)),
    "vmap(grad)": (1, lambda f, *xs: vmap(grad(f))(*xs)),
    "backward after vmap": (1, lambda f, *xs: backward(vmap(f))(*xs)),
    "backward after export": (1, lambda f, *xs: backward(exported(f, *xs))(*xs)),
    "compile(grad)": (1, lambda f, *xs: _compiled(grad(_total(f)))(*xs)),
    "hessian": (2, lambda f, *xs: hessian(_total(f))(*xs).diagonal()),
    "jacfwd(jacfwd)": (2, lambda f, *xs: jacfwd(jacfwd(_total(f)))(*xs).diagonal()),
    "jacrev(jacfwd)": (2, lambda f, *xs: jacrev(jacfwd(_total(f)))(*xs).diagonal()),
    "backward thrice": (3, lambda f, *xs: backward(backward(backward(f)))(*xs)),
    "jvp thrice": (3, lambda f, *xs: _forward(_forward(_forward(f)))(*xs)),
    "vmap(grad(jvp(grad)))": (3, lambda f, *xs: vmap(grad(_forward(grad(f))))(*xs)),
}
# Every function is compiled once, since its rules may be Python of its own.
_MARKS = {
    "backward after export": [pytest.mark.slow, pytest.mark.per_form],
    "compile(grad)": [pytest.mark.slow],
}


def exact_derivative(function: Function, x: Inputs, order: int | tuple[int, ...]) -> Tensor:
    """By mpmath. For several inputs, `order` holds the order in each."""
    orders = (order,) if isinstance(order, int) else order
    with mp.workdps(30):
        points = ([mp.mpf(v) for v in point] for point in zip(*arrays(x), strict=True))
        values = [float(mp.diff(function.exact, point, orders)) for point in points]
    return torch.tensor(values, dtype=torch.float64)


def _exact_in(function: Function, inputs: Sample, *places: int) -> Tensor:
    return exact_derivative(function, inputs, tuple(map(places.count, range(len(inputs)))))


def _points(function: Function, count: int = 5) -> Sample:
    return tuple(x.double() for x in function.inputs(count, torch.float32))


def _precision(device: str) -> tuple[torch.dtype, float]:
    return (torch.float64, 1e-11) if device == "cpu" else (torch.float32, 3e-5)


def _with_first(f: _Map, place: int) -> _Map:
    return lambda x, *rest: f(*rest[:place], x, *rest[place:])


def missing_derivative(function: Function, *places: int) -> str | None:
    """Why plain backward refuses the derivative in the inputs at `places`, or None if it has it."""
    derive = function.ours
    for place in places:
        derive = backward(derive, place)
    try:
        with torch.random.fork_rng(devices=[]):
            derive(*_points(function))
    except NotImplementedError as refusal:
        if len(places) <= function.orders:
            raise
        return str(refusal)
    return None


def _check_derivative(function: Function, derive: _Map, device: str, *places: int) -> None:
    """`derive(*inputs)` is the derivative in the inputs at `places`, or raises as backward does."""
    inputs, (dtype, tolerance) = _points(function), _precision(device)
    placed = [x.to(dtype).to(device) for x in inputs]
    if (refusal := missing_derivative(function, *places)) is not None:
        with pytest.raises(NotImplementedError, match=re.escape(refusal) or None):
            derive(*placed)
        return
    got, expected = derive(*placed).detach().cpu().double(), _exact_in(function, inputs, *places)
    # With several inputs, zeros lie on curves, and some drawn point is always near one.
    floor = tolerance * expected.abs().max().item() + 1e-25 if len(inputs) > 1 else 0
    assert_close(got, expected, rtol=tolerance, atol=floor, msg=lambda m: f"in {places}: {m}")


def _gradients(function: Function, inputs: Sample, incoming: Tensor) -> tuple[Tensor, ...]:
    leaves = [x.detach().requires_grad_() for x in inputs]
    return torch.autograd.grad(function.ours(*leaves), leaves, incoming)


def _is_declared(function: Function) -> bool:
    return declared_kernel(partial(function.ours, *function.inputs(1))) is not None


class DerivativeSuite:
    """Subclass as `Test...`, beside a fixture `function` that gives each `Function`."""

    def test_gradcheck(self, function: Function) -> None:
        inputs = [x.requires_grad_() for x in _points(function)]
        assert gradcheck(function.ours, inputs, check_forward_ad=True, check_batched_grad=True)
        second = partial(gradgradcheck, check_fwd_over_rev=True, check_batched_grad=True)
        pairs = itertools.product(range(len(inputs)), repeat=2)
        if refusals := {missing_derivative(function, *pair) for pair in pairs} - {None}:
            with pytest.raises(NotImplementedError) as raised:
                second(function.ours, inputs)
            assert str(raised.value) in refusals
        else:
            assert second(function.ours, inputs)

    @pytest.mark.parametrize(
        "composition", [pytest.param(name, marks=_MARKS.get(name, ())) for name in COMPOSITIONS]
    )
    def test_composition(self, function: Function, composition: str, device: str) -> None:
        order, derive = COMPOSITIONS[composition]

        def in_one(place: int, *xs: Tensor) -> Tensor:
            others = *xs[:place], *xs[place + 1 :]
            return derive(_with_first(function.ours, place), xs[place], *others)

        for place in range(function.arity):
            _check_derivative(function, partial(in_one, place), device, *[place] * order)

    def test_second_derivatives_in_each_pair(self, function: Function, device: str) -> None:
        for first, second in itertools.product(range(function.arity), repeat=2):
            derive = backward(backward(function.ours, first), second)
            _check_derivative(function, derive, device, first, second)

    def test_broadcast_gradients_are_summed(self, function: Function, device: str) -> None:
        """Each input in turn is one element, beside three of the others."""
        point, (dtype, tolerance) = _points(function, 1), _precision(device)
        for place in range(len(point)):
            inputs = [x if i == place else x.repeat(3) for i, x in enumerate(point)]
            copies = max(map(len, inputs))
            got = gradient(function.ours, place)(*(x.to(dtype).to(device) for x in inputs))
            expected = copies * _exact_in(function, point, place)
            assert_close(got.cpu().double(), expected, rtol=tolerance, atol=0)

    @each_way_to_run
    @pytest.mark.per_form
    def test_forward_mode(self, function: Function, way: str, device: str) -> None:
        """Of x f(x, ...), which still has a tangent if f loses its own. All inputs have one."""
        inputs, (dtype, tolerance) = _points(function), _precision(device)
        x, places, exact = inputs[0], range(len(inputs)), partial(_exact_in, function, inputs)
        direction = torch.linspace(1, 2, 5 * len(inputs), dtype=torch.float64).view(5, -1)

        def f(rows: Tensor) -> Tensor:
            return rows[..., 0] * function.ours(*rows.unbind(-1))

        def terms(*wrt: int) -> Tensor:
            """Of the product rule, for the derivative along `direction` and then in `wrt`."""
            found = [x * exact(i, *wrt) * direction[:, i] for i in places]
            found += [exact(i) * direction[:, i] * (wrt == (0,)) for i in places]
            return torch.stack([*found, exact(*wrt) * direction[:, 0]], -1)

        arguments = [y.to(dtype).to(device) for y in (torch.stack(inputs, -1), direction)]
        found = forward_derivatives(f, arguments[0], arguments[1], way, function.orders)
        first = terms()
        for name, got in found.items():
            parts = torch.stack([terms(i) for i in places], 1) if name == "hessian" else first
            assert ((got - parts.sum(-1)).abs() <= tolerance * parts.abs().sum(-1)).all(), name

    @pytest.mark.per_form
    def test_vmap_is_one_call(self, function: Function) -> None:
        inputs = [x.view(2, 3, 4) for x in function.inputs(24)]
        mapped = vmap(vmap(function.ours, in_dims=1, out_dims=1), in_dims=2, out_dims=2)
        assert_same(mapped(*inputs), function.ours(*inputs))
        assert len(kernels_run(lambda: mapped(*inputs))) == 1
        for place in range(len(inputs)):  # the others are not mapped
            some = [x if i == place else x[0] for i, x in enumerate(inputs)]
            dims = tuple(0 if i == place else None for i in range(len(inputs)))
            assert_same(vmap(function.ours, dims)(*some), function.ours(*some))

    @pytest.mark.per_form
    @pytest.mark.slow
    def test_one_compiled_graph_serves_every_size(self, function: Function) -> None:
        compiled = _compiled(lambda *xs: function.ours(*(x.T for x in xs)))
        with _torch.dynamo_config.patch(error_on_recompile=True):
            for shape in [(3, 4), (7, 5)]:
                drawn = function.inputs(shape[0] * shape[1])
                inputs = [x.view(shape).clone().requires_grad_() for x in drawn]
                y = compiled(*inputs)
                assert_same(y, function.ours(*(x.T for x in inputs)))
                for place, got in enumerate(torch.autograd.grad(y.sum(), inputs)):
                    assert_same(got, backward(function.ours, place)(*inputs))

    @pytest.mark.per_form
    @pytest.mark.slow
    def test_opcheck(self, function: Function) -> None:
        """Of every operator that the function and its derivatives call."""
        inputs = [x.view(2, 3).T for x in function.inputs(6)]
        calls = calls_made(partial(gradient(function.ours), *inputs))
        assert calls
        for index, (overload, arguments) in enumerate(calls.items()):
            derivable = index == 0 or function.orders > 1
            leaves = [
                x.detach().clone().requires_grad_(derivable) if isinstance(x, Tensor) else x
                for x in arguments
            ]
            torch.library.opcheck(overload, tuple(leaves))

    @pytest.mark.per_form
    def test_autocast_and_inference_mode(self, function: Function, device: str) -> None:
        inputs = function.inputs(9, torch.float32, device)

        def slopes() -> Tensor:
            return torch.stack([backward(function.ours, i)(*inputs) for i in range(len(inputs))])

        value, slope = function.ours(*inputs), slopes()
        with torch.autocast(device, dtype=torch.bfloat16):
            assert_same(function.ours(*inputs), value)
            assert_same(slopes(), slope)
        with torch.inference_mode():
            assert_same(function.ours(*(x.clone() for x in inputs)), value)

    @pytest.mark.per_form
    @pytest.mark.slow
    def test_threads_and_data_loader_workers(self, function: Function) -> None:
        def job(inputs: Tensor) -> Tensor:
            return torch.stack(as_tuple(gradient(function.ours)(*inputs)))

        whole = torch.stack(function.inputs(8 * 20_000, torch.float32))
        expected, rows = job(whole), list(whole.chunk(8, 1))
        with ThreadPoolExecutor(4) as pool:
            assert_same(torch.cat(list(pool.map(job, rows)), 1), expected)
        loader: Any = torch.utils.data.DataLoader(
            rows,  # type: ignore[arg-type]
            batch_size=None,
            collate_fn=job,  # type: ignore[arg-type]
            num_workers=2,
            multiprocessing_context="fork",
        )
        assert_same(torch.cat(list(loader), 1), expected)

    def test_the_gradient_is_a_kernel_and_a_product(self, function: Function) -> None:
        """A declared kernel does the product too, so its backward is one kernel and no more."""
        product = set() if _is_declared(function) else {"aten::mul"}
        for place in range(function.arity):
            inputs = function.inputs(9)
            x = inputs[place].requires_grad_()
            y, ones = function.ours(*inputs), torch.ones_like(x)
            call = partial(torch.autograd.grad, y, x, ones, retain_graph=True)
            assert work_left_to_torch(call) == product
            count = len(kernels_run(call))
            assert count >= 1 if product else count == 1

    @pytest.mark.parametrize("dtype", FLOATS[:2], ids=str)
    def test_half_gradients_are_rounded_once(
        self, function: Function, dtype: torch.dtype, device: str
    ) -> None:
        """A slope that was rounded before its product would be up to 1.5 ULP off."""
        if not _is_declared(function):
            pytest.skip("only a declared kernel has a fused gradient")
        inputs, info = function.inputs(48, dtype), torch.finfo(dtype)
        with np.errstate(all="ignore"):  # rounding may have put a point on a pole
            inputs = picked(inputs, torch.tensor(np.isfinite(function.reference(*arrays(inputs)))))
        incoming = torch.empty(len(inputs[0])).uniform_(0.25, 0.5).to(dtype)
        found = _gradients(function, moved(inputs, device), incoming.to(device))
        for place, got in enumerate(found):
            expected = incoming * _exact_in(function, inputs, place)
            ulp = info.eps * expected.abs().clamp(min=info.tiny).log2().floor().exp2()
            error = ((got.cpu() - expected).abs() / ulp)[expected.abs() < info.max]
            assert got.dtype is dtype
            assert error.max() <= 0.6, f"in input {place}"

    @pytest.mark.parametrize("dtype", FLOATS, ids=str)
    def test_a_zero_gradient_gives_zero(
        self, function: Function, dtype: torch.dtype, device: str
    ) -> None:
        """Even where the slope is infinite or NaN, as in the branch that a `where` leaves out."""
        if not _is_declared(function):
            pytest.skip("only a declared kernel has a fused gradient")
        inputs, zeros = mixed(function, 400, dtype), torch.zeros(400, dtype=dtype)
        inputs[0][:6] = torch.tensor([0, 1, -1, math.inf, -math.inf, math.nan])
        for got in _gradients(function, moved(inputs, device), zeros.to(device)):
            assert_same(got, zeros)

    def test_other_devices_get_the_gradient(
        self, function: Function, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        if not _is_declared(function):
            pytest.skip("only a declared kernel has core's fallback")
        inputs, incoming = _points(function), torch.linspace(-2, 2, 5, dtype=torch.float64)
        disown_the_cpu(monkeypatch.setattr)
        for place, got in enumerate(_gradients(function, inputs, incoming)):
            assert_close(got, incoming * _exact_in(function, inputs, place))

    @pytest.mark.npu
    @pytest.mark.simulator
    def test_the_npu_needs_nothing_from_the_host(self, function: Function) -> None:
        simulator = importlib.import_module("omf_sim")
        inputs, order = function.inputs(9, torch.float32, "npu"), min(function.orders, 3)
        for place in range(len(inputs)):
            highest = function.ours
            for _ in range(order):
                highest = backward(highest, place)
            # A plugin of several inputs may well write its higher orders in torch's operators.
            least = 1 + (order if len(inputs) == 1 else 1)
            assert count_npu_launches(partial(highest, *inputs)) >= least
            before, waits = simulator.served_by_cpu(), simulator.host_waits()
            highest(*inputs)
            assert simulator.host_waits() == waits
            served = simulator.served_by_cpu()
            used = {name for name, count in served.items() if count > before.get(name, 0)}
            assert used
            assert used <= simulator.native_operators()
