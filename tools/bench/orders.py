"""Times torch's matrix functions with and without override(), at every order."""

import argparse
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, linalg

from ops_multimodal_fusion import override

from .report import figure, table

BATCHES, LEAST, ROUNDS, TURN = (1, 4, 1000), 0.9, 5, 3e-4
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
    "cholesky": lambda a, _: partial(linalg.cholesky, _covariance(a)),
    "cholesky_inverse": lambda a, _: partial(torch.cholesky_inverse, _lower(a)),
    "cholesky_solve": lambda a, b: partial(torch.cholesky_solve, b, _lower(a)),
    "det": lambda a, _: partial(linalg.det, a),
    "eigh": lambda a, _: partial(linalg.eigh, _covariance(a)),
    "eigvalsh": lambda a, _: partial(linalg.eigvalsh, _covariance(a)),
    "inv": lambda a, _: partial(linalg.inv, a),
    "lstsq": lambda a, b: partial(
        linalg.lstsq, torch.cat([a, b], 1), torch.cat([b, a], 1)[..., :1]
    ),
    "lu": lambda a, _: partial(linalg.lu, a),
    "lu_factor": lambda a, _: partial(linalg.lu_factor, a),
    "lu_solve": lambda a, b: partial(linalg.lu_solve, *linalg.lu_factor(a), b),
    "lu_unpack": lambda a, _: partial(torch.lu_unpack, *linalg.lu_factor(a)),
    "matrix_exp": lambda a, _: partial(linalg.matrix_exp, a / a.shape[-1] ** 0.5),
    "qr": lambda a, _: partial(linalg.qr, a),
    "slogdet": lambda a, _: partial(linalg.slogdet, a),
    "solve": lambda a, b: partial(linalg.solve, a, b),
    "solve, vector": lambda a, b: partial(linalg.solve, a, b[..., 0].contiguous()),
    "solve_triangular": lambda a, b: partial(linalg.solve_triangular, _lower(a), b, upper=False),
    "solve_triangular, vector": lambda a, b: partial(
        linalg.solve_triangular, _lower(a), b[..., :1].contiguous(), upper=False
    ),
    "svd": lambda a, _: partial(linalg.svd, a),
    "svd, graded": lambda a, _: partial(linalg.svd, _graded(a)),
    "svdvals": lambda a, _: partial(linalg.svdvals, a),
}


def _seconds(call: Call, repeats: int) -> float:
    if repeats > 1:
        call()  # the first after a switch finds cold caches
    start = time.thread_time()
    for _ in range(repeats):
        call()
    return (time.thread_time() - start) / repeats


def _speed_ups(calls: Sequence[Call], rounds: int) -> list[float]:
    """Switching takes milliseconds, so a turn covers all the calls."""
    repeats = [int(TURN / min(_seconds(call, 1), _seconds(call, 1))) + 1 for call in calls]
    best = [[float("inf")] * len(calls) for _ in range(2)]
    contexts: list[Any] = [nullcontext, partial(override, "cpu")]
    for _ in range(rounds):
        for times, context in zip(best, contexts, strict=True):
            with context():
                times[:] = map(min, times, map(_seconds, calls, repeats))
    return [theirs / ours for theirs, ours in zip(*best, strict=True)]


def _cell(name: str, batch: int, orders: Sequence[int], dtype: torch.dtype) -> tuple[str, int]:
    calls = [CALLS[name](*torch.randn(2, batch, n, n, dtype=dtype)) for n in orders]
    found = _speed_ups(calls, ROUNDS if batch < 100 else 1)
    # Noise can pass for a loss, so each is timed again, for longer.
    if doubtful := [i for i, x in enumerate(found) if x < LEAST]:
        for i, x in zip(
            doubtful, _speed_ups([calls[i] for i in doubtful], 3 * ROUNDS), strict=True
        ):
            found[i] = x
    least, order = min(zip(found, orders, strict=True))
    below = [n for n, x in zip(orders, found, strict=True) if x < LEAST]
    others = f"; {len(below)} under {LEAST}, from {below[0]} to {below[-1]}" if below else ""
    return f"{figure(least)} at {order}{others}", len(below)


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
    torch.set_num_threads(1)
    torch.manual_seed(0)
    dtype = torch.float64 if arguments.float64 else torch.float32
    cells = {
        name: [_cell(name, batch, arguments.orders, dtype) for batch in arguments.batches]
        for name in arguments.names or CALLS
    }
    print("The least speed-up under override(), and the order at which it lies.\n")
    head = ["Function", *(f"Batch of {batch:,}" for batch in arguments.batches)]
    print(table(head, [[name, *(text for text, _ in row)] for name, row in cells.items()]))
    points = len(cells) * len(arguments.batches) * len(arguments.orders)
    print(f"\n{sum(n for row in cells.values() for _, n in row)} of {points} are under {LEAST}.")
