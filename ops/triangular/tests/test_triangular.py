import ctypes
import itertools
import mmap
from functools import partial

import mpmath
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

from ops_multimodal_fusion.testing.checks import LAYOUTS, assert_same, kernels_run, private_kernel
from ops_multimodal_fusion.testing.matrices import MatrixCase, MatrixSuite, check_route
from ops_multimodal_fusion.testing.right_sides import (
    RightSidesSuite,
    exact_substitution,
    with_right_sides,
)
from ops_multimodal_fusion.testing.routes import routed
from ops_multimodal_fusion_triangular import contract, solve_triangular

FLAGS = list(itertools.product([False, True], repeat=3))
torchs = torch.linalg.solve_triangular


def system(batch, n, dtype=torch.float32, k=2):
    a = torch.randn(*batch, n, n, dtype=dtype) / (4 * max(n, 1) ** 0.5)
    return a + 1.5 * torch.eye(n), torch.randn(*batch, n, k, dtype=dtype)


def case_of(upper):
    return MatrixCase(
        name="solve_triangular",
        ours=partial(solve_triangular, upper=upper),
        torch=partial(torchs, upper=upper),
        draw=system,
        max_order=32,
        arguments=lambda a: with_right_sides(a.triu() if upper else a.tril()),
        exact=partial(exact_substitution, upper=upper),
        error=lambda a, b, x: contract.error(a, b, x, upper) / contract.bound(a),
        must_succeed=lambda a: (a.diagonal(0, -2, -1) != 0).all(-1),
    )


class TestAsAnyMatrixFunction(MatrixSuite, RightSidesSuite):
    @pytest.fixture
    def case(self):
        return case_of(upper=False)

    @pytest.mark.parametrize("kind", ["dense", "sparse", "kernel"])
    def test_structured_upper_triangles(self, kind, device):
        self.test_structured_matrices_at_every_scale(case_of(upper=True), kind, device)


@pytest.mark.parametrize(("upper", "left", "unitriangular"), FLAGS)
def test_every_form_reads_only_its_triangle(upper, left, unitriangular, device):
    options = {"upper": upper, "left": left, "unitriangular": unitriangular}
    for batch, n, k in [((), 1, 1), ((37,), 3, 3), ((2,), 5, 301), ((18,), 19, 1), ((2,), 32, 5)]:
        a, b = system(batch, n, k=k)
        b = b if left else b.mT
        unread = torch.full((n, n), torch.nan).triu(1 - unitriangular)
        spoilt = a + (unread.T if upper else unread)
        x = solve_triangular(spoilt.to(device), b.to(device), **options).cpu()
        torch.testing.assert_close(x, torchs(a.double(), b.double(), **options).float())
        check_route(partial(torchs, **options), spoilt.mT.contiguous().mT, b, device=device)


@pytest.mark.parametrize(("upper", "left", "unitriangular"), FLAGS)
def test_the_derivatives_of_every_form(upper, left, unitriangular):
    f = partial(solve_triangular, upper=upper, left=left, unitriangular=unitriangular)
    for dtype in torch.float64, torch.complex128:
        a, b = system((2,), 3, dtype)
        inputs = a.requires_grad_(), (b[0] if left else b[0].mT).requires_grad_()
        assert gradcheck(f, inputs, check_forward_ad=True, check_batched_grad=True, fast_mode=True)
        assert gradgradcheck(
            f, inputs, check_fwd_over_rev=True, check_batched_grad=True, fast_mode=True
        )


@pytest.mark.parametrize(("upper", "left", "unitriangular"), FLAGS)
def test_the_triangles_gradient_is_one_kernel(upper, left, unitriangular):
    options = {"upper": upper, "left": left, "unitriangular": unitriangular}
    for n, k in (1, 1), (3, 1), (11, 9), (32, 32), (2, 33):
        a, b = system((35,), n, k=k)
        b = b if left else b.mT
        weights, wide = torch.randn(b.shape), a.double().requires_grad_()
        x = solve_triangular(a.requires_grad_(), b, **options)
        assert ("_solve_triangular_backward" in kernels_run(partial(x.backward, weights))) == (
            k <= 32
        )
        torchs(wide, b.double(), **options).backward(weights.double())
        torch.testing.assert_close(a.grad, wide.grad.float())


@pytest.mark.parametrize(("upper", "transpose", "unitriangular"), FLAGS)
@pytest.mark.filterwarnings("ignore:torch.triangular_solve is deprecated")
def test_the_older_function_is_routed(upper, transpose, unitriangular, device):
    f = partial(torch.triangular_solve, upper=upper, transpose=transpose)
    for batch, n, k in [((), 2, 1), ((19,), 3, 3), ((2,), 4, 603), ((40,), 2, 35)]:
        a, b = system(batch, n, k=k)
        check_route(
            partial(f, unitriangular=unitriangular), b.expand(2, *b.shape), a, device=device
        )


