"""Judges a function at every float32 bit pattern, in a few nanoseconds each.

The float64 reference is a hundred times slower than that, so it is evaluated at a few points of
each row of patterns and interpolated between them. A row on which held-out points disagree is
split, and what is left at the end (poles, zeros, edges) is evaluated directly.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray

from ops_multimodal_fusion.testing import Array, Function, reference_error
from ops_multimodal_fusion.testing._ulp import bounds, share_of_bound

Patterns = NDArray[np.uint32]

BINADES = 512  # a binade is the patterns of one sign and exponent
TOLERANCE = 1 / 256  # in ULP, at the held-out points
_FRACTION_BITS = 23
_ROW_LENGTHS = (8192, 512, 64)
_NODES = 8
_CHUNK = 1 << 16  # elements at a time, to stay in cache
_DIRECT_CHUNK = 1 << 13  # for the reference, which has many more temporaries
_INFO = torch.finfo(torch.float32)


@cache
def _interpolation(length: int) -> tuple[Patterns, Array]:
    """A row's nodes and then its held-out points, and each node's weight at every position."""
    nodes = np.round((length - 1) * np.sin(np.linspace(0, np.pi / 2, _NODES)) ** 2)
    held_out = ((nodes[:-1] + nodes[1:]) // 2)[::3]
    basis = np.polynomial.chebyshev.chebvander(np.linspace(-1, 1, length), _NODES - 1).T
    weights = np.linalg.solve(basis[:, nodes.astype(int)], basis).astype(np.float64)
    return np.concatenate([nodes, held_out]).astype(np.uint32), weights


def _row_stride(binade: int) -> int:
    """Consecutive patterns, unless poles at the negative integers would leave no smooth row.

    There a row steps from x to x - 1, and so keeps its distance from them.
    """
    exponent = binade % 256 - 127
    return 1 << (_FRACTION_BITS - exponent) if binade >= 256 and 8 <= exponent < 23 else 1


def _split(firsts: Patterns, stride: int, length: int, into: int) -> Patterns:
    offsets = np.arange(0, length * stride, into * stride, dtype=np.uint32)
    return (firsts[:, None] + offsets).ravel()


def _outputs(
    function: Function, firsts: Patterns, rows: NDArray[np.bool_], steps: Patterns
) -> Iterator[tuple[NDArray[np.intp], NDArray[np.float32]]]:
    """Our results on the chosen rows, a chunk at a time, with the rows' indices."""
    chosen, count = np.flatnonzero(rows), _CHUNK // len(steps)
    for start in range(0, len(chosen), count):
        some = chosen[start : start + count]
        x = (firsts[some, None] + steps).view(np.float32)
        yield some, function.ours(torch.from_numpy(x)).numpy()


def _screen(function: Function, firsts: Patterns, stride: int, length: int) -> Array:
    """Each row's worst error as a share of its bound, or NaN where this cannot tell."""
    points, weights = _interpolation(length)
    steps = np.arange(length, dtype=np.uint32) * np.uint32(stride)
    probes = (firsts[:, None] + steps[points]).view(np.float32)
    x = probes.astype(np.float64).ravel()
    known = function.reference(x).reshape(probes.shape)
    size = np.abs(known)
    overflows = (size > _INFO.max * (1 + _INFO.eps)).all(1)
    overflows &= np.ptp(np.sign(known), axis=1) == 0
    if function.cancelling and not overflows.all():
        size = np.fmax(size, function.cancelling(x, "cpu").reshape(probes.shape))
    exponent = np.frexp(np.maximum(size, _INFO.tiny))[1]
    ulp = np.ldexp(_INFO.eps, exponent[:, 0] - 1)
    one_ulp = (np.ptp(exponent, axis=1) == 0) & (size < _INFO.max).all(1)
    nodes = known[:, :_NODES].copy()
    misfit = np.abs(nodes @ weights[:, points[_NODES:]] - known[:, _NODES:]).max(1)
    flat = one_ulp & (np.ptp(known, axis=1) <= TOLERANCE * ulp)
    smooth = one_ulp & ~flat & (misfit <= TOLERANCE * ulp)

    error = np.full(len(firsts), np.nan)
    undefined = np.asarray(np.isnan(known).all(1))
    for rows, got in _outputs(function, firsts, undefined, steps):
        error[rows[np.isnan(got).all(1)]] = 0
    for rows, got in _outputs(function, firsts, overflows, steps):
        error[rows[(got == known[rows, :1].astype(np.float32)).all(1)]] = 0
    for rows, got in _outputs(function, firsts, flat, steps):
        value = known[rows, 0]
        error[rows] = np.maximum(got.max(1) - value, value - got.min(1)) / ulp[rows]
    buffer = np.empty((_CHUNK // length, length))
    for rows, got in _outputs(function, firsts, smooth, steps):
        gap = np.matmul(nodes[rows], weights, out=buffer[: len(rows)])
        gap -= got
        error[rows] = np.maximum(gap.max(1), -gap.min(1)) / ulp[rows]
    bound = np.broadcast_to(function.bound(x, "cpu"), x.shape).reshape(probes.shape)
    return np.where(np.isinf(bound).all(1), 0, error / bound.min(1))


def _worst_of(function: Function, patterns: Patterns) -> tuple[float, float, float]:
    """The greatest share of the bound, with its input and error."""
    x = torch.from_numpy(patterns.view(np.float32))
    error = reference_error(function, x, function.ours(x))
    share = share_of_bound(error, bounds(function, x))
    worst = int(np.argmax(share))
    return share[worst], x[worst].item(), float(error[worst])


@np.errstate(all="ignore")
def worst_in_binade(function: Function, binade: int) -> tuple[float, float]:
    """The input that comes nearest to its bound, or goes furthest past it, and its error in ULP."""
    stride = _row_stride(binade)
    firsts = np.arange(stride, dtype=np.uint32) + np.uint32(binade << _FRACTION_BITS)
    length = (1 << _FRACTION_BITS) // stride
    worst_share, worst_row = 0.0, firsts[:1]
    for shorter in _ROW_LENGTHS:
        if shorter < length:
            firsts, length = _split(firsts, stride, length, shorter), shorter
        elif shorter != _ROW_LENGTHS[0]:
            continue
        share = _screen(function, firsts, stride, length)
        row = np.argmax(np.nan_to_num(share))
        if share[row] > worst_share:
            worst_share, worst_row = share[row], _split(firsts[row : row + 1], stride, length, 1)
        firsts = firsts[np.isnan(share)]
        if not len(firsts):
            break
    patterns = np.concatenate([worst_row, _split(firsts, stride, length, 1)])
    chunks = np.split(patterns, range(_DIRECT_CHUNK, len(patterns), _DIRECT_CHUNK))
    return max(_worst_of(function, chunk) for chunk in chunks)[1:]
