"""The manual's snippets run, its links lead somewhere, and mypy sees the functions' types."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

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


@pytest.mark.parametrize("code", SNIPPETS)
def test_snippet(code):
    try:
        exec(code, {})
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
