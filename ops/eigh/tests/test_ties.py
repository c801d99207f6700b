"""Derivatives where eigenvalues tie, against formulas with no decomposition, which are smooth."""

import pytest
import torch
from torch.func import grad, hessian, jacfwd, jacrev

from ops_multimodal_fusion.testing.checks import kernels_run
from ops_multimodal_fusion.testing.ties import (
    FIRST_ORDER,
    REVERSE,
    SECOND_ORDER,
    assert_right,
    assert_right_or_nan,
    dominant_projector,
    once,
    placed,
    with_a_split_tie,
)
from ops_multimodal_fusion_eigh import eigh, eigvalsh

WEIGHTS = torch.tensor([[1.0, 2, -1], [0, 3, 1], [2, -2, 1]]).double()
TURN = torch.linalg.qr(WEIGHTS).Q
EXACT = torch.diag(torch.tensor([2.0, 1, 1])).double()
SPLIT = TURN @ EXACT @ TURN.T  # a tie but for rounding
RANK_ONE = TURN[:, :1] * TURN[:, 0]
TIES = pytest.mark.parametrize("a", [EXACT, SPLIT, RANK_ONE], ids=["exact", "split", "rank 1"])
VALUES = pytest.mark.parametrize("values", [eigvalsh, lambda a: eigh(a)[0]], ids=["alone", "eigh"])


def hermitian(a):
    return (a + a.mH) / 2


def weighed(x):
    return (x * WEIGHTS.to(x)).sum().real


def top_by_squaring(a):
    projector = dominant_projector(hermitian(a))
    return (projector * hermitian(a).conj()).sum().real, projector


def top_by_selecting(a):
    values, vectors = eigh(a, select=slice(-1, None))
    return values[0], vectors * vectors.mH


def top_by_indexing(a):
    values, vectors = eigh(a)
    return values[2], vectors[:, 2:] * vectors[:, 2:].mH


def of_the_pair(find):
    def loss(a):
        value, projector = find(a)
        return value * weighed(projector).exp()

    return loss


def of_the_vector(find):
    return lambda a: weighed(find(a)[1]).exp()


def of_the_plane(a, select=None):
    plane = eigh(a, select=select).eigenvectors[:, :2]
    return weighed((plane[:, None] * plane.conj()).sum(-1))


def of_the_plane_by_squaring(a):
    return -weighed(top_by_squaring(a)[1])


def of_a_function(f, weights, select=None):
    def loss(a):
        values, vectors = eigh(a, select=select)
        return ((vectors * f(values))[:, None] * vectors * weights.to(a)[..., None]).sum()

    return loss


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("select", [None, slice(2)], ids=str)
def test_the_logarithm_at_the_identity(select, dtype, device):
    """Its gradient, [[1, 2.5], [2.5, 4]], is lost: the vectors get zeros, as if unused."""
    loss = of_a_function(torch.log, torch.tensor([[1.0, 2], [3, 4]]), select)
    for transform in FIRST_ORDER:
        assert transform(loss)(torch.eye(2, dtype=dtype).to(device)).cpu().isnan().all()


@pytest.mark.parametrize("f", [torch.sqrt, lambda w: w.sqrt() - 1, torch.log])
def test_a_matrix_function_at_a_tie_that_rounding_has_split(f, device):
    for values in [1, 1 + 2**-23, 2], [1, 1 + 2**-18, 100]:
        a = torch.tensor(values).diag().to(device)
        for transform in FIRST_ORDER:
            assert transform(of_a_function(f, WEIGHTS))(a).cpu().isnan().all()


@pytest.mark.parametrize("n", [4, 16, 32])
@pytest.mark.parametrize("transform", REVERSE)
def test_the_solvers_own_rounding_hides_no_tie(transform, n):
    def loss(a):
        values, vectors = eigh(a)
        return (vectors * values.unsqueeze(-2).log() @ vectors.mT).sum()

    assert transform(loss)(with_a_split_tie(n)).isnan().all()


@TIES
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_a_loss_of_the_vectors_alone(a, dtype, device):
    given = placed(a.to(dtype), device)
    for transform in FIRST_ORDER:
        found = transform(of_the_vector(top_by_indexing))(given)
        assert_right(found, grad(of_the_vector(top_by_squaring))(a))
    for transform in REVERSE:
        for select in None, slice(2):
            found = transform(lambda a, select=select: of_the_plane(a, select))(given)
            assert_right(found, grad(of_the_plane_by_squaring)(a))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.complex128], ids=str)
