"""`omf new`: writes a working elementwise plugin, to be edited into a new operator."""

import argparse
import ast
import keyword
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .flags import package_folders

_TEMPLATE = Path(__file__).with_name("template")
_CORE = Path(__file__).parents[1] / "ops_multimodal_fusion"
# Every generated line fits the formatters' 100 columns up to 24 characters.
_FORM = re.compile(r"(?=.{2,24}\Z)[a-z][a-z0-9]*(_[a-z0-9]+)*")
_CPP_KEYWORDS = """
    alignas alignof and_eq asm auto bitand bitor bool case catch char char8_t char16_t char32_t
    co_await co_return co_yield compl concept const const_cast consteval constexpr constinit
    decltype default delete do double dynamic_cast enum explicit export extern false float friend
    goto inline int long mutable namespace new noexcept not_eq nullptr operator or_eq private
    protected public register reinterpret_cast requires short signed sizeof static static_assert
    static_cast struct switch template this thread_local throw true typedef typeid typename typeof
    union unsigned using virtual void volatile wchar_t xor xor_eq
"""
_CPP_MACROS = "errno linux math_errhandling stderr stdin stdout unix"


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("new", help="write a working plugin for a new operator")
    parser.add_argument("name", metavar="NAME", help="the operator's name, such as erfcx")
    parser.add_argument(
        "--dir",
        type=Path,
        help="the folder in which to create NAME/ (default: ops at the monorepo's root, else .)",
    )
    parser.set_defaults(handler=_new)


def _is_monorepo(folder: Path) -> bool:
    return (folder / "ops").is_dir() and (folder / "core/src/_omf_cli").is_dir()


def _names_in_headers() -> set[str]:
    """Namespaces and functions, which would clash with the operator's namespace or be hidden."""
    code = "\n".join(header.read_text("utf-8") for header in _CORE.glob("include/**/*.h"))
    code = re.sub(r'//.*|".*?"', "", code)
    namespaces = r"\bnamespace (?:\w+::)*(\w+)|(\w+)::"
    functions = r"^OMF_\w+\((\w+),|^\w[^=(\n]*?(\w+)\("
    found = re.findall(f"{namespaces}|{functions}", code, re.MULTILINE)
    return {name for groups in found for name in groups}


def _names_in_plugin() -> set[str]:
    """What the new function would hide, or be hidden by, in the module that defines it."""
    (module,) = _TEMPLATE.glob("src/*/_plugin.py.in")
    tree = ast.parse(_fill(module.read_text("utf-8"), "_"))
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} | {"omf_plugin"}


def _exported(package: Path) -> list[str]:
    """A plugin's `__all__`, read as text because importing it would import torch."""
    source = (package / "__init__.py").read_text("utf-8", "replace")
    return re.findall(r"\w+", "".join(re.findall(r"__all__ = \[(.*?)\]", source, re.DOTALL)))


def _taken(parent: Path) -> Iterator[tuple[str, Iterable[str]]]:
    """Each thing that a name must not be, with the names that are."""
    yield "a Python keyword", keyword.kwlist
    yield "a C++ keyword", _CPP_KEYWORDS.split()
    yield "a macro of the C++ compiler or library", _CPP_MACROS.split()
    attributes = ["override", "name", *(path.stem for path in _CORE.iterdir())]
    yield "an attribute of ops_multimodal_fusion or of its torch.ops namespace", attributes
    yield "a C++ namespace or function in core's headers", _names_in_headers()
    yield "a name that the generated _plugin.py uses", _names_in_plugin()
    for plugin, package in package_folders().items():
        exported = _exported(package) if (package / "__init__.py").exists() else []
        yield f"that of an installed operator (plugin '{plugin}')", [plugin, *exported]
    for module in parent.glob("*/src/ops_multimodal_fusion_*/__init__.py"):
        plugin = module.parent.name.removeprefix("ops_multimodal_fusion_")
        yield f"that of an operator in {module.parents[2]}", [plugin, *_exported(module.parent)]


def _fill(text: str, name: str) -> str:
    return text.replace("@NAME@", name).replace("@DASHED@", name.replace("_", "-"))


def _write(folder: Path, name: str) -> None:
    folder.mkdir(parents=True)
    try:
        for source in _TEMPLATE.rglob("*.in"):
            target = folder / _fill(str(source.relative_to(_TEMPLATE).with_suffix("")), name)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(_fill(source.read_text("utf-8"), name), "utf-8")
    except BaseException:
        shutil.rmtree(folder)  # half a plugin would block the next try
        raise


def _new(arguments: argparse.Namespace) -> int:
    name = arguments.name
    parent = arguments.dir or Path("ops" if _is_monorepo(Path()) else ".")
    parent = Path(os.path.expanduser(parent))
    if not _FORM.fullmatch(name):
        sys.exit(
            "omf new: a name has 2 to 24 lower-case ASCII letters and digits, starts with a letter "
            f"and may have single underscores inside; got {name!r}."
        )
    folder = parent / name
    if os.path.lexists(folder):
        sys.exit(f"omf new: nothing is overwritten, and {folder} exists; got {name!r}.")
    for rule, names in _taken(parent):
        if name in names:
            sys.exit(f"omf new: the name must not be {rule}; got {name!r}.")
    try:
        _write(folder, name)
    except OSError as error:
        sys.exit(f"omf new: cannot write {folder}: {error.strerror}.")

    place = parent.resolve()
    if place.name == "ops" and _is_monorepo(place.parent):
        build = f"make test OP={name}"
    else:
        build = f"pip install --no-build-isolation {shlex.quote(str(place / name))}"
    print(
        f"Wrote {folder}, whose sample formula is the logistic function. Edit:\n"
        f"  kernel/{name}.h: the formula and its derivative\n"
        f"  src/ops_multimodal_fusion_{name}/_plugin.py: the docstring and the same in torch\n"
        f"  src/ops_multimodal_fusion_{name}/_contract.py: references and error bounds\n"
        f"  README.md\nThen run: {build}"
    )
    return 0
