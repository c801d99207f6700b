"""The ordinary CPU calls run no Python, and give what they give through Python."""

import warnings
from functools import partial

import numpy as np
import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

import ops_multimodal_fusion as omf
from ops_multimodal_fusion._host import gates, registry
from ops_multimodal_fusion._matrix.operator import MatrixOperator
from ops_multimodal_fusion._override import scalar_forms
from ops_multimodal_fusion.testing._engine import close_gates
from ops_multimodal_fusion.testing.checks import assert_same, python_functions_run

ROUTES = {
    route.aten: route
    for entry in registry.loaded.values()
    for route in entry.plugin.routes
    if route.cpp.name and gates.library_of(entry.plugin.native)
    if torch.Tag.pointwise in getattr(torch.ops.aten, route.aten).default.tags
}
WITH_SLOPES = [aten for aten, route in ROUTES.items() if route.derivative and route.cpp.slopes()]
X = torch.tensor([1.25, 2.5, 7.0])


def arguments_of(aten, x):
    parameters = getattr(torch.ops.aten, aten).default._schema.arguments
    return [x if str(parameter.type) == "Tensor" else 1 for parameter in parameters]


def test_a_routed_call_runs_no_python():
    with omf.override("cpu"):
        for aten in ROUTES:
            packet, given = getattr(torch.ops.aten, aten), arguments_of(aten, X)
            calls = [
                partial(packet.default.op, *arguments_of(aten, x)) for x in (X, X.long(), X.half())
            ]
            calls += [partial(packet.out.op, *given, out=x) for x in (X.double(), torch.empty(0))]
            for overload in scalar_forms.functional_overloads(aten):
                is_first = str(overload._schema.arguments[0].type) == "Tensor"
                calls.append(partial(overload.op, *((X, 3) if is_first else (2.5, X))))
            assert not any(map(python_functions_run, calls)), aten


@pytest.mark.parametrize("aten", WITH_SLOPES)
def test_our_derivative_runs_no_python_and_is_the_same_through_python(aten):
    function = getattr(torch.ops.aten, aten).default.op
    x = X.clone().requires_grad_()
    call = partial(function, *arguments_of(aten, x))
    with omf.override("cpu"):
        assert not python_functions_run(call)
        result = call()
        with torch.autograd.graph.save_on_cpu():
            through_python = call()
    assert type(result.grad_fn) is not type(through_python.grad_fn)
    expected = torch.autograd.grad(result, x, X, retain_graph=True)[0]
    for y in (result, through_python):
        for gradient in (X, X.to_sparse()):
            assert_same(torch.autograd.grad(y, x, gradient, retain_graph=True)[0], expected)


def test_a_direct_call_runs_no_python_below_torch_ops():
    for aten, route in ROUTES.items():
        if not route.cpp.name.startswith("polygamma"):
            operator = getattr(torch.ops.ops_multimodal_fusion, route.cpp.name).default.op
            call = partial(operator, *arguments_of(aten, X))
            with torch.inference_mode():
                assert not python_functions_run(call), aten
            assert not python_functions_run(call), aten


@pytest.mark.skipif("special_log_ndtr" not in ROUTES, reason="needs logndtr")
@pytest.mark.parametrize("pre_dispatch", [False, True])
def test_a_traced_backward_of_eager_code_holds_torchs_operators(pre_dispatch):
    x = X.clone().requires_grad_()
    with omf.override("cpu"):
        y = torch.special.log_ndtr(x)
        graph = make_fx(lambda g: torch.autograd.grad(y, x, g), pre_dispatch=pre_dispatch)(X)
    assert "aten.exp" in graph.code
    assert "ops_multimodal_fusion" not in graph.code


OUTS = {
    "wider": lambda x: (x, torch.empty(3, dtype=torch.float64)),
    "narrower and strided": lambda x: (x.double(), torch.empty(6)[::2]),
    "integer": lambda x: (x, x.long()),
    "empty": lambda x: (x.repeat(2, 1), torch.empty(0)),
    "empty and of another type": lambda x: (x.int(), torch.empty(0, 2, dtype=torch.float64)),
    "empty, for a transposed input": lambda x: (x.repeat(2, 1).T, torch.empty(0)),
    "the input's memory in another type": lambda x: (x.view(torch.int32), x),
}


@pytest.mark.skipif("lgamma" not in ROUTES, reason="needs lgamma")
@pytest.mark.parametrize("name", OUTS)
def test_an_output_is_cast_and_resized_as_by_torch(name):
    def outcome():
        x, out = OUTS[name](X.clone())
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                torch.lgamma(x, out=out)
        except RuntimeError as error:
            return str(error), None
        return (out.stride(), out._version), out

    facts, expected = outcome()
    with omf.override("cpu"):
        found, result = outcome()
    assert found == facts
    torch.testing.assert_close(result, expected, rtol=1e-5, atol=0)


@pytest.mark.skipif("special_log_ndtr" not in ROUTES, reason="needs logndtr")
def test_an_output_that_cannot_grow_is_refused():
    out = torch.from_numpy(np.empty(0, np.float32))
    with omf.override("cpu"), pytest.raises(RuntimeError, match="not resizable"):
        torch.special.log_ndtr(X, out=out)


SOLVERS = [
    operator.name
    for entry in registry.loaded.values()
    for operator in entry.plugin.operators
    if operator.function and isinstance(getattr(operator.compute, "__self__", None), MatrixOperator)
    if gates.library_of(entry.plugin.native)
]


@pytest.mark.parametrize("name", SOLVERS)
def test_a_direct_solver_runs_no_python_and_is_the_same_through_python(name):
    a = torch.tensor([[[4.0, 1.0, 0.5], [1.0, 3.0, 0.0], [0.5, 0.0, 2.0]]])
    overload = getattr(torch.ops.ops_multimodal_fusion, name).default
    required = [x for x in overload._schema.arguments if not x.has_default_value()]
    call = partial(overload.op, *(a if str(x.type) == "Tensor" else True for x in required))
    assert not python_functions_run(call)
    with torch.inference_mode():
        assert not python_functions_run(call)
    with pytest.MonkeyPatch.context() as patch:
        close_gates(patch.setattr)
        assert python_functions_run(call)
        expected = call()
    torch.testing.assert_close(call(), expected, rtol=0, atol=0)
