import itertools
import platform
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion._override import state, unboxed_routes
from ops_multimodal_fusion.testing import route_safety
from ops_multimodal_fusion.testing.checks import assert_same, kernels_run
from ops_multimodal_fusion.testing.matrices import check_route
from ops_multimodal_fusion.testing.routes import assert_left_to_torch, routed
from ops_multimodal_fusion_matmul import _solvers, matmul

needs_unboxed = pytest.mark.skipif(
    not _solvers.native.has_unboxed_routes, reason="the wheel was built against another torch"
)
# An emulator shows its host's cpuinfo.
IS_ON_AMD = platform.machine() == "x86_64" and "AuthenticAMD" in Path("/proc/cpuinfo").read_text()
ROUTES_MM = _solvers.native.has_unboxed_routes and IS_ON_AMD
needs_mm = pytest.mark.skipif(not ROUTES_MM, reason="needs the build's own torch, on AMD")


@pytest.fixture(params=[pytest.param("unboxed", marks=needs_unboxed), "stable"])
def _either_route(request, monkeypatch):
    if request.param == "stable":
        monkeypatch.setattr(unboxed_routes, "slots", lambda *_: [])


either_route = pytest.mark.usefixtures("_either_route")


def factors(count, m, k, n, dtype=torch.float32):
    return torch.randn(count, m, k, dtype=dtype), torch.randn(count, k, n, dtype=dtype)


@either_route
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_bmm_is_matmul(dtype):
    for shape in (1, 3, 3, 3), (700, 3, 3, 1), (40, 7, 7, 7), (300, 16, 16, 16), (2, 8, 8, 32):
        a, b = factors(*shape, dtype)
        check_route(torch.bmm, a, b)
        product, gapped = matmul(a, b), torch.zeros(*shape[:2], shape[3], 2, dtype=dtype)
        assert_same(routed(partial(torch.bmm, a, b.mT.contiguous().mT)), product)
        routed(partial(torch.bmm, a, b, out=gapped[..., 0]))
        assert_same(gapped, torch.stack([product, torch.zeros_like(product)], -1))


@either_route
def test_the_limits():
    taken = {(16, 16, 16), (1, 4, 2), (1, 5, 3), *itertools.permutations([32, 8, 7])}
    left = {(1, 5, 2), (2, 5, 1), (1, 5, 1), *itertools.permutations([17, 9, 3])}
    left |= {*itertools.permutations([33, 2, 2])}
    with omf.override():
        found = {x for x in taken | left if kernels_run(partial(torch.bmm, *factors(2, *x)))}
    assert found == taken


@either_route
def test_other_input_is_left_to_torch():
    a, b = factors(2, 3, 3, 3)
    for given in [
        *((a.to(t), b.to(t)) for t in (torch.bfloat16, torch.int64)),
        (a * 1j, (b * 1j).conj()),
        (a, b.double()),
        (a, b[:1]),
        (a, b[:, :2]),
        (a[0], b[0]),
        (a[None], b[None]),
        (a[:0], b[:0]),
        (a[..., :0], b[:, :0]),
    ]:
        assert_left_to_torch(partial(torch.bmm, *given))
        assert_left_to_torch(partial(torch.baddbmm, given[0], *given))
    assert_left_to_torch(partial(torch.bmm, a, b, out_dtype=torch.float32))


def test_what_is_built_on_bmm():
    a, b = torch.randn(2, 4, 5, 3, 3)
    assert_same(routed(lambda: a @ b.mT), matmul(a, b.mT))
    assert_same(routed(lambda: torch.einsum("abij,abkj->abik", a, b)), matmul(a, b.mT))
    assert_same(routed(lambda: torch.vmap(torch.mm)(a[0], b[0])), matmul(a[0], b[0]))
    with torch.inference_mode():  # which calls the kernel boxed
        assert_same(routed(lambda: torch.ops.aten.bmm(a[0], b[0])), matmul(a[0], b[0]))
    assert_same(routed(lambda: torch.bmm(torch._neg_view(a[0]), b[0])), matmul(-a[0], b[0]))


@either_route
def test_a_paused_thread_gets_torchs():
    with omf.override(), state.paused(["cpu"]):
        assert not kernels_run(partial(torch.bmm, *factors(2, 3, 3, 3)))


@pytest.mark.filterwarnings("ignore:(?s).*Overriding a previously registered kernel")
def test_a_kernel_of_another_library_gets_what_we_decline():
    library = torch.library.Library("aten", "IMPL")
    library.impl("bmm", lambda a, b: a.new_full((1,), 7), "CPU", allow_override=True)
    try:
        with omf.override():
            assert torch.bmm(*factors(2, 17, 17, 17)).item() == 7
    finally:
        library._destroy()


def test_threads_change_no_bit(set_threads):
    (a, b), found = factors(30_000, 4, 4, 4), []
    for threads in 1, 3:
        set_threads(threads)
        with omf.override():
            found.append(torch.stack([torch.bmm(a, b), torch.baddbmm(a[0], a, b)]))
    assert_same(*found)


@either_route
def test_autocast_and_lower_precision_are_torchs():
    small, large = factors(4, 3, 3, 3), factors(4, 64, 64, 64)
    with torch.autocast("cpu"):
        assert_left_to_torch(partial(torch.bmm, *small))
        assert_left_to_torch(partial(torch.baddbmm, small[0], *small))
    torch.set_float32_matmul_precision("medium")
    try:
        assert_left_to_torch(partial(torch.bmm, *large))
        assert_same(routed(partial(torch.bmm, *small)), matmul(*small))
    finally:
        torch.set_float32_matmul_precision("highest")


