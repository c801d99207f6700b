"""No operator reaches into another, and nothing outside ops/ lists them."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NAMES = sorted(path.parent.name for path in ROOT.glob("ops/*/pyproject.toml"))
SOURCES = {".py", ".h", ".cpp", ".asc", ".txt", ".toml", ".cmake"}


def reference_to(names):
    name = "|".join(names)
    return re.compile(
        rf"ops[-_]multimodal[-_]fusion[-_.]({name})\b|\b_?omf(\.|::)({name})\b|(ops|\.\.)/({name})/"
        rf"|from ops_multimodal_fusion import .*\b({name})\b"
    )


def references(folder, names):
    """Lines that import, include, call or depend on one of the operators in `names`."""
    pattern = reference_to(names)
    return [
        f"{path}:{number}: {line.strip()}"
        for path in folder.rglob("*")
        if path.suffix in SOURCES
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if names and pattern.search(line)
    ]


def named_in(text, names):
    """Those of `names` that the text refers to, or holds in a string of nothing but such names."""
    name = "|".join(names)
    found = [match[0] for match in reference_to(names).finditer(text)]
    found += re.findall(rf"""["']((?:{name})(?:[ ,]+(?:{name}))*)["']""", text)
    found += re.findall(rf"(?m)= *((?:{name})(?: +(?:{name}))+) *$", text)  # in make or a shell
    return set(re.findall(rf"(?<![a-z])({name})\b", " ".join(found)))


@pytest.mark.parametrize("name", NAMES)
def test_an_operator_uses_no_other(name):
    assert not references(ROOT / "ops" / name, [other for other in NAMES if other != name])


def test_core_names_no_operator():
    assert not references(ROOT / "core/src", NAMES)


def test_nothing_outside_ops_lists_operators():
    """A file may take one or two as samples. Examples and documents are about them."""
    files = [ROOT / "Makefile", ROOT / "pyproject.toml", *ROOT.glob(".ci/*")]
    for folder in ("core", "tests", "tools"):
        files += [path for path in (ROOT / folder).rglob("*") if path.suffix in {*SOURCES, ".sh"}]
    named = {str(path.relative_to(ROOT)): named_in(path.read_text(), NAMES) for path in files}
    assert not {path: names for path, names in named.items() if len(names) > 2}


@pytest.mark.parametrize(
    "text",
    [
        'for name in ["one", "two"]: import ops_multimodal_fusion_three',
        '{"a": omf.one, "b": omf.two, "three": None}',
        "build('one two three')",
        "OP ?= one two three",
    ],
)
def test_each_kind_of_list_is_caught(text):
    names = {"one", "two", "three"}
    assert named_in(f"{text}\n# four words, torch.four", [*names, "four"]) == names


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
