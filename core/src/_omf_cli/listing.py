"""`omf list`: the installed operators."""

import argparse
import json
from typing import Any


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("list", help="show the installed operators")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.set_defaults(handler=_list)


def _backends(npu_build: dict[str, Any] | None) -> list[str]:
    return ["cpu", *(f"npu:{chip}" for chip in (npu_build["chips"] if npu_build else ()))]


def _list(arguments: argparse.Namespace) -> int:
    from ops_multimodal_fusion._host import registry

    rows: list[dict[str, Any]] = [
        {
            "operator": operator.name,
            "plugin": name,
            "version": entry.version,
            "backends": _backends(entry.plugin.native._npu_build),
            "instruction_set": entry.plugin.native._instruction_set,
        }
        for name, entry in registry.loaded.items()
        for operator in entry.plugin.operators
        if not operator.name.startswith("_")
    ]
    if arguments.json:
        print(json.dumps(rows, indent=2))
    elif not rows:
        print("No operators are installed.")
    else:
        table = [("OPERATOR", "VERSION", "BACK ENDS", "INSTRUCTION SET")] + [
            (r["operator"], r["version"], ", ".join(r["backends"]), r["instruction_set"])
            for r in rows
        ]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in table)
        print("".join(lines), end="")  # in one write, or `| head` would break the pipe
    return 0
