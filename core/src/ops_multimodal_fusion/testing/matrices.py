"""The tests that every function of batches of square matrices must pass.

Subclass `MatrixSuite`, and give it a fixture `case` that yields each `MatrixCase`. What is left for
the operator's own tests is accuracy on hard matrices, and its singular cases.
"""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pytest
import torch
from torch import Tensor
from torch import dtype as Type
from torch.autograd import gradcheck, gradgradcheck

from .._matrices import HALVES
from .._native import Native
from .._override import override
from .checks import LAYOUTS, assert_same, kernels_run
from .forward_mode import forward_derivatives
from .routes import assert_left_to_torch, routed

Tensors = tuple[Tensor, ...]
_WIDE = {False: torch.float64, True: torch.complex128}


def with_singular_values(values: Tensor, symmetric: bool = False) -> Tensor:
    """Random matrices with these singular values, or if symmetric these eigenvalues."""
    shape = (2, *values.shape, values.shape[-1])
    left, right = torch.linalg.qr(torch.randn(shape, dtype=values.dtype)).Q
    a = left * values.unsqueeze(-2) @ (left if symmetric else right).mT
    return a.tril() + a.tril(-1).mT if symmetric else a


@contextmanager
def never_waiting() -> Iterator[None]:
    """On the simulator: the host does not wait for the device, as any trip to the host must."""
    host_waits = importlib.import_module("omf_sim").host_waits
    before = host_waits()
    yield
    assert host_waits() == before


def _tensors(result: Any) -> Tensors:
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def _layouts(results: Tensors) -> list[Any]:
    """A stride counts only where it is taken."""
    return [
        (
            x.dtype,
            x.shape,
            [s for n, s in zip(x.shape, x.stride(), strict=True) if n > 1 and x.numel()],
        )
        for x in results
    ]


def _assert_all_same(actual: Any, expected: Any) -> None:
    for pair in zip(_tensors(actual), _tensors(expected), strict=True):
        assert_same(*pair)


def _assert_near(actual: Any, expected: Any, dtype: torch.dtype, ulps: float = 200) -> None:
    """Relative to each tensor's largest entry."""
    for x, exact in zip(_tensors(actual), _tensors(expected), strict=True):
        eps = torch.finfo(dtype).eps * (4 if dtype in HALVES else ulps)
        size = exact.abs().max().item()
        torch.testing.assert_close(x.cpu().to(exact.dtype), exact, rtol=0, atol=eps * size)


@dataclass(frozen=True, kw_only=True)
class MatrixCase:
    name: str
    """The operator's, which errors begin with."""
    ours: Callable[..., Any]
    torch: Callable[..., Any]
    draw: Callable[[tuple[int, ...], int, Type], Tensors]
    """Well-conditioned arguments for a batch shape, an order, and float64 or complex128."""
    most: int
    """The largest order that the kernels take."""
    orders: tuple[int, ...] = (1, 3, 9)
    """One for each of the kernel's paths."""
    hermitian: bool = False
    """Whether derivatives are defined for Hermitian changes only."""
    invariant: Callable[..., Any] = lambda *results: results
    """From the results, what does not depend on a choice of signs or phases."""

    def inputs(self, batch: Any, n: int, dtype: Type, device: str = "cpu") -> Tensors:
        batch = (batch,) if isinstance(batch, int) else batch
        return tuple(x.to(dtype).to(device) for x in self.draw(batch, n, _WIDE[dtype.is_complex]))

    def smooth(self, function: Callable[..., Any]) -> Callable[..., Tensors]:
        """`function`, so that any change of its input has one right effect."""

        def call(a: Tensor, *others: Tensor) -> Tensors:
            results = function(a * 0.5 + a.mH * 0.5 if self.hermitian else a, *others)
            return _tensors(self.invariant(*_tensors(results)))

        return call


def _widened(inputs: Tensors) -> Tensors:
    return tuple(x.detach().cpu().to(_WIDE[x.is_complex()]) for x in inputs)


def _leaves(inputs: Tensors) -> Tensors:
    return tuple(x.detach().requires_grad_() for x in inputs)