def test_other_types_beside_a_tie(dtype):
    a = torch.tensor([[2, 1, 0], [1, 2, 0], [0, 0, 1]]).double() / 2
    if dtype.is_complex:
        phases = torch.tensor([1, 1j, 0.6 + 0.8j], dtype=dtype)
        a = a * phases * phases.conj()[:, None]
    for ours, reference in [
        (of_the_plane, of_the_plane_by_squaring),
        (of_the_pair(top_by_selecting), of_the_pair(top_by_squaring)),
    ]:
        for transform in REVERSE:
            assert_right(transform(ours)(a.to(dtype)), grad(reference)(a))


@TIES
@VALUES
def test_a_loss_of_the_values_alone(a, values):
    for transform in FIRST_ORDER:
        assert_right(transform(lambda a: values(a).square().sum())(a), 2 * a)
        assert_right(transform(lambda a: values(a)[0])(a).trace(), torch.tensor(1.0).double())


def test_a_loss_of_both_needs_a_selection(device):
    a = placed(EXACT, device)
    for transform in REVERSE:
        assert transform(of_the_pair(top_by_indexing))(a).cpu().isnan().all()
    exact = grad(of_the_pair(top_by_squaring))(EXACT)
    assert_right(jacfwd(of_the_pair(top_by_indexing))(a), exact)


@TIES
def test_a_selection_is_right_beside_ties_in_the_rest(a, device):
    ours, reference = of_the_pair(top_by_selecting), of_the_pair(top_by_squaring)
    first, second = grad(reference)(a), hessian(reference)(a)
    for transform in FIRST_ORDER:
        assert_right(transform(ours)(placed(a, device)), first)
    for transform in SECOND_ORDER:
        assert_right(transform(ours)(placed(a, device)), second)


def test_a_third_derivative_of_a_complex_selection():
    def along_a_line(loss):
        return lambda t: loss(SPLIT + t * torch.complex(WEIGHTS, WEIGHTS.T.flip(0)))

    ours, reference = (along_a_line(of_the_pair(f)) for f in (top_by_selecting, top_by_squaring))
    zero = torch.tensor(0.0).double()
    exact = grad(grad(grad(reference)))(zero)
    for outer, inner in (jacrev, jacrev), (jacfwd, jacfwd), (jacrev, jacfwd), (jacfwd, jacrev):
        assert_right(outer(inner(inner(ours)))(zero), exact)


@pytest.mark.parametrize("n", [5, 33])
def test_a_selection_between_two_ties(n):
    values = torch.tensor([0.0] * 2 + [1] + [2] * (n - 3)).double()
    weights = torch.randn(n, n).double()

    def loss(a):
        value, vector = eigh(a, select=slice(2, 3))
        return value[0] * (vector * vector.T * weights).sum()

    def reference(a):
        projector = dominant_projector(hermitian(a) @ (2 * torch.eye(n) - hermitian(a)))
        return (projector * a).sum() * (projector * weights).sum()

    for transform in REVERSE:
        assert_right(transform(loss)(values.diag()), grad(reference)(values.diag()))


@pytest.mark.parametrize("transform", FIRST_ORDER)
def test_a_tied_vector_has_no_derivative(transform, device):
    a = placed(EXACT, device)
    assert transform(lambda a: eigh(a)[1][:, 0].sum() ** 2)(a).cpu().isnan().all()
    # A selection that cuts a tie, even where the loss is level as the pair turns.
    assert transform(lambda a: eigh(a, select=slice(1))[1][1, 0] ** 2)(a).cpu().isnan().all()


@VALUES
def test_the_curvature_of_a_loss_of_tied_values(values, device):
    """It is 4, though the slopes are zero and so is the gradient that reaches the vectors."""
    identity, swap = torch.eye(2).to(device), torch.eye(2).flip(0).to(device)

    def loss(t):
        return (values(identity + t * swap) - 1).square().sum()

    for transform in SECOND_ORDER:
        assert_right_or_nan(transform(loss)(torch.zeros(()).to(device)), torch.tensor(4.0).double())


