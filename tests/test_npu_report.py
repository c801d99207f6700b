"""`make npu-report`, on the simulator."""

import re
import sys

import pytest

from _omf_cli.flags import package_folders
from tools.npu_report import command

pytestmark = [pytest.mark.npu, pytest.mark.simulator]
PLUGIN = min(package_folders())


def report(folder, *options):
    command.main([PLUGIN, "--into", str(folder), "--quick", *options])
    return (folder / "summary.md").read_text()


def test_it_finds_the_rounding_that_the_simulator_was_told_to_have(tmp_path, monkeypatch):
    monkeypatch.setenv("OMF_SIM_PERTURB", "1")
    monkeypatch.setenv("OMF_SIM_ARCH", "dav-3510")
    summary = report(tmp_path / "report", "--only", "arithmetic", "launch")
    assert command.SIMULATED in summary
    worst = {name: float(ulp) for name, ulp in re.findall(r"\| (\w+) +\| (\d+\.\d\d) ", summary)}
    assert worst.pop("MulAddDst") > 100
    assert worst == dict.fromkeys(["Div", "Sqrt", "Ln", "Exp"], pytest.approx(1.25, abs=0.26))
    assert "-inf for -90.1091" in summary  # ln 2^-130, which the 950 takes for ln 0
    assert "A launch of 0 blocks leaves an error" in summary
    assert len(re.findall(r"^\|.*( [µm]s +\|.*){3}", summary, re.M)) == 3


def test_a_step_that_fails_or_hangs_does_not_stop_the_rest(tmp_path, monkeypatch):
    programs = {
        "fails": "raise SystemExit('why')",
        "hangs": "import signal; signal.pause()",
        "ends": "print(7)",
    }
    steps = [
        command.Step("tests", name, [sys.executable, "-S", "-c", code], quoted=True)
        for name, code in programs.items()
    ]
    run = command.run
    monkeypatch.setattr(command, "steps", lambda *_: steps)
    monkeypatch.setattr(command, "run", lambda s, log, t: run(s, log, 0.1 if s is steps[1] else t))
    with pytest.raises(SystemExit, match=r"failed.*: tests-fails, tests-hangs$"):
        report(tmp_path / "report")
    assert (tmp_path / "report/tests-fails.log").read_text() == "why\n"
    assert (tmp_path / "report/summary.md").read_text().endswith("## tests-ends\n\n7\n")


def test_compiling_alone_needs_no_torch_and_goes_on_after_a_chip_fails(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise ImportError('it needs a driver')")
    (tmp_path / "fault.h").write_text("#if __NPU_ARCH__ == 3510\n#error not for the 950\n#endif\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("ASCFLAGS", f"-O0 -include {tmp_path}/fault.h")
    monkeypatch.setenv("NPU_ARCH", "none")
    folder = tmp_path / "report"
    with pytest.raises(SystemExit, match=rf"too: compile-{PLUGIN}-dav-3510, sync-logs$"):
        report(folder, "--compile-only", "--without", "install")
    assert "#error not for the 950" in (folder / f"compile-{PLUGIN}-dav-3510.log").read_text()
    summary = (folder / "summary.md").read_text()
    assert re.search(rf"## compile-{PLUGIN}-dav-2201\n\n[\d,]+ bytes.*`\.text` [1-9]", summary)
    assert "-dav-3510.log: it does not compile" in summary
    assert "-dav-2201.log: the compiler wrote no log" in summary
    assert "Ascend C: " in summary
    assert "Device: " not in summary


def test_an_earlier_report_is_kept(tmp_path, capsys):
    with pytest.raises(SystemExit):
        report(tmp_path)
    assert "name a new folder" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
