"""`make bench-jobs` runs its programs on our kernels, and notices a wrong answer."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch

import ops_multimodal_fusion as omf
from _omf_cli.run.timing import kernel_share
from ops_multimodal_fusion._host import registry
from tools.jobs import command, npu, report
from tools.jobs.table import JOBS

ROOT = Path(__file__).parents[1]
OPERATORS = {path.parent.name for path in ROOT.glob("ops/*/pyproject.toml")}
QUICK = ["--small", "--seconds", "0.01"]


def answer_of(name):
    job = JOBS[name]
    return job, list(job.prepare(job.small_size, "cpu")())


@pytest.fixture(autouse=True)
def _threads_are_restored():
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.mark.slow
def test_jobs_agree_and_one_without_its_library_is_skipped(monkeypatch, capsys):
    monkeypatch.setitem(JOBS, "lda", replace(JOBS["lda"], library="no_such_library"))
    assert command.main([*QUICK, "divergences", "beta", "particles", "lda"]) == 0
    *ran, skipped, _, summary = capsys.readouterr().out.splitlines()[2:]
    assert ["**" in row for row in ran] == [True] * 3
    assert "skipped: needs no_such_library" in skipped
    assert summary.startswith("Jobs timed: 3.")


def test_the_summary_gives_the_median_and_the_range():
    expected = "Jobs timed: 4. The median gain is **2.50**, and the range is 0.90 to 50.00."
    assert report.summary([3, 0.9, 50, 2]) == expected


def test_the_goals_are_a_median_and_a_floor_for_each_job():
    assert command.missed_goals(dict.fromkeys(JOBS, 2)) == []
    assert command.missed_goals({"lda": 0.95, "tobit": 1}) == []
    assert command.missed_goals(dict.fromkeys(JOBS, 1.9) | {"lda": 0.94, "icp": 500}) == [
        "Missed: rician gains 1.900, and the goal is 2.",
        "Missed: lda gains 0.940, and the goal is 0.95.",
        "Missed: the median job gains 1.900, and the goal is 2.",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, job in JOBS.items() if job.is_available()])
def test_a_job_agrees_with_torch_on_the_cpu(name):
    job, expected = answer_of(name)
    with omf.override():
        assert job.disagreement(answer_of(name)[1], expected) <= job.tolerance


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(omf, "lgamma"), reason="needs the operator")
def test_an_answer_that_override_changes_fails_the_command(monkeypatch, capsys):
    def program(size, device):  # ours and torch's differ in the last bits
        x = torch.linspace(0.1, 9, size, dtype=torch.float64)
        return lambda: [x.lgamma()]

    monkeypatch.setitem(JOBS, "beta", replace(JOBS["beta"], program=program, tolerance=0))
    assert command.main([*QUICK, "beta", "--simulator", "absent", "--no-simulator"]) == 1
    assert "beta on the CPU: the answer differs" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["divergences", "beta", "particles"])
@pytest.mark.parametrize("factor", [1.2, -1, torch.nan])
def test_one_wrong_element_is_a_disagreement(name, factor):
    job, answer = answer_of(name)
    for place, x in enumerate(answer):
        wrong = x.detach().flatten().clone()
        wrong[wrong.abs().argmax()] *= factor
        spoiled = [*answer[:place], wrong.view_as(x), *answer[place + 1 :]]
        assert job.disagreement(spoiled, answer) > job.tolerance


def test_other_samples_agree_but_biased_ones_do_not():
    job, (actions, *rest) = answer_of("beta")
    assert job.disagreement_with_draws([actions, *rest], job.small_size) == 0
    assert job.disagreement_with_draws([1.05 * actions, *rest], job.small_size) > job.tolerance


def test_a_normal_may_flip_but_not_turn():
    job, (normals, curvature) = answer_of("normals")
    assert job.disagreement([-normals, curvature], [normals, curvature]) == 0
    assert job.disagreement([normals.roll(1, 1), curvature], [normals, curvature]) > job.tolerance


@pytest.mark.parametrize("name", ["fundamental", "homography"])
def test_a_matrix_on_pixels_may_be_scaled_but_not_transposed(name):
    job, matrices = JOBS[name], torch.randn(64, 3, 3)
    assert job.disagreement([-2 * matrices], [matrices]) < 1e-9
    assert job.disagreement([matrices.mT], [matrices]) > job.tolerance


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(omf, "cholesky"), reason="needs the operator")
def test_only_calls_that_we_take_count_as_our_kernels():
    small, large = (partial(torch.linalg.cholesky, torch.eye(n).repeat(64, 1, 1)) for n in (8, 64))
    assert kernel_share(small) == 0
    with omf.override():
        assert 0 < kernel_share(small) < 1
        assert kernel_share(large) == 0


@pytest.mark.npu
@pytest.mark.simulator
@pytest.mark.skipif(not set(registry.loaded) >= OPERATORS, reason="needs every operator")
def test_every_job_runs_on_the_npu_and_override_ends_its_trips_to_the_host(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = [name for name, job in JOBS.items() if job.is_available()]
    results = npu.measure(names, Path(sys.executable).with_name("omf-sim"))
    assert results["normals"].trips[0] == {"_linalg_eigh": 1}
    for name, result in results.items():
        assert result.disagreement <= JOBS[name].allowed("npu"), name
        before, after = result.trips
        assert bool(before) == (name != "splats"), name  # torch_npu has all that it calls
        assert bool(after) == (name in ("logei", "probit")), name  # their matrices are too large
