import json

import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion._host import registry

PLUGIN = """
import torch
from ops_multimodal_fusion.plugin import *

class NoLibrary(Native):
    def _load(self): pass

def twice(x):
    return torch.ops.ops_multimodal_fusion.twice(x)

@hookimpl
def omf_plugin():
    operators = [
        Operator(schema=s, compute=lambda x: 2 * x, fake=torch.empty_like, function=twice)
        for s in {schemas}
    ]
    return Plugin(api={api}, native={native}(__file__), operators=operators)
"""
OMF = ("-m", "_omf_cli")
ONE_OF_EACH_ENGINE = {
    entry.plugin.operators[0].core_dims: entry.entry_point.value
    for entry in registry.loaded.values()
}


def plugin(*names, api=1, native="NoLibrary"):
    schemas = [f"{name}(Tensor x) -> Tensor" for name in names]
    return PLUGIN.format(schemas=schemas, api=api, native=native)


def test_each_broken_plugin_warns_once_and_the_rest_work(install, python):
    broken = {
        "a_crash": ("raise ValueError('no luck')", "ValueError: no luck"),
        "a_future": (plugin("future", api=99), "plugin API 99, and this core has 1"),
        "a_half_done": (plugin("first", "not a name"), "RuntimeError"),
        "a_hookless": ("", "has no omf_plugin hook"),
        "a_no_library": (plugin("lost", native="Native"), "No such file or directory"),
        "z_rival": (plugin("twice"), "plugin 'good' already provides 'twice'"),
    }
    install("good", plugin("twice"))
    for name, (source, _) in broken.items():
        install(name, source)
    script = """
import torch, ops_multimodal_fusion as omf
print(omf.twice(torch.tensor(21)).item())
print([n for n in ("future", "first", "lost") if hasattr(torch.ops.ops_multimodal_fusion, n)])
"""
    done = python("-c", script)
    assert done.stdout.split("\n")[:2] == ["42", "[]"]
    for name, (_, cause) in broken.items():
        (warning,) = [line for line in done.stderr.splitlines() if f"'{name}' was not" in line]
        assert cause in warning


@pytest.mark.slow
@pytest.mark.parametrize("module", ONE_OF_EACH_ENGINE.values())
def test_a_plugin_may_be_imported_before_core(module, python):
    script = f"import {module}, ops_multimodal_fusion as omf; print(omf.__all__)"
    assert python("-c", script).stdout.strip() == str(omf.__all__)


def test_a_missing_operator_lists_the_installed_ones():
    with pytest.raises(AttributeError, match="'absent' is not installed") as caught:
        _ = omf.absent
    operators = set(omf.__all__) - {"override"}
    assert operators
    assert all(name in str(caught.value) for name in operators)


@pytest.mark.slow
def test_an_operator_without_a_derivative_raises(install, python):
    install("good", plugin("twice"))
    script = """
import pytest, torch
from torch.func import grad, jvp
from ops_multimodal_fusion import twice
x = torch.tensor(1.0)
for ask in (
    lambda: twice(x.clone().requires_grad_()).backward(),
    lambda: grad(twice)(x),
    lambda: jvp(twice, (x,), (x,)),
):
    with pytest.raises(NotImplementedError, match="twice: this operator has no derivative"):
        ask()
"""
    python("-c", script)


@pytest.mark.slow
def test_list(install, python):
    install("good", plugin("twice", "_hidden"))
    rows = {row["operator"]: row for row in json.loads(python(*OMF, "list", "--json").stdout)}
    assert rows.pop("twice")["version"] == "1.2"
    assert all("cpu" in row["backends"] for row in rows.values())
    table = python(*OMF, "list").stdout.splitlines()
    assert {line.split()[0] for line in table[1:]} == {"twice", *rows}


@pytest.mark.skipif("AVX" not in torch.backends.cpu.get_cpu_capability(), reason="needs AVX2")
@pytest.mark.parametrize(("capability", "ours"), [("default", "baseline"), ("avx2", "avx2")])
@pytest.mark.slow
def test_the_instruction_set_follows_torch(python, capability, ours):
    script = "import _omf_cli; _omf_cli.main(['list']); print(open('/proc/self/maps').read())"
    output = python("-c", script, ATEN_CPU_CAPABILITY=capability).stdout
    natives = [entry.plugin.native for entry in registry.loaded.values()]
    expected = [ours if native._has_cpu_kernels else "no CPU kernels" for native in natives]
    assert output.splitlines()[1].endswith(expected[0])
    mapped = {s for s in ("baseline", "avx2") if f"libcpu_{s}.so" in output}
    assert mapped == set(expected) - {"no CPU kernels"}
