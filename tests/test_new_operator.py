"""`omf new`: its refusals, what it writes, and the manual's worked example."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from _omf_cli import main
from _omf_cli.chips import CHIPS
from _omf_cli.flags import package_folders

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/writing-an-operator.md").read_text()
BIN = Path(sys.executable).parent
# With s(log r) = r / (1 + r) and s' = s (1 - s). The other inputs are 0, where s is 1/2.
PROGRAM = """
import sys, torch, ops_multimodal_fusion as omf
from ops_multimodal_fusion.testing import contract_of
from ops_multimodal_fusion.testing.checks import count_npu_launches
name, count, device = sys.argv[1], int(sys.argv[2]), sys.argv[3]
assert omf.__file__.startswith(sys.prefix) and set(omf.__all__) == {name, "override"}
f, others = getattr(omf, name), [torch.zeros(1).to(device)] * (count - 1)
x = torch.tensor([1 / 3, 1, 4]).log().to(device).requires_grad_()
y, scale = f(*others, x), 2 ** len(others)
torch.testing.assert_close(y.cpu() * scale, torch.tensor([1 / 4, 1 / 2, 4 / 5]))
(slope,) = torch.autograd.grad(y, x, torch.ones_like(y))
torch.testing.assert_close(slope.cpu() * scale, torch.tensor([3 / 16, 1 / 4, 4 / 25]))
assert x.is_cpu or count_npu_launches(lambda: f(*others, x)) == 1
torch.testing.assert_close(*(job() for job in contract_of(name).demo()))
got, known = omf._host.registry.loaded[name].plugin.self_test(device)
torch.testing.assert_close(got, torch.tensor(known), rtol=2e-6, atol=0)
"""
GATE = ["-p", "ops_multimodal_fusion.testing.gate", "--must-launch"]
MALFORMED = ["", "Erf", "2x", "_ab", "a-b", "a__b", "ab_", "../ab", "ab\n", "é2", "a" * 41]


def new(name, folder, *options):
    assert main(["new", name, "--dir", str(folder), *options]) == 0
    return folder / name


def run(*command, **options):
    subprocess.run(command, check=True, **options)


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        *((name, "1 to 40 lower-case") for name in MALFORMED),
        ("lambda", "Python keyword"),
        *((name, "attribute") for name in ["override", "plugin", "testing", "fitting", "name"]),
        *((name, "own package needs") for name in ["torch", "contract", "omf_plugin"]),
        ("sim", "ops-multimodal-fusion-sim"),
        (min(package_folders()), "installed operator"),
    ],
)
def test_a_bad_name_is_refused(name, rule, tmp_path):
    with pytest.raises(SystemExit, match=f"{re.escape(rule)}.*got {re.escape(repr(name))}"):
        new(name, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("count", ["0", "5", "-1", "two", "1.5", ""])
def test_a_bad_number_of_inputs_is_refused(count, tmp_path):
    with pytest.raises(SystemExit, match=f"--inputs takes a number from 1 to 4; got '{count}'"):
        new("fresh", tmp_path, "--inputs", count)
    assert not list(tmp_path.iterdir())


def test_custom_excludes_inputs(tmp_path, capsys):
    with pytest.raises(SystemExit):
        new("fresh", tmp_path, "--custom", "--inputs", "1")
    assert "--inputs: not allowed with argument --custom" in capsys.readouterr().err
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


@pytest.mark.parametrize(
    "option", [*(f"--inputs={count}" for count in "1234"), "--custom", "--matrix"]
)
def test_any_length_of_name_is_formatted(option, tmp_path):
    for length in (1, 12, 25, 40):
        new("f" * length, tmp_path, option)
    assert_formatted(tmp_path)


@pytest.mark.parametrize(
    ("name", "count", "where"),
    [
        ("exp", "1", "cpu"),  # the name of a lane function, which the formula calls
        pytest.param(
            "scaled_incomplete_struve_0", "4", "npu", marks=[pytest.mark.npu, pytest.mark.simulator]
        ),
    ],
)
@pytest.mark.slow
def test_it_builds_from_the_installed_core_alone(name, count, where, make_environment, tmp_path):
    environment, plugin = make_environment(), tmp_path / "my plugins" / name
    environment.run("omf", "new", name, "--inputs", count, "--dir", "my plugins", cwd=tmp_path)
    # The binding of declared kernels is the same for all, and `make sim` has compiled it.
    binding = ROOT / "build/sim/libnpu_binding.so"
    environment.install(plugin, where, OMF_NPU_BINDING=binding if binding.exists() else "")
    environment.run("python", "-c", PROGRAM, name, count, where)
    environment.run_quick_tests(plugin, "" if where == "npu" else "not npu")


@pytest.mark.parametrize(
    "where", ["cpu", pytest.param("npu", marks=[pytest.mark.npu, pytest.mark.simulator])]
)
@pytest.mark.slow
def test_a_custom_plugin_passes_its_own_tests(where, make_environment, tmp_path):
    environment, plugin = make_environment(), tmp_path / "my plugins/max"  # it hides a built-in
    environment.run("omf", "new", "max", "--custom", "--dir", "my plugins", cwd=tmp_path)
    if where == "cpu":
        environment.install(plugin)
        environment.run("python", "-c", "from ops_multimodal_fusion_max import max")
        environment.run("python", "-m", "pytest", "-q", "-m", "not npu", cwd=plugin)
        return
    environment.install(plugin, where, chips=",".join(CHIPS))
    tests = ["-m", "pytest", "-q", "-m", "npu", "-k", "not compiled", *GATE, "max"]
    for chip in CHIPS:
        simulator = [
            BIN / "omf-sim",
            "--arch",
            chip,
            "--auto-sync",
            "off",
            "--",
            environment.python,
        ]
        environment.run(*simulator, *tests, cwd=plugin)


@pytest.mark.parametrize(
    "where", ["cpu", pytest.param("npu", marks=[pytest.mark.npu, pytest.mark.simulator])]
)
@pytest.mark.slow
def test_a_matrix_plugin_passes_its_own_tests(where, make_environment, tmp_path):
    environment, plugin = make_environment(), tmp_path / "my plugins/square"
    environment.run("omf", "new", "square", "--matrix", "--dir", "my plugins", cwd=tmp_path)
    if where == "cpu":
        environment.install(plugin)
        environment.run("omf", "doctor")
        environment.run("python", "-m", "pytest", "-q", "-m", "not npu", cwd=plugin)
        return
    environment.install(plugin, where, chips=",".join(CHIPS))
    tests = ["-m", "pytest", "-q", "-m", "npu and not slow", *GATE, "square"]
    for chip in CHIPS:
        options = ["--arch", chip, "--auto-sync", "off"]
        environment.run(BIN / "omf-sim", *options, "--", environment.python, *tests, cwd=plugin)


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


@pytest.mark.skipif("logaddexp" in package_folders(), reason="the example is installed already")
@pytest.mark.slow
def test_the_manuals_example(make_environment, tmp_path):
    ((name, *options),) = map(str.split, re.findall(r"^\$ \S*omf new (.*)", PAGE, re.M))
    folder = new(name, tmp_path / "ops", *options)
    assert follow_the_page(folder) < 60
    shutil.copy(ROOT / ".clang-format", tmp_path)
    run(sys.executable, folder / "kernel/fit.py")
    assert_formatted(folder)
    environment = make_environment()
    environment.install(folder, OMF_FOR_THIS_CPU="ON")
    environment.run("omf", "doctor")
    environment.run_quick_tests(folder, "not npu")
