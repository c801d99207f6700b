"""The benchmark covers every function, runs end to end and judges rightly. No test reads a time."""

import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

import pytest
import torch

from _omf_cli.flags import package_folders
from ops_multimodal_fusion._host import registry
from ops_multimodal_fusion.testing import Benchmark, Routed, gradient, routes
from tools.bench import measure, mkl, orders, plan, report, rules
from tools.bench.cases import Subject, public_name, subjects, through_torch_ops
from tools.bench.contest import contest
from tools.bench.plan import Entry, Point
from tools.bench.rules import Row
from tools.bench.run import load
from tools.bench.targets import judge

ROOT = Path(__file__).parents[1]
SUBJECTS = [x for name in sorted(package_folders()) for x in subjects(name, False).values()]
CASES = [x for x in SUBJECTS if isinstance(x.declared, Benchmark)]
MACHINE = {"instruction_set": "AVX512", "huge_pages": "madvise"}
USUAL = plan.Options("cpu", "usual", absent={}, cores=2, avx512=True)


def bench(*arguments):
    command = [sys.executable, "-m", "tools", "bench", *arguments]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def name_of(subject):
    return subject.declared.name


@pytest.mark.parametrize("name", sorted(registry.functions))
def test_every_function_has_a_case_or_is_another_name_for_one_that_has(name):
    if name in {public_name(x.declared) for x in CASES if x.leads}:
        return
    function, same = registry.functions[name], []
    for case in (x.declared for x in CASES if x.leads and x.elements == 1):
        inputs = case.draw(16)
        with suppress(TypeError):  # it takes other arguments
            same.append(torch.equal(function(*inputs), case.ours(*inputs)))
    assert any(same), f"add a Benchmark of {name} to its contract"


def test_the_plan_gives_each_function_every_interface_size_type_layout_and_thread_count():
    for subject in (x for x in CASES if x.leads and public_name(x.declared)):
        case, points = subject.declared, plan.points(subject, USUAL)
        assert points[0] == Point(case.size)
        assert {x.size for x in points} >= {*subject.small_sizes, *subject.large_sizes}
        assert {x.dtype for x in points} == set(plan.DTYPES)
        assert {(x.strided, x.threads) for x in points} == set(product((False, True), (1, 2)))
        expected = {"function", "compiled"}
        if hasattr(torch.ops.ops_multimodal_fusion, public_name(case)):
            expected.add("torch.ops")
        if case.torch is not Benchmark.torch and registry.loaded[subject.plugin].plugin.routes:
            expected |= {*plan.ROUTED, "torch", "compile"}
        for size in (*subject.small_sizes, subject.large_sizes[-1]):
            assert Point(size) in points
            assert set(plan.entries(subject, Point(size), USUAL, {})) >= expected
        assert {Point(size, backward=True) for size in subject.small_sizes} <= set(points)


def test_functions_together_cover_every_pair_of_factors():
    case = Benchmark(name="", ours=abs, draw=lambda n: (torch.zeros(n),), size=5)
    named = (Subject("", replace(case, name=str(n)), leads=True) for n in range(40))
    points = [point for subject in named for point in plan.points(subject, USUAL)]
    factors = {"size": (8, 1 << 14, 1 << 20, 1 << 24), "dtype": plan.DTYPES}
    factors |= {"strided": (False, True), "threads": (1, 2)}
    for one, other in combinations(factors, 2):
        found = {(getattr(x, one), getattr(x, other)) for x in points}
        assert found >= set(product(factors[one], factors[other]))


