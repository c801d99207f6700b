"""Finds core's build code: in the monorepo beside this folder, or else in the installed core."""

import os
import sys
from pathlib import Path

_parent = Path(__file__).resolve().parents[1]
if _parent.name == "ops":  # an sdist is unpacked under /tmp, where anyone could put a core/
    sys.path.insert(0, str(_parent.parent / "core/src"))
try:
    from _omf_cli import build
except ModuleNotFoundError:
    sys.exit(
        "This operator needs ops-multimodal-fusion (core), which is neither in ../../core nor "
        "installed. Install core first, then build with `pip install --no-build-isolation`."
    )

# CMake takes the same core. Left alone, it would prefer an older one in site-packages.
os.environ["ops_multimodal_fusion_ROOT"] = str(Path(build.__file__).parents[1])  # noqa: SIM112
Provider = build.Provider
