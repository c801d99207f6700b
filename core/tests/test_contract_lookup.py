"""The test kit finds a plugin's contract under its name of today, or its released one."""

import pytest

from ops_multimodal_fusion.testing import contract_of


@pytest.mark.parametrize(
    ("name", "modules"),
    [("new", ["contract"]), ("old", ["_contract"]), ("both", ["contract", "_contract"])],
)
def test_the_first_name_wins(name, modules, tmp_path, monkeypatch):
    package = tmp_path / f"ops_multimodal_fusion_{name}"
    package.mkdir()
    for module in modules:
        (package / f"{module}.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    assert contract_of(name).__name__ == f"{package.name}.{modules[0]}"
