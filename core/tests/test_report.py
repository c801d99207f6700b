"""The words of `omf run --report`, for given counts and times."""

import json
from types import SimpleNamespace

import pytest

from _omf_cli.run import timing, wheels
from _omf_cli.run.report import report
from _omf_cli.run.shares import Run
from _omf_cli.run.tally import HOST, LEFT, ROUTED, Key

MISSING = {"lu": {"linalg_inv_ex": "cpu npu"}, "counts": {"poisson": "npu"}}


def said(spent, calls=10, wall=0):
    """`spent` has the seconds of each tally's key, or row of the table."""
    totals = {key: (calls, 1000) for key in spent if isinstance(key, Key)}
    times = {getattr(key, "label", key): timing.Time(calls, x) for key, x in spent.items()}
    text = report(Run(totals, times, wall, MISSING), None)
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_shares_leave_out_set_up_and_our_own_cost():
    spent = {
        Key(ROUTED, "special_ndtri", "cpu"): 2,
        Key(LEFT, "_linalg_svd", "cpu", "too large"): 1,
        **{f"aten::op{i}": i / 7 for i in range(1, 7)},
        **{timing.OUTSIDE: 3, timing.SET_UP: 50, timing.OWN_COST: 4, timing.NO_CORE: 6},
    }
    assert said(spent, wall=70)[:15] == [
        "omf run: report on 10.00 s, over all threads and processes",
        "Time Device Calls Elements",
        "Routed to our kernels 20.0%",
        "special.ndtri 20.0% cpu 10 1,000",
        "Left to torch 10.0%",
        "linalg.svd 10.0% cpu 10 1,000 too large",
        "Other operators of torch 30.0%",
        *("op6 8.6% 10", "op5 7.1% 10", "op4 5.7% 10", "op3 4.3% 10", "op2 2.9% 10"),
        "Outside torch's operators 30.0% Python, other libraries, compiled code",
        "Waiting 10.0% for data or a device",
        "Not counted: 50.00 s of imports and compiling, 4.00 s for the timing itself, "
        "6.00 s without a free core.",
    ]


def test_operators_that_a_user_spells_alike_share_a_row():
    spent = {Key(ROUTED, "linalg_det", "cpu"): 1, Key(ROUTED, "_linalg_det", "cpu"): 2}
    lines = said(spent | {timing.OUTSIDE: 1})
    assert [x for x in lines if x.startswith("linalg.det")] == ["linalg.det 75.0% cpu 20 2,000"]


@pytest.mark.parametrize(
    ("row", "seconds", "calls", "answer"),
    [
        (Key(ROUTED, "digamma", "cpu"), 20, 10, "Yes. Our kernels take 20.0%"),
        (timing.DIRECT, 20, 10, "Yes."),
        (Key(ROUTED, "digamma", "cpu"), 2, 10, "A little."),
        (Key(ROUTED, "digamma", "cpu"), 20, 10**7, "Hardly."),
        (Key(LEFT, "bmm", "cpu", "large"), 60, 10, "60.0% is in calls that we left to torch."),
        ("aten::addmm", 90, 10, "90.0% is in operators that we do not route."),
        ("aten::poisson", 20, 10, "80.0% is outside torch's operators."),
        ("aten::linalg_inv_ex", 30, 10, "Not as installed, but those wheels may: they route 30.0%"),
        (Key(ROUTED, "digamma", "npu"), 0.1, 10, "Probably. Calls in our NPU kernels: 10."),
        (Key(HOST, "poisson", "npu"), 0.1, 10, "Not as installed."),
        (Key(HOST, "nextafter", "npu"), 0.1, 10, "Not on the NPU."),
    ],
)
def test_the_verdict(row, seconds, calls, answer):
    lines = said({row: seconds, timing.OUTSIDE: 100 - seconds}, calls)
    assert any(x.startswith("Will it help?") and answer in x for x in lines)
    assert any(x.startswith("Wheels to install") for x in lines) == ("as installed" in answer)


@pytest.mark.parametrize("seconds", [0.5, 2])
def test_a_short_run_gets_a_warning(seconds):
    assert ("did little work" in said({"aten::addmm": seconds}, wall=10)[-1]) == (seconds < 1)


def test_a_wheel_comes_from_where_core_did(monkeypatch, tmp_path):
    def command(origin):
        core = SimpleNamespace(read_text=lambda _: origin and json.dumps(origin))
        monkeypatch.setattr(wheels, "distribution", lambda _: core)
        return wheels.how_to_install(["lu"])[-1].partition(" --no-build-isolation ")[2]

    (ops := tmp_path / "my copy/ops").mkdir(parents=True)
    assert command({"url": ops.with_name("core").as_uri(), "dir_info": {}}) == f"'{ops}/lu'"
    git = {"url": "file:///repository", "vcs_info": {"commit_id": "1f"}}
    assert command(git) == "'git+file:///repository@1f#subdirectory=ops/lu'"
    assert command(None) == "./ops/lu"
