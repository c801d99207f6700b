"""The programs behind the make targets. Each command has its own --help."""

import argparse
import os
import sys
from importlib import import_module
from pathlib import Path

# Only the chosen one is imported: some run without torch, and some only under the simulator.
COMMANDS = {
    "accuracy": ("accuracy.command", "hold each function to its error bounds"),
    "accuracy-page": ("accuracy.page", "update the table of docs/accuracy.md"),
    "bench": ("bench.command", "time each operator beside its peers"),
    "bench-jobs": ("jobs.command", "time whole programs with and without override()"),
    "bench-orders": ("bench.orders", "time routed matrix functions at every order"),
    "check-installs": ("check_installs", "try each route of docs/installing.md"),
    "demo": ("demo", "do a real job with each operator"),
    "device-check": ("device_check", "refuse device code that the Ascend compiler would"),
    "neon": ("neon.sh", "run the quick CPU tests on aarch64, under qemu"),
    "npu-cycles": ("npu_cycles", "print the simulator's estimates"),
    "npu-report": ("npu_report.command", "build, test and time on an NPU, into one folder"),
    "npu-tests": ("npu_tests", "run the NPU tests on the device that torch_npu finds"),
    "opp": ("opp.package", "write the aclnn APIs as a custom operator package"),
    "other-torch-npu": ("other_torch_npu.sh", "compile the bindings against another torch_npu"),
    "reference": ("reference", "write the reference pages from the docstrings"),
    "route-table": ("route_table", "write which wheel routes what, for `omf run --report`"),
    "sanitize": ("sanitize.sh", "fuzz under AddressSanitizer and UBSan"),
    "wheel": ("wheel", "build the wheel of an operator or the simulator"),
}


def main() -> int | None:
    parser = argparse.ArgumentParser(prog="tools", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    source, _ = COMMANDS[parser.parse_args(sys.argv[1:2]).command]
    if source.endswith(".sh"):
        script = str(Path(__file__).with_name(source))
        os.execv(script, [script, *sys.argv[2:]])
    return import_module(f"tools.{source}").main(sys.argv[2:])


if __name__ == "__main__":
    sys.exit(main())
