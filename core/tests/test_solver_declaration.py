"""A declaration of matrix kernels: its refusals, and the checks and layouts that follow from it."""

import json
import re
import subprocess
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

from _omf_cli import declaration, expressions, solver_declaration
from _omf_cli.generate import generate
from ops_multimodal_fusion._matrix.declaration import Declared
from ops_multimodal_fusion._matrix.operator import MatrixOperator
from ops_multimodal_fusion._matrix.route import declared_route

PAGE = (Path(__file__).parents[2] / "docs/writing-a-solver.md").read_text()
SOUND = """
[constants]
top = 8
[fit]
solver = "Solver"
inputs.a = { shape = "(m, n)" }
inputs.b = { shape = "(m,) if flat else (m, k)" }
options.flat = { type = "bool", default = false }
outputs.x = { shape = "(n,) if flat else (n, k)" }
outputs.rank = { shape = "()", type = "int" }
limits = ["max(m, n) <= top"]
"""


def entries(folder, text):
    (folder / "binding").mkdir()
    (folder / declaration.PATH).write_text(text)
    generate("probe", folder, folder)
    return json.loads((folder / "declared/solvers.json").read_text())["kernels"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('solver = "Solver"', 'solver = "a b"', "must be a name, got 'a b'"),
        ("top = 8", "top = 8.5", "constants.top must be a whole number, got 8.5"),
        ("top = 8", "top = 4294967296", "constants.top must fit 32 bits"),
        ("limits", "limit", "fit takes solver, .*; got 'limit'"),
        ("<= top", "<= tip", "fit.limits knows flat, float64, k, m, n; got 'tip'"),
        ("<= top", "<=", "fit.limits must be an expression"),
        ("max(m, n)", "open(m, n)", r"fit.limits cannot evaluate 'open\(m, n\)'"),
        ("max(m, n)", "m.real", "cannot evaluate 'm.real'"),
        ("max(m, n) <= top", "is_contiguous(a)", "cannot evaluate"),
        ('"(m, n)"', '"m"', r"fit.inputs.a.shape must be a shape such as '\(n, n\)'"),
        ('"(m, n)"', '"(m, n, n)"', "must be a shape"),
        ('"(m, n)"', '"(m, m + n)"', "must be a shape"),
        ('"(m, n)"', '"(m, b)"', "one name for two things"),
        ('"int"', '"long"', r"fit.outputs.rank.type must be in \['same', 'int', 'real'\]"),
        ('type = "bool"', 'type = "str"', r"fit.options.flat.type must be in .*'float\?'\]"),
        ("default = false", "default = 1", "default must be of its type"),
        ("limits", 'inputs.c.shape = "(m,)"\ninputs.d.shape = "(m,)"\nlimits', "up to 3 inputs"),
        ('"()"', '"()", own_batch = true', "fit is no route, so it cannot have own_batch"),
        ("limits", 'independent = "m"\nlimits', "only some inputs have, got 'm'"),
        ("limits", 'independent = "j"\nlimits', "only some inputs have, got 'j'"),
        ('"()"', '"()", padded_rows = "m"', "fit is no route, so it cannot have padded_rows"),
        ("limits", "unroll = [9]\nlimits", r"orders from 1 to 8, got \[9\]"),
        ('top"]', 'top"]\n[routes.x]\nextends = "fat"', r"one of \['fit'\], got 'fat'"),
        ('top"]', 'top"]\n[routes.x]\nextends = "fit"\nraises_as = "x"', "needs the option"),
        ('top"]', 'top"]\n[other]\ninputs = ["x"]\nformula = "F"', "other.inputs must be a table"),
    ],
)
def test_a_mistake_is_named(old, new, message, tmp_path):
    assert old in SOUND
    with pytest.raises(declaration.DeclarationError, match=f"kernels.toml: .*{message}"):
        entries(tmp_path, SOUND.replace(old, new, 1))


def test_text_stays_text_in_cpp(tmp_path):
    entries(tmp_path, SOUND + r"""memory_hint = "a \"b\" \\ c\né" """)
    assert r'". a \"b\" \\ c\né";' in (tmp_path / "declared/cpu_binding.cpp").read_text()


@pytest.fixture
def fit(tmp_path):
    return Declared(*entries(tmp_path, SOUND), "fit")


def test_the_schema_and_the_layouts(fit):
    assert fit.parameters == "Tensor a, Tensor b, bool flat=False"
    assert fit.returns == "(Tensor x, Tensor rank)"
    a = torch.ones(5, 1, 4, 3)
    x, rank = fit.plan(a.dtype, (False,), a.shape, (7, 4, 2)).empty_results(a)
    assert (x.shape, x.stride()) == ((5, 7, 3, 2), (42, 6, 1, 3))
    assert (rank.shape, rank.dtype) == ((5, 7), torch.int32)
    assert fit.plan(a.dtype, (True,), a.shape, (4,)).results[0].shape == (5, 1, 3)


