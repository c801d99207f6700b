"""Writes which of torch's operators each wheel routes, so that a report can name a missing wheel.

Routes are made as a plugin is imported, so only the entries of installed wheels are renewed.
"""

import argparse
import json
from pathlib import Path

from _omf_cli.run import wheels
from ops_multimodal_fusion._host import registry

OPS = Path(__file__).parents[1] / "ops"


def table() -> wheels.Routes:
    installed = {
        name: {route.aten: " ".join(route.devices) for route in entry.plugin.routes}
        for name, entry in registry.loaded.items()
    }
    known = wheels.routes() | installed
    return {name: routes for name, routes in known.items() if routes and (OPS / name).is_dir()}


def main(argv: list[str]) -> None:
    argparse.ArgumentParser(prog="tools route-table", description=__doc__).parse_args(argv)
    wheels.TABLE.write_text(json.dumps(table(), indent=1, sort_keys=True) + "\n")
