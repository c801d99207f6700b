import contextlib
import os
import subprocess
import sys

import mpmath as mp
import pytest
import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import gradient, route_safety
from ops_multimodal_fusion.testing.checks import assert_same, kernels_run
from ops_multimodal_fusion.testing.derivatives import exact_derivative
from ops_multimodal_fusion.testing.forward_mode import forward_derivatives
from ops_multimodal_fusion.testing.routes import (
    assert_no_cpu_fallback,
    check_elementwise_route,
    check_half_derivatives,
    check_higher_orders,
    check_route_derivatives,
    routed,
)
from ops_multimodal_fusion_logndtr import _kernels, contract


def test_the_route(device):
    check_elementwise_route(torch.special.log_ndtr, omf.logndtr, device)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_it_has_our_derivatives(device):
    x = torch.tensor([-1e5, -1000, -3, 0.5, 4]).to(device)
    check_route_derivatives(torch.special.log_ndtr, omf.logndtr, x)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("way", ["compiled", "exported"])
@pytest.mark.slow
def test_forward_mode_in_a_graph_beside_our_operator(way, device):
    def f(x):
        return torch.special.log_ndtr(x) + 2 * omf.logndtr(x) - x

    x = torch.tensor([-2.0, 0.0, 1.5])
    first, second = (exact_derivative(contract.VALUE, x, order).float() for order in (1, 2))
    with omf.override():
        found = forward_derivatives(f, x.to(device), torch.ones(3).to(device), way)
    for name, got in found.items():
        expected = 3 * second if name == "hessian" else 3 * first - 1
        torch.testing.assert_close(got, expected, rtol=1e-5, atol=0, msg=name)


def test_it_has_derivatives_of_every_order(device):
    dtype = torch.float64 if device == "cpu" else torch.float32
    x = torch.tensor([-1000, -30, -4, -1.51, -1.49, -1.07, -1.05, 0, 0.8, 4, 9], dtype=dtype)
    check_higher_orders(
        torch.special.log_ndtr, lambda x: mp.log(mp.ncdf(x)), x.to(device), range(4, 9)
    )


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_the_slope_in_a_type_that_torch_refuses(dtype, device):
    x = torch.tensor([-300, -10, -1, 0.5, 3]).to(dtype).to(device)
    check_half_derivatives(torch.special.log_ndtr, lambda x: mp.npdf(x) / mp.ncdf(x), x)


def test_it_saves_what_torch_saves():
    route_safety.check_saved_tensors(torch.special.log_ndtr, torch.randn(5))
    route_safety.check_checkpoints(torch.special.log_ndtr, torch.randn(5, dtype=torch.float64))


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_checkpoint_keeps_the_slope_and_the_types_that_torch_lacks(dtype, reentrant):
    x = torch.tensor(-(2.0**17), dtype=dtype, requires_grad=True)
    with omf.override():
        y = checkpoint(torch.special.log_ndtr, x, use_reentrant=reentrant)
    y.backward()
    assert x.grad.item() == pytest.approx(2.0**17)


# Far down, the slope is -x to within 1 / x^2.
TAIL = torch.tensor([-1e5, -1e4])


def tangent_of_pull(pull):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(pull(forward_ad.make_dual(TAIL, torch.ones(2)))).tangent


PULLS = {
    "strided": lambda pull: pull(torch.ones(4)[::2]),
    "lazily negated": lambda pull: pull(torch._neg_view(-torch.ones(2))),
    "batched": lambda pull: pull(torch.eye(2), is_grads_batched=True).sum(0),
    "vmap": lambda pull: torch.vmap(pull)(torch.eye(2)).sum(0),
    "dual": tangent_of_pull,
    "differentiated": lambda pull: torch.func.grad(lambda g: pull(g, create_graph=True).sum())(
        TAIL
    ),
}


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("leaf", [torch.Tensor.requires_grad_, torch.nn.Parameter])
@pytest.mark.parametrize("way", PULLS)
def test_a_plain_forward_pass_takes_any_backward_pass(way, leaf):
    x = leaf(TAIL.clone())
    with omf.override():
        y = torch.special.log_ndtr(x)
    found = PULLS[way](lambda g, **options: torch.autograd.grad(y, x, g, **options)[0])
    assert_same(found.detach(), -TAIL)


def test_a_rule_comes_before_the_declared_slope(monkeypatch):
    for table in ("_rules", "_slopes"):
        monkeypatch.setattr(_kernels, table, dict(getattr(_kernels, table)))
    (route,) = _kernels._routes
    assert route.derivative.kernel().__self__.name == "_logndtr_dx"
    _kernels.rule("logndtr", "x", torch.mul)
    assert route.derivative.kernel() is None


@pytest.mark.slow
def test_compiled_code_follows_the_override_on_and_off():
    def program(x):
        return torch.special.log_ndtr(x)

    step = gradient(torch.compile(program, fullgraph=True, options={"cpp.vec_isa_ok": False}))
    for _ in range(2):
        assert not kernels_run(lambda: step(TAIL))
        with omf.override():
            assert_same(step(TAIL), -TAIL)
            assert kernels_run(lambda: step(TAIL)) == ["logndtr", "_logndtr_dx"]


