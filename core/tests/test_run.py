"""`omf run`, held against `python` itself."""

import json
import math
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

OMF = Path(sys.executable).with_name("omf")
PROGRAM = """
import atexit, pickle, sys, __main__
class Own: pass
atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Own())))))
print(sys.argv, sys.path, __name__, __file__, __package__, __spec__ and __spec__.name)
print(vars(__main__) is globals(), sorted(globals()), repr(sys.stdin.read()))
"""
NOTHING = "omf run: nothing was routed; the program called no function that a plugin routes.\n"
TOY = """
import time, torch
from ops_multimodal_fusion.plugin import *

class NoLibrary(Native):
    def _load(self): pass

def work(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass

def compute(x):
    work(x.numel() == 7 and 0.1)
    if x.dtype is torch.float64:
        return "too wide"
    return (x.cpu() + 100).to(x.device)

@hookimpl
def omf_plugin():
    routes = [Route(aten="sinc", compute=compute)]
    return Plugin(api=1, native=NoLibrary(__file__), operators=[], routes=routes)
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "package").mkdir()
    for name in ("script.py", "package/__main__.py", "package/module.py"):
        (tmp_path / name).write_text(PROGRAM)
    (tmp_path / "link.py").symlink_to("package/module.py")

    def run(*command, stdin="typed"):
        done = subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr

    return run


@pytest.mark.parametrize(
    "words",
    [
        "script.py",
        "script.py --device npu -h -m x -- -y",
        "-- script.py -- a",
        "link.py",
        "package a",
        "-m package",
        "-m package.module --device npu --help -- -m a",
    ],
)
def test_the_program_sees_what_python_shows_it(start, words):
    expected = 0, start(sys.executable, *words.split())[1], NOTHING
    assert start(OMF, "run", *words.split()) == expected
    assert start(OMF, "run", "--device", "cpu", *words.split()) == expected


def test_a_program_on_stdin(start):
    expected = 0, start(sys.executable, "-", "a", stdin=PROGRAM)[1], NOTHING
    assert start(OMF, "run", "-", "a", stdin=PROGRAM) == expected


@pytest.mark.parametrize("words", ["end.py", "-m end"])
@pytest.mark.parametrize(
    "source", ["raise SystemExit(7)", "raise SystemExit('why')", "def f(): 1 / 0\nf()"]
)
def test_it_ends_as_python_does(start, tmp_path, words, source):
    (tmp_path / "end.py").write_text(source)
    assert start(OMF, "run", *words.split()) == start(sys.executable, *words.split())


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "give a script"),
        ("-m", 2, "give a script"),
        ("absent.py", 2, "can't open file 'absent.py'"),
        ("-m absent", 1, "No module named absent"),
        ("--device gpu script.py", 2, "invalid choice: 'gpu'"),
        ("--device npu script.py", 2, "omf run: override: got device 'npu', but"),
    ],
)
def test_mistakes(start, words, status, message):
    code, output, error = start(OMF, "run", *words.split())
    assert (code, output) == (status, "")
    assert message in error
    assert "Traceback" not in error


@pytest.fixture
def run_with_toy(install, python, tmp_path):
    install("toy", TOY)

    def run(source, *options, program=("script.py",), **environment):
        (tmp_path / "script.py").write_text(source)
        done = python(OMF, "run", *options, *program, **environment)
        said = done.stderr[done.stderr.find("omf run") :] if "omf run" in done.stderr else ""
        return done.stdout.split(), [" ".join(line.split()) for line in said.splitlines()]

    return run


def without_times(said):
    return [re.sub(r" [\d.]+%", "", line) for line in said]


def share_of(start, said):
    """In per cent, from the one line that starts so, times aside."""
    (line,) = [
        x for x, bare in zip(said, without_times(said), strict=True) if bare.startswith(start)
    ]
    return float(re.search(r"([\d.]+)%", line)[1])


def test_a_run_that_routes_says_nothing(install, python, tmp_path):
    install("toy", TOY)
    (tmp_path / "script.py").write_text("import torch; print(torch.sinc(torch.ones(())))")
    done = python(OMF, "run", "script.py")
    assert (done.stdout, done.stderr) == ("tensor(101.)\n", "")


def test_a_run_whose_calls_were_all_left_to_torch_says_so(run_with_toy):
    _, said = run_with_toy("import torch; torch.sinc(torch.ones(2).double())")
    assert said == [
        "omf run: nothing was routed; calls that were left to torch: 1, "
        "and `omf run --report` says why."
    ]


def test_children_are_routed_and_counted(run_with_toy):
    source = """
import multiprocessing, subprocess, sys, torch

def job(size):
    torch.sinc(torch.ones(5).double())
    return torch.sinc(torch.ones(size))[0].item()

if __name__ == "__main__":
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(*pool.map(job, [1000, 200]), flush=True)
    subprocess.run([sys.executable, "-c", "import script; print(script.job(30))"], check=True)
