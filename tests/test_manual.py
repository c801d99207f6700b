"""The manual's snippets give what they say, its links lead somewhere, and mypy sees our types."""

import ast
import inspect
import io
import re
import subprocess
import sys
from contextlib import redirect_stdout
from decimal import Decimal
from pathlib import Path

import pytest
import torch
from torch.utils._pytree import tree_leaves

import ops_multimodal_fusion as omf
from _omf_cli import declaration
from ops_multimodal_fusion._host import registry

ROOT = Path(__file__).parents[1]
AUTHORS_PAGE = (ROOT / "docs/writing-an-operator.md").read_text()
PAGES = sorted(
    page
    for pattern in ("*.md", "docs/*.md", "*/README.md", "ops/*/*.md")
    for page in ROOT.glob(pattern)
    if not page.parent.name.startswith(".")
)
SNIPPETS = [
    pytest.param(code, id=f"{page.relative_to(ROOT)}:{index}")
    for page in PAGES
    for index, code in enumerate(
        re.findall(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", page.read_text(), re.S | re.M)
    )
]
ALL_INSTALLED = {path.parent.name for path in ROOT.glob("ops/*/pyproject.toml")} <= set(
    registry.loaded
)


NUMBER = r"-?(?:\d+(?:\.\d*)?(?:e[-+]?\d+)?|inf)|nan"


def is_shown_as(value, text):
    """Within half a unit of the last digit shown."""
    if not (shown := Decimal(text)).is_finite():
        return str(value) == text
    return abs(Decimal(value) - shown) <= Decimal(5).scaleb(shown.as_tuple().exponent - 1)


def check_claim(claim, value):
    """A claim gives the shapes and types of a statement's value, or its numbers, or is prose."""
    leaves = [x for x in tree_leaves(value) if isinstance(x, torch.Tensor | int | float)]
    tensors = [x if torch.is_tensor(x) else torch.tensor(x, dtype=torch.float64) for x in leaves]
    if re.search(r"\bshapes? \(", claim):
        assert re.findall(r"\(.*?\)", claim) == [str(tuple(x.shape)) for x in tensors], claim
        for name in re.findall(r"\b(?:b?float|int|complex)\d+", claim):
            assert {x.dtype for x in tensors} == {getattr(torch, name)}, claim
    elif re.match(rf"tensor\(|\[|(?:{NUMBER})\b", claim):
        found = [number for x in tensors for number in x.flatten().tolist()]
        shown = re.findall(NUMBER, claim)
        assert len(found) == len(shown), (claim, found)
        assert all(map(is_shown_as, found, shown)), (claim, found)
    else:
        assert not re.search(r"\d\.\d", claim), f"start with the result, to check it: {claim}"


def run_snippet(code):
    """A statement's comment, up to a semicolon, is a claim about its value or what it prints."""
    namespace, lines = {}, code.encode().splitlines()
    for statement in ast.parse(code).body:
        comment = lines[statement.end_lineno - 1][statement.end_col_offset :].decode()
        claim, source = comment.strip("# ").partition(";")[0], ast.unparse(statement)
        with redirect_stdout(io.StringIO()) as printed:
            value = (eval if isinstance(statement, ast.Expr) else exec)(source, namespace)
        if isinstance(statement, ast.Assign) and claim:
            value = eval(ast.unparse(statement.targets[0]), namespace)
        if printed.getvalue():
            assert printed.getvalue().split() == claim.split(), source
        elif not isinstance(statement, ast.Assert):
            check_claim(claim, value)


@pytest.mark.parametrize(
    "line",
    [
        "x  # 0.5, 2.26",
        "x  # 0.5",
        "x  # tensor([-0.5000, 2.2500])",
        "x * 1e-9  # 5e-10, 2.25e-8",
        "x  # it gives 0.5 and 2.25",
        "y = x  # shape (3,)",
        "x  # float64, shape (2,)",
        "print(x.sum().item())  # 2.5",
        "print(x)",
    ],
)
def test_a_false_claim_is_noticed(line):
    start = "import torch\nx = torch.tensor([0.5, 2.25])  # 0.5, 2.25; not 3.5\n"
    run_snippet(start + "print(x.sum().item())  # 2.75")
    with pytest.raises(AssertionError):
        run_snippet(start + line)


@pytest.mark.parametrize("code", SNIPPETS)
def test_snippet(code):
    try:
        run_snippet(code)
    except AttributeError as error:
        if ALL_INSTALLED or "is not installed" not in str(error):
            raise
        pytest.skip(str(error))


def anchors(page):
    """As GitHub names a page's headings."""
    headings = re.findall(r"^#+ (.*)", re.sub(r"\]\(.*?\)", "", page.read_text()), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    sections = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", prose)
    for target, section in sections:
        assert section in anchors(page.parent / (target or page.name)), target


def test_the_sample_declaration_is_valid_and_every_key_is_explained(tmp_path):
    (sample,) = re.findall(r"^```toml\n(.*?)^```", AUTHORS_PAGE, re.S | re.M)
    (tmp_path / "binding").mkdir()
    (tmp_path / declaration.PATH).write_text(sample)
    assert [k.name for k in declaration.read(tmp_path)] == ["power", "_power_dx", "_power_dx_dx"]
    keys = declaration._KERNEL_KEYS | declaration._SCALAR_KEYS
    assert [key for key in keys if not re.search(rf"`{key}[`.]", AUTHORS_PAGE)] == []


def test_the_headers_named_exist():
    names = [
        f"{start}{middle}{end}"
        for start, group, end in re.findall(r"`(omf/[\w/]*)(?:{(.*?)})?(\.h)?`", AUTHORS_PAGE)
        for middle in group.split(",")
    ]
    assert "omf/npu/queue.h" in names
    assert [name for name in names if not Path(omf.__path__[0], "include", name).exists()] == []


# Reading the rest of torch would take mypy 20 seconds.
ONLY_TENSOR = """
[mypy]
[mypy-torch.*,numpy.*,sympy.*]
follow_imports = skip
follow_imports_for_stubs = True
[mypy-torch,torch._tensor]
follow_imports = silent
"""


def test_mypy_sees_each_functions_signature(tmp_path):
    names = sorted(registry.functions)
    lines = ["import ops_multimodal_fusion as omf", *(f"reveal_type(omf.{name})" for name in names)]
    (tmp_path / "user.py").write_text("\n".join(lines))
    (tmp_path / "mypy.ini").write_text(ONLY_TENSOR)
    command = [sys.executable, "-m", "mypy", "--strict"]
    done = subprocess.run([*command, "user.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    for name, line in zip(names, done.stdout.splitlines(), strict=False):
        first = next(iter(inspect.signature(getattr(omf, name)).parameters))
        assert f"def ({first}: torch._tensor.Tensor" in line
