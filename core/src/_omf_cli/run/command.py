"""`omf run`: a Python program under `override()`, started as `python` would start it."""

import argparse
import atexit
import builtins
import os
import pkgutil
import runpy
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from . import report, shares, startup, tally, timing, wheels


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "run",
        help="run a Python program with torch's functions routed to the installed operators",
        usage="omf run [--device npu|cpu] [--report] (script.py | -m module) [args ...]",
        allow_abbrev=False,
    )
    parser.add_argument("--device", choices=["npu", "cpu"], help="route only this device's calls")
    parser.add_argument("--report", action="store_true", help="say at exit where the time went")
    parser.add_argument("-m", nargs=argparse.REMAINDER, dest="module", help="as in python -m")
    parser.add_argument("script", nargs=argparse.REMAINDER, help="the program and its arguments")
    parser.set_defaults(handler=partial(_run, parser))


def _run(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    # argparse gives what follows a "--" to `script`, even after -m.
    words = (arguments.module or []) + arguments.script
    if words[:1] == ["--"]:
        del words[0]
    if not words:
        parser.error("give a script, or -m and a module")
    target = words[0]
    if arguments.module is None and target != "-" and not os.access(target, os.R_OK):
        parser.error(f"can't open file {target!r}: it is missing or not readable")

    failed = _begin(arguments.device, arguments.report)
    if arguments.device == "npu":
        try:
            _require_npu()
        except RuntimeError as error:
            failed()
            parser.exit(2, f"omf run: {error}\n")

    # runpy's public functions would put our __main__ back while threads and atexit still need it.
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    sys.argv = words
    try:
        if arguments.module is None:
            _run_script(target, main)
        else:
            sys.argv[0] = "-m"
            _set_first_path(os.getcwd())
            runpy._run_module_as_main(target)  # type: ignore[attr-defined]
    except SystemExit as end:
        if end.code:
            failed()
        raise
    except Exception as error:
        failed()
        trace = error.__traceback__
        while trace and trace.tb_frame.f_globals is globals():
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        return 1
    return 0


def _begin(device: str | None, full_report: bool) -> Callable[[], None]:
    """Starts routing, here and in children. The result is to be called if the program fails."""
    folder, owner = tempfile.mkdtemp(prefix="omf-run-"), os.getpid()
    os.environ[startup.DEVICES] = device or "cpu npu"
    os.environ[startup.REPORT] = folder if full_report else ""
    os.environ[tally.VARIABLE] = folder
    failures: list[None] = []
    problem = (timing.build(folder) or timing.load(folder)) if full_report else None
    began = time.monotonic()

    def last_words() -> str:
        if not full_report:  # an error should be the last word
            return "" if failures else report.summary(tally.read(folder))
        timing.stop()
        seconds = time.monotonic() - began
        untimed = problem or timing.problem_with_torch()
        times = {} if untimed else timing.read(folder)
        run = shares.Run(tally.read(folder), times, seconds, wheels.missing())
        return report.report(run, untimed)

    @atexit.register  # first, so it runs last
    def finish() -> None:
        if os.getpid() == owner:
            text = last_words()
            shutil.rmtree(folder, ignore_errors=True)
            os.write(2, text.encode())

    startup.start()
    return partial(failures.append, None)


def _require_npu() -> None:
    if find_spec("torch_npu"):  # torch may have been told not to load it
        import_module("torch")
        import_module("torch_npu")
    import_module("ops_multimodal_fusion").override("npu")


def _run_script(script: str, main: ModuleType) -> None:
    path = os.path.join(os.getcwd(), script)
    if script == "-":
        path, source = "<stdin>", sys.stdin.buffer.read()
        _set_first_path("")
    elif pkgutil.get_importer(path):  # a folder or zip file with a __main__.py
        _set_first_path(None)
        sys.path.insert(0, path)
        runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]
        return
    else:
        main.__loader__ = loader = SourceFileLoader("__main__", path)
        source = loader.get_data(path)
        _set_first_path(os.path.dirname(os.path.realpath(path)))
    vars(main).update(__file__=path, __cached__=None)
    exec(compile(source, path, "exec", dont_inherit=True), vars(main))


def _set_first_path(folder: str | None) -> None:
    """Replace the folder of the `omf` script, which PYTHONSAFEPATH keeps off the path."""
    if not getattr(sys.flags, "safe_path", False):
        sys.path[:1] = [] if folder is None else [folder]
