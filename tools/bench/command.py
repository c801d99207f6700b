"""Times every function through each interface beside its peers, and judges its speed targets."""

import argparse
import os
from importlib.util import find_spec
from pathlib import Path

import torch

from _omf_cli.flags import package_folders

from . import chart, mkl, report
from .cases import subjects
from .plan import PEERS, Options, points
from .run import load, run


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="tools bench", description=__doc__)
    option = parser.add_argument
    option("plugins", nargs="*", help="default: all that are installed")
    option("--device", default="cpu", choices=["cpu", "npu"])
    option("--case", default="", metavar="TEXT", help="only cases whose name holds this")
    option(
        "--without",
        nargs="+",
        default=[],
        choices=PEERS[1:],
        help="peers to leave out; without compile, nothing is compiled",
    )
    efforts = parser.add_mutually_exclusive_group()
    for effort, meaning in {
        "quick": "tiny sizes, to check that everything runs",
        "small": "only up to 16,384 elements or 1,000 matrices",
        "thorough": "every size, type, layout and thread count together, and no slices: hours",
    }.items():
        efforts.add_argument(
            f"--{effort}", dest="effort", action="store_const", const=effort, help=meaning
        )
    option("--json", type=Path, default=Path("build/bench.json"), help="default: %(default)s")
    option("--load", type=Path, metavar="JSON", help="report on an earlier run; time nothing")
    option("--chart", type=Path, metavar="FILE", help="draw the speed-ups, as .svg or .png")
    arguments = parser.parse_args(argv)

    installed = sorted(package_folders())
    if unknown := set(arguments.plugins) - set(installed):
        parser.error(f"no operator {', '.join(sorted(unknown))}; installed: {', '.join(installed)}")
    if arguments.chart and not find_spec("matplotlib"):
        parser.error("--chart needs matplotlib: pip install -r requirements-bench.txt")
    if arguments.device == "npu" and not find_spec("torch_npu"):
        parser.error("--device npu needs torch_npu, which this environment lacks")

    if not arguments.load:
        options = _options(arguments)
        chosen = [
            subject
            for plugin in arguments.plugins or installed
            for name, subject in subjects(plugin, options.quick).items()
            if arguments.case in name and points(subject, options)
        ]
        if not chosen:
            parser.error(f"no case to time has {arguments.case!r} in its name")
        arguments.json.parent.mkdir(parents=True, exist_ok=True)
        run(chosen, options, arguments.json)
    results = load(arguments.load or arguments.json)
    print(report.markdown(results))
    if arguments.chart:
        chart.draw(results, arguments.chart)


def _options(arguments: argparse.Namespace) -> Options:
    absent = dict.fromkeys(arguments.without, "--without")
    for peer, found in ("jax", find_spec("jax")), ("mkl", mkl.library()):
        if not found:
            absent[peer] = "not installed; see requirements-bench.txt"
    if arguments.device == "npu":
        absent = dict.fromkeys(PEERS[1:], "timed on the CPU only")
    avx512 = arguments.device == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
    cores = len(os.sched_getaffinity(0))
    return Options(arguments.device, arguments.effort or "usual", absent, cores, avx512)
