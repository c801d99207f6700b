"""The processes that make the calls. They take turns, so only one runs at a time."""

import os
import time
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor, wait
from contextlib import ExitStack
from multiprocessing import get_context
from signal import SIGKILL
from typing import Any, NamedTuple, TypeVar
from unittest.mock import patch

import torch

from ops_multimodal_fusion import override
from ops_multimodal_fusion.testing import gradient

from .measure import check_confinement, warm_heap
from .plan import FRESH_PAGES, ROUTED, Entry

T = TypeVar("T")
SPINNING = 0.005  # how long OpenMP's idle threads keep their cores
JAX_PATIENCE = 20  # seconds
SETTINGS = {
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "KINETO_LOG_LEVEL": "6",  # or the profiler logs each start and stop
    # Or whether a result takes page faults would depend on what its process had done before.
    "MALLOC_MMAP_THRESHOLD_": str(FRESH_PAGES),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
}


class Kind(NamedTuple):
    """What a process cannot change. Even an override that has ended leaves a little behind."""

    threads: int
    routed: bool
    avx2: bool
    jax: bool
    """Its batched solvers can wait for ever on their own pool, so its process may be killed."""
    weighs: bool = False
    """Measuring memory gives the heap's pages back, which would slow the calls after it."""

    @staticmethod
    def of(entry: Entry) -> "Kind":
        return Kind(entry.point.threads, entry.way in ROUTED, entry.point.avx2, entry.way == "jax")


class StuckError(RuntimeError):
    pass


def _begin(routed: bool) -> int:
    warm_heap()
    if routed:
        override("cpu")
    gradient(torch.neg)(torch.ones(1))  # the first backward spends a second on imports
    return os.getpid()


class Children(ExitStack):
    def __init__(self, device: str) -> None:
        super().__init__()
        self._on_cpu = device == "cpu"
        self._started: dict[Kind, tuple[Executor, int]] = {}

    def run(self, kind: Kind, function: Callable[..., T], *arguments: Any) -> T:
        if kind not in self._started:
            self._started[kind] = self._start(kind)
        child, process = self._started[kind]
        future = child.submit(function, *arguments)
        if kind.jax and not wait([future], JAX_PATIENCE).done:
            os.kill(process, SIGKILL)
            del self._started[kind]
            raise StuckError(f"gave no answer in {JAX_PATIENCE} s")
        result = future.result()
        if kind.threads > 1:
            time.sleep(SPINNING)
        return result

    def check(self) -> None:
        for kind in self._started if self._on_cpu else ():
            self.run(kind, check_confinement, kind.threads)

    def _start(self, kind: Kind) -> tuple[Executor, int]:
        """It inherits our cores and environment, so every library sizes its pool by them."""
        settings = {f"{x}_NUM_THREADS": str(kind.threads) for x in ("OMP", "MKL", "OPENBLAS")}
        settings |= SETTINGS
        if kind.avx2:
            settings["ATEN_CPU_CAPABILITY"] = "avx2"
        child = self.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
        cores = os.sched_getaffinity(0)
        if self._on_cpu:  # torch_npu launches from a thread of its own, which needs a core
            os.sched_setaffinity(0, sorted(cores)[-kind.threads :])
        try:
            with patch.dict(os.environ, settings):
                return child, child.submit(_begin, kind.routed).result()
        finally:
            os.sched_setaffinity(0, cores)
