import os
import subprocess
import sys
from functools import partial

import mpmath as mp
import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import gradient, route_safety
from ops_multimodal_fusion.testing.checks import assert_same, bytes_allocated, python_functions_run
from ops_multimodal_fusion.testing.routes import (
    assert_left_to_torch,
    assert_no_cpu_fallback,
    check_elementwise_route,
    routed,
)


@pytest.mark.parametrize(("theirs", "n"), [(torch.digamma, 0), (partial(torch.polygamma, 2), 2)])
def test_the_routes(device, theirs, n):
    check_elementwise_route(theirs, partial(omf.polygamma_any, n=n), device)


@pytest.mark.parametrize(
    ("spelling", "n"),
    [
        (torch.special.digamma, 0),
        (torch.special.psi, 0),
        (lambda x: torch.special.psi(x, out=torch.empty_like(x)), 0),
        (lambda x: x.digamma(), 0),
        (lambda x: x.polygamma(0), 0),
        (lambda x: torch.special.polygamma(1, x), 1),
        (lambda x: torch.special.polygamma(7, x, out=torch.empty_like(x)), 7),
    ],
)
def test_every_spelling(device, spelling, n):
    x = (5 * torch.randn(50)).to(device)
    assert_same(routed(lambda: spelling(x)), omf.polygamma_any(x, n))


@pytest.mark.parametrize(
    ("in_place", "n"), [(lambda x: x.digamma_(), 0), (lambda x: x.polygamma_(3), 3)]
)
def test_in_place_on_a_view(device, in_place, n):
    host = 5 * torch.randn(6, 8)
    base = host.clone().to(device)
    view = base[:, ::2]
    host[:, ::2] = omf.polygamma_any(view, n).cpu()
    assert routed(lambda: in_place(view)) is view
    assert_same(base, host)
    with omf.override(), pytest.raises(RuntimeError, match="can't be cast to"):
        in_place(torch.arange(3))


def test_orders_past_ours_are_torchs(device):
    limit = 200
    x = torch.linspace(70, 80, 5).to(device)
    assert_same(routed(lambda: x.polygamma(limit)), omf.polygamma_any(x, limit))
    for n in (-1, limit + 1):
        assert_left_to_torch(partial(x.polygamma, n))
        assert_left_to_torch(lambda n=n: x.clone().polygamma_(n))


@pytest.mark.parametrize(
    ("theirs", "n"),
    [
        (torch.digamma, 0),
        (partial(torch.special.polygamma, 2), 2),
        (lambda x: x.clone().digamma_(), 0),
        (lambda x: x.clone().polygamma_(3), 3),
    ],
)
def test_torchs_derivative_runs_on_our_kernels(device, theirs, n):
    x = torch.tensor([-100.3, -2.7, 0.01, 1.5, 40]).to(device)
    assert_same(routed(lambda: gradient(theirs)(x)), omf.polygamma_any(x, n + 1))


@pytest.mark.parametrize("theirs", [torch.digamma, partial(torch.polygamma, 2)])
def test_it_saves_and_lays_out_as_torch_does(theirs):
    route_safety.check_saved_tensors(theirs, torch.rand(5))
    route_safety.check_checkpoints(theirs, torch.rand(5, dtype=torch.float64))
    route_safety.check_strides(theirs)
    x = torch.rand(1, 5).T
    assert routed(lambda: theirs(x)).stride() == theirs(x).stride()


@pytest.mark.slow
def test_compiled_code_is_routed_in_every_spelling():
    spellings = [
        torch.digamma,
        torch.special.psi,
        lambda x: x.polygamma(1),
        lambda x: torch.special.polygamma(2, x),
        lambda x: torch.polygamma(0, x),
        lambda x: x.clone().digamma_(),  # torch cannot compile polygamma_
    ]
    route_safety.check_compiled(spellings, 5 * torch.randn(300))


@pytest.mark.slow
def test_small_compiled_calls_are_fused_and_as_right():
    x = torch.tensor([1e-15, 0.3, 0.5, 1.4616321, 5.9, 1e30, -1e-8, -0.5040830, -3.973022, -999.9])
    exact = {torch.digamma: mp.digamma, lambda x: x.polygamma(1): lambda x: mp.psi(1, x)}
    route_safety.check_fused(exact, x)


@pytest.mark.npu
@pytest.mark.slow
def test_the_first_compilation_beside_torch_npu_is_routed():
    script = """
import torch, torch_npu, ops_multimodal_fusion
ops_multimodal_fusion.override("cpu")
compiled = torch.compile(lambda x: torch.polygamma(1, x), options={"cpp.vec_isa_ok": False})
print(compiled(torch.tensor([-1.0], dtype=torch.float64)).item())
"""
    environment = os.environ | {"TORCHINDUCTOR_FORCE_DISABLE_CACHES": "1"}
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, env=environment, text=True).split()[-1] == "inf"


@pytest.mark.slow
def test_a_forked_child_does_not_hang():
    route_safety.assert_a_forked_child_finishes("torch.digamma(torch.rand(20000))")


def test_out_and_in_place_forms_need_no_temporary():
    x, out = torch.rand(2, 50, 60)
    with omf.override():
        assert bytes_allocated(lambda: torch.digamma(x, out=out)) == 0
        assert bytes_allocated(lambda: x[:, ::2].polygamma_(2)) == 0


def test_the_common_case_runs_no_python():
    x = torch.rand(8, requires_grad=True)
    with omf.override():
        assert not python_functions_run(partial(torch.digamma, x))


@pytest.mark.slow
def test_the_report_counts_each_call():
    script = """
import torch
for _ in range(3):
    torch.special.psi(torch.rand(1000))
torch.arange(5).digamma()
torch.rand(7).polygamma(201)
"""
    command = [sys.executable, "-m", "_omf_cli", "run", "--report", "-"]
    done = subprocess.run(command, input=script, capture_output=True, text=True, check=True)
    rows = [line.split() for line in done.stderr.splitlines()[2:6]]
    assert [" ".join(x for x in row if not x.endswith("%")) for row in rows] == [
        "Routed to our kernels",
        "digamma cpu 4 3,005",
        "Left to torch",
        "polygamma cpu 1 7 n is not from 0 to 200",
    ]


def test_an_order_past_ours_keeps_torchs_derivative():
    x = torch.linspace(70, 80, 5, dtype=torch.float64, requires_grad=True)
    assert_left_to_torch(lambda: torch.autograd.grad(x.clone().polygamma_(201).sum(), x))


def test_it_stays_differentiable():
    x = torch.linspace(0.5, 3, 5, dtype=torch.float64, requires_grad=True)
    assert routed(lambda: torch.autograd.gradgradcheck(lambda x: x.clone().digamma_(), x))


@pytest.mark.npu
def test_no_cpu_fallback():
    assert_no_cpu_fallback(
        "x.digamma(); torch.special.psi(x, out=x); x.digamma_(); "
        "x.half().polygamma(1); torch.special.polygamma(2, x, out=x); x.polygamma_(200)"
    )