@TIES
@pytest.mark.parametrize(
    ("ours", "reference"),
    [
        (lambda a: (eigvalsh(a) - 1).square().sum(), lambda a: hermitian(a).square().sum()),
        (lambda a: eigvalsh(a)[2], lambda a: top_by_squaring(a)[0]),
        (of_the_vector(top_by_indexing), of_the_vector(top_by_squaring)),
        (of_the_pair(top_by_indexing), of_the_pair(top_by_squaring)),
        (of_the_plane, of_the_plane_by_squaring),
        (lambda a: of_the_plane(a, slice(2)), of_the_plane_by_squaring),
    ],
    ids=["values", "top value", "top vector", "top pair", "plane", "selected plane"],
)
def test_second_derivatives_are_right_or_nan(a, ours, reference):
    exact = hessian(reference)(a)
    for transform in SECOND_ORDER:
        assert_right_or_nan(transform(ours)(a), exact)


@pytest.mark.slow
def test_ties_under_compile():
    def compiled(f):
        return torch.compile(f, backend="aot_eager", fullgraph=True)

    for make, find in (of_the_vector, top_by_indexing), (of_the_pair, top_by_selecting):
        assert_right(once(compiled(make(find)))(EXACT), grad(make(top_by_squaring))(EXACT))
    # Results that leave a graph get zeros in place of no gradient.
    both = compiled(lambda a: tuple(eigh(a)))
    assert_right_or_nan(once(lambda a: both(a)[0].square().sum())(EXACT), 2 * EXACT)
    assert once(compiled(of_a_function(torch.log, WEIGHTS)))(EXACT).isnan().all()


@pytest.mark.parametrize("small", [[1e-20, 3e-20], [0.5, 0.5 + 1e-14]], ids=["graded", "near"])
def test_values_that_differ_are_no_tie(small):
    a = torch.diag(torch.tensor([*small, 1], dtype=torch.float64))

    def loss(decompose, direction):
        return lambda a: (decompose(hermitian(a))[1][:, 0] @ direction) ** 2

    for transform in *FIRST_ORDER, hessian, lambda f: jacfwd(jacfwd(f)):
        for direction in WEIGHTS[0], torch.tensor([1, 0, 0]).double():
            ours, theirs = (transform(loss(f, direction))(a) for f in (eigh, torch.linalg.eigh))
            assert_right(ours, theirs)


@pytest.mark.parametrize("scale", [1e-30, 1.5e38])
@pytest.mark.parametrize("select", [None, slice(1)], ids=str)
def test_the_gradient_at_any_scale(scale, select, device):
    a, part = TURN * torch.tensor([-2, 0.5, 2]) @ TURN.T, select or slice(None)

    def loss(vectors):
        return (vectors.square() * WEIGHTS.to(vectors)[:, part]).sum() * scale**0.5

    exact = grad(lambda a: loss(torch.linalg.eigh(a)[1][:, part]))(a) / scale**0.5
    for transform in REVERSE:
        found = transform(lambda a: loss(eigh(a, select=select)[1]))
        assert_right(found((a * scale).float().to(device)) * scale**0.5, exact)


@pytest.mark.parametrize("n", [1, 2, 5, 9, 32, 33])
def test_the_kernels_gradient_is_torchs(n):
    a, weights = torch.randn(2, 19, n, n).double()

    def loss(a, decompose=eigh):
        values, vectors = decompose(a + a.mT)
        return (vectors.square() * weights * values.unsqueeze(-2)).sum()

    assert ("_eigh_gradient" in kernels_run(lambda: once(loss)(a))) == (n <= 32)
    torch.testing.assert_close(once(loss)(a), grad(loss)(a, torch.linalg.eigh))


def test_a_tie_changes_no_bit_of_its_neighbours():
    def loss(a):
        return (eigh(a)[1].square() * WEIGHTS).sum()

    a = hermitian(torch.randn(7, 3, 3).double())
    assert torch.equal(once(loss)(torch.cat([a, EXACT[None]]))[:7], once(loss)(a))


def test_a_loss_of_a_complex_phase_is_an_error():
    a = torch.tensor([[2, 1j], [-1j, 1]], requires_grad=True)
    for select in None, slice(1, 2):
        with pytest.raises(RuntimeError, match=r"^eigh: .* phase"):
            torch.view_as_real(eigh(a, select=select).eigenvectors).sum().backward()
