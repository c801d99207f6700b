"""The benchmark runs end to end and judges its targets rightly. Nothing here depends on a time."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from _omf_cli.flags import package_folders
from ops_multimodal_fusion.testing import Benchmark, Routed, contract_of, routes
from tools.bench import mkl, orders, routed
from tools.bench.targets import judge

ROOT = Path(__file__).parents[1]
CASES = [case for name in sorted(package_folders()) for case in contract_of(name).BENCHMARKS]
MACHINE = {"instruction_set": "AVX512", "huge_pages": "madvise"}


def bench(*arguments):
    command = [sys.executable, "-m", "tools", "bench", *arguments]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.slow
def test_a_quick_run_covers_every_case_and_its_json_gives_the_same_report(tmp_path):
    path = tmp_path / "bench.json"
    report = bench("--quick", "--json", path, "--without", "jax", "mkl", "compile")
    assert "mean nothing" in report
    assert bench("--load", path) == report
    results = json.loads(path.read_text())
    for case in CASES:
        rows = {row["label"]: row for row in results["rows"] if row["case"] == case.name}
        centre = rows["centre"]
        lacking = {"torch"} if case.torch is Benchmark.torch else set()
        timed = {"ours", "copy", "torch", *["scipy"] * bool(case.scipy)}
        assert set(centre["seconds"]) >= timed - lacking
        assert set(centre["peak_bytes"]) == {"ours", "torch"} - lacking
        assert set(centre["left_out"]) == {"jax", "mkl", "compile"} | lacking
        assert set(rows) >= set(case.hard)
        if case.sweep:
            assert set(rows) >= {"float64", "float16", "bfloat16", "strided"}
            assert max(row["threads"] for row in rows.values()) == results["cores"]
        verdicts = {v["figure"]: v for v in results["targets"] if v["case"] == case.name}
        for dtype in case.over_torch:
            assert verdicts[f"{dtype}, over torch"]["measured"] > 0
        for dtype in case.over_scipy:
            assert verdicts[f"{dtype}, over SciPy"]["measured"] > 0
        if case.over_avx2 and results["instruction_set"] == "AVX512":
            assert verdicts["AVX-512, over AVX2"]["measured"] > 0
        if case.over_jax:
            assert verdicts["float32, over JAX"]["result"] == "not measured"
    declared = [job for name in sorted(package_folders()) for job in routed.jobs(name)]
    assert [row["case"] for row in results["routed"]] == declared
    assert all(job in report for job in declared)


@pytest.mark.parametrize(("ours", "result"), [(1.0, "met"), (3.0, "MISSED")])
def test_targets_are_judged_in_the_right_direction(ours, result):
    floors = "batches_over_torch strided_over_torch strided_over_dense largest_over_torch"
    targets = dict.fromkeys([*floors.split(), "avx2_over_torch", "over_avx2"], 5)
    targets |= {
        "over_torch": {"float32": 5},
        "over_scipy": {"float32": 5},
        "over_mkl": {"float32": 5},
    }
    case = Benchmark(name="case", ours=abs, draw=tuple, half_cost=1.2, **targets)
    seconds = {"ours": ours, "AVX-512": ours, "float32": 1.0}
    seconds |= dict.fromkeys(["torch", "scipy", "mkl", "dense", "AVX2"], 10.0)
    rows = [
        {"label": label, "axis": label, "size": case.size, "seconds": seconds}
        for label in ("centre", "float16", "bfloat16", "strided", "AVX2")
    ]
    assert [verdict.result for verdict in judge(case, rows, MACHINE)] == [result] * 11
    job = Routed(name="job", torch=abs, draw=tuple, size=1, over_torch=5, compiled_cost=1.3)
    verdicts = routed.judge(job, seconds | {"compiled": ours * ours})
    assert [verdict.result for verdict in verdicts] == [result] * 2


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_peers_do_the_same_job(case):
    def answer(result):  # singular vectors are unique only up to sign
        return torch.as_tensor(result[1] if isinstance(result, tuple) else result)

    torch.manual_seed(0)
    inputs = case.draw(4)
    peers = [] if case.torch is Benchmark.torch else [case.torch(*inputs)]
    if case.scipy:
        peers.append(case.scipy(*(x.numpy() for x in inputs)))
    if case.mkl and mkl.library():
        found = mkl.prepared(case.mkl, *inputs)()
        peers.append(found.mT.tril() if case.mkl == "cholesky" else found)
    ours = answer(case.ours(*inputs))
    for peer in peers:
        torch.testing.assert_close(answer(peer), ours, rtol=case.peer_error, atol=0)


@pytest.mark.npu
@pytest.mark.simulator
def test_a_simulated_run_says_that_its_times_mean_nothing(tmp_path):
    path = tmp_path / "bench.json"
    name = next(case.name for case in CASES if case.torch is not Benchmark.torch)
    report = bench("--quick", "--device", "npu", "--case", name, "--json", path)
    assert report.startswith("Simulated device: these times mean nothing.")
    results = json.loads(path.read_text())
    assert set(results["rows"][0]["seconds"]) == {"ours", "copy", "torch"}
    assert results["rows"][0]["peak_bytes"]["ours"] > 0
    assert results["targets"] == []


@pytest.mark.slow
def test_the_sweep_over_orders_counts_its_points(capsys):
    orders.main(["linalg.inv", "--orders", "2", "40", "--batches", "4"])
    assert "of 2 are under 0.9" in capsys.readouterr().out


@pytest.mark.parametrize("name", orders.CALLS)
def test_the_sweep_times_calls_that_are_routed(name):
    if {path.parent.name for path in ROOT.glob("ops/*/pyproject.toml")} - set(package_folders()):
        pytest.skip("it needs every operator")
    routes.routed(orders.CALLS[name](*torch.randn(2, 4, 3, 3)))
