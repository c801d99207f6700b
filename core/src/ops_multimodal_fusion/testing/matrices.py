"""The tests that every function of batches of square matrices must pass.

Subclass `MatrixSuite`, and give it a fixture `case` that yields each `MatrixCase`. What is left for
the operator's own tests is its particular hard and singular cases. A function of matrices of any
shape takes `StructuredSuite` alone.
"""

from collections.abc import Callable
from typing import Any

import pytest
import torch
from torch import Tensor
from torch.autograd import gradcheck, gradgradcheck

from .._matrix.matrices import HALVES
from .._override.switch import override
from ._engine import disown_the_cpu
from ._matrix_case import (
    WIDE,
    MatrixCase,
    assert_all_same,
    assert_near,
    check_route,
    hard_spectra,
    in_double,
    layouts_of,
    leaves,
    never_waiting,
    two_derivatives,
    weights_like,
    with_singular_values,
)
from ._structured import KINDS, SINGULAR_KINDS, structured
from ._structured_suite import StructuredCase, StructuredSuite, tensors_of
from .checks import LAYOUTS, kernels_run
from .forward_mode import forward_derivatives
from .routes import assert_left_to_torch, routed

__all__ = [
    "KINDS",
    "SINGULAR_KINDS",
    "MatrixCase",
    "MatrixSuite",
    "StructuredCase",
    "StructuredSuite",
    "check_route",
    "hard_spectra",
    "never_waiting",
    "structured",
    "with_singular_values",
]


