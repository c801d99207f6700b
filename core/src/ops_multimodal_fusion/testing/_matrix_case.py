"""What a test of a matrix function is given, and how it draws and compares matrices."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch import dtype as Type

from .._matrix.matrices import HALVES
from ._structured_suite import StructuredCase, Tensors, tensors_of
from .checks import assert_same
from .routes import routed

WIDE = {False: torch.float64, True: torch.complex128}


def with_singular_values(values: Tensor, symmetric: bool = False) -> Tensor:
    """Random matrices with these singular values, or if symmetric these eigenvalues."""
    shape = (2, *values.shape, values.shape[-1])
    left, right = torch.linalg.qr(torch.randn(shape, dtype=values.dtype)).Q
    a = left * values.unsqueeze(-2) @ (left if symmetric else right).mT
    return a.tril() + a.tril(-1).mT if symmetric else a


def hard_spectra(n: int, least: float) -> Tensor:
    """LAPACK's kinds, in rows: geometric, arithmetic, one small, one large, and a cluster at 1."""
    ramp, first = torch.linspace(0, 1, n).double(), torch.eye(n)[0].double()
    spectra = least**ramp, 1 - ramp * (1 - least), least**first, least ** (1 - first)
    return torch.stack([*spectra, 1 + ramp * least])


@contextmanager
def never_waiting() -> Iterator[None]:
    """On the simulator: the host does not wait for the device, as any trip to the host must."""
    host_waits = importlib.import_module("omf_sim").host_waits
    before = host_waits()
    yield
    assert host_waits() == before


def layouts_of(results: Tensors) -> list[Any]:
    """A stride counts only where it is taken."""
    return [
        (
            x.dtype,
            x.shape,
            [s for n, s in zip(x.shape, x.stride(), strict=True) if n > 1 and x.numel()],
        )
        for x in results
    ]


def assert_all_same(actual: Any, expected: Any) -> None:
    for pair in zip(tensors_of(actual), tensors_of(expected), strict=True):
        assert_same(*pair)


def assert_near(actual: Any, expected: Any, dtype: torch.dtype, ulps: float = 200) -> None:
    """Relative to each tensor's largest entry."""
    for x, exact in zip(tensors_of(actual), tensors_of(expected), strict=True):
        eps = torch.finfo(dtype).eps * (4 if dtype in HALVES else ulps)
        size = exact.abs().max().item() if exact.numel() else 0
        torch.testing.assert_close(x.cpu().to(exact.dtype), exact, rtol=0, atol=eps * size)


@dataclass(frozen=True, kw_only=True)
class MatrixCase(StructuredCase):
    draw: Callable[[tuple[int, ...], int, Type], Tensors]
    """Well-conditioned arguments for a batch shape, an order, and float64 or complex128."""
    max_order: int
    """The largest order that the kernels take."""
    orders: tuple[int, ...] = (1, 3, 9)
    """One for each of the kernel's paths."""
    is_routed: bool | None = True
    """Whether `override()` sends `torch` to our kernel. None if torch lacks the function."""
    takes_any_shape: bool = False
    """Whether matrices need not be square. Its own tests then have the other shapes."""
    hermitian: bool = False
    """Whether derivatives are defined for Hermitian changes only."""
    triangular: bool = False
    """Whether torch's derivatives are right only for changes of the lower triangle."""
    invariant: Callable[..., Any] = lambda *results: results
    """From the results, what does not depend on a choice of signs or phases."""

    def inputs(self, batch: Any, n: int, dtype: Type, device: str = "cpu") -> Tensors:
        batch = (batch,) if isinstance(batch, int) else batch
        return tuple(x.to(dtype).to(device) for x in self.draw(batch, n, WIDE[dtype.is_complex]))

    def smooth(self, function: Callable[..., Any]) -> Callable[..., Tensors]:
        """`function`, so that any change of its input has one right effect."""

        def call(a: Tensor, *others: Tensor) -> Tensors:
            a = a.tril() if self.triangular else a
            results = function(a * 0.5 + a.mH * 0.5 if self.hermitian else a, *others)
            return tensors_of(self.invariant(*tensors_of(results)))

        return call


def in_double(inputs: Tensors) -> Tensors:
    return tuple(x.detach().cpu().to(WIDE[x.is_complex()]) for x in inputs)


def leaves(inputs: Tensors) -> Tensors:
    return tuple(x.detach().requires_grad_() for x in inputs)


def weights_like(like: Tensors) -> Tensors:
    """Small whole numbers, which every type holds."""
    ramps = (torch.arange(x.numel()).mul(7).remainder(5).sub(2).view(x.shape) for x in like)
    return tuple(ramp.to(x.dtype).to(x.device) for ramp, x in zip(ramps, like, strict=True))


def two_derivatives(f: Callable[..., Tensors], inputs: Tensors, weights: Tensors) -> Tensors:
    """The gradient of a weighted sum, and that of half its square."""
    first = torch.autograd.grad(f(*inputs), inputs, weights, create_graph=True)
    return *first, *torch.autograd.grad(first, inputs, [x.detach() for x in first])


def check_route(function: Callable[..., Any], *inputs: Tensor, device: str = "cpu") -> None:
    """torch's `function` runs our kernel, with `out=` too, and gives what it gives on the CPU."""
    expected, given = tensors_of(function(*inputs)), [x.to(device) for x in inputs]
    results = tensors_of(routed(lambda: function(*given)))
    assert layouts_of(results) == layouts_of(expected)
    for result, exact in zip(results, expected, strict=True):
        if exact.is_floating_point():
            assert_near(result, exact, exact.dtype)
        else:
            assert_same(result, exact)
    fitting = [x.new_empty_strided(x.shape, x.stride()) for x in results]
    for outs in fitting, [x.new_empty(0) for x in results], [x.new_empty(x.shape) for x in results]:
        out = tuple(outs) if len(outs) > 1 else outs[0]
        routed(lambda out=out: function(*given, out=out))  # type: ignore[misc]
        assert_all_same(outs, results)
