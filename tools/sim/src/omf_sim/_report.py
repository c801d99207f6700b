"""Merges what each process of a command counted into one report."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any


def _merge_kernel(parts: list[dict[str, Any]]) -> dict[str, Any]:
    merged = {}
    for field in parts[0]:
        values = [part[field] for part in parts]
        if field.endswith("_per_tile"):
            weights = [part.get("full_tiles", part["launches"]) for part in parts]
            total = sum(v * w for v, w in zip(values, weights, strict=True) if w)
            merged[field] = total / sum(weights) if any(weights) else values[0]
        elif field == "cores" or field.startswith("peak_"):
            merged[field] = max(values)
        else:
            merged[field] = sum(values)
    return merged


def merge(folder: Path, arch: str) -> dict[str, Any]:
    kernels = defaultdict(list)
    served: Counter[str] = Counter()
    for path in sorted(folder.glob("*.json")):
        part = json.loads(path.read_text())
        served.update(part.get("served_by_cpu", {}))
        for name, figures in part.get("kernels", {}).items():
            kernels[name].append(figures)
    return {
        "arch": arch,
        "kernels": {name: _merge_kernel(kernels[name]) for name in sorted(kernels)},
        "served_by_cpu": dict(sorted(served.items())),
    }
