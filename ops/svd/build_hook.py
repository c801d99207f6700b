"""Finds core's build code: in the monorepo beside this folder, or else in the installed core."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "../../core/src"))
try:
    from _omf_cli.build import Provider as Provider
except ModuleNotFoundError:
    sys.exit(
        "This operator needs ops-multimodal-fusion (core), which is neither in ../../core nor "
        "installed. Install core first, then build with `pip install --no-build-isolation`."
    )
