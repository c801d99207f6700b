"""Runs each operator's demo: a real job, done with our operator and with torch's.

A contract's `demo()` has a one-line docstring that names the job. It loads the data and returns two
functions of no arguments, ours and torch's. Each gives the answer as a tensor.
"""

import argparse

import torch

from ops_multimodal_fusion.testing import contract_of

from .timing import best_seconds

TOLERANCE = 1e-4  # relative to the answer's largest element; the jobs run in float32


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="tools demo", description=__doc__)
    parser.add_argument("plugins", nargs="+")
    plugins = parser.parse_args(argv).plugins
    torch.set_num_threads(1)
    print(
        f"\n{'operator':16}{'ours, ms':>9}{'torch, ms':>11}{'speed-up':>10}{'differs by':>12}  job"
    )
    wrong = []
    for plugin in plugins:
        demo = getattr(contract_of(plugin), "demo", None)
        if demo is None:
            print(f"{plugin:16}has no demo")
            continue
        torch.manual_seed(0)
        jobs = demo()
        got, expected = (job() for job in jobs)
        difference = float((got - expected).abs().max() / expected.abs().max())
        ours, theirs = best_seconds(jobs, budget=0.5)
        print(
            f"{plugin:16}{ours * 1e3:9.2f}{theirs * 1e3:11.2f}{theirs / ours:9.1f}x"
            f"{difference:12.0e}  {str(demo.__doc__).splitlines()[0]}"
        )
        if not difference <= TOLERANCE:
            wrong.append(plugin)
    if wrong:
        print(f"\nThese disagree with torch by more than {TOLERANCE}: {', '.join(wrong)}")
        return 1
    print("\nEvery answer agrees with torch's. Times are for the whole job, on one thread.")
    return 0
