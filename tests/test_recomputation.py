"""A backward pass that repeats a call gets the kernel that the forward pass had."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from itertools import product
from pathlib import Path

import pytest
import torch
from torch.autograd.graph import saved_tensors_hooks
from torch.utils.checkpoint import checkpoint

import ops_multimodal_fusion as omf
from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing.checks import assert_same, kernels_run, python_functions_run


def seeded_gamma(a):
    torch.manual_seed(0)
    return torch._standard_gamma(a.abs() + 0.5)


CALLS = {
    "_linalg_svd": lambda a: torch.linalg.svd(a).U,
    "_linalg_eigh": lambda a: torch.linalg.eigh(a + a.mT).eigenvectors,
    "linalg_lu_factor_ex": lambda a: torch.linalg.lu_factor(a).LU,
    "linalg_qr": lambda a: torch.linalg.qr(a[..., :1] * a[..., :1, :]).Q,  # of rank 1
    "_standard_gamma": seeded_gamma,
}
ROUTED = {route.aten for entry in registry.loaded.values() for route in entry.plugin.routes}
CALLS = {aten: call for aten, call in CALLS.items() if aten in ROUTED}
CROSSINGS = [(omf.override, nullcontext), (nullcontext, omf.override)]
pytestmark = pytest.mark.filterwarnings("ignore:.*fall back to run on the CPU")


class Repeated(torch.autograd.Function):
    """A reentrant checkpoint, as other libraries write it."""

    @staticmethod
    def forward(ctx, function, a):
        ctx.function = function
        ctx.save_for_backward(a)
        return function(a)

    @staticmethod
    def backward(ctx, gradient):
        a = ctx.saved_tensors[0].detach().requires_grad_()
        with torch.enable_grad():
            ctx.function(a).backward(gradient)
        return None, a.grad


def by_hooks(function, a):
    """A checkpoint that keeps the graph, and computes its saved tensors again."""
    places = iter(range(100))

    def unpack(place):
        saved = []
        with torch.enable_grad(), saved_tensors_hooks(saved.append, lambda _: None):
            function(a.detach().requires_grad_())
        return saved[place].detach()

    with saved_tensors_hooks(lambda _: next(places), unpack):
        return function(a)


def by_one_tensors_hooks(function, a):
    y = function(a)
    squared = y * y
    squared.grad_fn._raw_saved_self.register_hooks(lambda _: None, lambda _: function(a.detach()))
    return squared


def by_a_gradient_hook(function, a):
    y = function(a) + 0
    y.register_hook(lambda gradient: gradient * function(a.detach()))
    return y


def nested(outer, inner):
    return lambda function, a: outer(partial(inner, function), a)


reentrant, not_reentrant = (partial(checkpoint, use_reentrant=mode) for mode in (True, False))
WAYS = {
    "a Function": Repeated.apply,
    "hooks": by_hooks,
    "torch's reentrant": reentrant,
    "torch's other": not_reentrant,
    "a Function in a Function": nested(Repeated.apply, Repeated.apply),
    "hooks in a Function": nested(Repeated.apply, by_hooks),
    "torch's in a Function": nested(Repeated.apply, not_reentrant),
    "a Function in torch's": nested(reentrant, Repeated.apply),
}


def plainly(function, a):
    return function(a)


def here(call):
    return call()


def in_a_new_thread(call):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(call).result()


def matrices(device="cpu"):
    return torch.randn(8, 3, 3, generator=torch.Generator().manual_seed(0)).to(device)


def gradient(way, function, device, forward, backward, run_forward=here):
    a = matrices(device).requires_grad_()
    with forward():
        y = run_forward(lambda: way(function, a))
    with backward():
        y.backward(torch.linspace(1, 2, y.numel()).view(y.shape).to(device))
    return a.grad


def check(way, function, device, run_forward=here, crossings=CROSSINGS):
    for forward, backward in crossings:
        found = gradient(way, function, device, forward, backward, run_forward)
        assert_same(found, gradient(plainly, function, device, forward, backward))


@pytest.fixture
def svd():
    if "_linalg_svd" not in CALLS:
        pytest.skip("needs svd")
    return CALLS["_linalg_svd"]


@pytest.mark.parametrize("aten", CALLS)
def test_each_call_that_has_several_right_answers(aten, device):
    if (aten, device) == ("_standard_gamma", "cpu"):
        pytest.skip("the CPU's samplers are torch's")
    seen = []

    def function(a):
        seen.append((y := CALLS[aten](a)).detach())
        return y

    for forward, backward in CROSSINGS:
        gradient(Repeated.apply, function, device, forward, backward)
    ours, ours_again, theirs, theirs_again = seen
    assert_same(ours_again, ours)
    assert_same(theirs_again, theirs)
    assert aten == "linalg_lu_factor_ex" or (ours - theirs).cpu().abs().max() > 0.1


@pytest.mark.parametrize("run_forward", [here, in_a_new_thread])
@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_recompute(way, run_forward, svd, device):
    check(WAYS[way], svd, device, run_forward)


def remembering(function):
    """Gives its first result again, where `function` would recompute."""
    results = []

    def call(a):
        results.append(results[0].detach() if results else function(a))
        return results[-1]

    return call


def test_other_hooks(svd, device):
    for way, (forward, backward) in product([by_one_tensors_hooks, by_a_gradient_hook], CROSSINGS):
        found = gradient(way, svd, device, forward, backward)
        assert_same(found, gradient(way, remembering(svd), device, forward, backward))


def test_it_does_not_matter_that_another_thread_once_switched(svd):
    in_a_new_thread(lambda: omf.override("cpu").undo())
    found, expected = (
        gradient(by_a_gradient_hook, f, "cpu", omf.override, nullcontext)
        for f in (svd, remembering(svd))
    )
    assert_same(found, expected)


def test_a_thread_is_not_judged_by_anothers_node_numbers(svd, device):
    def job():
        return gradient(by_a_gradient_hook, svd, device, nullcontext, nullcontext)

    with omf.override():
        assert_same(in_a_new_thread(job), job())


@pytest.mark.parametrize("way", WAYS)
def test_a_recomputed_function_may_have_an_override_of_its_own(way, svd):
    def function(a):
        with omf.override():
            ours = svd(a)
        return ours + 2 * svd(a)

    check(WAYS[way], function, "cpu", crossings=[(nullcontext, nullcontext), CROSSINGS[1]])


def test_one_graph_may_hold_nodes_of_both_kinds(svd, device):
    def both(way, function, a):
        with omf.override():
            ours = way(function, a)
        return ours + 2 * way(function, a)

    for backward in (nullcontext, omf.override):
        found, expected = (
            gradient(partial(both, way), svd, device, nullcontext, backward)
            for way in (Repeated.apply, plainly)
        )
        assert_same(found, expected)


@pytest.mark.slow
def test_compiled_code_may_hold_what_is_marked(svd):
    def program(a):
        with torch.autograd.graph.save_on_cpu():
            b = a.exp()
        return not_reentrant(svd, b) + Repeated.apply(svd, a)

    torch.compiler.reset()
    found = [
        gradient(plainly, function, "cpu", *CROSSINGS[0])
        for function in (torch.compile(program, backend="aot_eager"), program)
    ]
    torch.testing.assert_close(*found)


@pytest.mark.slow
def test_a_graph_may_be_older_than_the_first_override(svd):
    script = """
from test_recomputation import *
ways = [plainly, *WAYS.values()]
leaves = [matrices().requires_grad_() for _ in ways]
results = [way(CALLS["_linalg_svd"], a) for way, a in zip(ways, leaves)]
with omf.override():
    for y, a in zip(results, leaves):
        y.backward(torch.ones_like(y))
        assert_same(a.grad, leaves[0].grad)
"""
    command = [sys.executable, "-B", "-c", script]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("aten", CALLS)
def test_after_an_override_other_calls_are_torchs(aten, device):
    a = matrices(device)
    omf.override().undo()
    assert not kernels_run(lambda: CALLS[aten](a))


def test_a_routed_call_outside_backward_runs_no_python(svd):
    a = matrices()
    with omf.override():
        assert not python_functions_run(partial(torch.linalg.svd, a))
