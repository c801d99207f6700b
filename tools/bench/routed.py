"""Times code that calls torch alone, with and without `override()`."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch

from ops_multimodal_fusion import override
from ops_multimodal_fusion.testing import Routed, contract_of, gradient

from ..timing import time_in_turns
from .plan import Options
from .targets import Verdict, verdict_on


def jobs(plugin: str) -> dict[str, Routed]:
    return {job.name: job for job in getattr(contract_of(plugin), "ROUTED", [])}


def measure(plugin: str, name: str, options: Options) -> dict[str, Any]:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    job = jobs(plugin)[name]
    size = min(job.size, 16) if options.quick else job.size
    inputs = [x.float() for x in job.draw(size)]
    functions = {"torch": job.torch, "ours": job.torch}
    if job.compiled_cost and "compile" not in options.absent:
        torch.compiler.reset()
        functions["compiled"] = torch.compile(job.torch, dynamic=False)
    calls = [partial(gradient(f) if job.backward else f, *inputs) for f in functions.values()]
    with override("cpu"):
        calls[-1]()  # compiles
    contexts = [nullcontext if who == "torch" else partial(override, "cpu") for who in functions]
    timed = time_in_turns(calls, 4 * options.share, options.least_calls, contexts)
    seconds = {who: timing.best for who, timing in zip(functions, timed, strict=True)}
    return {"case": name, "size": size, "seconds": seconds}


def judge(job: Routed, seconds: dict[str, float]) -> Iterator[Verdict]:
    verdict = partial(verdict_on, job.name)
    if job.over_torch:
        speed_up = seconds["torch"] / seconds["ours"]
        yield verdict("under override(), over torch", speed_up, "≥", job.over_torch)
    if job.compiled_cost:
        cost = seconds["compiled"] / seconds["ours"] if "compiled" in seconds else None
        yield verdict("under override(), compiled time / eager's", cost, "≤", job.compiled_cost)
