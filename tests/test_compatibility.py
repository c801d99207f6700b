"""A plugin as `omf new` 0.1 wrote it builds and runs on this core.

released_template/ is that release's template, and is never edited.
"""

from pathlib import Path

import pytest

TEMPLATE = Path(__file__).with_name("released_template")
PROGRAM = """
import sys, pytest, torch, ops_multimodal_fusion as omf
from ops_multimodal_fusion_old_logistic import old_logistic
from ops_multimodal_fusion.testing.checks import count_npu_launches
assert omf.__file__.startswith(sys.prefix) and omf.old_logistic is old_logistic
x = torch.tensor([1 / 3, 1, 4]).log().to(sys.argv[1]).requires_grad_()
y = old_logistic(x)
torch.testing.assert_close(y.cpu(), torch.tensor([1 / 4, 1 / 2, 4 / 5]))
(slope,) = torch.autograd.grad(y, x, torch.ones_like(y))
torch.testing.assert_close(slope.cpu(), torch.tensor([3 / 16, 1 / 4, 4 / 25]))
assert x.is_cpu or count_npu_launches(lambda: old_logistic(x)) == 1
with pytest.raises(RuntimeError, match="this kernel has no order 2"):
    torch.ops._omf.old_logistic(x.detach(), 2)
"""
OWN_LAUNCH = """
OMF_EXPORT void own_launch(const omf::npu::Launch& launch, uint8_t* x, uint8_t* out) {
  using Value = omf::old_logistic::Value;
  const omf::npu::MapArguments<Value> arguments{launch.tiling, launch.type, {}};
  omf::npu::map_kernel<Value, 1><<<1, 0, launch.stream>>>(x, x, out, arguments);
}
"""


def fill(text):
    return text.replace("@NAME@", "old_logistic").replace("@DASHED@", "old-logistic")


@pytest.mark.parametrize(
    "where", ["cpu", pytest.param("npu", marks=[pytest.mark.npu, pytest.mark.simulator])]
)
def test_the_released_template(where, make_environment, tmp_path):
    plugin = tmp_path / "old_logistic"
    for source in TEMPLATE.rglob("*.in"):
        target = plugin / fill(str(source.relative_to(TEMPLATE).with_suffix("")))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(fill(source.read_text("utf-8")), "utf-8")
    if where == "npu":  # a kernel that the plugin launches itself, as the released headers allow
        source = plugin / "kernel/npu.asc"
        source.write_text(source.read_text() + OWN_LAUNCH)
    environment = make_environment()
    environment.install(plugin, where)
    environment.run("python", "-c", PROGRAM, where)
    environment.run_quick_tests(plugin, "npu" if where == "npu" else "not npu")
