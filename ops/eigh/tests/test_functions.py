"""matrix_sqrt, matrix_log and matrix_function."""

from functools import cache, partial

import mpmath
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.func import grad, jacfwd, jacrev, jvp
from torch.utils.checkpoint import checkpoint

from ops_multimodal_fusion.testing.checks import assert_same, kernels_run
from ops_multimodal_fusion.testing.forward_mode import exported
from ops_multimodal_fusion.testing.matrices import MatrixCase, MatrixSuite, with_singular_values
from ops_multimodal_fusion_eigh import contract, matrix_function, matrix_log, matrix_sqrt


def definite(batch, n, dtype=torch.float64):
    q = torch.linalg.qr(torch.randn(*batch, n, n, dtype=dtype)).Q
    a = q * (1 + (torch.arange(n) + 0.5 * torch.rand(*batch, 1, n)) * 3 / max(n, 1)) @ q.mH
    return ((a + a.mH) / 2,)


def exactly(f, a):
    values, vectors = mpmath.eigsy(a)
    found = [f(w) for w in values]
    if not all(isinstance(y, mpmath.mpf) and mpmath.isfinite(y) for y in found):
        raise ValueError
    return vectors * mpmath.diag(found) * vectors.T


def is_clearly_definite(a):
    a = a.double() / a.double().abs().amax((-2, -1), keepdim=True)
    return torch.linalg.eigvalsh(a.nan_to_num(0))[:, 0] > 100 * a.shape[-1] * 2.0**-23


def root_error(a, root):
    unit = a.double().abs().amax((-2, -1), keepdim=True).sqrt()
    root, scaled = root.double() / unit, a.double() / unit / unit
    return (root @ root - scaled).abs().amax((-2, -1)) / (contract.bound(a) * a.shape[-1])


class TestAsAnyMatrixFunction(MatrixSuite):
    @pytest.fixture(params=["sqrt", "log", "function"])
    def case(self, request):
        name = "asinh" if request.param == "function" else request.param
        ours = {"sqrt": matrix_sqrt, "log": matrix_log}
        return MatrixCase(
            name=f"matrix_{request.param}",
            ours=ours.get(name, partial(matrix_function, f=torch.asinh)),
            torch=partial(contract.through_eigh, getattr(torch, name)),
            exact=partial(exactly, getattr(mpmath, name)),
            error=root_error if name == "sqrt" else None,
            must_succeed=lambda a: is_clearly_definite(a) & torch.tensor(name in ours),
            draw=definite,
            max_order=32,
            orders=(1, 3, 6),
            shapes=((2, 2), (3, 3), (7, 7)),
            form="definite",
            least_on_npu=1e-18,
            hermitian=True,
            is_routed=None,
        )

    @pytest.mark.parametrize("way", ["eager", pytest.param("compiled", marks=pytest.mark.slow)])
    def test_forward_mode(self, case, way, device):
        if (case.name, way, device) != ("matrix_function", "compiled", "npu"):  # which exports
            super().test_forward_mode(case, way, device)


CURVES = {
    "sqrt": (matrix_sqrt, mpmath.sqrt),
    "log": (matrix_log, mpmath.log),
    "exp as f": (partial(matrix_function, f=torch.exp), mpmath.exp),
    "log as f": (partial(matrix_function, f=torch.log), mpmath.log),
    "inverse root": (partial(matrix_function, f=torch.rsqrt), lambda w: 1 / mpmath.sqrt(w)),
    "quick wave": (
        partial(matrix_function, f=lambda w: (8 * w).sin()),
        lambda w: mpmath.sin(8 * w),
    ),
}
DIRECTIONS = torch.tensor([[[2, 1, -1, 0], [1, -2, 3, 1], [-1, 3, 1, 2], [0, 1, 2, -1]]]) / 4
DIRECTIONS = torch.cat([DIRECTIONS, DIRECTIONS.flip(-2, -1)]).double()