@pytest.mark.parametrize("n", [2, 5, 32])
def test_rows_and_columns_in_any_units(n, device):
    a, b = system((6,), n)
    exact = torchs(a.double(), b.double(), upper=False)
    rows, columns = 2.0 ** torch.randint(-60, 60, (2, 6, n, 1))
    rows[:2], columns[:2] = torch.tensor([2.0**-100, 2.0**100]).view(2, 1, 1), 1
    x = solve_triangular((rows * a * columns.mT).to(device), (rows * b).to(device), upper=False)
    torch.testing.assert_close(x.cpu() * columns, exact.float())


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ([[2.0**-140, 0], [2.0**-141, 2.0**-139]], [3 * 2.0**-142, 2.0**-140]),  # subnormal
        ([[2.0**-30, 0], [2.0**100, 2.0**40]], [3, 1]),  # a product overflows
        ([[2.0**120, 0], [2.0**120, 2.0**-20]], [3 * 2.0**-60, 0]),  # the first entry underflows
        ([[2.0**-10, 0], [2.0**-10, 2.0**-20]], [3 * 2.0**-149, 2.0**-149]),
    ],
)
def test_nothing_leaves_the_range_on_the_way(a, b, device):
    exact = exact_substitution(mpmath.matrix(a), mpmath.matrix(b), upper=False)
    given = torch.tensor(a).to(device), torch.tensor(b).float()[:, None].to(device)
    x = solve_triangular(*given, upper=False).cpu()[:, 0]
    assert_same(x, torch.tensor([float(entry) for entry in exact]))


@pytest.mark.parametrize("pivot", [0, torch.inf, torch.nan])
def test_a_routed_bad_pivot_gives_what_torch_gives(pivot, device):
    a, b = system((2,), 3)
    a[0, 1, 1] = pivot
    found = routed(lambda: torchs(a.to(device), b.to(device), upper=False)).cpu()
    torch.testing.assert_close(found, torchs(a, b, upper=False), equal_nan=True)


def test_the_route_keeps_a_lazy_negation(device):
    a, b = system((2,), 3)
    negated, expected = LAYOUTS["lazily negated"], torchs(a, b, upper=True)
    a, b = a.to(device), b.to(device)
    for pair in (negated(a), b), (a, negated(b)), (negated(a), negated(b)):
        assert any(x.is_neg() for x in pair)
        torch.testing.assert_close(routed(partial(torchs, *pair, upper=True)).cpu(), expected)
    out = negated(torch.zeros_like(expected))
    routed(lambda: torchs(a.cpu(), b.cpu(), upper=True, out=out))
    torch.testing.assert_close(out.resolve_neg(), expected)


def test_the_matrix_may_be_the_output():
    a, b = system((2,), 3, k=3)
    out = a.mT.contiguous().mT
    routed(lambda: torchs(out, b, upper=True, out=out))
    torch.testing.assert_close(out, torchs(a, b, upper=True))


def test_the_right_side_may_be_the_output(device):
    a, b = system((2,), 3, k=600)
    out = b.mT.contiguous().to(device).mT
    routed(lambda: torchs(a.to(device), out, upper=True, out=out))
    torch.testing.assert_close(out.cpu(), torchs(a, b, upper=True))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_an_output_may_end_where_memory_does(dtype):
    """Stores take whole registers, and mask what lies past the end."""
    page, count = mmap.PAGESIZE, 16
    memory = torch.frombuffer(mmap.mmap(-1, 2 * page), dtype=dtype).view(2, -1)
    no_access = ctypes.c_void_p(memory[1].data_ptr()), ctypes.c_size_t(page), 0
    assert ctypes.CDLL(None).mprotect(*no_access) == 0
    for n in range(1, 21):
        a, b = (x.to(dtype) for x in system((count,), n, k=1))
        out = memory[0, -count * n :].view(count, n, 1)
        routed(partial(torchs, a, b, upper=True, out=out))
        torch.testing.assert_close(out, torchs(a, b, upper=True))


@pytest.mark.parametrize(("of_b", "left"), [((4, 2), True), ((3, 2), False), ((3,), True)])
def test_a_right_side_that_does_not_fit(of_b, left):
    with pytest.raises(RuntimeError, match=r"^solve_triangular: takes .* got shapes \(3, 3\) and"):
        solve_triangular(torch.eye(3), torch.ones(of_b), upper=True, left=left)


@pytest.mark.slow
def test_opcheck():
    a, b = (x.requires_grad_() for x in system((2,), 3, torch.float64, k=3))
    torch.library.opcheck(torch.ops.ops_multimodal_fusion.solve_triangular, (a, b, True, False))


def test_the_kernel_refuses_what_it_does_not_cover(device):
    a = torch.eye(2).to(device)
    solve_triangular(a, a, True)  # loads it
    for pair in (a, a.new_ones(3, 1)), (a, a.int()), (a.new_ones(33, 33), a.new_ones(33, 1)):
        assert private_kernel("solve_triangular")(*pair, True, True, False) == []
