"""Derivatives where singular values are equal or zero, against formulas that are smooth there."""

import pytest
import torch
from torch.func import grad, hessian, jacfwd, jacrev, jvp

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
from ops_multimodal_fusion_svd import svd, svdvals

SHAPES = pytest.mark.parametrize("shape", [(3, 3), (4, 3), (3, 4)], ids=str)
WEIGHTS = torch.arange(16.0).square().sin().view(4, 4).double()


def weighed(x):
    return (x * WEIGHTS[: x.shape[0], : x.shape[1]].to(x)).sum().real


def times(x, y):
    return (x[:, :, None] * y).sum(1)


def with_values(values, shape, turned=False):
    """Turned, its ties are split by rounding."""
    a = torch.eye(shape[0], 3).double() * torch.tensor(values) @ torch.eye(3, shape[1]).double()
    left, right = (torch.linalg.qr(WEIGHTS[-n:, -n:]).Q for n in shape)
    return left @ a @ right if turned else a


def leading_by_squaring(a):
    """The largest value, and the outer product of its vectors."""
    part = a @ dominant_projector(a.mH @ a)
    value = (part * part.conj()).sum().real.sqrt()
    return value, part / value


def leading_by_selecting(a):
    u, s, vh = svd(a, select=slice(1))
    return s[0], u * vh


def leading_by_indexing(a):
    u, s, vh = svd(a)
    return s[0], u[:, :1] * vh[:1]


def of_the_triplet(find):
    def loss(a):
        value, outer = find(a)
        return value * weighed(outer).exp()

    return loss


def of_the_vectors(find):
    return lambda a: weighed(find(a)[1]).exp()


def of_the_normal(a, select=None):
    """Of the last vector on the short side, plus the scatter along it if that is selected."""
    u, s, vh = svd(a, select=select)
    normal = vh[-1:].mH if a.shape[0] >= a.shape[1] else u[:, -1:]
    return weighed(normal * normal.mH) + (0 if select is None else s[0] ** 2)


def of_the_normal_by_squaring(a):
    gram = a.mH @ a if a.shape[0] >= a.shape[1] else a @ a.mH
    projector = dominant_projector(4 * torch.eye(3) - gram)
    return weighed(projector), (projector * gram.conj()).sum().real


def rebuilt(a, select=None):
    u, s, vh = svd(a, False, select)
    return weighed(times(u * s, vh))


def logarithm(a):
    u, s, _ = svd(a)
    return weighed(times(u * s.log(), u.mT))


@pytest.mark.parametrize("transform", FIRST_ORDER)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_a_loss_of_tied_values_and_vectors_is_nan(transform, dtype, device):
    """Each has a derivative, but in all but the first the vectors get zeros, as if unused."""
    for loss, a in [
        (rebuilt, torch.eye(3)),
        (logarithm, torch.eye(2)),
        (rebuilt, torch.zeros(2, 2)),
        (rebuilt, torch.zeros(3, 1)),
        (lambda a: rebuilt(a, slice(2, 3)), with_values([2, 1, 0], (3, 4))),
    ]:
        assert transform(loss)(a.to(dtype).to(device)).cpu().isnan().all()


@pytest.mark.parametrize("n", [4, 16, 32])
def test_the_solvers_own_rounding_hides_no_tie(n):
    def loss(a):
        u, s, vh = svd(a)
        return (u * s.unsqueeze(-2).log() @ vh).sum()

    assert once(loss)(with_a_split_tie(n)).isnan().all()


def test_a_complex_zero_has_no_phase():
    assert once(rebuilt)(with_values([2, 1, 0], (3, 3)).cfloat()).isnan().all()


@SHAPES
def test_values_alone_are_finite_without_full_rank(shape, device):
    a = torch.stack([torch.zeros(shape), torch.ones(shape), torch.eye(*shape)]).to(device)
    for f in (svdvals, lambda a: svd(a).S):
        for transform in REVERSE:
            assert_right(transform(lambda a, f=f: f(a).square().sum())(a), 2 * a.cpu())
        assert jvp(f, (a,), (torch.ones_like(a),))[1].cpu().isfinite().all()


@SHAPES
@pytest.mark.parametrize("values", [[2, 1, 1], [2, 0, 0], [2, 1, 0], [2, 2e-39, 1e-39]], ids=str)
def test_the_leading_vectors_beside_ties_and_zeros(values, shape, device):
    for turned in False, True:
        a = with_values(values, shape, turned)
        for make, find in (
            (of_the_vectors, leading_by_indexing),
            (of_the_triplet, leading_by_selecting),
        ):
            exact = grad(make(leading_by_squaring))(a)
            for transform in once, jacfwd:
                assert_right(transform(make(find))(a.float().to(device)), exact)
            if device == "cpu":
                b = a * (0.6 + 0.8j)
                assert_right(grad(make(find))(b), grad(make(leading_by_squaring))(b))


