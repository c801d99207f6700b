"""The exhaustive sweep must find one wrong result among millions, and the page must be current."""

import json
import math
import re
import shutil
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
import torch

from ops_multimodal_fusion.testing import Function, reference_error
from tools.accuracy import command, exhaustive, measure, page, record

ROOT = Path(__file__).parents[1]
STALE = "docs/accuracy.md is stale: run `make accuracy-bounds`"


def rounded(reference, wrong_at=math.nan, spoil=lambda y: y, exact=None):
    """A correctly rounded function, but for one input."""

    @np.errstate(all="ignore")
    def ours(x):
        y = torch.from_numpy(reference(x.numpy().astype(np.float64))).to(x.dtype)
        y[x == wrong_at] = spoil(y[x == wrong_at])
        return y

    def draw(count):
        return torch.rand(count, dtype=torch.float64) + 1

    return Function(
        name="rounded",
        ours=ours,
        torch=ours,
        exact=exact,
        reference=reference,
        bound=lambda x, device: 1,
        draw=draw,
        draw_hard=draw,
    )


def three_steps(y):
    return (y.view(torch.int32) + 3).view(torch.float32)


def poles(x):
    return 1 / (x - np.round(x)) ** 2 + 1 / x


def binade_of(x):
    return int(np.float32(x).view(np.uint32)) >> 23


@pytest.mark.parametrize(
    ("reference", "x", "spoil"),
    [
        pytest.param(np.sqrt, 2.7182817, three_steps, id="smooth"),
        pytest.param(np.sqrt, 3.9999998, three_steps, id="last of a binade"),
        pytest.param(np.sqrt, 2.7182817, lambda y: y * math.nan, id="NaN for a number"),
        pytest.param(np.sqrt, -2.7182817, torch.zeros_like, id="number for a NaN"),
        pytest.param(np.square, 1.2345e30, torch.ones_like, id="overflow"),
        pytest.param(np.square, 1.2345e-30, three_steps, id="underflow"),
        pytest.param(poles, -3.0000012, three_steps, id="beside a pole"),
        pytest.param(poles, -54321.125, three_steps, id="among dense poles"),
    ],
)
def test_one_wrong_result_is_found(reference, x, spoil):
    x = float(np.float32(x))
    found, error = exhaustive.worst_in_binade(rounded(reference, x, spoil), binade_of(x))
    assert found == x
    assert error >= 2.5


def test_interpolation_agrees_with_direct_evaluation():
    def slightly_off(x):
        return np.sqrt(x) * (1 + 1e-7 * x)

    function = rounded(np.sqrt)
    function = Function(**vars(function) | {"ours": rounded(slightly_off).ours})
    x = (torch.arange(1 << 23, dtype=torch.int32) + (binade_of(2) << 23)).view(torch.float32)
    direct = max(reference_error(function, p, function.ours(p)).max() for p in x.split(1 << 16))
    _, error = exhaustive.worst_in_binade(function, binade_of(2))
    assert error == pytest.approx(direct, abs=exhaustive.TOLERANCE)


def test_a_broken_bound_fails_the_run(monkeypatch, capsys):
    function = rounded(np.sqrt, 0.0, three_steps, exact=lambda x: mp.sqrt(x) if x >= 0 else mp.nan)
    monkeypatch.setattr(measure, "functions_of", lambda plugin: [function])
    monkeypatch.setattr(measure, "float64", lambda function, count: [])
    monkeypatch.setattr(command, "_DENSE", 4096)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    with pytest.raises(SystemExit, match="past its bound: rounded"):
        command.main(["any", "--quick"])
    assert "3.00 ULP of 1   at 0.0  BROKEN" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_reference_that_mpmath_contradicts_is_refused():
    with pytest.raises(RuntimeError, match="by mpmath"):
        measure.float32(rounded(np.sqrt, exact=mp.cbrt), 4096, "cpu")


def largest_of_three(bound, **fields):
    """Three steps too high where its last input is the largest."""

    def ours(a, b, c):
        top = a.maximum(b).maximum(c)
        spoilt = three_steps(top) if top.dtype is torch.float32 else top
        return spoilt.where((c == top) & (c > 1) & (c < 1.5), top)

    def draw(count):
        return tuple(torch.rand(3, count, dtype=torch.float64) + 1)

    shared = {"name": "largest", "ours": ours, "exact": max, "draw": draw, "draw_hard": draw}
    return Function(reference=lambda *x: np.max(x, axis=0), bound=bound, **shared | fields)


def test_three_inputs_without_torch_reach_the_page(monkeypatch, tmp_path):
    function = largest_of_three(lambda a, b, c, device: 3, exhaustive=True)
    monkeypatch.setattr(measure, "functions_of", lambda plugin: [function])
    monkeypatch.setattr(command, "_DENSE", 4096)
    monkeypatch.setattr(command, "_EXACT", 64)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    command.main(["any", "--json", str(tmp_path / "results.json")])
    cells = record.measured("cpu", json.loads((tmp_path / "results.json").read_text())["largest"])
    *others, last = map(float, cells["float32 at"].split(", "))
    assert (cells["float32"], cells["float32 inputs"], len(others)) == ("3.00", "sample", 2)
    assert not any(column.startswith("torch") for column in cells)
    assert max(others) <= last < 1.5


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_bound_that_is_a_formula_gives_its_nearest_case():
    function = largest_of_three(lambda a, b, c, device: 1 + np.abs(c))
    (case,) = measure.float32(function, 4096, "cpu")
    assert (case.error, case.bound) == (3, 1 + case.at[2])
    assert case.at[2] < 1.2


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"bound": lambda a, b, c, device: np.where(c > b, 4, 8)}, "4 to 8"),
        ({"bound": lambda a, b, c, device: np.where(c > b, 4, 8), "bound_adds": "4"}, "4"),
        ({"bound": lambda *_: 16, "logarithmic": True}, "16 \N{SCRIPT SMALL L}"),
        ({"bound": lambda *_: 1, "float64_bound": lambda *_: 4}, "1; in float64, 4"),
    ],
)
def test_each_kind_of_bound_is_stated(fields, text):
    assert record._bounds(largest_of_three(**fields), "cpu") == text


@pytest.mark.parametrize("plugin", sorted(p.parent.name for p in ROOT.glob("ops/*/pyproject.toml")))
def test_the_page_states_the_bounds(plugin):
    pytest.importorskip(f"ops_multimodal_fusion_{plugin}")
    rows = record.read()
    if not any(row["wheel"] == plugin for row in rows):
        pytest.skip("not on the page: adding an operator edits nothing outside its folder")
    assert record.with_bounds(rows, plugin) == rows, STALE


def test_the_page_shows_the_record():
    assert page.errors_table(record.read()) in page.PAGE.read_text(), STALE


def test_partial_results_leave_every_other_figure_alone(monkeypatch, tmp_path):
    before = record.read()
    monkeypatch.setattr(record, "PATH", Path(shutil.copy(record.PATH, tmp_path)))
    monkeypatch.setattr(page, "PAGE", Path(shutil.copy(page.PAGE, tmp_path)))
    monkeypatch.setattr(record, "with_bounds", lambda rows, plugin: rows)
    (tmp_path / "npu.json").write_text(json.dumps({"ndtri": {"float32": [[77.7, [0.5], 8]]}}))
    page.main(["ndtri", "--results", str(tmp_path)])
    changed = {"npu float32": "77.70"}
    assert record.read() == [row | changed if row["function"] == "ndtri" else row for row in before]
    assert re.search(r"^\| ndtri \|.*\| 77\.7 \|", page.PAGE.read_text(), re.M)
