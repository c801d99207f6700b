"""Keeps a forked child from waiting for threads that only its parent has.

Our kernels start OpenMP's pool at sizes where torch's would not. GNU OpenMP does not notice a fork,
so the child's first parallel call, ours or torch's, would hang.
"""

import os
from functools import partial

import torch

from .. import _torch

_SOFT = 1  # omp_pause_soft: ends this thread's pool, which the next parallel call starts again


def protect_children() -> None:
    if _torch.problem_with("threads in a forked child"):
        os.register_at_fork(after_in_child=partial(torch.set_num_threads, 1))
    else:
        os.register_at_fork(before=partial(_torch.pause_openmp, _SOFT))
