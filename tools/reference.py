"""Writes docs/functions.md, docs/plugin-api.md and the declared limits in docs/limits.md.

griffe reads the sources and imports none of them, so nothing has to be built first.
"""

import argparse
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import griffe
from griffe import ParameterKind

from _omf_cli.tables import PATH

from . import limits
from .pages import table, with_block

ROOT = Path(__file__).parents[1]
NOTICE = "<!-- `make reference` writes this page from the docstrings. Edit those. -->"
FUNCTIONS_OPENING = """# Functions

Each is `omf.<name>`, after `import ops_multimodal_fusion as omf`, and is listed under the wheel
that provides it. That wheel's README has the method and the edge cases.
[In models](models.md#arguments-of-elementwise-functions) says what all elementwise functions
accept, and [Small matrices](matrices.md) what all matrix functions do.
[Limits](limits.md) has the sizes and the fallbacks."""


def _load(folder: str, module: str) -> Any:
    return griffe.load(module, search_paths=[ROOT / folder], allow_inspection=False)


def _exported(scope: Any) -> list[Any]:
    """A module's `__all__`, or else the public functions, classes and documented attributes."""
    if scope.exports is not None:
        members = [scope[str(name)] for name in scope.exports]
        return [member.final_target if member.is_alias else member for member in members]
    own = [x for x in scope.members.values() if not (x.is_alias or x.name.startswith("_"))]
    return [x for x in own if x.docstring or not x.is_attribute]


def _text(item: Any) -> str:
    if not item.docstring:
        raise LookupError(f"{item.path} is public and has no docstring")
    return item.docstring.value


def _parameters(function: Any) -> str:
    """Without `self`, and without the types, which would bury the names."""
    stars = {ParameterKind.var_positional: "*", ParameterKind.var_keyword: "**"}
    shown: list[str] = []
    for parameter in function.parameters:
        if parameter.kind is ParameterKind.keyword_only and not any(x[0] == "*" for x in shown):
            shown.append("*")
        if parameter.kind in stars:
            shown.append(stars[parameter.kind] + parameter.name)
        elif parameter.name != "self":
            default = "" if parameter.default is None else f"={parameter.default}"
            shown.append(parameter.name + default)
    return ", ".join(shown)


def _entry(item: Any, prefix: str) -> str:
    parameters = f"({_parameters(item)})" if item.is_function else ""
    return f"**`{prefix}{item.name}{parameters}`**\n\n{_text(item)}"


def _field_row(field: Any) -> str:
    default = "required" if field.value is None else f"`{field.value}`"
    meaning = " ".join(_text(field).split()).replace("|", "\\|")
    return f"| `{field.name}` | {'unstated' if default.startswith('`_') else default} | {meaning} |"


def _entries(item: Any, prefix: str = "") -> Iterator[str]:
    if not item.is_class:
        yield _entry(item, prefix)
        return
    name, members = prefix + item.name, _exported(item)
    if "dataclass" in item.labels:
        fields = [x for x in members if x.is_attribute and "property" not in x.labels]
        rows = ["| Field | Default | Meaning |", "|---|---|---|", *map(_field_row, fields)]
        yield from (f"**`{name}(*, fields)`**", _text(item), "\n".join(rows))
        members = [x for x in members if x not in fields]
    else:
        yield from (f"**`{name}({_parameters(item)})`**", _text(item))
    yield from (_entry(member, f"{name}.") for member in members)


def _members(module: Any, prefix: str = "") -> Iterator[str]:
    for item in _exported(module):
        yield from _entries(item, prefix)


@cache
def _package(wheel: str) -> Any:
    return _load(f"ops/{wheel}/src", f"ops_multimodal_fusion_{wheel}")


def wheel_section(name: str) -> str:
    return "\n\n".join([f"## [{name}](../ops/{name}/README.md)", *_members(_package(name))])


def functions_page(wheels: list[str]) -> str:
    return "\n\n".join([NOTICE, FUNCTIONS_OPENING, *map(wheel_section, sorted(wheels))]) + "\n"


def limits_page(wheels: list[str]) -> str:
    sizes, ranges = [], []
    for wheel in sorted(wheels):
        if ((folder := ROOT / "ops" / wheel) / PATH).exists():
            sizes += limits.size_rows(folder, [x.name for x in _exported(_package(wheel))])
            ranges += limits.range_rows(folder)
    page = (ROOT / "docs/limits.md").read_text(encoding="utf-8")
    page = with_block(page, "sizes", table(["Call", "On the CPU", "On the NPU"], sizes))
    return with_block(page, "ranges", table(["Function", "Argument", "Range"], ranges))


def plugin_page() -> str:
    plugin = _load("core/src", "ops_multimodal_fusion.plugin")
    classes, helpers, modules = [], ["## Functions"], []
    for item in _exported(plugin):
        if item.is_module:
            modules += [f"## {item.name}", _text(item), *_members(item, f"{item.name}.")]
        elif item.is_class:
            classes += [f"## {item.name}", *_entries(item)]
        else:
            helpers += _entries(item)
    opening = [
        NOTICE,
        "# Plugin API",
        f"{_text(plugin)} Import these names from\n"
        "`ops_multimodal_fusion.plugin`. [Writing an operator](writing-an-operator.md) uses them.",
    ]
    return "\n\n".join([*opening, *classes, *helpers, *modules]) + "\n"


def main(argv: list[str]) -> None:
    argparse.ArgumentParser(prog="tools reference", description=__doc__).parse_args(argv)
    wheels = [path.parent.name for path in ROOT.glob("ops/*/pyproject.toml")]
    (ROOT / "docs/functions.md").write_text(functions_page(wheels), encoding="utf-8")
    (ROOT / "docs/plugin-api.md").write_text(plugin_page(), encoding="utf-8")
    (ROOT / "docs/limits.md").write_text(limits_page(wheels), encoding="utf-8")