@pytest.mark.slow
def test_compiled_code_is_routed_in_every_spelling():
    spellings = [
        torch.special.log_ndtr,
        torch.ops.aten.special_log_ndtr,
        lambda x: torch.special.log_ndtr(input=x, out=torch.empty_like(x)),
        torch.vmap(torch.special.log_ndtr),
        torch.vmap(torch.func.grad(torch.special.log_ndtr)),
    ]
    route_safety.check_compiled(spellings, torch.cat([TAIL, torch.randn(100)]))


@pytest.mark.parametrize("f", [torch.special.log_ndtr, omf.logndtr], ids=["routed", "ours"])
@pytest.mark.slow
def test_compiled_code_for_the_backward_of_eager_code(f):
    torch.compiler.reset()
    compiler = torch.compile(backend="aot_eager", fullgraph=True)
    x = TAIL.clone().requires_grad_()
    with omf.override():
        total = f(x).sum()
        with torch._dynamo.compiled_autograd._enable(compiler):
            total.backward()
    assert_same(x.grad, -TAIL)


@pytest.mark.slow
def test_other_back_ends_in_compiled_code():
    def slope(backend):
        torch.compiler.reset()
        return gradient(torch.compile(lambda x: torch.special.log_ndtr(x), backend=backend))

    with omf.override():
        assert_same(slope("eager")(TAIL), -TAIL)
        traced = slope("aot_eager")
        assert kernels_run(lambda: traced(TAIL)) == ["logndtr"]


@pytest.mark.slow
def test_the_compilers_caches_are_keyed_on_the_override(tmp_path):
    script = """
import sys, torch
if sys.argv[1] == "on":
    import ops_multimodal_fusion
    ops_multimodal_fusion.override()
else:
    sys.modules["ops_multimodal_fusion"] = None
def program(x):
    return torch.special.log_ndtr(x)
x = torch.tensor([-1e5], requires_grad=True)
torch.compile(program, options={"cpp.vec_isa_ok": False})(x).backward()
print(x.grad.item() == 1e5, torch._dynamo.utils.counters["inductor"]["fxgraph_cache_hit"] > 0)
"""

    def run(state):
        environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", script, state]
        return subprocess.check_output(command, env=environment, text=True).split()

    assert run("on") == ["True", "False"]
    assert run("off") == ["False", "False"]
    assert run("on") == ["True", "True"]


def slope_by_autograd(x):
    leaf = x.detach().requires_grad_()
    return torch.autograd.grad(torch.special.log_ndtr(leaf).sum(), leaf)[0]


def assert_only_torchs_operators(text):
    assert "special_log_ndtr" in text
    assert not any(ours in text for ours in ("ops_multimodal_fusion", "_omf", "Python"))


@pytest.mark.parametrize("options", [{}, {"tracing_mode": "fake"}, {"pre_dispatch": True}], ids=str)
@pytest.mark.slow
def test_a_traced_gradient_holds_only_torchs_operators(options):
    with omf.override():
        text = make_fx(slope_by_autograd, **options)(TAIL).code
    assert_only_torchs_operators(text)
    assert "exp" in text.replace("expand", "")


@pytest.mark.filterwarnings("ignore:`torch.jit.trace")
@pytest.mark.parametrize("context", [contextlib.nullcontext, omf.override], ids=["torch", "routed"])
@pytest.mark.slow
def test_a_traced_gradient_under_jit_trace_is_refused_as_torch_refuses_it(context):
    """jit.trace loses track of a saved result, so it records the forward pass only."""
    with context():
        forward = torch.jit.trace(torch.special.log_ndtr, TAIL.clone().requires_grad_())
        with pytest.raises(RuntimeError, match="Cannot insert a Tensor that requires grad"):
            torch.jit.trace(slope_by_autograd, TAIL, check_trace=False)
    assert_only_torchs_operators(str(forward.graph))


def test_an_exported_program_holds_only_torchs_operators():
    class Model(torch.nn.Module):
        def forward(self, x):
            return torch.special.log_ndtr(x)

    with omf.override():
        graph = torch.export.export(Model(), (TAIL.clone().requires_grad_(),)).graph
    called = [node.target for node in graph.nodes if node.op == "call_function"]
    assert called == [torch.ops.aten.special_log_ndtr.default]


def test_it_stays_differentiable():
    x = torch.linspace(0.1, 0.9, 5, dtype=torch.float64, requires_grad=True)
    assert routed(lambda: torch.autograd.gradcheck(torch.special.log_ndtr, x))


@pytest.mark.npu
def test_no_cpu_fallback():
    assert_no_cpu_fallback("torch.special.log_ndtr(x.half()); torch.special.log_ndtr(x, out=x)")
