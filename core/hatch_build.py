"""Writes the stub that shows editors and mypy the types of the monorepo's operators."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

STUB = "src/ops_multimodal_fusion/_operators.pyi"


class StubHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        # A source distribution has no ops/ beside it, and keeps the stub that it came with.
        if packages := sorted(root.glob("../ops/*/src/ops_multimodal_fusion_*")):
            lines = [f"from {package.name} import *  # type: ignore\n" for package in packages]
            (root / STUB).write_text("".join(lines))
        build_data["artifacts"].append(STUB)
