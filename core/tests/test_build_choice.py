"""What a build is for, given the environment; each wrong set-up stops with its remedy."""

import pytest

from _omf_cli import build, main


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Sets up a machine with a stand-in CANN folder and the given packages."""

    def set_up(npu_arch=None, cann=True, compiler="clang version 15", **packages):
        (tmp_path / "bin").mkdir(exist_ok=True)
        (tmp_path / "bin/bisheng").write_text(f"#!/bin/sh\necho '{compiler}'\n")
        (tmp_path / "bin/bisheng").chmod(0o755)
        for name, value in {"NPU_ARCH": npu_arch, "ASCEND_HOME_PATH": cann and tmp_path}.items():
            monkeypatch.setenv(name, str(value or ""))
        monkeypatch.setattr(build, "_installed", packages.get)

    return set_up


PAIR = {"torch": "2.12.0+cpu", "torch_npu": "2.12.0.post1"}


def version(state="wheel"):
    provider = build.Provider()
    provider.build_state(state)
    return provider.dynamic_metadata({"version": "1.0"}, {})["version"]


@pytest.mark.parametrize(
    ("set_up", "expected"),
    [
        ({"cann": False}, "1.0"),
        ({"npu_arch": "none"}, "1.0"),
        ({"npu_arch": "dav-3510", **PAIR}, "1.0+dav3510.torchnpu2.12.0.post1"),
        ({"npu_arch": "dav-3510, dav-2201", **PAIR}, "1.0+dav2201.dav3510.torchnpu2.12.0.post1"),
        (
            {"npu_arch": "dav-2201", "compiler": "omf-sim", **PAIR},
            "1.0+dav2201.torchnpu2.12.0.post1.sim",
        ),
    ],
)
def test_the_version_says_what_the_wheel_is_for(machine, set_up, expected, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").touch()
    machine(**set_up)
    assert version() == expected
    assert version("sdist") == "1.0"


@pytest.mark.parametrize(
    ("set_up", "message"),
    [
        ({"npu_arch": "dav-3510"}, "pip install --no-build-isolation ./core"),
        ({"npu_arch": "dav-3510", "cann": False}, "an NPU build needs CANN"),
        ({"npu_arch": "910B", **PAIR}, "NPU_ARCH takes dav-3510, dav-2201.*got '910B'"),
        (PAIR, "NPU_ARCH is not set, and this machine has no usable runtime"),
        ({"npu_arch": "dav-3510", "torch": "2.9.0", "torch_npu": "2.9.0"}, "got torch 2.9.0"),
        ({"npu_arch": "dav-3510", **PAIR, "torch": "2.13.0"}, "of one release"),
    ],
)
def test_a_wrong_set_up_stops_the_build(machine, set_up, message):
    machine(**set_up)
    with pytest.raises(SystemExit, match=message):
        version()


@pytest.mark.parametrize(
    ("npu_arch", "label"), [("dav-3510,dav-2201", "dav3510."), ("dav-2201", "")]
)
def test_a_plugin_for_one_chip_is_built_for_no_other(
    machine, npu_arch, label, monkeypatch, tmp_path
):
    machine(npu_arch, **PAIR)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pyproject.toml").write_text('tool.omf.chips = ["dav-3510"]')
    assert version() == f"1.0+{label}torchnpu2.12.0.post1"
    (tmp_path / "pyproject.toml").write_text("tool.omf.chips = []")
    assert version() == "1.0+torchnpu2.12.0.post1"
    for wrong in ('"dav-3510"', '["950"]'):
        (tmp_path / "pyproject.toml").write_text(f"tool.omf.chips = {wrong}")
        with pytest.raises(SystemExit, match="chips is a list among dav-3510, dav-2201; got"):
            version()


def test_torch_is_fetched_only_for_an_isolated_cpu_build(machine):
    requirements = build.Provider().get_requires_for_dynamic_metadata
    machine(cann=False)
    assert requirements({}) == ["torch==2.13.0"]
    machine(npu_arch="dav-3510", **PAIR)
    assert requirements({}) == []


def test_the_readme_in_the_metadata_has_no_relative_links(machine, monkeypatch, tmp_path):
    machine(cann=False)
    monkeypatch.chdir(tmp_path)
    kept = "[DLMF](https://dlmf.nist.gov), [up](#top), `f[0](x)`\n```python\nf[1](x)\n```\n"
    links = "[`lu`](../../a.md#det), [b.md](../b.md), ![A\nplot](c.svg)"
    (tmp_path / "README.md").write_text(kept + links)
    answer = build.Provider().dynamic_metadata
    readme = answer({"version": "1"}, {"dynamic": ["version", "readme"]})["readme"]
    assert readme["text"] == kept + "`lu` (`a.md#det`), `b.md`, A\nplot (`c.svg`)"
    assert answer({"version": "1"}, {"dynamic": ["version"]}) == {"version": "1"}


def test_a_plugin_in_the_checkout_names_core_by_path_and_its_sdist_does_not(monkeypatch, tmp_path):
    for folder in ("ops", "core/src/_omf_cli"):
        (tmp_path / folder).mkdir(parents=True)
    for parent in ("ops", "outside"):
        main(["new", "fresh", "--dir", str(tmp_path / parent)])
    inside, outside = (tmp_path / parent / "fresh/pyproject.toml" for parent in ("ops", "outside"))
    assert 'path = "../../core/src"' in inside.read_text()
    assert "../" not in outside.read_text()
    monkeypatch.chdir(inside.parent)
    build.Provider().build_state("sdist")
    assert inside.with_name(".sdist.toml").read_text() == outside.read_text()