def _weights(like: Tensors) -> Tensors:
    """Small whole numbers, which every type holds."""
    ramps = (torch.arange(x.numel()).mul(7).remainder(5).sub(2).view(x.shape) for x in like)
    return tuple(ramp.to(x.dtype).to(x.device) for ramp, x in zip(ramps, like, strict=True))


def _two_derivatives(f: Callable[..., Tensors], inputs: Tensors, weights: Tensors) -> Tensors:
    """The gradient of a weighted sum, and that of half its square."""
    first = torch.autograd.grad(f(*inputs), inputs, weights, create_graph=True)
    return *first, *torch.autograd.grad(first, inputs, [x.detach() for x in first])


def check_route(function: Callable[..., Any], *inputs: Tensor, device: str = "cpu") -> None:
    """torch's `function` runs our kernel, with `out=` too, and gives what it gives on the CPU."""
    expected, given = _tensors(function(*inputs)), [x.to(device) for x in inputs]
    results = _tensors(routed(lambda: function(*given)))
    assert _layouts(results) == _layouts(expected)
    for result, exact in zip(results, expected, strict=True):
        if exact.is_floating_point():
            _assert_near(result, exact, exact.dtype)
        else:
            assert_same(result, exact)
    fitting = [x.new_empty_strided(x.shape, x.stride()) for x in results]
    for outs in fitting, [x.new_empty(0) for x in results], [x.new_empty(x.shape) for x in results]:
        out = tuple(outs) if len(outs) > 1 else outs[0]
        routed(lambda out=out: function(*given, out=out))  # type: ignore[misc]
        _assert_all_same(outs, results)


