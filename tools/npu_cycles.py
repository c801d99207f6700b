"""Prints the simulator's estimates for each operator on both chips, as Markdown.

Run it in the simulator's environment: .venv-sim/bin/omf-sim -- python -m tools npu-cycles
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from _omf_cli.flags import package_folders

from .bench.plan import cases
from .bench.report import figure, table

CHIPS = ("dav-3510", "dav-2201")
PROGRAM = """
import sys, torch
from ops_multimodal_fusion.testing import contract_of
contract = contract_of(sys.argv[1])
(case,) = [case for case in contract.BENCHMARKS if case.name == sys.argv[2]]
torch.manual_seed(0)
case.ours(*(x.npu() for x in case.inputs(torch.float32)))
torch.npu.synchronize()
"""


def estimates(plugin: str, name: str, chip: str) -> list[str]:
    """One case has a process to itself, because a report adds up all launches of a kernel."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        simulator = ["omf-sim", "--arch", chip, "--report", str(report), "--"]
        subprocess.run([*simulator, sys.executable, "-c", PROGRAM, plugin, name], check=True)
        kernels = json.loads(report.read_text())["kernels"].values()
    if not kernels:
        return ["none of our kernels ran", "-", "-", "-"]
    calls = " + ".join(figure(kernel["vector_calls_per_tile"]) for kernel in kernels)
    cycles = sum(kernel["estimated_cycles"] for kernel in kernels)
    floor = sum(kernel["memory_floor_cycles"] for kernel in kernels)
    return [calls, f"{cycles:,}", f"{floor:,}", figure(cycles / floor)]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="tools npu-cycles", description=__doc__)
    parser.add_argument("plugins", nargs="*", help="default: all that are installed")
    parser.add_argument("--case", metavar="TEXT", help="cases whose name holds this, swept or not")
    arguments = parser.parse_args(argv)
    if "OMF_SIM_ARCH" not in os.environ:
        parser.error("run this under omf-sim")
    body = []
    for plugin in arguments.plugins or sorted(package_folders()):
        for name, case in cases(plugin, quick=False).items():
            if case.sweep if arguments.case is None else arguments.case in name:
                for chip in CHIPS:
                    print(f"{name} on {chip}", file=sys.stderr)
                    body.append([name, f"{case.size:,}", chip, *estimates(plugin, name, chip)])
    print("Estimates from the simulator's cost model, in float32. Nothing here ran on a chip.\n")
    head = ["Vector calls per tile", "Estimated cycles", "Memory floor, cycles", "Cycles / floor"]
    print(table(["Case", "Size", "Chip", *head], body))
