"""Finds core's build code: in the monorepo beside this folder, or else in the installed core."""

import sys
from pathlib import Path

if (ops := Path(__file__).resolve().parents[1]).name == "ops":  # never beside an unpacked sdist
    sys.path.insert(0, str(ops.parent / "core/src"))
try:
    from _omf_cli.build import Provider  # noqa: F401
except ModuleNotFoundError:
    sys.exit("Install ops-multimodal-fusion (core) first, then build with --no-build-isolation.")
