"""Each example runs, matches its independent reference, and does the same on the NPU."""

import functools
import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import ops_multimodal_fusion as omf
from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing.checks import npu_launches

FOLDER = Path(__file__).resolve().parents[1] / "examples"

# The package of each example's data or reference, and (rtol, atol) for each result.
EXAMPLES = {
    "probit": ("statsmodels", [(1e-4, 1e-6), (1e-4, 0)]),
    # The slope of log I is mostly 255 / kappa, which cancels: up to 40 times the mean length.
    "von_mises_fisher": ("scipy", [(5e-5, 0), (2e-6, 0)]),
    # Rounding in digamma is magnified by the total concentration, which is in the hundreds.
    "dirichlet": ("sklearn", [(1e-3, 0)]),
    # As many random paths have a standard error of 0.02 to 0.05.
    "sobol": ("scipy", [(0, 5e-3)]),
    # The fit magnifies the average's rounding by the squared distance to the window, up to 400.
    "truncated": ("scipy", [(0, 1e-5), (0, 5e-3)]),
    "student": ("sklearn", [(1e-5, 1e-5), (1e-4, 0)]),
    # The likelihood is flat in the degrees of freedom, which magnifies the rounding of its slope.
    "copula": ("scipy", [(1e-4, 0), (1e-5, 0), (1e-4, 0)]),
    # Weights fitted to 512 poses only estimate the best ones.
    "kabsch": ("scipy", [(0, 0.04), (1e-2, 0)]),
    # Where a window is seen edge on, rounding decides which way its normal faces.
    "normals": ("skimage", [(0, 1e-3), (1e-3, 0)]),
}


@functools.cache
def imported(name):
    package, tolerances = EXAMPLES[name]
    path = str(FOLDER / f"{name}.py")
    used = set(re.findall(r"\bomf\.(\w+)\(", Path(path).read_text()))
    if missing := used - set(omf.__all__):
        pytest.skip(f"{min(missing)} is not installed")
    plugins = {
        key for key, entry in registry.loaded.items() if used & registry._names(entry.plugin)
    }
    assert plugins
    pytest.importorskip(package, reason=f"{package} is not installed")
    example = SimpleNamespace(**runpy.run_path(path), path=path, name=name, plugins=plugins)
    example.data, example.tolerances = example.load(), tolerances
    example.expected = example.reference(*example.data)
    return example


@pytest.fixture(params=EXAMPLES)
def example(request):
    return imported(request.param)


def assert_matches_reference(example, results):
    for result, expected, (rtol, atol) in zip(
        results, example.expected, example.tolerances, strict=True
    ):
        np.testing.assert_allclose(result, expected, rtol, atol, equal_nan=False)


def test_every_example_is_tested():
    assert {path.stem for path in FOLDER.glob("*.py")} == set(EXAMPLES)


@pytest.mark.slow
def test_the_script_prints_its_result_and_the_reference(example, device, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [example.path, "--device", device])
    before = npu_launches() if device == "npu" else None
    runpy.run_path(example.path, run_name="__main__")
    if device == "npu":
        assert all(npu_launches()[plugin] > before[plugin] for plugin in example.plugins)

    printed = re.findall(r"-?\d+\.\d+", capsys.readouterr().out)
    numbers = np.array(printed, dtype=float)
    rounding = np.array([0.5 * 10.0 ** -len(text.partition(".")[2]) for text in printed])
    for expected, (rtol, atol) in zip(example.expected, example.tolerances, strict=True):
        for value in expected.flat:
            close = abs(numbers - value) <= rtol * abs(value) + atol + rounding
            assert close.sum() >= 2, f"{value} and our value for it are not both printed"


def test_the_result_matches_the_reference(example):
    assert_matches_reference(example, example.solve(*example.data))


def test_kabsch_finds_scipys_rotations():
    example = imported("kabsch")
    cube, seen, _ = example.data
    weights = example.expected[0]
    found = example.kabsch(cube, seen, torch.tensor(weights).float())
    source = cube.numpy() - weights @ cube.numpy()
    for rotation, target in zip(found, seen.numpy(), strict=True):
        expected, _ = example.Rotation.align_vectors(target - weights @ target, source, weights)
        np.testing.assert_allclose(rotation, expected.as_matrix(), rtol=0, atol=1e-5)


def test_each_normal_is_scipys(device):
    example = imported("normals")
    (points,) = example.data
    found, roughness = (x.cpu().numpy() for x in example.normals(points.to(device)))
    expected, expected_roughness = example.scipy_normals(points)
    # A window across an edge in depth is nearly a line, which leaves its normal ill-conditioned.
    sines = np.linalg.norm(np.cross(found, expected), axis=-1)
    assert np.median(sines) < 1e-6
    assert sines.max() < 1e-2
    np.testing.assert_allclose(roughness, expected_roughness, rtol=0, atol=1e-6)


@pytest.mark.npu
def test_the_npu_gives_the_cpus_answer(example):
    before = npu_launches()
    results = example.solve(*(tensor.to("npu") for tensor in example.data))
    assert all(npu_launches()[plugin] > before[plugin] for plugin in example.plugins)
    assert {(result.device.type, result.dtype) for result in results} == {("npu", torch.float32)}

    results = [result.cpu() for result in results]
    assert_matches_reference(example, results)
    rtol = 1e-3 if example.name == "dirichlet" else 1e-4
    torch.testing.assert_close(results, example.solve(*example.data), rtol=rtol, atol=1e-6)


def waits_and_served(call):
    import omf_sim

    waits, served = omf_sim.host_waits(), omf_sim.served_by_cpu()
    call()
    names = {name for name, calls in omf_sim.served_by_cpu().items() if calls > served.get(name, 0)}
    return omf_sim.host_waits() - waits, names


@pytest.mark.npu
@pytest.mark.simulator
def test_only_native_operators_run_and_the_host_never_waits(example):
    import omf_sim

    data = [tensor.to("npu") for tensor in example.data]
    waits, served = waits_and_served(lambda: example.solve(*data))
    assert served
    assert served <= omf_sim.native_operators()
    assert waits == 0  # torch_npu's fallback is not served, and shows here: see the next test


@pytest.mark.npu
@pytest.mark.simulator
@pytest.mark.filterwarnings("ignore:.*fall back")
def test_an_operator_that_torch_npu_lacks_makes_the_host_wait():
    x = torch.ones(3).to("npu")
    waits, _ = waits_and_served(lambda: torch.lgamma(x))
    assert waits > 0
