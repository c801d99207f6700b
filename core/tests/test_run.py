"""`omf run`, held against `python` itself."""

import subprocess
import sys
from pathlib import Path

import pytest

OMF = Path(sys.executable).with_name("omf")
PROGRAM = """
import atexit, pickle, sys, __main__
class Own: pass
atexit.register(lambda: print(type(pickle.loads(pickle.dumps(Own())))))
print(sys.argv, sys.path, __name__, __file__, __package__, __spec__ and __spec__.name)
print(vars(__main__) is globals(), sorted(globals()), repr(sys.stdin.read()))
"""
# A stand-in for the package: these tests are about starting the program, and torch is slow to load.
STAND_IN = """
def override(devices):
    if devices == "npu":
        raise RuntimeError("no such device")
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    (tmp_path / "package").mkdir()
    (tmp_path / "first").mkdir()
    (tmp_path / "first/ops_multimodal_fusion.py").write_text(STAND_IN)
    for name in ("script.py", "package/__main__.py", "package/module.py"):
        (tmp_path / name).write_text(PROGRAM)
    (tmp_path / "link.py").symlink_to("package/module.py")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "first"))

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
    expected = start(sys.executable, *words.split())
    assert expected[0] == 0
    assert start(OMF, "run", *words.split()) == expected
    assert start(OMF, "run", "--device", "cpu", *words.split()) == expected


def test_a_program_on_stdin(start):
    assert start(OMF, "run", "-", "a", stdin=PROGRAM) == start(
        sys.executable, "-", "a", stdin=PROGRAM
    )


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
        ("--device npu script.py", 2, "omf run: no such device"),
    ],
)
def test_mistakes(start, words, status, message):
    code, output, error = start(OMF, "run", *words.split())
    assert (code, output) == (status, "")
    assert message in error
    assert "Traceback" not in error


def test_the_program_runs_under_override(install, python, tmp_path):
    install(
        "toy",
        """
from ops_multimodal_fusion.plugin import *

class NoLibrary(Native):
    def _load(self): pass

@hookimpl
def omf_plugin():
    routes = [Route(aten="sinc", compute=lambda x: x + 100)]
    return Plugin(api=1, native=NoLibrary(__file__), operators=[], routes=routes)
""",
    )
    (tmp_path / "script.py").write_text("import torch; print(torch.sinc(torch.zeros(())).item())")
    done = python(OMF, "run", "script.py")
    assert (done.stdout, done.stderr) == ("100.0\n", "")