class MatrixSuite:
    @pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.complex64], ids=str)
    def test_results_and_layouts_are_torchs(
        self, case: MatrixCase, dtype: torch.dtype, device: str
    ) -> None:
        for batch, n in [((), 3), ((2, 1, 5), 1), ((2,), case.most), ((2,), case.most + 1)]:
            host = case.inputs(batch, n, dtype)
            results, theirs = case.ours(*(x.to(device) for x in host)), case.torch(*host)
            assert type(results) is type(theirs)
            assert {x.device.type for x in _tensors(results)} == {device}
            promised = case.ours(*(x.to("meta") for x in host))
            assert _layouts(_tensors(results)) == _layouts(_tensors(theirs))
            assert _layouts(_tensors(results)) == _layouts(_tensors(promised))
            exact = case.invariant(*_tensors(case.torch(*_widened(host))))
            _assert_near(case.invariant(*(x.cpu() for x in _tensors(results))), exact, dtype, 500)

    def test_our_kernel_runs_up_to_its_limit(self, case: MatrixCase, device: str) -> None:
        def runs(n: int, dtype: torch.dtype) -> bool:
            inputs = case.inputs(2, n, dtype, device)
            return bool(kernels_run(lambda: case.ours(*inputs)))

        assert all(runs(case.most, dtype) for dtype in (torch.float32, *HALVES))
        assert runs(case.most, torch.float64)  # from an NPU, on the CPU
        assert not runs(case.most + 1, torch.float32)
        assert not runs(2, torch.complex64)

    def test_other_devices_get_torchs(
        self, case: MatrixCase, monkeypatch: pytest.MonkeyPatch
    ) -> None:
        monkeypatch.setattr(Native, "serves", lambda *_: False)
        for dtype in torch.float32, torch.bfloat16:
            inputs = case.inputs(4, 3, dtype)
            assert not kernels_run(lambda inputs=inputs: case.ours(*inputs))  # type: ignore[misc]
            _assert_near(
                case.smooth(case.ours)(*inputs), case.smooth(case.torch)(*_widened(inputs)), dtype
            )

    @pytest.mark.parametrize("dtype", sorted(HALVES, key=str), ids=str)
    def test_half_types_round_float32s_result(
        self, case: MatrixCase, dtype: torch.dtype, device: str
    ) -> None:
        for n in case.orders:
            inputs = case.inputs(11, n, dtype, device)
            wide = _tensors(case.ours(*(x.float() for x in inputs)))
            _assert_all_same(case.ours(*inputs), [x.cpu().to(dtype) for x in wide])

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
        for n in case.orders:
            inputs = case.inputs((3, 7), n, torch.float32, device)
            for change in changes:
                changed = [change(x) for x in inputs]
                clean = [x.cpu().resolve_neg().contiguous().to(device) for x in changed]
                _assert_all_same(case.ours(*changed), case.ours(*clean))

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
            clean = _tensors(case.ours(*(x.to(device) for x in inputs)))
            mixed = [x.clone() for x in inputs]
            for place, factor in enumerate(spoilers):
                mixed[0][3 * place + 1] *= factor
            whole = _tensors(case.ours(*(x.to(device) for x in mixed)))
            _assert_all_same([x.cpu()[::3] for x in whole], [x.cpu()[::3] for x in clean])
            for place in range(1, 18, 3):
                alone = case.ours(*(x[place].to(device) for x in mixed))
                _assert_all_same(alone, [x.cpu()[place] for x in whole])

    def test_a_matrix_that_is_not_finite_has_no_finite_result(
        self, case: MatrixCase, device: str
    ) -> None:
        for n in (*case.orders, case.most + 1):
            a, *others = case.inputs(7, n, torch.float32)
            for index, value in enumerate([torch.nan, torch.inf, -torch.inf]):
                a[index, n - 1, 0] = a[index, 0, n - 1] = a[3 + index, n // 2, n // 2] = value
            results = _tensors(case.ours(a.to(device), *(x.to(device) for x in others)))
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
            _assert_all_same(*found)

    @pytest.mark.npu
    def test_batches_around_block_and_core_boundaries(self, case: MatrixCase) -> None:
        inputs = case.inputs(521, 2, torch.float32)
        whole = [x.cpu() for x in _tensors(case.ours(*(x.to("npu") for x in inputs)))]
        _assert_near(
            case.invariant(*whole), case.smooth(case.torch)(*_widened(inputs)), torch.float32
        )
        for count in (1, 7, 8, 9, 383, 384, 385, 512, 513):
            part = case.ours(*(x[-count:].to("npu") for x in inputs))
            _assert_all_same(part, [x[-count:] for x in whole])

    @pytest.mark.npu
    @pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
    def test_several_groups_on_a_core(self, case: MatrixCase, dtype: torch.dtype) -> None:
        npu = torch.get_device_module("npu")
        stream = npu.Stream()
        for count, n in [(5003, 2), (170 * 256 // case.most**2, case.most)]:
            inputs = case.inputs(count, n, dtype)
            npu.set_stream_limit(stream, vector_num=1)
            with npu.stream(stream):
                found = [x.cpu() for x in _tensors(case.ours(*(x.to("npu") for x in inputs)))]
            npu.reset_stream_limit(stream)
            last = case.ours(*(x[-9:].to("npu") for x in inputs))
            _assert_all_same(last, [x[-9:] for x in found])
            exact = case.smooth(case.torch)(*_widened(inputs))
            _assert_near(case.invariant(*(x.float() for x in found)), exact, dtype, 500)

    def test_empty(self, case: MatrixCase, device: str) -> None:
        for batch, n in [((0,), 3), ((2, 0), 1), ((2,), 0), ((), 0)]:
            host = case.inputs(batch, n, torch.float32)
            inputs = _leaves(tuple(x.to(device) for x in host))
            results = _tensors(case.ours(*inputs))
            _assert_all_same(results, case.torch(*host))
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
        a, *others = case.inputs((), 3, torch.float32)
        with pytest.raises(RuntimeError, match=f"^{case.name}: takes .*{message}"):
            case.ours(spoil(a), *others)

    @pytest.mark.parametrize("kind", ["real", "complex", "large"])
    def test_against_finite_differences(self, case: MatrixCase, kind: str) -> None:
        n = case.most + 1 if kind == "large" else 3
        f, inputs = case.smooth(case.ours), _leaves(case.inputs(2, n, _WIDE[kind == "complex"]))
        fast = kind != "real"
        assert gradcheck(f, inputs, check_forward_ad=True, fast_mode=fast)
        assert gradgradcheck(f, inputs, check_fwd_over_rev=True, fast_mode=fast)

    @pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
    def test_derivatives_are_torchs(
        self, case: MatrixCase, dtype: torch.dtype, device: str
    ) -> None:
        inputs = _leaves(case.inputs(5, 4, dtype, device))
        ours, theirs, wide = (
            case.smooth(case.ours),
            case.smooth(case.torch),
            _leaves(_widened(inputs)),
        )
        found = _two_derivatives(ours, inputs, _weights(ours(*inputs)))
        exact = _two_derivatives(theirs, wide, _weights(theirs(*wide)))
        assert {x.dtype for x in found} == {dtype}
        _assert_near(found, exact, dtype)

    @pytest.mark.npu
    @pytest.mark.simulator
    @pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
    def test_nothing_waits_for_the_device(self, case: MatrixCase, dtype: torch.dtype) -> None:
        f, inputs = case.smooth(case.ours), _leaves(case.inputs(5, 4, dtype, "npu"))
        weights = _weights(f(*inputs))
        with never_waiting():
            _two_derivatives(f, inputs, weights)

    @pytest.mark.parametrize("way", ["eager", "compiled"])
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
            _assert_near(value, exact["hessian" if transform == "hessian" else "jvp"], a.dtype, 500)

    def test_vmap_is_one_call(self, case: MatrixCase) -> None:
        inputs = case.inputs((3, 3), 3, torch.float32)
        mapped = torch.vmap(case.ours, in_dims=1, out_dims=1)
        assert len(kernels_run(lambda: mapped(*inputs))) == 1
        _assert_all_same(mapped(*inputs), case.ours(*inputs))

    def test_compile_with_dynamic_shapes(self, case: MatrixCase) -> None:
        f = case.smooth(case.ours)
        torch.compiler.reset()
        compiled = torch.compile(f, backend="aot_eager", fullgraph=True, dynamic=True)
        for batch, n in [(2, 3), (5, 4)]:
            inputs = _leaves(case.inputs(batch, n, torch.float64))
            found, exact = compiled(*inputs), f(*inputs)
            gradients = [torch.autograd.grad(y, inputs, _weights(y)) for y in (found, exact)]
            torch.testing.assert_close([found, gradients[0]], [exact, gradients[1]])

    def test_autocast_runs_in_float32(self, case: MatrixCase) -> None:
        inputs = case.inputs(2, 3, torch.bfloat16)
        with torch.autocast("cpu"):
            found = case.ours(*inputs)
        _assert_all_same(found, case.ours(*(x.float() for x in inputs)))

    def test_torchs_function_is_routed(self, case: MatrixCase, device: str) -> None:
        for n in case.orders:
            inputs = case.inputs(5, n, torch.float32, device)
            _assert_all_same(routed(lambda inputs=inputs: case.torch(*inputs)), case.ours(*inputs))  # type: ignore[misc]

    def test_other_input_is_left_to_torch(self, case: MatrixCase) -> None:
        a, *rest = case.inputs(2, 3, torch.float32)
        for inputs in [
            case.inputs(2, case.most + 1, torch.float32),
            *(case.inputs(2, 3, dtype) for dtype in (torch.complex64, torch.half, torch.int64)),
            case.inputs(0, 3, torch.float32),
            (a[:, :2], *rest),
            (a[0, 0], *rest),
        ]:
            assert_left_to_torch(lambda inputs=inputs: case.torch(*inputs))  # type: ignore[misc]

    def test_torchs_derivatives_work_on_routed_results(self, case: MatrixCase, device: str) -> None:
        f = case.smooth(case.torch)
        host = case.inputs(3, 4, torch.float32)
        wide = _leaves(_widened(host))
        exact = torch.autograd.grad(f(*wide)[-1], wide, _weights(f(*wide))[-1])
        for arrange in (lambda x: x), (lambda x: x.mT.contiguous().mT):
            inputs = _leaves(tuple(arrange(x.to(device)) for x in host))
            with override(device):
                y = f(*inputs)
                _assert_near(
                    torch.autograd.grad(y[-1], inputs, _weights(y)[-1]), exact, torch.float32
                )