@mpmath.workdps(100)
def exact_derivatives(f, a, unit=1):
    """By differences of the values, along the first direction and then along both."""
    x, y = (mpmath.matrix(d.tolist()) * (unit * mpmath.mpf(1e-25)) for d in DIRECTIONS)
    here, along, other, both = (exactly(f, mpmath.matrix(a.tolist()) + d) for d in (0, x, y, x + y))
    found = here, (along - here) * 1e25, (both - along - other + here) * 1e50
    return [
        torch.tensor([[*map(float, r)] for r in m.tolist()], dtype=torch.float64) for m in found
    ]


def derivatives(f, a, mode, unit=1):
    """The same for a batch. The derivatives are their own adjoints."""
    x, y = ((d * unit).to(a.dtype).expand_as(a).contiguous().to(a.device) for d in DIRECTIONS)
    if mode == "forward":
        (value, first), (_, second) = jvp(lambda a: jvp(f, (a,), (x,)), (a,), (y,))
        return [value, first, second]
    a = a.detach().requires_grad_()
    (slope,) = torch.autograd.grad(f(a), a, x, create_graph=True)
    return [f(a), *torch.autograd.grad(f(a), a, x), *torch.autograd.grad(slope, a, y)]


def assert_derivatives(found, exact, dtype, slack=(1, 1, 1)):
    for order, (x, wanted) in enumerate(zip(found, exact, strict=True)):
        size = wanted.abs().amax((-2, -1), keepdim=True)
        errors = ((x.detach().cpu() - wanted).abs() / size).amax((-2, -1))
        assert errors.max() <= contract.bound(x.to(dtype)) * slack[order], (order, errors)


@cache
def beside_ties(name, dtype):
    """Pairs and triples of eigenvalues, with gaps from none to wide."""
    gaps = torch.tensor([0, *(2.0**-k for k in (50, 36, 22, 16, 12, 8, 6, 5, 4, 3, 2, 1))])
    steps = torch.tensor([[0, 1, 0, 0], [0, 1, 2.5, 0], [0, 1e-3, 1, 1]]).double()
    spectra = torch.tensor([[1, 1, 0.5, 2], [1, 1, 1, 2], [1.5] * 4]) + gaps[:, None, None] * steps
    a = torch.cat([with_singular_values(spectra.flatten(0, 1), True), spectra[0].diag_embed()])
    exact = [exact_derivatives(CURVES[name][1], x) for x in a.to(dtype)]
    return a.to(dtype), [torch.stack(parts) for parts in zip(*exact, strict=True)]


@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize("mode", ["reverse", "forward"])
def test_derivatives_at_ties_and_beside_them(name, mode, device):
    for dtype in (torch.float32, torch.float64)[: 1 + (device == "cpu")]:
        a, exact = beside_ties(name, dtype)
        condition = 16 if name == "quick wave" else 1
        slack = [condition * x for x in ((1, 1, 1) if name in ("sqrt", "log") else (1, 2, 100))]
        assert_derivatives(derivatives(CURVES[name][0], a.to(device), mode), exact, dtype, slack)


@pytest.mark.parametrize("name", ["sqrt", "log", "log as f"])
@pytest.mark.parametrize("unit", [2.0**-50, 2.0**50])
def test_derivatives_in_any_unit(name, unit, device):
    spectra = torch.tensor([[1, 1, 2, 3], [1, 1.001, 1.3, 4]]).double()
    a = (with_singular_values(spectra, True) * unit).float()
    exact = zip(*(exact_derivatives(CURVES[name][1], x, unit) for x in a), strict=True)
    found = derivatives(CURVES[name][0], a.to(device), "reverse", unit)
    slack = (1, 30, 1000) if name == "log as f" else (1, 1, 1)  # log w is 35 times its change
    assert_derivatives(found, [*map(torch.stack, exact)], torch.float32, slack)


@pytest.mark.parametrize("name", ["sqrt", "log"])
@pytest.mark.parametrize("unit", [2.0**-140, 2.0**-100, 2.0**100, 2.0**126])
def test_eigenvalues_need_not_fit_the_type(name, unit, device):
    a = (2 + torch.eye(4).double()) * unit
    f, exact = CURVES[name][0], exact_derivatives(CURVES[name][1], a, unit)
    found = derivatives(f, a.float().to(device), "reverse", unit)
    orders = 1 if (name, unit) == ("log", 2.0**-140) or unit < 2.0**-126 else 2
    assert_derivatives(found[:orders], exact[:orders], torch.float32)


