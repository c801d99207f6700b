"""Times each operator beside its peers, and judges the speed targets that it declares."""

import argparse
import json
from importlib.util import find_spec
from pathlib import Path

from _omf_cli.flags import package_folders

from . import chart, mkl, report
from .plan import PEERS, Options
from .run import run


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="tools bench", description=__doc__)
    option = parser.add_argument
    option("plugins", nargs="*", help="default: all that are installed")
    option("--device", default="cpu", choices=["cpu", "npu"])
    option("--case", default="", metavar="TEXT", help="only cases whose name holds this")
    option("--without", nargs="+", default=[], choices=PEERS[1:], help="peers to leave out")
    effort = parser.add_mutually_exclusive_group().add_argument
    effort("--quick", action="store_true", help="tiny sizes, to check that everything runs")
    effort("--thorough", action="store_true", help="every peer at every point, and for longer")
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

    if arguments.load:
        results = json.loads(arguments.load.read_text())
    else:
        absent = dict.fromkeys(arguments.without, "--without")
        for peer, found in ("jax", find_spec("jax")), ("mkl", mkl.library()):
            if not found:
                absent[peer] = "not installed; see requirements-bench.txt"
        if arguments.device == "npu":
            absent = dict.fromkeys(PEERS[1:], "timed on the CPU only")
        options = Options(arguments.device, arguments.quick, arguments.thorough, absent)
        arguments.json.parent.mkdir(parents=True, exist_ok=True)
        results = run(arguments.plugins or installed, arguments.case, options)
        arguments.json.write_text(json.dumps(results, indent=1) + "\n")
    print(report.markdown(results))
    if arguments.chart:
        chart.draw(results, arguments.chart)
