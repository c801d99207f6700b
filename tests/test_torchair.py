"""`torch.compile(backend="npu")`, with torchair's real Python on a stand-in for CANN's graphs."""

import subprocess
import sys

import pytest

pytestmark = [pytest.mark.npu, pytest.mark.simulator]

PROGRAM = """
import sys
from unittest.mock import MagicMock
import pytest, torch

# The engine knows an operator of any name, with one input and one output, as it does know Inv.
engine = sys.modules["torchair.core._torchair"] = MagicMock()
engine.TorchNpuGraphBase = type("Graph", (), {"__init__": lambda *_: None})
sys.modules["torchair.core._npu_graph_executor"] = MagicMock()
engine.get_registered_ir_def.return_value = "SUCCESS", [("x", "required")], [("y", "required")], []
if sys.argv[1] == "torchair first":
    import torchair
import ops_multimodal_fusion as omf
from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing import contract_of
from ops_multimodal_fusion.testing._engine import callable_plugins
from ops_multimodal_fusion.testing.checks import count_npu_launches

ADVICE = r"cannot hold this one.*torch\\.compiler\\.disable"
for name in callable_plugins():
    case = contract_of(name).BENCHMARKS[0]
    inputs = [x[:8].npu() for x in case.inputs(torch.float32)]
    torch.compiler.reset()
    with pytest.raises(Exception, match=ADVICE):
        torch.compile(lambda *x: case.ours(*x), backend="npu")(*inputs)
    outside = torch.compiler.disable(case.ours)
    compiled = torch.compile(lambda *x: outside(*x), backend="npu")
    has_kernel = registry.loaded[name].plugin.native.serves(inputs[0])
    assert bool(count_npu_launches(lambda: compiled(*inputs))) == has_kernel, name
if "add" in registry.loaded:  # a composite outside our namespace, which CANN's Add would replace
    import ascend_ops

    with pytest.raises(Exception, match=ADVICE):
        torch.compile(lambda x: torch.ops.ascend_ops.add(x, x), backend="npu")(inputs[0])
assert not engine.get_registered_ir_def.called

from torchair._ge_concrete_graph.fx2ge_converter import get_or_auto_gen_converter

with omf.override():  # inductor gets an opaque operator for each route
    torch.compile(lambda x: x.view(-1))(torch.ones(1, 1))
names = torch._C._dispatch_get_all_op_names()
ours = [name for name in names if name.startswith(("ops_multimodal_fusion::", "_omf"))]
assert any(name.endswith(".out") for name in ours) and any("::routed_" in name for name in ours)
for name in ours:
    namespace, packet, overload, *_ = *name.replace("::", ".").split("."), "default"
    target = getattr(getattr(getattr(torch.ops, namespace), packet), overload)
    with pytest.raises(NotImplementedError, match=f"{name}: .*{ADVICE}"):
        get_or_auto_gen_converter(target)()

# Another library's operator is none of our business, and shows what ours are spared.
library = torch.library.Library("another", "DEF")
library.define("inv(Tensor x) -> Tensor")
get_or_auto_gen_converter(torch.ops.another.inv.default)
engine.get_registered_ir_def.assert_called_once_with("Inv")
"""


@pytest.mark.parametrize("order", ["ours first", "torchair first"])
def test_no_operator_becomes_the_vendors_of_its_name(order, tmp_path):
    command = [sys.executable, "-c", PROGRAM, order]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-4000:]
