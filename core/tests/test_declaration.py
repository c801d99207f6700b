"""binding/kernels.toml: what it accepts, how it refuses, and what its text becomes in C++."""

import json
import os
import subprocess
import sys

import pytest

from _omf_cli.declaration import DeclarationError, Kernel, Scalar, read
from _omf_cli.generate import generate
from ops_multimodal_fusion._elementwise import declaration

GOOD = """\
[power]
about = "\u03b1 to the n"
inputs = ["a", "x"]
scalars.n = { type = "int", min = 0, max = 9, default = 2, hint = "try exp" }
formula = "Value"
derivatives."x, a" = "Mixed<1, 1>"
c_api = "aclnnPower"
"""
N = Scalar("n", "int", 0, 9, 2, hint="try exp")
SHARED = {"root": "power", "inputs": ("a", "x"), "scalars": (N,), "about": "\u03b1 to the n"}
KERNELS = [
    Kernel(name="power", wrt=(), formula="Value", c_api="aclnnPower", **SHARED),
    Kernel(name="_power_da_dx", wrt=("a", "x"), formula="Mixed<1, 1>", **SHARED),
]
OTHER = '[other]\ninputs = ["x"]\nformula = "Other"\n'
FIVE_SCALARS = "".join(f'scalars.s{i} = {{ type = "int" }}\n' for i in range(4)) + "scalars.n"
# What is replaced, by what, and the cause that the message gives.
MISTAKES = [
    (GOOD, "", "declare at least one kernel"),
    ("[power]\n", "", "about must be a table"),
    ("[power]", "[[power]]", "power must be a table"),
    ("[power]", "[my-power]", "a kernel must be a name, got 'my-power'"),
    ("[power]", "[lambda]", "a kernel must be a name, got 'lambda'"),
    ("[power]", "[power", "line 1"),
    ('"Value"', "Value", "line 5"),
    ('"Value"', "\u201cValue\u201d", "line 5"),
    ('c_api = "aclnnPower"', 'formula = "Again"', "line 7"),
    ("inputs", "input", "power takes about, inputs, scalars, formula, derivatives,"),
    ("derivatives", "derivative", "got 'derivative'"),
    ('formula = "Value"', "", "power needs `formula`"),
    ('["a", "x"]', '"x"', "power.inputs must be a list, got 'x'"),
    ('["a", "x"]', "[]", "takes 1 to 4 inputs, got 0"),
    ('["a", "x"]', '["a", "b", "c", "d", "x"]', "takes 1 to 4 inputs, got 5"),
    ('["a", "x"]', '["a, x"]', "an argument of power must be a name, got 'a, x'"),
    ('["a", "x"]', '[["a"], "x"]', "must be a name, got ['a']"),
    ('["a", "x"]', '["x", "x"]', "cannot call an argument 'x'"),
    ('["a", "x"]', '["n", "x"]', "cannot call an argument 'n'"),
    ('["a", "x"]', '["out", "x"]', "cannot call an argument 'out'"),
    ("scalars.n", FIVE_SCALARS, "takes up to 4 scalars, got 5"),
    ("formula", 'scalars.m = "int"\nformula', "power.scalars.m must be a table, got 'int'"),
    ("formula", 'scalars.m = { type = "int" }\nformula', "with defaults must come last"),
    ('type = "int", ', "", "power.scalars.n needs `type`"),
    ('"int"', '"double"', "power.scalars.n.type must be int or float"),
    ("max = 9", "maximum = 9", "got 'maximum'"),
    ("max = 9", 'max = "9"', "power.scalars.n.max must be a number, got '9'"),
    ("max = 9", "max = 9.5", "power.scalars.n takes whole numbers"),
    ("max = 9", "max = 1", "needs min <= default <= max"),
    ("max = 9", "max = nan", "needs min <= default <= max"),
    ("max = 9", "max = 2147483648", "within ±2147483647"),
    ("default = 2", "default = true", "power.scalars.n.default must be a number, got True"),
    ('"try exp"', "3", "power.scalars.n.hint must be text in quotes, got 3"),
    ('"Value"', '"Value; int x"', "power's formula must be a C++ type"),
    ('"Value"', '" "', "power's formula must be a C++ type"),
    ('"x, a"', "y", "power.derivatives takes names in ('a', 'x'), got 'y'"),
    ('"x, a"', "x.a", "_power_dx's formula must be a C++ type"),
    ("c_api", 'derivatives."a,x" = "Twice"\nc_api', "kernels must differ in name"),
    ("c_api", 'integers = "true"\nc_api', "power.integers must be true or false, got 'true'"),
    ("[power]", "[_power]\nintegers = true", "private kernels take no integers"),
    ("c_api", "grain = 0\nc_api", "power.grain must be positive, got 0"),
    ("c_api", "grain = 1e4\nc_api", "power.grain must be a whole number, got 10000.0"),
    ("c_api", "grain = true\nc_api", "power.grain must be a whole number, got True"),
    ('"aclnnPower"', "true", "power.c_api must be text in quotes, got True"),
    ('"aclnnPower"', '"aclnn Power"', "power.c_api must be a name"),
    ("[power]", f'{OTHER}c_api = "aclnnPower"\n[power]', "kernels must differ in c_api"),
]


