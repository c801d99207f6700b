"""The tests of a solver with any number of right sides.

Subclass `RightSidesSuite`, and give it a fixture `case` that yields each `MatrixCase` of a matrix
and its right sides.
"""

from collections.abc import Callable
from typing import Any

import pytest
import torch
from torch import Tensor

from ._matrix_case import MatrixCase, assert_near, in_double, layouts_of, leaves, never_waiting
from .checks import assert_same, kernels_run
from .routes import routed

__all__ = ["RightSidesSuite", "exact_substitution", "with_right_sides"]


def with_right_sides(a: Tensor) -> tuple[Tensor, Tensor]:
    """One whose solution is plain, and one in the units of the rows."""
    n = a.shape[-1]
    x, b = torch.randn(2, len(a), n, 1, dtype=a.dtype) / (8 * n)
    return a, torch.cat([a @ x, a.abs().amax(-1, keepdim=True) * b], -1)


def exact_substitution(a: Any, b: Any, upper: bool) -> Any:
    """The solution by one triangle of `a`, in mpmath's matrices."""
    x, rows = b.copy(), range(a.rows)[:: -1 if upper else 1]
    for step, i in enumerate(rows):
        for j in range(b.cols):
            x[i, j] = (b[i, j] - sum(a[i, k] * x[k, j] for k in rows[:step])) / a[i, i]
    return x


def _system(case: MatrixCase, count: int, n: int, k: int, device: str) -> tuple[Tensor, Tensor]:
    return case.inputs(count, n, torch.float32, device)[0], torch.randn(count, n, k).to(device)


class RightSidesSuite:
    # Few matrices, and many; strips that divide the columns, and that leave some over.
    @pytest.mark.parametrize(
        ("count", "n", "k"),
        [(1, 1, 120), (2, 3, 1301), (70, 2, 67), (1, 7, 23), (3, 6, 40), (20, 5, 32), (2, 0, 37)],
    )
    def test_a_column_has_the_bits_that_it_has_alone(
        self, case: MatrixCase, count: int, n: int, k: int, device: str
    ) -> None:
        a, b = _system(case, count, n or case.max_order, k, device)
        assert len(kernels_run(lambda: case.ours(a, b))) == 1
        x, exact = case.ours(a, b), case.torch(*in_double((a, b)))
        assert_near(x, exact, torch.float32)
        assert layouts_of((x.cpu().double(),)) == layouts_of((exact,))
        alone = case.ours(a.unsqueeze(1), b.mT.unsqueeze(-1))
        assert_same(x, alone.squeeze(-1).mT)
        for other in b.mT.contiguous().mT, torch.stack([b, b], -1)[..., 0]:
            assert_same(case.ours(a, other), x)
        assert_same(routed(lambda: case.torch(a.mT.contiguous().mT, b)), x)
        a, b = a.half(), b.half()
        assert_same(case.ours(a, b), case.ours(a.float(), b.float()).cpu().half())

    def test_a_column_spoils_no_other(self, case: MatrixCase, device: str) -> None:
        a, b = _system(case, 2, 4, 700, device)
        factors = torch.ones(700)
        factors[::7] = torch.tensor([torch.nan, torch.inf, 0, 2.0**-100, 2.0**125]).repeat(20)
        x, plain = case.ours(a, b * factors.to(device)).cpu(), case.ours(a, b).cpu()
        assert_same(x[..., factors == 1], plain[..., factors == 1])
        assert not x[..., ~factors.isfinite()].isfinite().all(-2).any()
        assert not x[..., factors == 0].any()
        assert_near(x[..., 21::35] * 2.0**100, plain[..., 21::35], torch.float32)

    def test_threads_share_the_columns(
        self, case: MatrixCase, set_threads: Callable[[int], None]
    ) -> None:
        for count, k in (1, 9001), (5, 2000), (200, 45):
            inputs, found = _system(case, count, 6, k, "cpu"), []
            for threads in (1, 3):
                set_threads(threads)
                found.append(case.ours(*inputs))
            assert_same(*found)

    @pytest.mark.parametrize(
        ("of_a", "of_b", "k"), [((), (4,), 2), ((4,), (), 1), ((2, 1), (3,), 600), ((2,), (), 0)]
    )
    def test_batches_broadcast(
        self, case: MatrixCase, of_a: tuple[int, ...], of_b: tuple[int, ...], k: int, device: str
    ) -> None:
        host = case.inputs(of_a, 3, torch.float32)[0], torch.randn(*of_b, 3, k)
        inputs, wide = leaves(tuple(x.to(device) for x in host)), leaves(in_double(host))
        x, exact = case.ours(*inputs), case.smooth(case.torch)(*wide)[0]
        found = x, *torch.autograd.grad(x.square().sum(), inputs)
        expected = exact, *torch.autograd.grad(exact.square().sum(), wide)
        torch.testing.assert_close(
            [t.cpu().double() for t in found], expected, rtol=1e-3, atol=1e-3
        )

    @pytest.mark.npu
    @pytest.mark.simulator
    def test_many_columns_never_wait(self, case: MatrixCase) -> None:
        inputs = _system(case, 2, 3, 1001, "npu")
        with never_waiting():
            case.ours(*inputs)

    @pytest.mark.npu
    def test_one_core_takes_the_strips_of_several_matrices(self, case: MatrixCase) -> None:
        npu = torch.get_device_module("npu")
        stream, inputs = npu.Stream(), _system(case, 3, 4, 2503, "cpu")
        npu.set_stream_limit(stream, vector_num=1)
        with npu.stream(stream):
            found = case.ours(*(x.to("npu") for x in inputs)).cpu()
        npu.reset_stream_limit(stream)
        assert_near(found, case.torch(*in_double(inputs)), torch.float32)
