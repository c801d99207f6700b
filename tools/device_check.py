"""Refuses device code that g++ accepts but the Ascend compiler does not.

    python -m tools device-check OP_FOLDER...

Clang parses each kernel source for its chips, and every function that a kernel reaches is read as
it was instantiated. The Ascend C headers are trusted; so is the initialiser of a constexpr
variable, which may use anything but the standard library.
"""

import argparse
import ctypes
import functools
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from clang import cindex  # type: ignore[import-untyped]
from clang.cindex import Cursor, Type, TypeKind  # type: ignore[import-untyped]
from clang.cindex import CursorKind as Kind

from _omf_cli import build, declaration, generate
from _omf_cli.trace.command import host_compiler, sources
from _omf_cli.trace.program import Untraceable

ROOT = Path(__file__).resolve().parent.parent
CORE = ROOT / "core/src/ops_multimodal_fusion/include"
VENDOR = ROOT / "tools/sim/cann/asc/include"
CHIPS = (2201, 3510)
Folders = tuple[Path, ...]  # to include from, beside core's and the vendor's
LAUNCH = re.compile(r"(?<!operator)<<<[^;]*?>>>(?=\s*\()")

if len(Kind._kinds) <= 280 or Kind._kinds[280] is None:
    Kind(280)  # __builtin_bit_cast, which the bindings lack
FUNCTIONS = {Kind.FUNCTION_DECL, Kind.CXX_METHOD, Kind.CONVERSION_FUNCTION}
FUNCTIONS |= {Kind.CONSTRUCTOR, Kind.DESTRUCTOR}
RECORDS = {Kind.STRUCT_DECL, Kind.CLASS_DECL, Kind.UNION_DECL}

NAMES = {Kind.CALL_EXPR, Kind.DECL_REF_EXPR, Kind.MEMBER_REF_EXPR}
# Clang's implicit conversions are among the unexposed expressions.
CASTS = {Kind.UNEXPOSED_EXPR, Kind.CSTYLE_CAST_EXPR, Kind.CXX_STATIC_CAST_EXPR}
CASTS |= {Kind.CXX_FUNCTIONAL_CAST_EXPR, Kind.COMPOUND_ASSIGNMENT_OPERATOR}
NEVER_RUN = RECORDS | {Kind.STATIC_ASSERT, Kind.CXX_UNARY_EXPR, Kind.ENUM_DECL}
NEVER_RUN |= {Kind.TYPE_ALIAS_DECL, Kind.TYPEDEF_DECL}
DOUBLES = {TypeKind.DOUBLE, TypeKind.LONGDOUBLE}
UNSIGNED = {TypeKind.UCHAR, TypeKind.USHORT, TypeKind.UINT, TypeKind.ULONG, TypeKind.ULONGLONG}
CONSTANT_BUILTINS = {"__builtin_inff", "__builtin_nanf", "__builtin_huge_valf"}
# The bindings cannot list a class template instance's members, so a statement names the one wanted.
PROBES = {"construct": "new T;", "copy": "new T(*p);", "destroy": "p->~T();"}


def native(name: str, result: type | None, *arguments: object) -> object:
    """Calls a libclang function that the bindings leave out."""
    function = cindex.conf.lib[name]
    function.restype = result
    return function(*arguments)


class Handle(ctypes.c_void_p):
    """A pointer that ctypes does not turn into an int."""


def is_constexpr(variable: Cursor) -> bool:
    text = native("clang_getCursorPrettyPrinted", cindex._CXString, variable, None)
    return "constexpr" in cindex.conf.lib.clang_getCString(text).partition("=")[0].split()


def is_true(condition: Cursor) -> bool:
    result = native("clang_Cursor_Evaluate", Handle, condition)
    value = native("clang_EvalResult_getAsInt", ctypes.c_int, result)
    native("clang_EvalResult_dispose", None, result)
    return bool(value)


def has_mark(function: Cursor, mark: str) -> bool:
    return any(c.kind == Kind.ANNOTATE_ATTR and c.spelling == mark for c in function.get_children())


def file_of(cursor: Cursor) -> str:
    return cursor.location.file.name if cursor.location.file else ""


def is_vendor(declaration: Cursor) -> bool:
    return file_of(declaration).startswith(str(VENDOR))


def is_standard(declaration: Cursor) -> bool:
    return file_of(declaration).startswith(system_folders())


def element_of(type_: Type) -> Type:
    type_ = type_.get_canonical()
    while type_.kind == TypeKind.CONSTANTARRAY:
        type_ = type_.element_type.get_canonical()
    return type_


def scalar_kind(cursor: Cursor) -> TypeKind:
    type_ = element_of(cursor.type)
    return (
        type_.get_declaration().enum_type.get_canonical() if type_.kind == TypeKind.ENUM else type_
    ).kind