@SHAPES
@pytest.mark.parametrize("values", [[2, 2, 1], [2, 2, 0], [2, 1, 0]], ids=str)
def test_the_normal_of_flat_points(values, shape, device):
    a = with_values(values, shape)
    for ours, reference in [
        (of_the_normal, lambda a: of_the_normal_by_squaring(a)[0]),
        (lambda a: of_the_normal(a, slice(-1, None)), lambda a: sum(of_the_normal_by_squaring(a))),
    ]:
        exact = grad(reference)(a)
        for transform in FIRST_ORDER:
            assert_right(transform(ours)(placed(a, device)), exact)
        if device == "cpu":
            assert_right(once(ours)(a.cdouble()), grad(reference)(a.cdouble()))


@pytest.mark.parametrize("turned", [False, True])
def test_a_loss_of_tied_vectors_that_ignores_their_basis(turned, device):
    def polar(a):
        u, _, vh = svd(a)
        return weighed(times(u, vh))

    def null_space(a):
        rest = svd(a).U[:, 1:]
        return weighed(times(rest, rest.mT))

    q, weights = with_values([1, 1, 1], (3, 3), turned), WEIGHTS[:3, :3]
    line = with_values([2, 0, 0], (4, 3), turned)
    of_the_line = grad(lambda a: -weighed(dominant_projector(a @ a.mT)))(line)
    for transform in REVERSE:
        assert_right(transform(polar)(placed(q, device)), (weights - q @ weights.T @ q) / 2)
        assert_right(transform(null_space)(placed(line, device)), of_the_line)


@pytest.mark.parametrize("transform", FIRST_ORDER)
def test_one_used_vector_is_enough_to_spoil_a_tie(transform):
    cases = [([2, 1, 1], (3, 3), 1), ([2, 1, 0], (4, 3), 2), ([2, 1, 0], (4, 3), 3)]
    for values, shape, column in cases:
        slope = transform(lambda a, j=column: svd(a).U[:, j].sum())(with_values(values, shape))
        assert slope.isnan().all()
    cut = transform(lambda a: svd(a, select=slice(2)).U[1, 1] ** 2)
    assert cut(with_values([2, 1, 1], (3, 3))).isnan().all()


@pytest.mark.slow
def test_ties_under_compile():
    def compiled(f):
        return torch.compile(f, backend="aot_eager", fullgraph=True)

    a = with_values([2, 1, 1], (3, 3))
    for make, find in (of_the_vectors, leading_by_indexing), (of_the_triplet, leading_by_selecting):
        assert_right(once(compiled(make(find)))(a), grad(make(leading_by_squaring))(a))
    # Results that leave a graph get zeros in place of no gradient.
    factors = compiled(lambda a: tuple(svd(a)))
    assert_right_or_nan(once(lambda a: factors(a)[1].square().sum())(a), 2 * a)
    assert once(compiled(logarithm))(a).isnan().all()


@pytest.mark.parametrize(
    ("values", "shape", "turned"),
    [([2, 1, 1], (3, 3), False), ([2, 0, 0], (4, 3), False), ([2, 0, 0], (3, 4), True)],
    ids=str,
)
def test_second_derivatives_of_a_selection(values, shape, turned, device):
    a = with_values(values, shape, turned)
    exact = hessian(of_the_triplet(leading_by_squaring))(a)
    for transform in SECOND_ORDER:
        assert_right(transform(of_the_triplet(leading_by_selecting))(placed(a, device)), exact)


def test_a_third_derivative_of_a_complex_selection():
    a, direction = with_values([2, 1, 1], (4, 3)), torch.complex(WEIGHTS[:, 1:], WEIGHTS[:, :3])
    ours, reference = (
        lambda t, find=find: of_the_triplet(find)(a + t * direction)
        for find in (leading_by_selecting, leading_by_squaring)
    )
    zero = torch.tensor(0.0).double()
    exact = grad(grad(grad(reference)))(zero)
    for outer, inner in (jacrev, jacrev), (jacfwd, jacfwd), (jacrev, jacfwd), (jacfwd, jacrev):
        assert_right(outer(inner(inner(ours)))(zero), exact)


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize(
    ("values", "shape"), [([2, 1, 1], (3, 3)), ([2, 0, 0], (3, 3)), ([2, 1, 0], (4, 3))], ids=str
)
def test_second_derivatives_are_right_or_nan(values, shape, turned):
    a, identity = with_values(values, shape, turned), torch.eye(3)
    for ours, reference in [
        (lambda a: svdvals(a).square().sum(), lambda a: a.square().sum()),
        (
            lambda a: (svd(a).S.square() - 1).square().sum(),
            lambda a: (a.mT @ a - identity).square().sum(),
        ),
        (lambda a: svdvals(a)[0], lambda a: leading_by_squaring(a)[0]),
        (of_the_vectors(leading_by_indexing), of_the_vectors(leading_by_squaring)),
    ]:
        exact = hessian(reference)(a)
        for transform in SECOND_ORDER:
            assert_right_or_nan(transform(ours)(a), exact)


def test_the_curvature_of_a_loss_of_tied_values(device):
    identity, swap = torch.eye(2).to(device), torch.eye(2).flip(0).to(device)

    def loss(t):
        return (svdvals(identity + t * swap) - 1).square().sum()

    for transform in SECOND_ORDER:
        assert_right_or_nan(transform(loss)(torch.zeros(()).to(device)), torch.tensor(4.0).double())
