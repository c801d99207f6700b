"""omf-sim: runs a command against a simulated Ascend chip."""

import argparse
import ctypes
import json
import os
import re
import resource
import signal
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import NoReturn

from omf_sim import _report

_PACKAGE = Path(__file__).parent
_PR_SET_TIMERSLACK = 29
_FORWARDED = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGTERM,
    signal.SIGUSR1,
    signal.SIGUSR2,
}


def _rules() -> list[str]:
    table = (_PACKAGE / "cann/asc/include/omf_sim/rules.h").read_text()
    return re.findall(r'RULE\(\w+, "(.+?)"\)', table)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="omf-sim",
        usage="%(prog)s [options] -- COMMAND [ARGUMENT ...]",
        description="Run a command against a simulated Ascend chip.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--arch", choices=["dav-3510", "dav-2201"], default="dav-3510", help="default: dav-3510")
    add("--report", metavar="FILE", type=Path, help="write figures for each kernel as JSON")
    add(
        "--perturb",
        action="store_true",
        help="move Div, Sqrt, Ln and Exp by 1 ULP and unfuse multiply-add",
    )
    add(
        "--saturation",
        choices=["on", "off"],
        default="on",
        help="whether casts to half precision saturate at kernel entry (default: on)",
    )
    add(
        "--auto-sync",
        choices=["on", "off"],
        default="on",
        help="whether the compiler orders vector calls and scalar accesses (default: on)",
    )
    add(
        "--warn",
        action="append",
        choices=_rules(),
        default=[],
        metavar="RULE",
        help="only warn of this rule, and go on; may be repeated. One of: %(choices)s",
    )
    return parser


def _environment(options: argparse.Namespace) -> dict[str, str]:
    cann = _PACKAGE / "cann"
    environment = {
        "PATH": os.defpath,
        **os.environ,
        "ASCEND_HOME_PATH": str(cann),
        "ASCEND_TOOLKIT_HOME": str(cann),
        "ASCEND_OPP_PATH": str(cann / "opp"),
        "OMF_SIM_ARCH": options.arch,
        "OMF_SIM_SATURATION": options.saturation,
        "OMF_SIM_AUTO_SYNC": options.auto_sync,
        "OMF_SIM_WARN": ",".join(options.warn),
    }
    environment.pop("OMF_SIM_PERTURB", None)
    if options.perturb:
        environment["OMF_SIM_PERTURB"] = "1"
    if os.environ.get("OMF_SIM_ARCH") != options.arch:
        environment.pop("OMF_SIM_REPORT_DIR", None)  # an outer omf-sim's report is of one chip
    for name, folder in [
        ("PATH", sysconfig.get_path("scripts")),
        ("PATH", cann / "bin"),
        ("LD_LIBRARY_PATH", cann / "lib64"),
        ("CMAKE_PREFIX_PATH", cann / "lib64/cmake"),
        ("PYTHONPATH", _PACKAGE / "_startup"),
    ]:
        environment[name] = os.pathsep.join(filter(None, [str(folder), environment.get(name)]))
    return environment


def _become(command: list[str], environment: dict[str, str]) -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    # A thread of torch_npu's polls with sleeps of 1 µs, which would take a tenth of a core.
    ctypes.CDLL(None).prctl(_PR_SET_TIMERSLACK, ctypes.c_ulong(1_000_000))
    try:
        os.execvpe(command[0], command, environment)
    except OSError as error:
        print(f"omf-sim: cannot run {command[0]!r}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def _supervise(command: list[str], environment: dict[str, str]) -> int:
    """Returns the command's exit status, or minus the signal that ended it."""
    awaited = {*_FORWARDED, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    child = os.fork()
    if child == 0:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        _become(command, environment)
    while True:
        received = signal.sigwaitinfo(awaited)
        if received.si_signo == signal.SIGCHLD:
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                return os.waitstatus_to_exitcode(status)
        elif received.si_code <= 0:  # from a process; the terminal signals the child itself
            os.kill(child, received.si_signo)


def _end_with(status: int) -> NoReturn:
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # keep the command's core file
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {-status})
        os.kill(os.getpid(), -status)
    sys.exit(status)


def main() -> NoReturn:
    parser = _parser()
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    options, unknown = parser.parse_known_args(words[:split])
    command = words[split + 1 :]
    if not command or not command[0]:
        parser.error("put the command after --, as in: omf-sim -- python script.py")
    if unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    environment = _environment(options)
    if options.report is None:
        _become(command, environment)

    try:
        options.report.write_text("")  # fail now, not after the command has run
    except OSError as error:
        parser.error(f"cannot write the report to {options.report}: {error.strerror}")
    with tempfile.TemporaryDirectory(prefix="omf-sim-", ignore_cleanup_errors=True) as folder:
        status = _supervise(command, {**environment, "OMF_SIM_REPORT_DIR": folder})
        report = _report.merge(Path(folder), options.arch)
    options.report.write_text(json.dumps(report, indent=2) + "\n")
    _end_with(status)
