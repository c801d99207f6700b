"""Checks that a route breaks nothing that works in plain torch."""

import math
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import product
from typing import Any

import mpmath
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from .._override.switch import override
from .checks import assert_same, kernels_run

_Context = Callable[[], AbstractContextManager[Any]]


def check_saved_tensors(theirs: Callable[..., Tensor], *inputs: Tensor) -> None:
    """Autograd keeps the same tensors for `theirs`, in order, with and without `override()`."""

    def saved(context: _Context) -> list[str]:
        leaves, packed = [x.clone().requires_grad_() for x in inputs], list[Tensor]()
        with context(), torch.autograd.graph.saved_tensors_hooks(packed.append, lambda x: x):
            result = theirs(*leaves)
        names = {x.data_ptr(): f"input {i}" for i, x in enumerate(leaves)}
        names[result.data_ptr()] = "result"
        return [names.get(x.data_ptr(), f"another of {list(x.shape)}") for x in packed]

    ours, expected = saved(override), saved(nullcontext)
    assert ours == expected, f"the route saves {ours}, and torch {expected}"


def check_checkpoints(theirs: Callable[..., Tensor], *inputs: Tensor) -> None:
    """A checkpoint changes no gradient, whichever of the two passes runs under `override()`."""

    def gradients(forward: _Context, backward: _Context, reentrant: bool | None) -> list[Any]:
        leaves = [x.clone().requires_grad_() for x in inputs]
        with forward():
            if reentrant is None:
                y = theirs(*leaves)
            else:
                y = checkpoint(theirs, *leaves, use_reentrant=reentrant)
        weights = torch.linspace(1, 2, y.numel(), dtype=y.dtype).view(y.shape)
        with backward():
            y.backward(weights.to(y.device))
        return [x.grad.cpu() for x in leaves if x.grad is not None]

    contexts: list[_Context] = [override, nullcontext]
    for forward, backward, reentrant in product(contexts, contexts, (False, True)):
        found, expected = (gradients(forward, backward, way) for way in (reentrant, None))
        torch.testing.assert_close(found, expected)


def check_strides(theirs: Callable[..., Tensor], inputs: int = 1) -> None:
    """On the CPU the result of an elementwise route has torch's strides, whatever the inputs'."""

    @settings(max_examples=200)
    @given(st.data(), st.lists(st.sampled_from([1, 1, 2, 3, 0]), max_size=5))
    def check(data: st.DataObject, shape: list[int]) -> None:
        def draw(dtype: torch.dtype) -> Tensor:
            sizes = [data.draw(st.sampled_from([n] * 3 + [1] * (inputs > 1))) for n in shape]
            strides, length = [0] * len(sizes), 1
            for dim in data.draw(st.permutations(range(len(sizes)))):
                strides[dim] = length * data.draw(st.sampled_from([1, 1, 1, 2, 0]))
                length = max(length, strides[dim] * sizes[dim])
            return torch.ones(length, dtype=dtype).as_strided(sizes, strides)

        types = st.sampled_from([torch.float32] * 3 + [torch.float64, torch.int64][: 3 - inputs])
        tensors = [draw(data.draw(types)) for _ in range(inputs)]
        with override("cpu"):
            ours = theirs(*tensors)
        assert ours.stride() == theirs(*tensors).stride()

    check()


def check_compiled(spellings: Sequence[Callable[[Tensor], Tensor]], x: Tensor) -> None:
    """Under `override()`, `torch.compile` runs our kernel for each spelling, with eager's bits.

    A route with `in_float64` needs over 256 elements for that.
    """

    def program(x: Tensor) -> list[Tensor]:
        return [spelling(x) for spelling in spellings]

    torch.compiler.reset()
    compiled = torch.compile(program, fullgraph=True, options={"cpp.vec_isa_ok": False})
    with override():
        for got, expected in zip(compiled(x), program(x), strict=True):
            assert_same(got, expected)
        assert kernels_run(lambda: compiled(x)), "none of our kernels ran"


def check_fused(
    exact: Mapping[Callable[[Tensor], Tensor], Callable[[Any], Any]], x: Tensor
) -> None:
    """For routes with `in_float64`: compiled for the short float32 vector `x`, each function is
    within 1 ULP of its partner from mpmath, and has eager's values at poles and infinities."""
    edges = torch.tensor([0.0, -0.0, -1, -2, -3e7, -3e38, 3e38, math.inf, -math.inf, math.nan])

    def program(x: Tensor) -> Tensor:
        return torch.stack([function(x) for function in exact])

    torch.compiler.reset()
    compiled = torch.compile(program, fullgraph=True, options={"cpp.vec_isa_ok": False})
    with mpmath.workdps(60):
        right = torch.tensor(
            [[float(f(mpmath.mpf(p))) for p in x.tolist()] for f in exact.values()]
        )
    with override():
        given, expected = torch.cat([x, edges]), torch.cat([right, program(edges)], 1)
        torch.testing.assert_close(compiled(given), expected, rtol=2**-23, atol=0, equal_nan=True)
        assert not kernels_run(lambda: compiled(given))


def assert_a_forked_child_finishes(expression: str) -> None:
    """With two threads, under `override()`, a parent and then its forked workers evaluate this."""
    script = f"""
import multiprocessing, torch, ops_multimodal_fusion
torch.set_num_threads(2)
ops_multimodal_fusion.override("cpu")

def job(_):
    {expression}
    return (torch.ones(1 << 20) + 1).sum().item()  # torch's own threads

{expression}
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map_async(job, range(4)).get(60) == [1 << 21] * 4
assert job(0) == 1 << 21
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