def test_only_a_peer_that_is_far_behind_gets_a_slice_and_never_at_the_centre():
    subject = next(x for x in CASES if x.declared.scipy and x.declared.torch is not Benchmark.torch)
    size, at_centre = subject.declared.size, {"function": 0.01, "torch": 0.02, "scipy": 0.08}
    found = plan.entries(subject, Point(16 * size), USUAL, at_centre)
    assert [found[who].point.size for who in at_centre] == [16 * size, 16 * size, size // 8]
    assert (
        plan.entries(subject, Point(size, "float64"), USUAL, at_centre)["scipy"].point.size == size
    )


@pytest.mark.slow
def test_a_quick_run_times_its_plan_and_its_json_gives_the_same_report(tmp_path):
    path, plugins = tmp_path / "bench.json", {"lgamma", "cholesky"} & set(package_folders())
    plugins = sorted(plugins) or [CASES[0].plugin]
    absent = ["jax", "mkl", "compile"]
    printed = bench(*plugins, "--quick", "--json", path, "--without", *absent)
    assert "mean nothing" in printed
    results = load(path)
    assert report.markdown(results) + "\n" == printed
    assert "FAILED" not in printed
    options = plan.Options(
        "cpu", "quick", dict.fromkeys(absent), results["cores"], results["avx512"]
    )
    for subject in (x for plugin in plugins for x in subjects(plugin, True).values()):
        rows = [row for row in results["rows"] if row.case == name_of(subject)]
        assert [row.point for row in rows] == plan.points(subject, options)
        for row in rows:
            assert {*row.seconds, *row.errors} == set(plan.entries(subject, row.point, options, {}))
        assert name_of(subject) in printed
    for verdict in results["targets"]:
        if verdict["figure"].startswith("float") and verdict["figure"].endswith("over torch"):
            assert verdict["measured"] > 0


@pytest.mark.parametrize(("ours", "result"), [(1.0, "met"), (3.0, "MISSED")])
def test_targets_are_judged_in_the_right_direction(ours, result):
    floors = ["batches", "strided", "largest", "tiny", "avx2"]
    targets = dict.fromkeys([*(f"{x}_over_torch" for x in floors), "strided_over_dense"], 5)
    by_type = ("over_torch", "over_scipy", "over_mkl", "backward_over_torch")
    targets |= {name: {"float32": 5} for name in by_type}
    targets |= {"two_threads": 5, "half_cost": 0.2, "copy_cost": 0.2, "over_avx2": 2}
    case = Benchmark(name="case", ours=abs, draw=lambda n: (torch.zeros(n),), size=8, **targets)
    peers = dict.fromkeys(["torch", "scipy", "mkl", "centre", "copy"], 10.0)
    changes = [{}, {"size": 1 << 24}, {"strided": True}, {"threads": 2}, {"backward": True}]
    changes += [{"dtype": dtype} for dtype in plan.HALVES]
    rows = [
        Row("case", replace(Point(8), **x), "", False, seconds=peers | {"function": ours})
        for x in changes
    ]
    narrow = {"function": 3, "centre": ours, "torch": 30 / ours}
    rows.append(Row("case", Point(8, avx2=True), "", False, seconds=narrow))
    assert [x.result for x in judge(Subject("", case), rows, MACHINE)] == [result] * 15

    targets = {"over_torch": 5, "compiled_cost": 1.3, "compiled_over_torch": 5}
    job = Routed(name="job", torch=abs, draw=tuple, size=1, **targets)
    seconds = {"torch": 10, "compile": 10, "routed": ours, "routed and compiled": ours * ours}
    row = Row("job", Point(1), "", False, seconds=seconds)
    assert [x.result for x in judge(Subject("", job), [row], MACHINE)] == [result] * 3


def test_the_two_rules_find_their_exceptions_and_the_report_lists_the_worst_first():
    seconds = {"function": 1, "compiled": 4, "routed": 2.5, "routed and compiled": 10}
    seconds |= {"torch": 2.25, "compile": 8, "jax": 2}
    row = Row("loses", Point(1 << 14, strided=True), "elements", large=True, seconds=seconds)

    def found(rule, **changes):
        return [(x.interface, x.peer, x.speed_up) for x in rule(replace(row, **changes))]

    behind = [("compiled", "jax", 0.5), ("routed", "jax", 0.8), ("routed and compiled", "jax", 0.2)]
    assert found(rules.behind_a_peer) == behind
    assert found(rules.behind_a_peer, served=False) == behind[:1]
    assert found(rules.behind_a_peer, large=False) == found(rules.behind_a_peer, exempt=True) == []
    assert found(rules.slowed_by_routing, large=False) == [("routed and compiled", "compile", 0.8)]

    rows = [replace(row, case="wins", seconds={"function": 1, "torch": 9}), row]
    results = {"rows": rows, "targets": [], "versions": {}, "absent": {}, "simulated": False}
    others = ["hardware", "cores", "huge_pages", "device", "effort", "elapsed", "done", "cases"]
    printed = report.markdown(results | dict.fromkeys(others, 1))
    assert printed.index("| loses") < printed.index("| wins")
    assert "| routed | 16,384 elements | loses 0.80 (strided, JAX) |" in printed
    assert "| routed and compiled | 16,384 elements | loses 0.80 (strided) |" in printed


@pytest.mark.parametrize("subject", CASES, ids=name_of)
def test_peers_and_interfaces_do_the_same_job(subject):
    def answer(result):  # vectors are unique only up to sign, so values are compared
        parts = reversed(result) if isinstance(result, tuple) else [result]
        return torch.as_tensor(min(parts, key=lambda x: x.ndim))

    torch.manual_seed(0)
    case = subject.declared
    inputs = case.draw(4)
    peers = [] if case.torch is Benchmark.torch else [case.torch(*inputs)]
    if operator := through_torch_ops(case):
        peers.append(operator(*inputs))
    if case.scipy:
        peers.append(case.scipy(*(x.numpy() for x in inputs)))
    if case.mkl and mkl.library():
        found = mkl.prepared(case.mkl, *inputs)()
        peers.append(found.mT.tril() if case.mkl == "cholesky" else found)
    ours = answer(case.ours(*inputs))
    for peer in peers:
        torch.testing.assert_close(answer(peer), ours, rtol=case.peer_error, atol=0)


def test_a_loss_to_a_slice_is_timed_again_on_the_whole_input():
    class Children:
        def run(self, kind, function, key, entries, seconds):
            rates = {("function", 1 << 24): 2, ("torch", 1 << 24): 3, ("torch", 1 << 14): 1}
            return {
                who: x.point.size * rates[who, x.point.size] * 1e-9 for who, x in entries.items()
            }

    row = Row("case", Point(1 << 24), "elements", large=True)
    entries = {"function": Entry("function", row.point), "torch": Entry("torch", Point(1 << 14))}
    contest(
        Children(),
        measure.Key(CASES[0].plugin, name_of(CASES[0]), False, "cpu"),
        row,
        entries,
        USUAL,
    )
    assert row.ratio("torch") == pytest.approx(1.5)
    assert not row.slices


def test_backward_goes_through_every_result_that_has_a_gradient():
    x = torch.tensor([2.0])
    assert gradient(lambda x: (x * x, x.detach(), 3 * x))(x) == 7


def test_input_past_a_cases_size_keeps_its_values_and_layout():
    for subject in (x for x in CASES if x.leads):
        key = measure.Key(subject.plugin, name_of(subject), quick=True, device="cpu")
        size = key.case.size
        whole, longer, strided = (
            measure._inputs(key, point)
            for point in (Point(size), Point(2 * size + 1), Point(size, strided=True))
        )
        for x, y, z in zip(whole, longer, strided, strict=True):
            assert y.stride() == x.stride()
            assert torch.equal(y, torch.cat([x, x, x[:1]]))
            assert torch.equal(z, x)
            assert z.stride(-1) == 2
    measure.forget_point()


def test_ours_is_timed_where_torch_has_no_kernel(monkeypatch):
    def refuse(x):
        raise RuntimeError("no kernel for this chip")

    case = Benchmark(name="alone", ours=torch.clone, torch=refuse, draw=lambda n: (torch.rand(n),))
    monkeypatch.setattr(measure.Key, "case", case)
    entries = {way: Entry(way, Point(8)) for way in ("torch", "function")}
    found = measure.turns(measure.Key("", "alone", True, "cpu"), entries, 1e-6)
    assert found["torch"] == "no kernel for this chip"
    assert found["function"] > 0


@pytest.mark.npu
@pytest.mark.simulator
def test_a_simulated_run_says_that_its_times_mean_nothing(tmp_path):
    path = tmp_path / "bench.json"
    name = next(name_of(x) for x in CASES if x.declared.torch is not Benchmark.torch)
    printed = bench("--quick", "--device", "npu", "--case", name, "--json", path)
    assert printed.startswith("Simulated device: these times mean nothing.")
    results = load(path)
    assert set(results["rows"][0].seconds) - {"a tenth"} == {"function", "copy", "torch"}
    assert results["rows"][0].peak_bytes["function"] > 0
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