@pytest.fixture
def save(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "binding").mkdir(exist_ok=True)
        (tmp_path / "binding/kernels.toml").write_bytes(text.encode(encoding))
        return tmp_path

    return write


def assert_refused(folder, cause):
    with pytest.raises(DeclarationError) as caught:
        read(folder)
    assert str(caught.value).startswith(f"{folder}/binding/kernels.toml: ")
    assert cause in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", " \t\n\n"])
def test_it_is_read_as_editors_save_it(encoding, line_end, save):
    assert read(save(GOOD.replace("\n", line_end).rstrip(), encoding)) == KERNELS


@pytest.mark.parametrize(
    ("text", "encoding"), [(OTHER, "utf-16"), (OTHER, "utf-16-le"), (GOOD, "cp1253")]
)
def test_another_encoding_is_named_as_the_cause(text, encoding, save):
    assert_refused(save(text, encoding), "save it as UTF-8")


@pytest.mark.parametrize(("old", "new", "cause"), MISTAKES, ids=[row[2] for row in MISTAKES])
def test_a_mistake_is_named(old, new, cause, save):
    assert GOOD.count(old) == 1
    assert_refused(save(GOOD.replace(old, new)), cause)


def test_the_build_prints_the_message_alone(save, tmp_path):
    folder = save(GOOD.replace('formula = "Value"', ""))
    command = [sys.executable, "-m", "_omf_cli.generate", "power", folder, tmp_path / "into"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr == f"{folder}/binding/kernels.toml: power needs `formula`\n"


def code_in(folder):
    """What the preprocessor leaves of each generated C++ file, less its includes."""
    command = ["g++", "-E", "-P", "-x", "c++", "-trigraphs", "-Wall", "-Werror", "-"]
    code = {}
    for path in sorted(folder.glob("declared/*.[hc]*")):
        lines = path.read_bytes().splitlines(keepends=True)
        kept = b"".join(line for line in lines if not line.startswith((b"#include <", b"#pragma")))
        code[path.name] = subprocess.check_output(command, input=kept.replace(b'#include "', b'"'))
    return code


@pytest.mark.parametrize(
    "text",
    [
        'a "quote", {braces}, %s and */ int x; /*',
        "two\nlines\r#error\fand a\0b",
        *(f"{'x' * 85} {end} {'y' * 90}" for end in ("\\", "??/")),  # wrapped just after it
        "right \u202e to left",
    ],
    ids=["punctuation", "controls", "backslash", "trigraph", "bidirectional"],
)
def test_text_stays_text(text, save, tmp_path):
    generate("power", save(GOOD), tmp_path / "plain")
    quoted = json.dumps(text)
    changed = GOOD.replace('"try exp"', f"{quoted}, about = {quoted}")
    generate("power", save(changed.replace('"\u03b1 to the n"', quoted)), tmp_path / "odd")

    code = code_in(tmp_path / "odd")
    assert code == code_in(tmp_path / "plain")
    assert b"aclnnStatus aclnnPowerGetWorkspaceSize(" in code["aclnn_power.h"]
    (scalar,) = declaration.load(tmp_path / "odd/declared/kernels.json")["power"].scalars
    expected = f"power: {text} n must be from 0 to 9, got 10; {text}"
    assert str(scalar.refusal("power", 10)) == expected


def test_only_what_changed_is_written_again(save, tmp_path):
    generate("power", save(GOOD), tmp_path)
    files = sorted((tmp_path / "declared").iterdir())
    for path in files:
        os.utime(path, (0, 0))
    generate("power", save(GOOD.replace('c_api = "aclnnPower"', "")), tmp_path)
    untouched = {path.name: path.stat().st_mtime == 0 for path in files if path.exists()}
    kept = dict.fromkeys(["formulas.h", "npu_choice.cpp", "signatures.h"], True)
    assert untouched == kept | {"kernels.json": False}
