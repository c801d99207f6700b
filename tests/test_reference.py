"""The pages that `make reference` writes are current, and leave out no public name."""

import dataclasses
import inspect
import re

import pytest

from ops_multimodal_fusion import plugin
from ops_multimodal_fusion._host import registry
from tools import limits, reference

STALE = "the page is stale: run `make reference`"
FUNCTIONS = (reference.ROOT / "docs/functions.md").read_text()
PLUGIN_API = (reference.ROOT / "docs/plugin-api.md").read_text()


def wheels_linked_from(text):
    return set(re.findall(r"\((?:\.\./)?ops/(\w+)/README\.md\)", text))


# A folder fresh from `omf new` needs no change outside it, until the README announces it.
WHEELS = wheels_linked_from(FUNCTIONS + (reference.ROOT / "README.md").read_text())


def test_the_page_of_functions_is_current():
    assert reference.functions_page(WHEELS) == FUNCTIONS, STALE


def test_the_page_of_limits_is_current():
    assert reference.limits_page(WHEELS) == (reference.ROOT / "docs/limits.md").read_text(), STALE


def test_limits_are_read_from_the_declaration(tmp_path):
    (tmp_path / "binding").mkdir()
    (tmp_path / "binding/kernels.toml").write_text("""
        constants.top = 8
        _fit_matrices.solver = "Fit"
        _fit_matrices.limits = ["n <= top"]
        _fit_matrices.npu_limits = ["n <= 4", "m * n <= 9"]
        routes.linalg_same = { extends = "_fit_matrices", limits = ["mode in ('a', 'b')"] }
        routes.narrower = { extends = "_fit_matrices", cpu_limits = ["n > 1"], npu = false }
    """)
    assert limits.size_rows(tmp_path, ["fit", "other"]) == [
        ["`omf.fit`, `torch.linalg.same`", "`n ≤ 8`", "`n ≤ 4`; `m·n ≤ 9`"],
        ["`torch.narrower`", "as `omf.fit`; `n > 1`", "no kernel"],
    ]


def test_the_page_of_the_plugin_api_is_current():
    assert reference.plugin_page() == PLUGIN_API, STALE


@pytest.mark.parametrize("wheel", sorted(WHEELS & registry.loaded.keys()))
def test_each_function_that_a_wheel_publishes_is_listed(wheel):
    loaded = registry.loaded[wheel].plugin
    functions = [*filter(None, (op.function for op in loaded.operators)), *loaded.functions]
    listed = re.findall(r"^\*\*`(\w+)\(", reference.wheel_section(wheel), re.M)
    assert sorted(listed) == sorted(function.__name__ for function in functions)


@pytest.mark.parametrize("name", plugin.__all__)
def test_each_name_and_field_of_the_plugin_api_is_listed(name):
    member = getattr(plugin, name)
    assert f"**`{name}" in PLUGIN_API
    if inspect.isclass(member) and dataclasses.is_dataclass(member):
        section = PLUGIN_API.partition(f"## {name}\n")[2].partition("\n## ")[0]
        listed = re.findall(r"^\| `(\w+)`", section, re.M)
        assert listed == [field.name for field in dataclasses.fields(member)]
