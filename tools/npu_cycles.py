"""Prints the simulator's estimates for each operator and kind of input on both chips, as Markdown.

Run it in the simulator's environment: .venv-sim/bin/omf-sim -- python -m tools npu-cycles
"""

import argparse
import ctypes
import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator

import torch

from _omf_cli.flags import package_folders
from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing import Benchmark

from .bench.cases import cases
from .bench.report import figure, table

CHIPS = ("dav-3510", "dav-2201")


def samples(
    plugins: list[str], text: str | None
) -> Iterator[tuple[Benchmark, str, list[torch.Tensor]]]:
    """Each case with each kind of input, since one value can send a whole tile down a branch."""
    for plugin in plugins or sorted(package_folders()):
        if registry.loaded[plugin].plugin.native._is_for_another_chip:
            continue
        for name, case in cases(plugin, quick=False).items():
            if (case.sweep or case.hard) if text is None else text in name:
                for kind, draw in {"ordinary": case.draw, **case.hard}.items():
                    torch.manual_seed(0)
                    yield case, kind, [x.float() for x in draw(case.size)]


def counters() -> dict[str, Counter[str]]:
    """Each kernel's totals in this process."""
    read = ctypes.CDLL("libomf_sim_model.so").omf_sim_kernel_counters
    read.restype = ctypes.c_char_p
    torch.get_device_module("npu").synchronize()
    return {kernel: Counter(totals) for kernel, totals in json.loads(read()).items()}


def estimates(case: Benchmark, inputs: list[torch.Tensor]) -> list[str]:
    before = counters()
    case.ours(*(x.to("npu") for x in inputs))
    added = [totals - before.get(kernel, Counter()) for kernel, totals in counters().items()]
    kernels = [kernel for kernel in added if kernel["launches"]]
    if not kernels:
        return ["none of our kernels ran", "-", "-"]
    calls = (kernel["full_tile_vector_calls"] / max(kernel["full_tiles"], 1) for kernel in kernels)
    cycles = sum(kernel["estimated_cycles"] for kernel in kernels)
    floor = sum(kernel["memory_floor_cycles"] for kernel in kernels)
    return [" + ".join(map(figure, calls)), f"{cycles:,}", figure(cycles / floor)]


def on_chip(chip: str, argv: list[str]) -> list[list[str]]:
    """A process simulates one chip."""
    print(f"estimating {chip}", file=sys.stderr)
    command = [sys.executable, "-m", "tools", "npu-cycles", "--this-chip", *argv]
    output = subprocess.check_output(["omf-sim", "--arch", chip, "--", *command], text=True)
    rows: list[list[str]] = json.loads(output.splitlines()[-1])
    return rows


def label(case: Benchmark, kind: str, inputs: list[torch.Tensor]) -> list[str]:
    low, high = torch.cat([x.flatten() for x in inputs]).aminmax()
    return [case.name, f"{case.size:,}", kind, f"{low:.2g} to {high:.2g}"]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="tools npu-cycles", description=__doc__)
    parser.add_argument("plugins", nargs="*", help="default: all that are installed")
    parser.add_argument("--case", metavar="TEXT", help="any case whose name holds this")
    parser.add_argument("--this-chip", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args(argv)
    if "OMF_SIM_ARCH" not in os.environ:
        parser.error("run this under omf-sim")
    chosen = samples(arguments.plugins, arguments.case)
    if arguments.this_chip:
        print(json.dumps([estimates(case, inputs) for case, _, inputs in chosen]))
        return
    parts = [[label(*sample) for sample in chosen], *(on_chip(chip, argv) for chip in CHIPS)]
    body = [[cell for part in row for cell in part] for row in zip(*parts, strict=True)]
    head = [cell for chip in CHIPS for cell in (f"{chip}: calls", "Cycles", "Over floor")]
    print("Estimates from the simulator's cost model, in float32. Nothing here ran on a chip.\n")
    print(table(["Case", "Size", "Input", "Range", *head], body))
