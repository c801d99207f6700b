"""Each operator's benchmark cases beside torch, on one thread."""

import argparse
import importlib
from functools import partial

import torch
from timing import best_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plugins", nargs="+")
    parser.add_argument("--dtype", default="float32", choices=["float32", "float64"])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print(f"torch {torch.__version__}, {arguments.dtype}, one thread")
    print(f"{'case':32}{'ours, ms':>12}{'torch, ms':>12}{'speed-up':>10}")
    for plugin in arguments.plugins:
        for case in importlib.import_module(f"ops_multimodal_fusion_{plugin}._contract").BENCHMARKS:
            torch.manual_seed(0)
            inputs = case.inputs(getattr(torch, arguments.dtype))
            ours, theirs = best_seconds([partial(f, *inputs) for f in (case.ours, case.torch)])
            print(f"{case.name:32}{ours * 1e3:12.3f}{theirs * 1e3:12.3f}{theirs / ours:10.2f}")


if __name__ == "__main__":
    main()
