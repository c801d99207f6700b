"""What starts without torch: the `omf` command, the build, and `omf run` in each process."""

from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    # Not at the top: the runtime and every child of `omf run` import this package too.
    import argparse

    from . import doctor, flags, listing, new
    from .run import command as run
    from .trace import command as trace

    parser = argparse.ArgumentParser(prog="omf", description="Tools for ops_multimodal_fusion.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (doctor, flags, listing, new, run, trace):
        command.add_parser(commands)
    arguments = parser.parse_args(argv)
    return int(arguments.handler(arguments))
