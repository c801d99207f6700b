"""The project's wheels that are not installed: what they would route, and how to get them."""

import json
import shlex
import sys
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote, urlparse

Routes = dict[str, dict[str, str]]
"""For each wheel, the operators of torch's that it routes, and on which devices."""
TABLE = Path(__file__).with_name("routes.json")  # `python -m tools route-table` writes it


def routes() -> Routes:
    return dict(json.loads(TABLE.read_text()))


def missing() -> Routes:
    return {k: v for k, v in routes().items() if not find_spec(f"ops_multimodal_fusion_{k}")}


def operators(table: Routes) -> list[str]:
    return [aten for routed in table.values() for aten in routed]


def how_to_install(names: list[str]) -> list[str]:
    """Shell lines. None of the wheels is on PyPI, so they come from where core did."""
    origin = json.loads(distribution("ops-multimodal-fusion").read_text("direct_url.json") or "{}")
    ops = Path(unquote(urlparse(origin.get("url", "")).path)).parent / "ops"
    lines = []
    if git := origin.get("vcs_info"):
        sources = [f"git+{origin['url']}@{git['commit_id']}#subdirectory=ops/{x}" for x in names]
    elif "dir_info" in origin and ops.is_dir():
        sources = [str(ops / name) for name in names]
    else:
        sources = [f"./ops/{name}" for name in names]
        lines = ["# in a checkout of ops_multimodal_fusion"]
    install = [sys.executable, "-m", "pip", "install"]
    lines.append(shlex.join([*install, "scikit-build-core", "cmake", "ninja"]))
    return [*lines, shlex.join([*install, "--no-build-isolation", *sources])]