class MatrixSuite(StructuredSuite):
    @pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64], ids=str)
    def test_results_and_layouts_are_torchs(
        self, case: MatrixCase, dtype: torch.dtype, device: str
    ) -> None:
        for batch, n in [
            ((), 3),
            ((2, 1, 5), 1),
            ((2,), case.max_order),
            ((2,), case.max_order + 1),
        ]:
            host = case.inputs(batch, n, dtype)
            results, theirs = case.ours(*(x.to(device) for x in host)), case.torch(*host)
            assert type(results) is type(theirs)
            assert {x.device.type for x in tensors_of(results)} == {device}
            promised = case.ours(*(x.to("meta") for x in host))
            assert layouts_of(tensors_of(results)) == layouts_of(tensors_of(theirs))
            assert layouts_of(tensors_of(results)) == layouts_of(tensors_of(promised))
            exact = case.invariant(*tensors_of(case.torch(*in_double(host))))
            assert_near(case.invariant(*(x.cpu() for x in tensors_of(results))), exact, dtype, 500)

    def test_our_kernel_runs_up_to_its_limit(self, case: MatrixCase, device: str) -> None:
        def runs(n: int, dtype: torch.dtype) -> bool:
            inputs = case.inputs(2, n, dtype, device)
            return bool(kernels_run(lambda: case.ours(*inputs)))

        assert all(runs(case.max_order, dtype) for dtype in (torch.float32, *HALVES))
        assert runs(case.max_order, torch.float64)  # from an NPU, on the CPU
        assert not runs(case.max_order + 1, torch.float32)
        assert not runs(2, torch.complex64)

    def test_other_devices_get_torchs(
        self, case: MatrixCase, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        disown_the_cpu(monkeypatch.setattr)
        for dtype in torch.float32, torch.bfloat16:
            inputs = case.inputs(4, 3, dtype)
            assert not kernels_run(lambda inputs=inputs: case.ours(*inputs))  # type: ignore[misc]
            assert_near(
                case.smooth(case.ours)(*inputs), case.smooth(case.torch)(*in_double(inputs)), dtype
            )

    @pytest.mark.parametrize("dtype", sorted(HALVES, key=str), ids=str)
    def test_half_types_round_float32s_result(
        self, case: MatrixCase, dtype: torch.dtype, device: str
    ) -> None:
        for n in case.orders:
            inputs = case.inputs(11, n, dtype, device)
            wide = tensors_of(case.ours(*(x.float() for x in inputs)))
            assert_all_same(case.ours(*inputs), [x.cpu().to(dtype) for x in wide])

    def test_a_layout_changes_no_bit(self, case: MatrixCase, device: str) -> None:
        def spread(x: Tensor) -> Tensor:
            return torch.stack([x, x], -1)[..., 0]

        changes: list[Callable[[Tensor], Tensor]] = [
            spread,
            lambda x: x.mT.contiguous().mT,
            lambda x: torch.cat([x, x], -1)[..., : x.shape[-1]],
            lambda x: x.movedim(0, -1).contiguous().movedim(-1, 0),
            lambda x: x.transpose(0, 1),
            *(LAYOUTS[name] for name in ("expanded", "offset", "lazily negated")),
        ]
        for n in (*case.orders, case.max_order + 1):
            inputs = case.inputs((3, 7), n, torch.float32, device)
            for change in changes:
                changed = [change(x) for x in inputs]
                clean = [x.cpu().resolve_neg().contiguous().to(device) for x in changed]
                assert_all_same(case.ours(*changed), case.ours(*clean))

    @pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
    def test_neighbours_and_position_change_no_bit(
        self, case: MatrixCase, dtype: torch.dtype, device: str
    ) -> None:
        if device == "npu" and dtype is torch.float64:
            dtype = torch.float16
        limits = torch.finfo(dtype)
        spoilers = [torch.nan, torch.inf, 0, limits.max / 64, limits.tiny, -1]
        for n in case.orders:
            inputs = case.inputs(18, n, dtype)
            clean = tensors_of(case.ours(*(x.to(device) for x in inputs)))
            mixed = [x.clone() for x in inputs]
            for place, factor in enumerate(spoilers):
                mixed[0][3 * place + 1] *= factor
            whole = tensors_of(case.ours(*(x.to(device) for x in mixed)))
            assert_all_same([x.cpu()[::3] for x in whole], [x.cpu()[::3] for x in clean])
            for place in range(1, 18, 3):
                alone = case.ours(*(x[place].to(device) for x in mixed))
                assert_all_same(alone, [x.cpu()[place] for x in whole])

    def test_a_matrix_that_is_not_finite_has_no_finite_result(
        self, case: MatrixCase, device: str
    ) -> None:
        for n in (*case.orders, case.max_order + 1):
            a, *others = case.inputs(7, n, torch.float32)
            for index, value in enumerate([torch.nan, torch.inf, -torch.inf]):
                a[index, n - 1, 0] = a[index, 0, n - 1] = a[3 + index, n // 2, n // 2] = value
            results = tensors_of(case.ours(a.to(device), *(x.to(device) for x in others)))
            finite = torch.cat([x.cpu().reshape(7, -1) for x in results], 1).isfinite()
            assert finite.all(1).tolist() == [False] * 6 + [True]

    def test_threads_change_no_bit(
        self, case: MatrixCase, set_threads: Callable[[int], None]
    ) -> None:
        for n in case.orders:
            inputs, found = case.inputs(20_000 // (n * n + 4), n, torch.float32), []
            for threads in (1, 3):
                set_threads(threads)
                found.append(case.ours(*inputs))
            assert_all_same(*found)

    @pytest.mark.npu
    def test_batches_around_block_and_core_boundaries(self, case: MatrixCase) -> None:
        inputs = case.inputs(521, 2, torch.float32)
        whole = [x.cpu() for x in tensors_of(case.ours(*(x.to("npu") for x in inputs)))]
        assert_near(
            case.invariant(*whole), case.smooth(case.torch)(*in_double(inputs)), torch.float32
        )
        for count in (1, 7, 8, 9, 383, 384, 385, 512, 513):
            part = case.ours(*(x[-count:].to("npu") for x in inputs))
            assert_all_same(part, [x[-count:] for x in whole])

    @pytest.mark.npu
    @pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
    def test_several_groups_on_a_core(self, case: MatrixCase, dtype: torch.dtype) -> None:
        npu = torch.get_device_module("npu")
        stream = npu.Stream()
        for count, n in [(5003, 2), (170 * 256 // case.max_order**2, case.max_order)]:
            inputs = case.inputs(count, n, dtype)
            npu.set_stream_limit(stream, vector_num=1)
            with npu.stream(stream):
                found = [x.cpu() for x in tensors_of(case.ours(*(x.to("npu") for x in inputs)))]
            npu.reset_stream_limit(stream)
            last = case.ours(*(x[-9:].to("npu") for x in inputs))
            assert_all_same(last, [x[-9:] for x in found])
            exact = case.smooth(case.torch)(*in_double(inputs))
            assert_near(case.invariant(*(x.float() for x in found)), exact, dtype, 500)

    def test_empty(self, case: MatrixCase, device: str) -> None:
        for batch, n in [((0,), 3), ((2, 0), 1), ((2,), 0), ((), 0)]:
            host = case.inputs(batch, n, torch.float32)
            inputs = leaves(tuple(x.to(device) for x in host))
            results = tensors_of(case.ours(*inputs))
            assert_all_same(results, case.torch(*host))
            gradients = torch.autograd.grad(results[-1].sum(), inputs)
            assert [x.shape for x in gradients] == [x.shape for x in host]

    @pytest.mark.parametrize(
        ("spoil", "message"),
        [
            (lambda a: a[0], r"2 dimensions, got shape \(3,\)"),
            (lambda a: a[:2], r"square .* got shape \(2, 3\)"),
            (lambda a: a.long(), r"float32, .* got torch\.int64"),
            (lambda a: a.to_sparse(), r"strided tensors, got torch\.sparse_coo"),
        ],
    )
    def test_bad_input(self, case: MatrixCase, spoil: Any, message: str) -> None:
        if case.takes_any_shape and "square" in message:
            pytest.skip("it takes such matrices")
        a, *others = case.inputs((), 3, torch.float32)
        with pytest.raises(RuntimeError, match=f"^{case.name}: takes .*{message}"):
            case.ours(spoil(a), *others)

    @pytest.mark.parametrize("kind", ["real", "complex", "large"])
    def test_against_finite_differences(self, case: MatrixCase, kind: str) -> None:
        n = case.max_order + 1 if kind == "large" else 3
        f, inputs = case.smooth(case.ours), leaves(case.inputs(2, n, WIDE[kind == "complex"]))
        fast = kind != "real"
        options: dict[str, Any] = {"fast_mode": fast, "check_batched_grad": True}
        # torch cannot batch complex tangents through its own views.
        assert gradcheck(
            f,
            inputs,
            check_forward_ad=True,
            check_batched_forward_grad=kind != "complex",
            **options,
        )
        assert gradgradcheck(f, inputs, check_fwd_over_rev=True, **options)

    @pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
    def test_derivatives_are_torchs(
        self, case: MatrixCase, dtype: torch.dtype, device: str
    ) -> None:
        inputs = leaves(case.inputs(5, 4, dtype, device))
        ours, theirs, wide = (
            case.smooth(case.ours),
            case.smooth(case.torch),
            leaves(in_double(inputs)),
        )
        found = two_derivatives(ours, inputs, weights_like(ours(*inputs)))
        exact = two_derivatives(theirs, wide, weights_like(theirs(*wide)))
        assert {x.dtype for x in found} == {dtype}
        assert_near(found, exact, dtype)

    @pytest.mark.npu
    @pytest.mark.simulator
    @pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
    def test_nothing_waits_for_the_device(self, case: MatrixCase, dtype: torch.dtype) -> None:
        f, inputs = case.smooth(case.ours), leaves(case.inputs(5, 4, dtype, "npu"))
        weights = weights_like(f(*inputs))
        with never_waiting():
            two_derivatives(f, inputs, weights)

    @pytest.mark.parametrize("way", ["eager", pytest.param("compiled", marks=pytest.mark.slow)])
    def test_forward_mode(self, case: MatrixCase, way: str, device: str) -> None:
        if way == "compiled" and device == "npu":
            way = "exported"

        def joined(function: Callable[..., Any]) -> Callable[[Tensor], Tensor]:
            return lambda a: case.smooth(function)(a, *[a * a] * others)[-1]

        (a, *rest), direction = case.inputs(2, 3, torch.float32), torch.randn(2, 3, 3)
        others, orders = len(rest), 2 if way == "eager" else 1
        exact = forward_derivatives(joined(case.torch), a.double(), direction.double(), "eager")
        found = forward_derivatives(
            joined(case.ours), a.to(device), direction.to(device), way, orders
        )
        for transform, value in found.items():
            assert_near(value, exact["hessian" if transform == "hessian" else "jvp"], a.dtype, 500)

    def test_vmap_is_one_call(self, case: MatrixCase) -> None:
        inputs = case.inputs((3, 3), 3, torch.float32)
        mapped = torch.vmap(case.ours, in_dims=1, out_dims=1)
        once = kernels_run(lambda: case.ours(*(x[0, 0] for x in inputs)))
        assert once
        assert kernels_run(lambda: mapped(*inputs)) == once
        assert_all_same(mapped(*inputs), case.ours(*inputs))

    @pytest.mark.slow
    def test_compile_with_dynamic_shapes(self, case: MatrixCase) -> None:
        f = case.smooth(case.ours)
        torch.compiler.reset()
        compiled = torch.compile(f, backend="aot_eager", fullgraph=True, dynamic=True)
        for batch, n in [(2, 3), (5, 4)]:
            inputs = leaves(case.inputs(batch, n, torch.float64))
            found, exact = compiled(*inputs), f(*inputs)
            gradients = [torch.autograd.grad(y, inputs, weights_like(y)) for y in (found, exact)]
            torch.testing.assert_close([found, gradients[0]], [exact, gradients[1]])

    def test_autocast_runs_in_float32(self, case: MatrixCase) -> None:
        inputs = case.inputs(2, 3, torch.bfloat16)
        with torch.autocast("cpu"):
            found = case.ours(*inputs)
        assert_all_same(found, case.ours(*(x.float() for x in inputs)))

    def test_torchs_function_is_routed(self, case: MatrixCase, device: str) -> None:
        if case.is_routed is None:
            pytest.skip("torch has no such function")
        if not case.is_routed:
            inputs = case.inputs(5, 3, torch.float32, device)
            return assert_left_to_torch(lambda: case.torch(*inputs))
        for n in case.orders:
            inputs = case.inputs(5, n, torch.float32, device)
            assert_all_same(routed(lambda inputs=inputs: case.torch(*inputs)), case.ours(*inputs))  # type: ignore[misc]

    def test_other_input_is_left_to_torch(self, case: MatrixCase) -> None:
        a, *rest = case.inputs(2, 3, torch.float32)
        for inputs in [
            case.inputs(2, case.max_order + 1, torch.float32),
            *(case.inputs(2, 3, dtype) for dtype in (torch.complex64, torch.half, torch.int64)),
            case.inputs(0, 3, torch.float32),
            *[(a[:, :2], *rest)] * (not case.takes_any_shape),
            (a[0, 0], *rest),
        ]:
            assert_left_to_torch(lambda inputs=inputs: case.torch(*inputs))  # type: ignore[misc]

    def test_torchs_derivatives_work_on_routed_results(self, case: MatrixCase, device: str) -> None:
        f = case.smooth(case.torch)
        host = case.inputs(3, 4, torch.float32)
        wide = leaves(in_double(host))
        exact = torch.autograd.grad(f(*wide)[-1], wide, weights_like(f(*wide))[-1])
        for arrange in (lambda x: x), (lambda x: x.mT.contiguous().mT):
            inputs = leaves(tuple(arrange(x.to(device)) for x in host))
            with override(device):
                y = f(*inputs)
                assert_near(
                    torch.autograd.grad(y[-1], inputs, weights_like(y)[-1]), exact, torch.float32
                )