@pytest.mark.parametrize(
    ("f", "exact", "spectrum"),
    [
        (torch.relu, lambda w: max(w, 0 * w), [-1, -1e-3, 1e-3, 1e-3]),
        (torch.abs, abs, [-2, -1, 1, 2]),
        (torch.cos, mpmath.cos, [-5, -5, 5, 5]),
        (lambda w: w > 0, lambda w: mpmath.mpf(w > 0), [-1, -1e-3, 1e-3, 1e-3]),
        (lambda w: w + w.sign(), lambda w: w + mpmath.sign(w), [-1, -1e-3, 1e-3, 1]),
        (lambda w: (w * 1e4).tanh(), lambda w: mpmath.tanh(w * 1e4), [-1, -1e-4, 2e-3, 2e-3]),
        (lambda w: w.exp() - 1, mpmath.expm1, [1e-6, 1.1e-6, 1e-4, 1]),
        (lambda w: (1 + w).log(), mpmath.log1p, [0, 1e-8, 1e-5, 1]),
    ],
)
def test_functions_with_kinks_steps_or_cancellation(f, exact, spectrum):
    a = torch.tensor(spectrum, dtype=torch.float32).diag()
    found = derivatives(partial(matrix_function, f=f), a, "reverse")
    assert_derivatives(found, exact_derivatives(exact, a), a.dtype, (1, 2, 100))


def test_a_first_derivative_needs_no_second_of_f():
    a = torch.eye(3, requires_grad=True)
    matrix_function(a, torch.nn.functional.hardsigmoid).sum().backward()
    torch.testing.assert_close(a.grad, torch.full((3, 3), 1 / 6))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16], ids=str)
@pytest.mark.parametrize("n", [3, 16, 40])
def test_a_singular_covariance_has_a_root(n, dtype, device):
    samples = torch.randn(20, n, n // 2, dtype=torch.float64)
    a = (samples @ samples.mT).to(dtype)
    root = matrix_sqrt(a.to(device)).cpu().double()
    limit = 2 * contract.bound(a) if dtype.itemsize > 2 else 4 * torch.finfo(dtype).eps
    assert (root @ root - a).abs().max() <= limit * a.abs().max()
    assert_same(root, root.mT)


def test_what_has_no_root_or_logarithm(device):
    spectra = torch.tensor([[-1e-4, 1, 1], [-1, -1, -1], [-1e-7, 1, 4], [0, 0, 0], [1, 1, 1]])
    a = spectra.diag_embed().to(device).requires_grad_()
    root, log = matrix_sqrt(a), matrix_log(a).detach().cpu()
    assert root.detach().cpu()[:2].isnan().all()
    assert_same(root.detach().cpu()[2:], spectra[2:].clamp(min=0).sqrt().diag_embed())
    assert not log[:4].isfinite().any()
    assert not log[4].any()
    (slope,) = torch.autograd.grad(root, a, torch.ones(5, 3, 3).to(device))
    assert slope.cpu().isfinite().flatten(1).all(1).tolist() == [False] * 4 + [True]


@pytest.mark.parametrize("name", ["sqrt", "log", "exp as f"])
def test_only_the_lower_triangle_is_read(name):
    (a,), f = definite((2,), 4), CURVES[name][0]
    spoilt = a + torch.full((4, 4), torch.nan).triu(1)
    for pair in zip(*(derivatives(f, x, "forward") for x in (spoilt, a)), strict=True):
        assert_same(*pair)


def heat(a, t):
    return matrix_function((a + a.mH) / 2, lambda w: (-t * w).exp())


def heat_by_torch(a, t):
    return torch.linalg.matrix_exp((a + a.mH) / 2 * -t.unsqueeze(-1))


def tied(dtype=torch.float64):
    return with_singular_values(torch.tensor([[1, 1, 2], [1, 1, 1]]).double(), True).to(dtype)


@pytest.mark.parametrize("shape", [(), (2, 1), (3, 1, 1)])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128], ids=str)
def test_parameters_get_their_derivatives(shape, dtype):
    inputs = tied(dtype).requires_grad_(), torch.rand(shape, dtype=dtype).requires_grad_()
    torch.testing.assert_close(heat(*inputs), heat_by_torch(*inputs))
    assert gradcheck(heat, inputs, check_forward_ad=True, check_batched_grad=True, fast_mode=True)
    assert gradgradcheck(
        heat, inputs, check_fwd_over_rev=True, check_batched_grad=True, fast_mode=True
    )
    assert gradcheck(partial(heat, inputs[0].detach()), inputs[1], check_forward_ad=True)


