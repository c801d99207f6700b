import itertools

import pytest
import torch

from ops_multimodal_fusion.testing.checks import assert_same, kernels_run
from ops_multimodal_fusion.testing.matrices import KINDS, MatrixCase, MatrixSuite, structured
from ops_multimodal_fusion_matmul import contract, matmul

TYPES = [torch.float32, torch.float64]
SIDES = [1, 2, 3, 4, 5, 7, 8, 9, 13, 16]
LONG = [x for sides in [(17, 1, 3), (27, 3, 3), (32, 8, 8)] for x in itertools.permutations(sides)]
SHAPES = sorted({*itertools.product(SIDES, repeat=3), *((n, n, n) for n in range(1, 17)), *LONG})


def amid_nan(x):
    """Whatever is read beside it shows, if it reaches a result."""
    room = torch.full([size + 1 for size in x.shape], torch.nan, dtype=x.dtype)
    return room[1:, 1:, 1:].copy_(x)


LAYOUTS = [
    lambda x: x.mT.contiguous().mT,
    amid_nan,
    lambda x: amid_nan(x.mT).mT,
    lambda x: torch.stack([x, x], -1)[..., 0],
    lambda x: x.movedim(0, -1).contiguous().movedim(-1, 0),
]


class TestAsAnyMatrixFunction(MatrixSuite):
    @pytest.fixture
    def case(self):
        return MatrixCase(
            name="matmul",
            ours=matmul,
            torch=torch.matmul,
            exact=lambda a, b: a * b,
            draw=lambda batch, n, dtype: tuple(torch.randn(2, *batch, n, n, dtype=dtype)),
            max_order=16,
        )

    @pytest.fixture
    def device(self):
        return "cpu"

    # These are about kernels on the NPU, or input that is no error here. Others below replace them.
    test_batches_around_block_and_core_boundaries = test_several_groups_on_a_core = None
    test_bad_input = test_other_input_is_left_to_torch = None

    @pytest.mark.parametrize("kind", KINDS)
    def test_structured_matrices_at_every_scale(self, kind):
        for dtype, n in itertools.product(TYPES, [2, 3, 7, 16]):
            top = 40 if dtype is torch.float32 else 400
            a, b = (structured(kind, torch.randint(-top, top, (70,)), n, n, dtype) for _ in "ab")
            fits = (a.abs() @ b.abs() * 2).isfinite().all((-2, -1))
            assert fits.any()
            assert contract.error(a, b, matmul(a, b))[fits].max() <= contract.bound(a)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_every_shape_keeps_the_bound_and_its_bits_in_every_layout(dtype):
    """Batches of 37 and of 1 take different methods."""
    for turn, (m, k, n) in enumerate(SHAPES):
        a, b = torch.randn(37, m, k, dtype=dtype), torch.randn(37, k, n, dtype=dtype)
        product = matmul(a, b)
        assert contract.error(a, b, product).max() <= contract.bound(a), (m, k, n)
        assert torch.equal(matmul(a[5], b[5]), product[5]), (m, k, n)
        turned, other = LAYOUTS[0], LAYOUTS[1 + turn % 4]
        for x, y in (turned(a), b), (a, turned(b)), (other(a), turned(b)), (a, other(b)):
            assert torch.equal(matmul(x, y), product), (m, k, n, x.stride(), y.stride())


@pytest.mark.parametrize("shape", [(1, 3, 3), (3, 3, 1), (3, 3, 3), (7, 7, 7), (3, 8, 27)], ids=str)
def test_expanded_operands(shape):
    m, k, n = shape
    a, b = torch.randn(3, 300, m, k), torch.randn(3, 300, n, k).mT
    keeps = list(itertools.product([slice(None), slice(1)], repeat=4))
    for of_a, of_b in [*zip(keeps, keeps[::-1], strict=True), *((keeps[0], x) for x in keeps)]:
        x, y = a[of_a].expand(a.shape), b[of_b].expand(b.shape)
        assert_same(matmul(x, y), matmul(x.contiguous(), y.contiguous()))


def test_zeros_and_infinities_spread_as_in_torch():
    values = torch.tensor([0.0, -0.0, 1, -1, torch.inf, -torch.inf, torch.nan, 2.0**-149])
    for n in 1, 3, 7:
        a, b = values[torch.randint(8, (2, 500, n, n)).where(torch.rand(500, n, n) < 1 / n, 1)]
        found, exact = matmul(a, b.mT), (a.double() @ b.double().mT).float()
        assert_same(found + 0, exact + 0)


def test_the_limits():
    for (m, k, n), is_ours in {
        (32, 8, 8): True,
        (8, 32, 1): True,
        (33, 1, 1): False,
        (1, 33, 1): False,
        (9, 1, 17): False,
    }.items():
        a, b = torch.randn(2, m, k), torch.randn(2, k, n)
        assert bool(kernels_run(lambda a=a, b=b: matmul(a, b))) == is_ours
        assert contract.error(a, b, matmul(a, b)).max() <= contract.bound(a)


@pytest.mark.parametrize(
    ("of_a", "of_b"),
    [
        ((3,), (3,)),
        ((3,), (3, 2)),
        ((2, 3), (3,)),
        ((3,), (4, 5, 3, 2)),
        ((4, 5, 2, 3), (3,)),
        ((4, 2, 3), (3, 5)),
        ((2, 3), (40, 3, 5)),
        ((4, 1, 2, 3), (5, 3, 6)),
        ((2, 3, 0), (0, 4)),
        ((0, 2, 3), (3, 4)),
    ],
    ids=str,
)
def test_broadcasting_and_vectors_as_in_torch(of_a, of_b, device):
    given = [torch.randn(shape) for shape in (of_a, of_b)]
    found = []
    for function, inputs in [
        (matmul, [x.to(device) for x in given]),
        (torch.matmul, [x.double() for x in given]),
    ]:
        product = function(*(x.requires_grad_() for x in inputs))
        gradients = torch.autograd.grad(product, inputs, product.detach())
        found.append([x.cpu().double() for x in (product, *gradients)])
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)


def test_vmap_keeps_vectors_apart_from_batches():
    a, b = torch.randn(3, 3, 3), torch.randn(3, 3)
    assert_same(torch.vmap(matmul)(a, b), torch.stack(list(map(matmul, a, b))))
    assert_same(torch.vmap(matmul, (0, None))(b, a), torch.stack([matmul(x, a) for x in b]))


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [
        (torch.ones(()), torch.ones(3), r"as many columns .* got shapes \(\) and \(3,\)"),
        (torch.ones(2, 3), torch.ones(2), r"as many columns .* got shapes \(2, 3\) and \(2,\)"),
        (torch.ones(2, 3, 3), torch.ones(4, 3, 3), "batches that broadcast"),
        (torch.ones(3), torch.ones(3).double(), "of one type"),
        (torch.ones(3).long(), torch.ones(3).long(), r"float32, .* got torch\.int64"),
        (torch.eye(3).to_sparse(), torch.eye(3), "strided tensors"),
    ],
)
def test_bad_input(a, b, message):
    with pytest.raises(RuntimeError, match=f"^matmul: takes .*{message}"):
        matmul(a, b)
