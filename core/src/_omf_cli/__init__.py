"""The `omf` command. It is a package of its own so that it starts without importing torch."""

import argparse
from collections.abc import Sequence

from . import doctor, flags, listing, new, run


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="omf", description="Tools for ops_multimodal_fusion.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (doctor, flags, listing, new, run):
        command.add_parser(commands)
    arguments = parser.parse_args(argv)
    return int(arguments.handler(arguments))