@pytest.mark.parametrize("outer", [jacrev, jacfwd])
@pytest.mark.parametrize("inner", [jacrev, jacfwd])
def test_mixed_second_derivatives_under_torch_func(outer, inner):
    a, t = tied(), torch.tensor([0.3, 0.8]).double()
    found, exact = (
        torch.vmap(outer(inner(f, (0, 1)), (0, 1)))(a, t) for f in (heat, heat_by_torch)
    )
    torch.testing.assert_close(found, exact)


def test_the_gradient_of_a_mapped_function(device):
    def slopes(f, *inputs):
        return grad(lambda a, t: torch.vmap(f)(a, t).square().sum(), (0, 1))(*inputs)

    a, t = tied(torch.float32), torch.tensor([0.3, 0.8])
    found = [x.cpu() for x in slopes(heat, a.to(device), t.to(device))]
    torch.testing.assert_close(found, slopes(heat_by_torch, a, t))


@pytest.mark.parametrize("way", ["checkpoint", pytest.param("compile", marks=pytest.mark.slow)])
def test_parameters_under(way):
    wrapped = partial(checkpoint, heat, use_reentrant=False)
    if way == "compile":
        wrapped = torch.compile(heat, backend="aot_eager", fullgraph=True)
    inputs = tied().requires_grad_(), torch.rand(2, 1).double().requires_grad_()
    found, exact = (
        torch.autograd.grad(f(*inputs).square().sum(), inputs) for f in (wrapped, heat_by_torch)
    )
    torch.testing.assert_close(found, exact)


@pytest.mark.slow
@pytest.mark.parametrize("is_traced_with_gradient", [False, True])
def test_an_exported_function_refuses_only_the_derivative_in_a(is_traced_with_gradient):
    a, t = tied().requires_grad_(), torch.rand(2, 1).double().requires_grad_()
    graph = exported(heat, tied().requires_grad_(is_traced_with_gradient), t)
    found, exact = (
        (y, *torch.autograd.grad(y.sum(), t)) for y in (graph(a, t), heat_by_torch(a, t))
    )
    torch.testing.assert_close(found, exact)
    for differentiate in grad, jacfwd:
        with pytest.raises(NotImplementedError, match=r"^matrix_function: .* torch\.export"):
            differentiate(lambda a: graph(a, t).sum())(a)
    with pytest.raises(NotImplementedError, match=r"^matrix_function: .* torch\.export"):
        graph(a, t).sum().backward()


def test_a_hessian_times_a_vector():
    inputs = tied(), torch.tensor(0.7).double()
    found, exact = (
        torch.autograd.functional.hvp(lambda *x, f=f: f(*x).square().sum(), inputs, inputs)
        for f in (heat, heat_by_torch)
    )
    torch.testing.assert_close(found, exact)


@pytest.mark.parametrize("places", [(0, 0, 0), (0, 0, 1), (0, 1, 0), (1, 0, 0)])
@pytest.mark.parametrize("transform", [jacrev, jacfwd])
def test_a_third_derivative_raises(transform, places):
    f = heat
    for place in places:
        f = transform(f, place)
    with pytest.raises(NotImplementedError, match="to second order"):
        f(tied()[0], torch.tensor(0.7).double())


