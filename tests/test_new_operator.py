"""`omf new`: its refusals, what it writes, and the manual's worked example."""

import os
import re
import shutil
import subprocess
import sys
import venv
from importlib.metadata import distributions
from pathlib import Path

import pytest

from _omf_cli import main
from _omf_cli.flags import package_folders

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/writing-an-operator.md").read_text()
BIN = Path(sys.executable).parent
PROGRAM = """
import sys, torch, ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing.checks import count_npu_launches
assert omf.__file__.startswith(sys.prefix) and omf.__all__ == ["my_logistic", "override"]
x = torch.tensor([1 / 3, 1, 4]).log().to(sys.argv[1]).requires_grad_()
y = omf.my_logistic(x)
torch.testing.assert_close(y.cpu(), torch.tensor([1 / 4, 1 / 2, 4 / 5]))
(slope,) = torch.autograd.grad(y, x, torch.ones_like(y))
torch.testing.assert_close(slope.cpu(), torch.tensor([3 / 16, 1 / 4, 4 / 25]))
assert x.is_cpu or count_npu_launches(lambda: omf.my_logistic(x)) == 1
"""


def new(name, folder):
    assert main(["new", name, "--dir", str(folder)]) == 0
    return folder / name


def run(*command, **options):
    subprocess.run(command, check=True, **options)


def install(python, project, **variables):
    pip = [python, "-m", "pip", "install", "--quiet", "--no-build-isolation", "--no-deps"]
    run(*pip, project, env=os.environ | variables)


@pytest.fixture
def python(tmp_path):
    """A new environment with core from its wheel, and links to this one's third-party packages."""
    venv.create(tmp_path / "environment")
    (site,) = tmp_path.glob("environment/lib/python*/site-packages")
    for package in distributions():
        if not re.match("ops.multimodal.fusion", package.name) or "sim" in package.name:
            for top in {file.parts[0] for file in package.files or ()} - {"..", "__pycache__"}:
                if not os.path.lexists(site / top):
                    (site / top).symlink_to(package.locate_file(top))
    install(tmp_path / "environment/bin/python", ROOT / "core")
    return tmp_path / "environment/bin/python"


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        *(
            (name, "2 to 24 lower-case")
            for name in [
                "",
                "f",
                "Erf",
                "2x",
                "a-b",
                "a__b",
                "ab_",
                "../ab",
                "ab\n",
                "é2",
                "a" * 25,
            ]
        ),
        ("lambda", "Python keyword"),
        ("double", "C++ keyword"),
        ("errno", "macro"),
        *((name, "attribute") for name in ["override", "plugin", "testing", "name"]),
        *(
            (name, "C++ namespace or function")
            for name in ["cpu", "npu", "std", "detail", "exp", "floor", "gaussian", "select", "fma"]
        ),
        ("math", "_plugin.py uses"),
        ("kernel", "_plugin.py uses"),
        (min(package_folders()), "installed operator"),
    ],
)
def test_a_bad_name_is_refused(name, rule, tmp_path):
    with pytest.raises(SystemExit, match=f"{re.escape(rule)}.*got {re.escape(repr(name))}"):
        new(name, tmp_path)
    assert not list(tmp_path.iterdir())


def test_nothing_is_overwritten_and_a_siblings_names_are_taken(tmp_path):
    (module,) = new("first", tmp_path).glob("src/*/__init__.py")
    module.write_text('__all__ = ["first", "second"]')
    with pytest.raises(SystemExit, match="nothing is overwritten"):
        new("first", tmp_path)
    with pytest.raises(SystemExit, match=r"an operator in .*first; got 'second'"):
        new("second", tmp_path)
    with pytest.raises(SystemExit, match=r"cannot write .*Not a directory"):
        new("third", module)
    assert module.read_text() == '__all__ = ["first", "second"]'


def test_the_default_folder_and_no_torch(tmp_path):
    program = (
        "import sys, _omf_cli; _omf_cli.main(['new', 'fresh']); assert 'torch' not in sys.modules"
    )
    run(sys.executable, "-c", program, cwd=tmp_path)
    assert (tmp_path / "fresh/pyproject.toml").exists()
    for folder in ("ops", "core/src/_omf_cli"):
        (tmp_path / folder).mkdir(parents=True)
    run(sys.executable, "-c", program, cwd=tmp_path)
    assert (tmp_path / "ops/fresh/pyproject.toml").exists()


def assert_formatted(folder):
    for check in (["check"], ["format", "--check"]):
        run(BIN / "ruff", *check, "--no-cache", "--config", ROOT / "pyproject.toml", folder)
    sources = [path for path in folder.rglob("*") if path.suffix in {".h", ".cpp", ".asc"}]
    style = f"--style=file:{ROOT}/.clang-format"
    run(BIN / "clang-format", style, "--dry-run", "--Werror", *sources)


@pytest.mark.parametrize("name", ["ab", "a_name_of_the_most_chars"])
def test_any_length_of_name_is_formatted(name, tmp_path):
    assert_formatted(new(name, tmp_path))


@pytest.mark.parametrize(
    "where", ["cpu", pytest.param("npu", marks=[pytest.mark.npu, pytest.mark.simulator])]
)
def test_it_builds_from_the_installed_core_alone(where, python, tmp_path):
    run(python.with_name("omf"), "new", "my_logistic", "--dir", "my plugins", cwd=tmp_path)
    chip = os.environ["OMF_SIM_ARCH"] if where == "npu" else "none"
    install(python, tmp_path / "my plugins/my_logistic", NPU_ARCH=chip)
    run(python, "-c", PROGRAM, where, cwd=tmp_path)


def follow_the_page(folder):
    """Makes the page's edits in `folder`, and counts the lines that its reader types."""
    script, *_ = re.findall(r"^```python\n(.*?)^```", PAGE, re.S | re.M)
    (folder / "kernel/fit.py").write_text(script)
    typed = script.count("\n")
    for name, diff in re.findall(r"^```diff\n--- (\S+)\n(.*?)^```", PAGE, re.S | re.M):
        text = (folder / name).read_text()
        for hunk in re.split(r"^@@.*\n", diff, flags=re.M):
            old, added = ("".join(re.findall(rf"^[{sign}](.*\n)", hunk, re.M)) for sign in "-+")
            assert text.count(old) == 1, f"{name} should hold this once:\n{old}"
            text = text.replace(old, added)
            typed += max(old.count("\n"), added.count("\n"))
        (folder / name).write_text(text)
    return typed


@pytest.mark.skipif("ndtr" in package_folders(), reason="the example is installed already")
def test_the_manuals_example(python, tmp_path):
    folder = new("ndtr", tmp_path / "ops")
    assert follow_the_page(folder) < 60
    shutil.copy(ROOT / ".clang-format", tmp_path)
    run(sys.executable, folder / "kernel/fit.py")
    assert_formatted(folder)
    install(python, folder, NPU_ARCH="none")
    chosen = "bit_patterns or drawn or float64 or edges or gradcheck or other_devices"
    run(python, "-m", "pytest", "-q", "-m", "not npu", "-k", chosen, cwd=folder)
