"""float64 and complex types on the NPU, where CANN lacks much that derivatives are written in."""

import inspect
import re
from contextlib import contextmanager

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.func import grad, jacfwd, jacrev, vmap
from torch.utils._pytree import tree_leaves

import ops_multimodal_fusion as omf
from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing import contract_of
from ops_multimodal_fusion.testing._engine import (
    callable_plugins,
    declared_kernels,
    matrix_functions,
    required_flags,
)

pytestmark = pytest.mark.npu
KERNELS = [k.declared for name in registry.loaded for k in declared_kernels(name).values()]
PUBLIC_KERNELS = [declared for declared in KERNELS if not declared.takes_factor]


def matrix_cases(*dtypes):
    cases = [(f, dtype) for f in matrix_functions() for dtype in dtypes]
    cases = [(f, t) for f, t in cases if not (t.is_complex and f.__name__ == "nearest_rotation")]
    return pytest.mark.parametrize(("f", "dtype"), cases, ids=lambda x: getattr(x, "__name__", x))


def loss_of(f, device):
    """Of a CPU tensor, which makes a positive definite matrix. No vector's phase matters to it."""
    count = sum(p.annotation is torch.Tensor for p in inspect.signature(f).parameters.values())
    flags = required_flags(f)

    def loss(x):
        a = x + x.mH + torch.tensor([5.0, 10.0, 20.0]).diag()
        results = [
            y.cpu() for y in tree_leaves(f(*[b.to(device) for b in (a, x)[:count]], **flags))
        ]
        return sum(((y * y.conj()).real + 1).log().flatten().cumsum(0).sum() for y in results)

    return loss


@matrix_cases(torch.float64, torch.complex128)
def test_matrix_derivatives_match_finite_differences(f, dtype):
    loss, x = loss_of(f, "npu"), torch.rand(3, 3, dtype=dtype, requires_grad=True)
    # With a thread for each device, autograd would sum in an order that varies from run to run.
    with torch.autograd.set_multithreading_enabled(False):
        assert gradcheck(loss, x, check_forward_ad=True, fast_mode=True)
        assert gradgradcheck(loss, x, check_fwd_over_rev=True, fast_mode=True)


@matrix_cases(torch.float64, torch.complex64)
def test_each_composition_of_matrix_derivatives_gives_what_the_cpu_does(f, dtype):
    x = torch.rand(2, 3, 3, dtype=dtype)

    def derivatives(device):
        loss = loss_of(f, device)
        if dtype.is_complex:
            return vmap(grad(loss))(x)
        return vmap(grad(loss))(x), jacfwd(jacrev(loss))(x[0]), jacrev(jacfwd(loss))(x[0])

    torch.testing.assert_close(derivatives("npu"), derivatives("cpu"))


@matrix_cases(torch.float64)
@pytest.mark.slow
def test_compiled_matrix_derivatives(f, dtype):
    torch.compiler.reset()
    x = torch.rand(3, 3, dtype=dtype, requires_grad=True)
    compiled = torch.compile(loss_of(f, "npu"), backend="aot_eager", fullgraph=True)
    found, expected = (torch.autograd.grad(g(x), x) for g in (compiled, loss_of(f, "cpu")))
    torch.testing.assert_close(found, expected)


@matrix_cases(torch.complex128)
def test_conjugate_views_reach_the_host_as_they_are(f, dtype):
    x = torch.rand(3, 3, dtype=dtype) + 5 * torch.eye(3)
    count = sum(p.annotation is torch.Tensor for p in inspect.signature(f).parameters.values())

    def results(device):
        leaf = x.to(device).requires_grad_()
        y = tree_leaves(f(*[leaf.mH] * count, **required_flags(f)))[
            0 if f.__name__ in ("svd", "slogdet") else -1
        ]
        if f.__name__ in ("svd", "eigh"):  # whose vectors take no gradient along their phase
            return y
        weights = torch.linspace(1, 2, y.numel()).view(y.shape) * (1 + 2j if y.is_complex() else 1)
        weights = weights.to(device, y.dtype).conj()
        return y, *torch.autograd.grad(y, leaf, weights.mT if y.dim() == 2 else weights)

    torch.testing.assert_close(results("npu"), results("cpu"), check_device=False)


@pytest.mark.parametrize("declared", PUBLIC_KERNELS, ids=lambda declared: declared.name)
def test_float64_derivatives_of_elementwise_functions_are_those_of_the_cpu(declared):
    f = getattr(torch.ops.ops_multimodal_fusion, declared.name)
    scalars = [1] * len(declared.scalars)
    points = torch.rand(len(declared.inputs), 4, dtype=torch.float64).sort(0).values * 0.8 + 0.1
    points[0, 2:] *= -1  # for functions of negative numbers
    points[0, 0] += 1  # and for those that start at 1

    refusals = {"npu": [], "cpu": []}

    @contextmanager
    def noting_a_refusal(device):
        """Past the orders that it has."""
        try:
            yield
        except NotImplementedError as refusal:
            refusals[device].append(str(refusal))

    def derivatives(device):
        inputs = [x.to(device).requires_grad_() for x in points]
        found, level = [], [f(*inputs, *scalars)]
        for _ in range(3):
            above, level = [y for y in level if y is not None and y.requires_grad], []
            for y, x in ((y, x) for y in above for x in inputs):
                with noting_a_refusal(device):
                    weights = torch.ones(4, dtype=torch.float64).to(device)
                    level += torch.autograd.grad(y, x, weights, True, True, allow_unused=True)
            found += level
        with noting_a_refusal(device):
            given = tuple(x.detach() for x in inputs)
            found.append(torch.func.jvp(lambda *x: f(*x, *scalars), given, given)[1])
        return found

    found, expected = derivatives("npu"), derivatives("cpu")
    assert refusals["npu"] == refusals["cpu"]
    assert all(re.search("has (no )?derivative", text) for text in refusals["cpu"]), refusals
    assert expected[0].isfinite().any()
    torch.testing.assert_close(found, expected, check_device=False, equal_nan=True)


@pytest.mark.simulator
@pytest.mark.parametrize("name", callable_plugins())
def test_float32_derivatives_stay_on_the_device(name):
    import omf_sim

    case = contract_of(name).BENCHMARKS[0]
    inputs = [x[:8].npu().requires_grad_() for x in case.inputs(torch.float32)]
    y = tree_leaves(case.ours(*inputs))[-1]
    before = omf_sim.host_waits()
    torch.autograd.grad(y, inputs, torch.ones_like(y), allow_unused=True)
    assert omf_sim.host_waits() == before


@pytest.mark.parametrize("name", ["special_ndtri", "special_log_ndtr", "special_erfcx"])
def test_routed_float64_derivatives(name):
    f, x = getattr(torch.ops.aten, name), torch.rand(4, dtype=torch.float64) * 0.8 + 0.1
    with omf.override():
        assert gradgradcheck(lambda x: f(x.npu()).cpu(), x.requires_grad_())