def test_a_first_derivative_is_one_kernel():
    a = tied().requires_grad_()
    for f, _ in CURVES.values():
        assert kernels_run(f(a).sum().backward) == ["_eigh_differentiate"]


@pytest.mark.parametrize("f", [torch.sum, lambda w: w[..., :1], lambda w: 1.0])
def test_f_must_be_elementwise(f):
    with pytest.raises(RuntimeError, match=r"matrix_function: takes an elementwise f, got .*2, 3"):
        matrix_function(tied(), f)


MIXING = {
    "softmax": lambda w: w.softmax(-1),
    "share": lambda w: w / w.sum(-1, keepdim=True),
    "share of all": lambda w: w / w.sum(),
    "over the largest": lambda w: w / w[..., -1:],
    "above the least": lambda w: w - w.amin(-1, keepdim=True),
    "running sum": lambda w: w.cumsum(-1),
    "reversed": lambda w: w.flip(-1),
    "phase": lambda w: 1j * w.softmax(-1),
}
refused_for_mixing = partial(pytest.raises, RuntimeError, match="elementwise f, got one whose")


@pytest.mark.parametrize("name", MIXING)
@pytest.mark.parametrize("spectrum", [[1.0, 2, 4], [1.0, 1, 1]], ids=str)
def test_an_f_that_mixes_eigenvalues_has_no_derivative(name, spectrum):
    a, f = torch.tensor(spectrum), MIXING[name]
    torch.testing.assert_close(matrix_function(a.diag(), f), f(a).diag())
    with refused_for_mixing():
        matrix_function(a.diag().requires_grad_(), f)


@pytest.mark.parametrize("extreme", [torch.amin, torch.amax])
def test_mixing_is_seen_where_f_detaches(extreme):
    with refused_for_mixing():
        matrix_function(tied().requires_grad_(), lambda w: w * extreme(w.detach(), -1, True))


@pytest.mark.parametrize(
    "way", ["vmap", "forward", pytest.param("compile", marks=pytest.mark.slow)]
)
def test_mixing_is_seen_under(way):
    def loss(a):
        return matrix_function(a, MIXING["softmax"]).square().sum()

    compiled = torch.compile(loss, backend="aot_eager", fullgraph=True)
    ways = {"vmap": torch.vmap(grad(loss)), "forward": jacfwd(loss)}
    with refused_for_mixing():
        ways.get(way, lambda a: compiled(a).backward())(tied().requires_grad_())


@pytest.mark.npu
def test_mixing_gives_nan_on_the_npu():
    a = tied(torch.float32).to("npu").requires_grad_()
    matrix_function(a, MIXING["share"]).sum().backward()
    assert a.grad.cpu().isnan().all()


def test_a_sum_over_terms_is_no_mixing():
    a, times = tied().requires_grad_(), torch.tensor([0.3, 0.8]).double()
    found = matrix_function(a, lambda w: (w.unsqueeze(-1) * -times).exp().sum(-1))
    results = found, sum(heat_by_torch(a, t) for t in times)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), a) for y in results))


def test_f_may_work_in_place():
    (a,) = definite((2,), 3)
    a.requires_grad_()
    results = matrix_function(a, torch.exp_), torch.linalg.matrix_exp(a)
    found, exact = ((y, *torch.autograd.grad(y.square().sum(), a)) for y in results)
    torch.testing.assert_close(found, exact)


@pytest.mark.parametrize(("ours", "f"), [(matrix_sqrt, mpmath.sqrt), (matrix_log, mpmath.log)])
def test_an_eigenvalue_below_the_range_counts_beside_an_ordinary_one(ours, f):
    block = torch.tensor([[1.0, 8.0], [8.0, 65.0]]) * 2.0**-149  # its least is 2⁻¹⁵⁵
    a = torch.block_diag(block, torch.ones(1, 1))
    with mpmath.workprec(600):
        exact = exactly(f, mpmath.matrix(a.double().tolist()))
    expected = torch.tensor([[*map(float, row)] for row in exact.tolist()])
    torch.testing.assert_close(ours(a)[:2, :2], expected[:2, :2], rtol=1e-3, atol=0)
