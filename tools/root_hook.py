"""Makes the root project depend on core and on every folder in ops/, by path."""

from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class FoldersHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        root = Path(self.root).resolve()
        folders = {"ops-multimodal-fusion": root / "core"}
        for project in sorted(root.glob("ops/*/pyproject.toml")):
            folders[f"ops-multimodal-fusion-{project.parent.name}"] = project.parent
        metadata["dependencies"] = [f"{name} @ {path.as_uri()}" for name, path in folders.items()]