def place(cursor: Cursor) -> str:
    path = Path(file_of(cursor))
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    return f"{shown}:{cursor.location.line}"


def name_of(function: Cursor) -> str:
    owner = function.semantic_parent
    if owner.kind not in RECORDS:
        return function.spelling
    return "lambda" if "(lambda" in owner.spelling else f"{owner.spelling}::{function.spelling}"


@functools.cache
def system_folders() -> tuple[str, ...]:
    """g++'s search path, which also stands in for the built-in headers that libclang lacks."""
    command = ["g++", "-E", "-v", "-x", "c++", "/dev/null"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return tuple(re.findall(r"^ (/\S+)$", log, re.MULTILINE))


def kernels_of(unit: Cursor) -> list[Cursor]:
    """Plain kernels, and each instance of a kernel template that host code names."""
    pending = [unit]
    functions: dict[str, Cursor] = {}
    while pending:
        cursor = pending.pop()
        if cursor.kind in NAMES and cursor.referenced is not None:
            pending += cursor.get_children()
            cursor = cursor.referenced
            if cursor.kind not in FUNCTIONS:
                continue
        if is_vendor(cursor) or is_standard(cursor):
            continue
        if cursor.kind in FUNCTIONS:
            cursor = cursor.get_definition()
            if cursor is None or cursor.get_usr() in functions:
                continue
            if has_mark(cursor, "aicore") and not has_mark(cursor, "global"):
                continue
            functions[cursor.get_usr()] = cursor
        if cursor.kind not in (Kind.FUNCTION_TEMPLATE, Kind.CLASS_TEMPLATE):
            pending += cursor.get_children()
    return [function for function in functions.values() if has_mark(function, "global")]


class Walk:
    """One pass over everything that the kernels of a parsed source reach."""

    def __init__(self, unit: Cursor, probes: list[tuple[str, str]]) -> None:
        self.faults: dict[str, str] = {}  # each with the first call chain that reached it
        self.missing_probes: set[tuple[str, str]] = set()
        bodies = [c for c in unit.get_children() if c.spelling.startswith("omf_probe_")]
        self._probes = dict(zip(probes, bodies, strict=True))
        self._seen: set[tuple[int, str]] = set()
        self._chain: list[tuple[Cursor, Cursor]] = []  # functions, each with its call site
        self.kernels = kernels_of(unit)
        for kernel in self.kernels:
            self._enter(kernel, kernel)

    def _refuse(self, site: Cursor, fault: str) -> None:
        chain = "".join(f"\n    in {name_of(f)}, from {place(at)}" for f, at in self._chain[::-1])
        self.faults.setdefault(f"{place(site)}: {fault}", chain)

    def _call(self, function: Cursor, site: Cursor) -> None:
        name = name_of(function)
        if is_standard(function):
            return self._refuse(site, f"uses {name} from the standard library")
        if is_vendor(function) or name in CONSTANT_BUILTINS:
            return None
        definition = function.get_definition()
        if not function.is_default_method():
            if not has_mark(definition or function, "aicore"):
                return self._refuse(site, f"calls {name}, which is not marked __aicore__")
            if definition is None or not native(
                "clang_Cursor_isFunctionInlined", ctypes.c_uint, definition
            ):
                self._refuse(site, f"calls {name}, which is not inline")
            if function.is_virtual_method():
                self._refuse(site, f"calls {name}, which is virtual")
        return self._enter(definition or function, site)

    def _enter(self, function: Cursor, site: Cursor) -> None:
        if any(function == caller for caller, _ in self._chain):
            return self._refuse(site, f"calls {name_of(function)} recursively")
        key = function.hash, function.get_usr()
        if key in self._seen:
            return None
        self._seen.add(key)
        self._chain.append((function, site))
        children = list(function.get_children())
        for child in children:
            self._read(child)
        if function.kind == Kind.CONSTRUCTOR:
            copies = function.is_copy_constructor() or function.is_move_constructor()
            action = "copy" if copies and function.is_default_method() else "construct"
            written = {c.spelling for c in children if c.kind == Kind.MEMBER_REF}
            written |= {c.type.get_canonical().spelling for c in children if c.kind.is_expression()}
            self._build_parts(function.semantic_parent, action, written, site)
        self._chain.pop()
        if function.kind == Kind.CONSTRUCTOR:  # whatever is constructed is also destroyed
            self._special(function.semantic_parent.type, "destroy", site)
        return None

    def _build_parts(self, record: Cursor, action: str, written: set[str], site: Cursor) -> None:
        """Follows the bases and fields that are initialised without being named."""
        if record.type.get_canonical().spelling in written:  # a delegating constructor
            return
        for base in members_of(record):
            if base.kind == Kind.CXX_BASE_SPECIFIER:
                type_ = base.type.get_canonical()
                if type_.kind != TypeKind.RECORD and not record.type.is_pod():
                    self._refuse(site, f"cannot follow the dependent base of {record.spelling}")
                elif type_.spelling not in written:
                    self._special(type_, action, site)
        for field in record.type.get_fields():
            if field.spelling in written:
                continue
            values = [c for c in field.get_children() if c.kind.is_expression()]
            values = [c for c in values if c.location.offset > field.location.offset]
            for value in values if action == "construct" else ():
                self._read(value)
            if action == "copy" or not values or field.type.kind == TypeKind.CONSTANTARRAY:
                self._special(field.type, action, site)

    def _special(self, type_: Type, action: str, site: Cursor) -> None:
        """Follows the constructor or destructor that the compiler calls by itself."""
        record = element_of(type_).get_declaration()
        if record.kind not in RECORDS or is_vendor(record):
            return
        if is_standard(record):
            return self._refuse(site, f"uses {record.spelling} from the standard library")
        found = [member for member in members_of(record) if does(member, action)]
        if found and found[0].semantic_parent == record:
            self._call(found[0], site)
        elif found:
            key = record.type.spelling.replace("(anonymous namespace)::", ""), action
            if key in self._probes:
                calls = [c for c in self._probes[key].walk_preorder() if c.kind == Kind.CALL_EXPR]
                self._call(calls[0].referenced, site)
            else:
                self.missing_probes.add(key)
        elif action != "destroy":
            self._build_parts(record, action, set(), site)
            self._special(type_, "destroy", site)

    def _read(self, node: Cursor, runs: bool = True) -> None:
        kind = node.kind
        if kind in NEVER_RUN:
            return
        children = list(node.get_children())
        if kind == Kind.VAR_DECL and is_constexpr(node):
            runs = False
        elif kind == Kind.LAMBDA_EXPR:  # its body is read where it is called
            children = [c for c in children if c.kind.is_expression()]
        elif kind == Kind.IF_STMT and is_if_constexpr(node):
            first = next(i for i, child in enumerate(children) if child.kind.is_expression())
            self._read(children[first], runs=False)
            taken = first + (1 if is_true(children[first]) else 2)
            children = children[:first] + children[taken : taken + 1]
        target = node.referenced if kind in NAMES or kind == Kind.TEMPLATE_REF else None
        if target is not None and is_standard(target):
            self._refuse(node, f"uses {name_of(target)} from the standard library")
        elif runs:
            self._check_running(node, children, target)
        for child in children:
            self._read(child, runs and kind != Kind.DECL_REF_EXPR)  # those are template arguments

    def _check_running(self, node: Cursor, children: list[Cursor], target: Cursor | None) -> None:
        kind = node.kind
        if not (kind.is_expression() or kind in (Kind.VAR_DECL, Kind.PARM_DECL)):
            return
        if scalar_kind(node) in DOUBLES:
            self._refuse(node, "uses double at run time")
        if kind in CASTS and children and children[-1].kind.is_expression():
            ends = {scalar_kind(node), scalar_kind(children[-1])}
            if TypeKind.FLOAT in ends and ends & UNSIGNED:
                self._refuse(node, "casts between float and an unsigned type; go through int32_t")
        if kind in (Kind.CXX_NEW_EXPR, Kind.CXX_DELETE_EXPR):
            self._refuse(node, "uses the heap")
        if kind == Kind.INIT_LIST_EXPR:
            record = element_of(node.type).get_declaration()
            if record.kind in RECORDS and not is_vendor(record):
                if node.type.get_canonical().kind == TypeKind.RECORD:
                    given = [field.spelling for field in record.type.get_fields()][: len(children)]
                    self._build_parts(record, "construct", set(given), node)
                self._special(node.type, "destroy", node)
        if target is None:
            return
        if target.kind in FUNCTIONS:
            self._call(target, node)
        elif target.kind == Kind.VAR_DECL and not is_vendor(target):
            is_global = native("clang_Cursor_hasVarDeclGlobalStorage", ctypes.c_int, target)
            if is_global and not is_constexpr(target):
                self._refuse(node, f"uses {target.spelling}, a global that is not constexpr")


def is_if_constexpr(statement: Cursor) -> bool:
    start = statement.extent.start
    head = cindex.SourceRange.from_locations(start, next(statement.get_children()).extent.start)
    words = [token.spelling for token in statement.translation_unit.get_tokens(extent=head)]
    return words[:2] == ["if", "constexpr"]


def members_of(record: Cursor) -> Iterator[Cursor]:
    """The members as written: for a template's instance, those of the template."""
    template = cindex.conf.lib.clang_getSpecializedCursorTemplate(record)
    is_instance = template is not None and record.location == template.location
    if template is not None and not any(c.kind.is_declaration() for c in record.get_children()):
        is_instance = True
    return ((template.get_definition() or template) if is_instance else record).get_children()


def does(member: Cursor, action: str) -> bool:
    if action == "destroy":
        return member.kind == Kind.DESTRUCTOR
    if member.kind != Kind.CONSTRUCTOR:
        return False
    return member.is_copy_constructor() if action == "copy" else member.is_default_constructor()


def parse(source: Path, folders: Folders, chip: int, probes: list[tuple[str, str]]) -> Cursor:
    # Without its configuration a launch is a plain call, which instantiates the same kernel.
    paths = [source, *(path for folder in (CORE, *folders) for path in folder.rglob("*.h"))]
    texts = {p: LAUNCH.sub(lambda m: re.sub(r".", " ", m[0]), p.read_text()) for p in paths}
    for index, (name, action) in enumerate(probes):
        body = f"using T = {name}; {PROBES[action]}"
        texts[source] += f"\nvoid omf_probe_{index}({name}* p) {{ {body} }}"
    flags = ["-x", "c++", "-std=c++17", "-w", "-nostdinc", f"-D__NPU_ARCH__={chip}"]
    flags += [f'-D__{mark}__=__attribute__((annotate("{mark}")))' for mark in ("aicore", "global")]
    flags += [f"-I{path}" for path in (CORE, *folders, VENDOR, VENDOR.parents[1] / "include")]
    flags += [f"-isystem{path}" for path in system_folders()]
    flags += ["-include", str(VENDOR / "omf_sim/builtins.h")]
    flags += ["-fno-access-control"] if probes else []
    unsaved = [(str(path), text) for path, text in texts.items()]
    return cindex.Index.create().parse(str(source), flags, unsaved).cursor


@functools.cache
def check(source: Path, folders: Folders, chip: int) -> tuple[int, list[str]]:
    """The number of kernels in a source, and their faults."""
    probes: list[tuple[str, str]] = []
    while True:
        unit = parse(source, folders, chip, probes)
        errors = [d for d in unit.translation_unit.diagnostics if d.severity >= d.Error]
        if errors:
            cause = "cannot name a class to follow it" if probes else "does not parse"
            return 0, [f"{error.format()} ({cause})" for error in errors]
        walk = Walk(unit, probes)
        if not walk.kernels:
            return 0, [f"{source}: found no __global__ kernel"]
        if not walk.missing_probes:
            return len(walk.kernels), [fault + chain for fault, chain in walk.faults.items()]
        probes += sorted(walk.missing_probes)


def sources_of(folder: Path, scratch: Path) -> list[tuple[Path, Folders, int]]:
    """A plugin's hand-written and generated sources, each with a chip that it is for."""
    chips = build.written_for(folder)
    shared = sorted(folder.glob("kernel/*.asc"))
    traced: dict[str, str] = {}
    if (folder / declaration.PATH).exists():
        generate.generate(folder.name, folder, scratch)
        shared += scratch.glob("declared/*.asc")
        traced = sources(folder.name, folder, scratch, chips, host_compiler()) if chips else {}
    found = [(source, chip) for source in shared for chip in chips]
    for chip, text in traced.items():
        (source := scratch / f"{chip}.asc").write_text(text, encoding="utf-8")
        found += [(source, chip)] * ("__global__" in text or not shared)
    if not shared and not (folder / declaration.PATH).exists():
        raise declaration.DeclarationError(f"{folder} has no kernel/*.asc or {declaration.PATH}")
    return [(source, (folder, scratch), int(chip[4:])) for source, chip in found]


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="tools device-check", description=__doc__.splitlines()[0])
    parser.add_argument("folders", metavar="OP_FOLDER", nargs="+", type=Path)
    copy = CORE / "omf/npu/strided_copy.asc"
    listed: list[tuple[Path, Folders, int]] = [(copy, (), chip) for chip in CHIPS]
    faults: dict[str, list[str]] = {}
    kernels = 0
    with tempfile.TemporaryDirectory() as scratch:
        for index, folder in enumerate(map(Path.resolve, parser.parse_args(arguments).folders)):
            try:
                listed += sources_of(folder, Path(scratch, str(index)))
            except (declaration.DeclarationError, Untraceable) as error:
                parser.error(str(error))
        for source, folders, chip in listed:
            count, found_faults = check(source, folders, chip)
            kernels += count
            for fault in found_faults:
                faults.setdefault(fault, []).append(f"dav-{chip}")
    for fault, chips in faults.items():
        print(f"{fault}\n    on {' and '.join(sorted(set(chips)))}", file=sys.stderr)
    print(f"device_check: {len(faults)} faults in {kernels} kernels, counting each chip's")
    return 1 if faults else 0
