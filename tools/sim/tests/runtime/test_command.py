"""The omf-sim command."""

import json
import os
import signal
import subprocess
import venv

import pytest


@pytest.fixture(params=["plain", "reporting"])
def options(request, tmp_path):
    """With a report omf-sim stays as the parent; without, it becomes the command."""
    return ["--report", str(tmp_path / "report.json")] if request.param == "reporting" else []


def test_arguments_arrive_as_given(simulate, options):
    words = ["--", "--arch", "a b", "", "$HOME", "*", "-h"]
    assert simulate(*options, "--", "printf", "%s\\n", *words).stdout.splitlines() == words


@pytest.mark.parametrize(
    ("script", "status"),
    [("exit 7", 7), ("kill -KILL $$", -signal.SIGKILL), ("kill -PIPE $$", -signal.SIGPIPE)],
)
def test_ends_as_the_command_did(simulate, options, script, status):
    assert simulate(*options, "--", "sh", "-c", script).returncode == status


def test_signals_reach_the_command(omf_sim_command, options):
    code = """import os, signal, time
signal.signal(signal.SIGTERM, lambda *_: os._exit(9)); print(flush=True); time.sleep(60)"""
    command = [omf_sim_command, *options, "--", "python", "-c", code]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait() == 9


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("python", 2, "put the command after --"),
        ("--arch dav-1 -- true", 2, "dav-2201"),
        ("--fast -- true", 2, "unrecognized arguments: --fast"),
        ("--report /dev/null/report -- true", 2, "cannot write the report"),
        ("-- no-such-command", 127, "cannot run 'no-such-command'"),
        ("-- /dev/null", 126, "Permission denied"),
    ],
)
def test_errors(simulate, words, status, message):
    result = simulate(*words.split())
    assert result.returncode == status
    assert message in result.stderr


def test_options_reach_the_model(simulate):
    show = ["--", "sh", "-c", "echo $OMF_SIM_ARCH $OMF_SIM_SATURATION $OMF_SIM_PERTURB"]
    assert simulate(*show, OMF_SIM_PERTURB="1").stdout == "dav-3510 on\n"
    chosen = ["--arch", "dav-2201", "--perturb", "--saturation", "off"]
    assert simulate(*chosen, *show).stdout == "dav-2201 off 1\n"


def test_set_env_matches_the_command():
    names = ["ASCEND_HOME_PATH", "ASCEND_OPP_PATH", "LD_LIBRARY_PATH", "CMAKE_PREFIX_PATH"]
    script = f'source "$0/set_env.sh"; printenv {" ".join(names)}'
    command = ["bash", "-c", script, os.environ["ASCEND_HOME_PATH"]]
    values = subprocess.check_output(command, env={"PATH": os.defpath}, text=True).splitlines()
    assert values == [os.environ[name].split(":")[0] for name in names]


def test_any_python_is_prepared_without_importing_torch(simulate, tmp_path):
    venv.create(tmp_path, symlinks=True)
    code = "import sys; print('omf_sim._autoload' in sys.modules, 'torch' in sys.modules)"
    assert simulate("--", "python", "-I", "-c", code).stdout == "True False\n"
    assert simulate("--", tmp_path / "bin/python", "-c", code).stdout == "True False\n"


def test_report_merges_processes(simulate, probe, tmp_path):
    fields = ["launches", "cores", "peak_buffer_bytes", "full_tiles", "vector_calls_per_tile"]
    parts = [{"k": dict(zip(fields, v, strict=True))} for v in [(1, 8, 9, 3, 10), (2, 4, 7, 1, 30)]]
    code = f"import ctypes, sys; ctypes.CDLL({probe!r}).report_kernels(sys.argv[1].encode())"
    script = 'python -c "$0" "$1"; python -c "$0" "$2"; exit 3'
    report = tmp_path / "report.json"
    simulate("--report", report, "--", "sh", "-c", script, code, *map(json.dumps, parts))
    assert json.loads(report.read_text()) == {
        "arch": "dav-3510",
        "kernels": {"k": dict(zip(fields, (3, 8, 9, 4, 15), strict=True))},
        "served_by_cpu": {},
    }
