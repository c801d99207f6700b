"""Times torch's matrix functions with and without override(), at every order."""

import argparse
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import lru_cache, partial
from multiprocessing import get_context
from typing import Any

import torch
from torch import Tensor, linalg

from ops_multimodal_fusion import override

from .report import figure, table

BATCHES, LEAST, TURNS, TURN = (1, 4, 1000), 0.9, 20, 3e-4
Call = Callable[[], Any]


def _covariance(a: Tensor) -> Tensor:
    return a @ a.mT / a.shape[-1] + torch.eye(a.shape[-1], dtype=a.dtype)


def _lower(a: Tensor) -> Tensor:
    return linalg.cholesky(_covariance(a))


def _graded(a: Tensor) -> Tensor:
    return a * torch.logspace(0, -12, a.shape[-1], dtype=a.dtype)


# Each makes its call from two batches of Gaussian matrices.
CALLS: dict[str, Callable[[Tensor, Tensor], Call]] = {
    "bmm": lambda a, b: partial(torch.bmm, a, b),
    "bmm, vector": lambda a, b: partial(torch.bmm, a, b[..., :1].contiguous()),
    "baddbmm": lambda a, b: partial(torch.baddbmm, a, a, b),
    "linalg.cholesky": lambda a, _: partial(linalg.cholesky, _covariance(a)),
    "cholesky_inverse": lambda a, _: partial(torch.cholesky_inverse, _lower(a)),
    "cholesky_solve": lambda a, b: partial(torch.cholesky_solve, b, _lower(a)),
    "linalg.det": lambda a, _: partial(linalg.det, a),
    "linalg.eigh": lambda a, _: partial(linalg.eigh, _covariance(a)),
    "linalg.eigvalsh": lambda a, _: partial(linalg.eigvalsh, _covariance(a)),
    "linalg.inv": lambda a, _: partial(linalg.inv, a),
    "linalg.lstsq": lambda a, b: partial(
        linalg.lstsq, torch.cat([a, b], 1), torch.cat([b, a], 1)[..., :1]
    ),
    "linalg.lu": lambda a, _: partial(linalg.lu, a),
    "linalg.lu_factor": lambda a, _: partial(linalg.lu_factor, a),
    "linalg.lu_solve": lambda a, b: partial(linalg.lu_solve, *linalg.lu_factor(a), b),
    "lu_unpack": lambda a, _: partial(torch.lu_unpack, *linalg.lu_factor(a)),
    "linalg.matrix_exp": lambda a, _: partial(linalg.matrix_exp, a / a.shape[-1] ** 0.5),
    "linalg.qr": lambda a, _: partial(linalg.qr, a),
    "linalg.slogdet": lambda a, _: partial(linalg.slogdet, a),
    "linalg.solve": lambda a, b: partial(linalg.solve, a, b),
    "linalg.solve, vector": lambda a, b: partial(linalg.solve, a, b[..., 0].contiguous()),
    "linalg.solve_triangular": lambda a, b: partial(
        linalg.solve_triangular, _lower(a), b, upper=False
    ),
    "linalg.solve_triangular, vector": lambda a, b: partial(
        linalg.solve_triangular, _lower(a), b[..., :1].contiguous(), upper=False
    ),
    "linalg.svd": lambda a, _: partial(linalg.svd, a),
    "linalg.svd, graded": lambda a, _: partial(linalg.svd, _graded(a)),
    "linalg.svdvals": lambda a, _: partial(linalg.svdvals, a),
}


@lru_cache(1)
def _call(name: str, batch: int, n: int, dtype: torch.dtype) -> Call:
    torch.manual_seed(n)
    return CALLS[name](*torch.randn(2, batch, n, n, dtype=dtype))


def _start(is_routed: bool) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    if is_routed:
        override("cpu")


def _turn(*point: Any) -> float:
    call, clock = _call(*point), time.thread_time

    def seconds(repeats: int) -> float:
        start = clock()
        for _ in range(repeats):
            call()
        return (clock() - start) / repeats

    first = seconds(1)
    return first if first > 10 * TURN else seconds(int(TURN / seconds(2)) + 1)


def _speed_up(sides: Sequence[Executor], *point: Any) -> float:
    """Noise can pass for a loss, so one is timed for longer."""
    best = [float("inf")] * 2
    for turn in range(TURNS):
        best[:] = map(min, best, (side.submit(_turn, *point).result() for side in sides))
        if best[0] > best[1] * (1.5 if turn < 2 else LEAST + 0.05):
            break
    return best[0] / best[1]


def _cell(found: dict[int, float]) -> str:
    order = min(found, key=found.__getitem__)
    below = [n for n, x in found.items() if x < LEAST]
    others = f"; {len(below)} under {LEAST}, from {below[0]} to {below[-1]}" if below else ""
    return f"{figure(found[order])} at {order}{others}"


def main(words: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="tools bench-orders", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FUNCTION", help=f"among {'; '.join(CALLS)}")
    parser.add_argument(
        "--orders", nargs="+", type=int, default=range(1, 49), help="default: 1 to 48"
    )
    parser.add_argument("--batches", nargs="+", type=int, default=BATCHES)
    parser.add_argument("--float64", action="store_true")
    arguments = parser.parse_args(words)
    if unknown := set(arguments.names) - set(CALLS):
        parser.error(f"there is no function {unknown.pop()!r}; there are {'; '.join(CALLS)}")
    dtype = torch.float64 if arguments.float64 else torch.float32
    # An override leaves a little behind, so torch is timed in a process that never had one.
    theirs, ours = (
        ProcessPoolExecutor(1, get_context("spawn"), _start, (x,)) for x in (False, True)
    )
    with theirs, ours:
        found = {
            name: [
                {n: _speed_up((theirs, ours), name, batch, n, dtype) for n in arguments.orders}
                for batch in arguments.batches
            ]
            for name in arguments.names or CALLS
        }
    print("The least speed-up under override(), and the order at which it lies.\n")
    head = ["Function", *(f"Batch of {batch:,}" for batch in arguments.batches)]
    print(table(head, [[name, *map(_cell, row)] for name, row in found.items()]))
    values = [x for row in found.values() for cell in row for x in cell.values()]
    print(f"\n{sum(x < LEAST for x in values)} of {len(values)} are under {LEAST}.")
