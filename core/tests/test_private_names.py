"""torch's private names stand in one file, and the loss of one spoils only its own feature."""

import ast
import re
from importlib.metadata import version
from pathlib import Path

import pytest

import ops_multimodal_fusion as omf
from ops_multimodal_fusion import _torch
from ops_multimodal_fusion._host import registry

ROOT = Path(__file__).parents[2]
SOURCES = [*ROOT.glob("core/src/**/*.py"), *ROOT.glob("ops/*/src/**/*.py")]
OF_TORCH = re.compile(r"(torch|Tensor|forward_ad|autograd)\b(?!\.ops\b)[\w.]*\._[A-Za-z]")


def private_names(source):
    found = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute):
            found.append(ast.unparse(node))
        elif isinstance(node, ast.Import):
            found += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            found += [f"{node.module}.{alias.name}" for alias in node.names]
    return [name for name in found if OF_TORCH.match(name)]


@pytest.mark.parametrize(
    "line", ["torch._C.x", "import torch._dynamo", "from torch.utils import _pytree"]
)
def test_each_way_to_a_private_name_is_seen(line):
    assert private_names(line)


def test_only_one_file_has_private_names():
    assert [path.name for path in SOURCES if private_names(path.read_text())] == ["_torch.py"]


@pytest.mark.parametrize("feature", _torch._FEATURES)
def test_this_torch_has_every_name(feature):
    assert _torch.problem_with(feature) is None


# torch's own modules use these names too, so only our way to them is closed.
WITHOUT = """
import pkgutil, sys, warnings
import pytest, torch

resolve = pkgutil.resolve_name
pkgutil.resolve_name = lambda path: resolve(path + "_gone" * (path in sys.argv[1:]))
warnings.simplefilter("error", RuntimeWarning)
import ops_multimodal_fusion as omf
from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing import contract_of

with pytest.warns(RuntimeWarning, match="cannot offer DTensor"):
    import torch.distributed.tensor
for name, entry in registry.loaded.items():
    got, expected = entry.plugin.self_test("cpu")
    torch.testing.assert_close(got.flatten(), torch.tensor(expected))
case = contract_of(name).BENCHMARKS[0]
inputs = case.draw(4)

def first(*inputs):
    result = case.ours(*inputs)
    return result[0] if isinstance(result, tuple) else result

def derivatives():
    first(*(x.clone().requires_grad_() for x in inputs)).sum().backward()

def override():
    with omf.override():
        pass

for feature in (derivatives, lambda: torch.vmap(first)(*inputs), override):
    try:
        feature()
        print("works")
    except RuntimeError as error:
        print(error)
"""


@pytest.mark.parametrize("place", range(3))
@pytest.mark.slow
def test_a_missing_name_spoils_only_its_feature(python, place):
    features = ["derivatives", "vmap", "override()"]
    *_, tried = registry.loaded.values()
    if features[place] == "vmap" and tried.plugin.operators[0].core_dims is None:
        pytest.skip("core makes no vmap rule for this operator")
    gone = [next(iter(_torch._FEATURES[name].values())) for name in (features[place], "DTensor")]
    lines = python("-c", WITHOUT, *gone).stdout.splitlines()
    assert f"cannot offer {features[place]} on torch" in lines[place]
    assert gone[0].replace(":", ".") in lines[place]
    # Routes carry our derivatives, so they go with them.
    others = [i for i in range(3) if i != place and (place, i) != (0, 2)]
    assert [lines[i] for i in others] == ["works"] * len(others)


@pytest.mark.parametrize("name", ["CheckpointFrame", "CheckpointNode", "dispatch_cache"])
def test_an_override_that_could_go_wrong_unseen_is_refused(name, monkeypatch):
    monkeypatch.delitem(vars(_torch), name, raising=False)
    gone = _torch._FEATURES["override()"][name] + "_gone"
    monkeypatch.setitem(_torch._FEATURES["override()"], name, gone)
    with pytest.raises(RuntimeError, match=r"cannot offer override\(\) on torch .*_gone"):
        omf.override()


@pytest.mark.slow
def test_the_runtime_does_not_import_the_command_line(python):
    script = "import sys, ops_multimodal_fusion; print(*sys.modules)"
    commands = {f"_omf_cli.{name}" for name in ("build", "doctor", "new", "run.command")}
    assert not commands.intersection(python("-c", script).stdout.split())


def test_the_version_is_the_wheel_s():
    assert omf.__version__ == version("ops-multimodal-fusion")
