"""Writes docs/functions.md and docs/plugin-api.md from the docstrings.

It reads the sources and imports none of them, so nothing has to be built first.
"""

import argparse
import ast
import copy
import inspect
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).parents[1]
PLUGIN_MODULE = ROOT / "core/src/ops_multimodal_fusion/plugin.py"
NOTICE = "<!-- `make reference` writes this page from the docstrings. Edit those. -->"
FUNCTIONS_OPENING = """# Functions

Each is `omf.<name>`, after `import ops_multimodal_fusion as omf`, and is listed under the wheel
that provides it. That wheel's README has the method, the edge cases and the limits.
[In models](models.md#arguments-of-elementwise-functions) says what all elementwise functions
accept, and [Small matrices](matrices.md) what all matrix functions do. Core itself provides
[`override()`](override.md)."""


def _body(module: Path) -> list[ast.stmt]:
    return ast.parse(module.read_text(encoding="utf-8")).body


def _exported(module: Path) -> list[str]:
    """The module's `__all__`, or else its public functions, classes and documented constants."""
    body = _body(module)
    for node in body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            return list(ast.literal_eval(node.value))
    defined = [str(_name(node)) for node, _ in _attribute_docstrings(body)]
    defined += [node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    return [name for name in defined if not name.startswith("_")]


def _find(module: Path, name: str) -> tuple[Path, ast.stmt | None]:
    """The file that defines `name`, and its definition there. A module has none."""
    for node in _body(module):
        if isinstance(node, ast.ImportFrom) and node.level:
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    dotted = node.module or alias.name
                    source = module.parents[node.level - 1] / f"{dotted.replace('.', '/')}.py"
                    return _find(source, alias.name) if node.module else (source, None)
        elif name == _name(node):
            return module, node
    raise LookupError(f"{module} exports {name}, but does not define it or import it relatively")


def _name(node: ast.stmt) -> str | None:
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0])
    if isinstance(node, ast.AnnAssign):
        return ast.unparse(node.target)
    return node.name if isinstance(node, ast.FunctionDef | ast.ClassDef) else None


def _attribute_docstrings(body: list[ast.stmt]) -> Iterator[tuple[ast.stmt, str]]:
    for node, following in pairwise(body):
        match node, following:
            case ast.Assign() | ast.AnnAssign(), ast.Expr(value=ast.Constant(value=str(text))):
                yield node, inspect.cleandoc(text)


def _parameters(function: ast.FunctionDef) -> str:
    """Without `self`, and without the types, which would bury the names."""
    given = copy.deepcopy(function.args)
    given.args = [argument for argument in given.args if argument.arg != "self"]
    for node in ast.walk(given):
        if isinstance(node, ast.arg):
            node.annotation = None
    return ast.unparse(given)


def _docstring(node: ast.FunctionDef | ast.ClassDef) -> str:
    if text := ast.get_docstring(node):
        return text
    raise LookupError(f"{node.name}, at line {node.lineno}, is public and has no docstring")


def _function(node: ast.FunctionDef, prefix: str = "") -> str:
    is_property = any(ast.unparse(mark).endswith("property") for mark in node.decorator_list)
    parameters = "" if is_property else f"({_parameters(node)})"
    return f"**`{prefix}{node.name}{parameters}`**\n\n{_docstring(node)}"


def _field_row(node: ast.stmt, text: str) -> str:
    default = getattr(node, "value", None)
    shown = "required" if default is None else f"`{ast.unparse(default)}`"
    meaning = " ".join(text.split()).replace("|", "\\|")
    return f"| `{_name(node)}` | {'unstated' if shown.startswith('`_') else shown} | {meaning} |"


def _class(node: ast.ClassDef, prefix: str) -> Iterator[str]:
    name = prefix + node.name
    methods = {m.name: m for m in node.body if isinstance(m, ast.FunctionDef)}
    maker = methods.get("__init__")
    yield f"**`{name}({_parameters(maker)})`**" if maker else f"**`{name}(*, fields)`**"
    yield _docstring(node)
    if rows := [_field_row(*field) for field in _attribute_docstrings(node.body)]:
        yield "\n".join(["| Field | Default | Meaning |", "|---|---|---|", *rows])
    for attribute, text in _attribute_docstrings(maker.body if maker else []):
        yield f"**`{str(_name(attribute)).replace('self', name, 1)}`**\n\n{text}"
    for method in methods.values():
        if method.name == "__call__" or not method.name.startswith("_"):
            yield _function(method, f"{name}.")


def _entries(module: Path, node: ast.stmt, prefix: str = "") -> Iterator[str]:
    if isinstance(node, ast.ClassDef):
        yield from _class(node, prefix)
    elif isinstance(node, ast.FunctionDef):
        yield _function(node, prefix)
    else:
        texts = {_name(found): text for found, text in _attribute_docstrings(_body(module))}
        yield f"**`{prefix}{_name(node)}`**\n\n{texts[_name(node)]}"


def _members(module: Path, prefix: str = "") -> Iterator[str]:
    for name in _exported(module):
        source, node = _find(module, name)
        if node:
            yield from _entries(source, node, prefix)


def _module_docstring(module: Path) -> str:
    return ast.get_docstring(ast.Module(_body(module), [])) or ""


def wheel_section(name: str) -> str:
    package = ROOT / f"ops/{name}/src/ops_multimodal_fusion_{name}/__init__.py"
    return "\n\n".join([f"## [{name}](../ops/{name}/README.md)", *_members(package)])


def functions_page(wheels: list[str]) -> str:
    return "\n\n".join([NOTICE, FUNCTIONS_OPENING, *map(wheel_section, sorted(wheels))]) + "\n"


def plugin_page() -> str:
    classes, helpers, modules = [], ["## Functions"], []
    for name in _exported(PLUGIN_MODULE):
        source, node = _find(PLUGIN_MODULE, name)
        if node is None:
            modules += [f"## {name}", _module_docstring(source), *_members(source, f"{name}.")]
        elif isinstance(node, ast.ClassDef):
            classes += [f"## {name}", *_entries(source, node)]
        else:
            helpers += _entries(source, node)
    opening = [
        NOTICE,
        "# Plugin API",
        f"{_module_docstring(PLUGIN_MODULE)} Import these names from\n"
        "`ops_multimodal_fusion.plugin`. [Writing an operator](writing-an-operator.md) uses them.",
    ]
    return "\n\n".join([*opening, *classes, *helpers, *modules]) + "\n"


def main(argv: list[str]) -> None:
    argparse.ArgumentParser(prog="tools reference", description=__doc__).parse_args(argv)
    wheels = [path.parent.name for path in ROOT.glob("ops/*/pyproject.toml")]
    (ROOT / "docs/functions.md").write_text(functions_page(wheels), encoding="utf-8")
    (ROOT / "docs/plugin-api.md").write_text(plugin_page(), encoding="utf-8")