def test_the_fallback_copies_a_result_only_if_it_must(tmp_path):
    text = "[f]\nsolver='S'\ninputs.a.shape='(n, n)'\noutputs.x={shape='(n, n)', row_major=true}"
    declared, native = Declared(*entries(tmp_path, text), "f"), Mock()
    a = torch.randn(3, 3, dtype=torch.complex64)
    for found in (fresh := a * 2), a, fresh.mT, fresh.conj(), torch.stack([a, a])[1]:
        result = MatrixOperator(declared, native, Mock(return_value=found), None).compute(a)
        assert torch.equal(result, found)
        assert (result.is_contiguous(), result.is_conj()) == (True, False)
        assert (result.data_ptr() == found.data_ptr()) == (found is fresh)


def test_the_limits(fit):
    takes = [fit.takes(True, torch.float32, (), (m, 3), (m, 1)) for m in (8, 9)]
    assert takes == [True, False]
    assert not fit.takes(True, torch.complex64, (), (2, 2), (2, 1))


def test_a_shape_may_depend_on_earlier_sizes_and_leave_one_unknown(tmp_path):
    text = SOUND.replace("(m,) if flat", "(m,) if m < 3").replace('top"]', 'top", "k <= 2"]')
    fit = Declared(*entries(tmp_path, text), "fit")
    shapes = [(2, 2), (2,)], [(3, 2), (3,)], [(3, 2), (3, 2)], [(3, 2), (3, 3)]
    assert [fit.takes(True, torch.float32, (), *x) for x in shapes] == [True, False, True, False]


@pytest.mark.parametrize(
    ("a", "b", "x", "expected"),
    [
        ("(m, n)", "(m, k)", "(n,)", 2),
        ("(m,)", "(n,)", "(m, n)", 1),
        ("(m, n)", "(n,)", "(m,)", None),
        ("(m, n)", "(m, k)", "(n,) if k > 1 else None", None),
    ],
)
def test_vmap_and_dtensor_get_core_dimensions_only_if_all_agree(a, b, x, expected, tmp_path):
    text = f"[f]\nsolver='S'\ninputs.a.shape='{a}'\ninputs.b.shape='{b}'\noutputs.x.shape='{x}'"
    assert Declared(*entries(tmp_path, text), "f").core_dims == expected


def test_cpp_evaluates_expressions_as_python_does(tmp_path):
    texts = ["r or n", "r and n", "r or n > 2 or 7", "1 <= r < n", "min(n, r > 1)", "-r * (not r)"]
    lines = ["#include <algorithm>", "#include <cstdint>"]
    for r, n in (0, 2), (0, 3), (2, 3), (3, 3):
        lines.append(f"namespace at_{r}_{n} {{ constexpr int64_t r_ = {r}, n_ = {n};")
        for text in texts:
            cpp = expressions.to_cpp(expressions.parse(text, {}), "rn", expressions.FUNCTIONS)
            lines.append(f"static_assert({cpp} == {int(eval(text, {'r': r, 'n': n}))});")
        lines.append("}")
    (tmp_path / "all.cpp").write_text("\n".join(lines))
    subprocess.run(["c++", "-std=c++20", "-fsyntax-only", tmp_path / "all.cpp"], check=True)


@pytest.mark.parametrize("of_b", [(3, 2), (6, 4, 2), (4,)], ids=str)
def test_shapes_that_do_not_fit_are_named(fit, of_b):
    rule = "a of shape (..., m, n) and b of shape (..., m, k), with batches that broadcast"
    with pytest.raises(RuntimeError, match=re.escape(f"{rule}, got shapes (5, 4, 3) and {of_b}")):
        fit.plan(torch.float32, (False,), (5, 4, 3), of_b)


def test_a_route_must_have_torchs_arguments(tmp_path):
    (sample,) = re.findall(r"```toml\n(.*?)```", PAGE, re.S)
    _, route = entries(
        tmp_path, sample.replace('check_errors.type = "bool"', 'check_errors.type = "int"')
    )
    with pytest.raises(ValueError, match=r"must have the arguments .* got Tensor, bool, int"):
        declared_route(route, None, tuple, None)


def test_the_manual_has_every_key():
    of = solver_declaration
    for key in of.KERNEL_KEYS | of.ROUTE_KEYS | of.OUTPUT_KEYS | of.OPTION_KEYS:
        assert re.search(rf"`{key}[`.]", PAGE), key