"""
    printed, said = run_with_toy(source, "--report")
    assert printed == ["101.0"] * 5
    assert without_times(said)[2:6] == [
        "Routed to our kernels",
        "sinc cpu 5 2,430",
        "Left to torch",
        "sinc cpu 5 25 too wide",
    ]


def test_each_kind_of_time_goes_to_its_own_row(run_with_toy, tmp_path):
    """The work is measured out by the threads' own clocks, so no speed or load matters."""
    (tmp_path / "slow_to_import.py").write_text("import toy; toy.work(0.5)")
    source = """
import multiprocessing, threading, torch, toy

library = torch.library.Library("users", "DEF")
library.define("own(Tensor x) -> Tensor")
library.impl("own", lambda x: toy.work(0.1) or torch.sinc(x), "CPU")

class Backwards(torch.autograd.Function):
    forward = staticmethod(lambda _, x: x.clone())
    backward = staticmethod(lambda _, x: torch.sinc(x))

def job(_=None):
    torch.sinc(torch.ones(7))

import slow_to_import
toy.work(0.1)
torch.sinc(torch.ones(7).double())
torch.ops.users.own(torch.ones(7))
Backwards.apply(torch.ones(7, requires_grad=True)).sum().backward()
with multiprocessing.get_context("fork").Pool(1) as pool:
    pool.map(job, [0])
(thread := threading.Thread(target=job)).start()
thread.join()
"""
    _, said = run_with_toy(source, "--report")
    declined = share_of("sinc cpu 1 7 too wide", said)
    assert share_of("sinc cpu 4 28", said) / declined == pytest.approx(4, rel=0.2)
    assert share_of("users::own 1", said) / declined == pytest.approx(1, rel=0.2)
    assert 0.8 < share_of("Outside", said) / declined < 5  # with the import it would be over 6


def test_the_programs_own_profiler_and_compiler_work_and_ctrl_c_still_reports(start):
    source = """
import torch
x = torch.linspace(1, 2, 2)
with torch.profiler.profile() as profile:
    x.cos().sum()
print([event.name for event in profile.events()])
print(torch.compile(lambda x: x.tan(), backend="aot_eager", fullgraph=True)(x).tolist())
raise KeyboardInterrupt
"""
    code, printed, said = start(OMF, "run", "--report", "-", stdin=source)
    assert code == -signal.SIGINT
    assert printed.startswith("['aten::cos', 'aten::sum'")
    assert json.loads(printed.splitlines()[1]) == pytest.approx([math.tan(1), math.tan(2)])
    assert re.search(r"tan +[\d.]+% +1\n", said)  # and not the compiler's calls, on fake tensors
    assert said.index("KeyboardInterrupt") < said.index("omf run: report on")
    assert "Will it help? No." in said


@pytest.mark.parametrize(("source", "status"), [("raise SystemExit(7)", 7), ("1 / 0", 1)])
def test_a_failure_still_reports(start, source, status):
    code, _, said = start(OMF, "run", "--report", "-", stdin=source)
    assert code == status
    assert "Will it help? No." in said


def test_without_a_compiler_there_are_counts_and_the_reason(run_with_toy):
    _, said = run_with_toy("import torch; torch.sinc(torch.ones(2))", "--report", CXX="absent")
    assert said[1:4] == ["Device Calls Elements", "Routed to our kernels", "sinc cpu 1 2"]
    assert said[4].startswith("There are no times: timing needs a C++ compiler")


def test_a_missing_wheel_is_named_for_an_operator_inside_another(run_with_toy, tmp_path):
    (tmp_path / "routes.json").write_text('{"absent": {"linalg_cross": "cpu"}}')
    source = """
import pathlib
from _omf_cli.run import wheels
wheels.TABLE = pathlib.Path("routes.json")
import torch
x = torch.ones(100_000, 3)
for _ in range(100):
    torch.cross(x, x, dim=1)
"""
    _, said = run_with_toy(source, "--report")
    assert without_times(said)[2:4] == [
        "Routed by a wheel that you lack",
        "linalg.cross 100 absent",
    ]
    assert any("pip install --no-build-isolation" in x and "ops/absent" in x for x in said)


def test_torchrun_workers_are_routed(run_with_toy):
    source = "import torch; print(torch.sinc(torch.ones(())).item())"
    program = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "script.py"]
    assert run_with_toy(source, program=program) == (["101.0"], [])


@pytest.mark.npu
@pytest.mark.simulator
@pytest.mark.parametrize("autoload", ["0", "1"])
def test_the_npu_is_routed_however_it_is_loaded_and_trips_to_the_host_are_named(
    run_with_toy, autoload
):
    source = """
import torch, torch_npu
x = torch.ones(4).npu()
print(torch.sinc(x).cpu()[0].item())
torch.nextafter(x, x)
"""
    printed, said = run_with_toy(source, "--report", TORCH_DEVICE_BACKEND_AUTOLOAD=autoload)
    assert printed == ["101.0"]
    assert without_times(said)[2:6] == [
        "Routed to our kernels",
        "sinc npu 1 4",
        "Sent to the host by torch_npu",
        "nextafter npu 1 4",
    ]


@pytest.mark.npu
@pytest.mark.simulator
def test_what_the_simulator_computes_for_cann_is_not_routed_on_the_cpu(run_with_toy, install):
    install(
        "other", TOY.replace('"sinc", compute=compute', '"cos", compute=compute, devices="cpu"')
    )
    source = "import torch, torch_npu; print(torch.zeros(4).npu().cos().cpu()[0].item())"
    assert run_with_toy(source) == (["1.0"], [NOTHING.strip()])
