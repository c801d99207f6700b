"""No operator reaches into another, and nothing that builds or ships lists them."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NAMES = sorted(path.parent.name for path in ROOT.glob("ops/*/pyproject.toml"))
SOURCES = {".py", ".h", ".cpp", ".asc", ".txt", ".toml", ".cmake"}


def references(folder, names):
    """Lines that import, include, call or depend on one of the operators in `names`."""
    name = "|".join(names)
    pattern = re.compile(
        rf"ops[-_]multimodal[-_]fusion[-_.]({name})\b|\b_?omf(\.|::)({name})\b|(ops|\.\.)/({name})/"
        rf"|from ops_multimodal_fusion import .*\b({name})\b"
    )
    return [
        f"{path}:{number}: {line.strip()}"
        for path in folder.rglob("*")
        if path.suffix in SOURCES
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if names and pattern.search(line)
    ]


@pytest.mark.parametrize("name", NAMES)
def test_an_operator_uses_no_other(name):
    assert not references(ROOT / "ops" / name, [other for other in NAMES if other != name])


def test_core_names_no_operator():
    assert not references(ROOT / "core/src", NAMES)


@pytest.mark.parametrize(
    "line",
    [
        "import ops_multimodal_fusion_other",
        "from ops_multimodal_fusion import other",
        "torch.ops.ops_multimodal_fusion.other(x)",
        "omf.other(x)",
        '#include "../../other/kernel/other.h"',
        'dependencies = ["ops-multimodal-fusion-other"]',
    ],
)
def test_each_kind_of_reference_is_caught(tmp_path, line):
    (tmp_path / "file.py").write_text(line)
    assert references(tmp_path, ["other"])