@needs_unboxed
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("shape", [(1, 3, 3, 3), (600, 3, 4, 2), (20, 16, 16, 16)], ids=str)
def test_baddbmm_rounds_each_term(shape, dtype):
    a, b = factors(*shape, dtype)
    product = matmul(a, b)
    c = torch.randn_like(product)
    for addend in c, c.mT.contiguous().mT, c[0], c[0, 0], c[0, 0, 0], c[:, :1], c[..., :1]:
        for beta, alpha in (1, 1), (0.3, -2), (0, 1), (0.0, 0.1):
            call = partial(torch.baddbmm, addend, a, b, beta=beta, alpha=alpha)
            exact = beta * addend + alpha * product
            assert_same(routed(call), exact)
            assert_same(routed(partial(call, out=torch.empty_like(c.mT.contiguous()).mT)), exact)
    for own in c.clone(), c.mT.contiguous().mT:
        assert routed(partial(own.baddbmm_, a, b, beta=2)) is own
        assert_same(own, 2 * c + product)
    assert_same(routed(partial(torch.baddbmm, c * torch.nan, a, b, beta=0)), product)
    check_route(torch.baddbmm, c, a, b)


def test_other_scalars_and_addends_are_left_to_torch():
    a, b = factors(2, 3, 3, 3)
    for scalars in {"alpha": 0}, {"beta": 1e300}, {"beta": 1e-60}, {"alpha": 1j}, {"beta": True}:
        assert_left_to_torch(partial(torch.baddbmm, a, a, b, **scalars))
    for addend in a[:, :2], a[None], a.double():
        assert_left_to_torch(partial(torch.baddbmm, addend, a, b))
    assert_left_to_torch(lambda: a[0].clone().baddbmm_(a, b))


@needs_mm
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("shape", [(128, 1, 2), (263, 3, 3), (20_001, 6, 3), (135, 8, 8)], ids=str)
def test_each_row_of_a_thin_mm_is_matmul(shape, dtype, set_threads):
    set_threads(3)
    (a,), (b,) = factors(1, *shape, dtype)
    product = matmul(a[:, None], b)[:, 0]
    check_route(torch.mm, a, b)
    for x, y in itertools.product([a, a.T.contiguous().T], [b, b.T.contiguous().T]):
        assert_same(routed(partial(torch.mm, x, y)), product)
    assert_same(routed(lambda: a[:1].expand_as(a) @ b), product[:1].expand_as(product))
    assert_same(routed(lambda: torch._neg_view(a) @ b), matmul(-a[:, None], b)[:, 0])
    assert_same(routed(partial(torch.mm, a, b, out=a.new_empty(0))), product)
    for place in (slice(1, -1), slice(shape[2])), (slice(1, -1), slice(0, None, 2)):
        found, expected = a.new_zeros(2, shape[0] + 2, 2 * shape[2])
        routed(partial(torch.mm, a, b, out=found[place]))
        expected[place] = product
        assert_same(found, expected)


@needs_mm
def test_a_batch_times_one_matrix_and_its_gradient():
    a, b, grad = torch.randn(50, 3, 4, requires_grad=True), torch.randn(4, 5), torch.randn(50, 3, 5)
    product = routed(lambda: a @ b)
    assert_same(product.detach(), matmul(a.detach(), b))
    assert_same(routed(lambda: torch.autograd.grad(product, a, grad)[0]), matmul(grad, b.T))


def test_any_other_mm_is_left_to_torch():
    for m, k, n in (127, 3, 3), (128, 9, 3), (128, 3, 9), (128, 3, 1), (3, 3, 128), (128, 0, 3):
        assert_left_to_torch(partial(torch.mm, torch.randn(m, k), torch.randn(k, n)))
    a, b = torch.randn(128, 3), torch.randn(3, 3)
    with omf.override():
        assert bool(kernels_run(partial(torch.mm, a, b))) == ROUTES_MM
    for given in (a.bfloat16(), b.bfloat16()), (a, b.double()), (a, b[:2]), (a[None], b[None]):
        assert_left_to_torch(partial(torch.mm, *given))
    assert_left_to_torch(lambda: torch.mm(own := a.clone(), b, out=own))
    assert_left_to_torch(partial(torch.mm, a, b, out=a.double()))


@pytest.mark.npu
def test_the_npu_keeps_torch_npus():
    a, b = (x.npu() for x in factors(2, 3, 3, 3))
    assert_left_to_torch(partial(torch.bmm, a, b), "npu")


@pytest.mark.slow
def test_autograd_and_compiled_code():
    a, b = factors(40, 3, 3, 3)
    route_safety.check_saved_tensors(torch.bmm, a, b)
    route_safety.check_compiled([lambda x: x @ x.mT], a)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:dynamo_pgo force disabled")
def test_inductor_still_fuses_attention():
    from torch._dynamo.utils import counters

    def attention(q, k, v):
        return torch.matmul(q, k.transpose(-2, -1)).div(32**0.5).softmax(dim=-1).matmul(v)

    counters.clear()
    with omf.override(), torch.compiler.config.patch(force_disable_caches=True):
        torch.compile(attention)(*torch.randn(3, 2, 4, 16, 32).unbind())
    assert counters["inductor"]["fuse_attention"] == 1


@needs_unboxed
@pytest.mark.slow
def test_the_report_counts_both_outcomes(tmp_path):
    (script := tmp_path / "job.py").write_text(
        "import torch\nfor n in 3, 3, 40:\n    a = torch.ones(2, n, n)\n    a.baddbmm(a, a)\n"
    )
    command = [sys.executable, "-m", "_omf_cli", "run", "--report", script]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    rows = [x.partition(" cpu ")[2].split() for x in report.splitlines() if "baddbmm" in x]
    assert [row[:2] for row in rows] == [["2", "36"], ["1", "3,200"]]
