"""`omf doctor`: what works on this machine, what does not, and what to do about it."""

import argparse
import os
import platform
import re
import subprocess
import sys
from typing import Any

from .build import _installed
from .chips import release_of

_NO_AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"
_SECONDS = 300
_ERROR = re.compile(r"[\w.]*(Error|Exception): ")


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("doctor", help="diagnose this machine and test each operator")
    parser.set_defaults(handler=_diagnose)


def _python(*arguments: str, **environment: str) -> tuple[bool, str, str]:
    """Success, output and error. Another process, since a broken torch may crash or hang."""
    command = [sys.executable, *arguments]
    try:
        done = subprocess.run(
            command, env=os.environ | environment, capture_output=True, text=True, timeout=_SECONDS
        )
    except subprocess.TimeoutExpired:
        return False, "", f"no answer in {_SECONDS} seconds"
    lines = [line for line in done.stderr.splitlines() if _ERROR.match(line)]
    crash = f"killed by signal {-done.returncode}" if done.returncode < 0 else ""
    return done.returncode == 0, done.stdout, crash or next(iter(lines), "").strip()


def _why_torch_npu_fails(torch: str, torch_npu: str) -> str:
    if release_of(torch) != release_of(torch_npu):
        return f"Install torch_npu {release_of(torch)}, to match torch."
    if not os.environ.get("ASCEND_HOME_PATH"):
        return (
            "torch_npu needs CANN: source CANN's set_env.sh, or run under omf-sim. For the CPU "
            f"alone, set {_NO_AUTOLOAD}=0 or uninstall torch_npu."
        )
    return "Check that this CANN and the Ascend driver are complete, and suit this torch_npu."


def _diagnose(_: argparse.Namespace) -> int:
    torch, torch_npu = _installed("torch"), _installed("torch_npu")
    print(f"Python {platform.python_version()} on {platform.machine()}, at {sys.executable}")
    print(f"core {_installed('ops-multimodal-fusion')}")
    print(f"torch {torch or 'is not installed'}; torch_npu {torch_npu or 'is not installed'}")
    print(f"CANN: {os.environ.get('ASCEND_HOME_PATH') or 'ASCEND_HOME_PATH is not set'}")
    if not torch:
        print("PROBLEM: there is no torch. Install 2.10 or later.")
        return 1

    environment = {}
    imports, _output, cause = _python("-c", "import torch")
    if not imports:
        print(f"PROBLEM: `import torch` fails: {cause}")
        environment = {_NO_AUTOLOAD: "0"}
        if not (torch_npu and _python("-c", "import torch", **environment)[0]):
            print("  Reinstall torch.")
            return 1
        print(f"  {_why_torch_npu_fails(torch, torch_npu)}\n  The tests below leave torch_npu out.")

    healthy, report, cause = _python(
        "-u", "-m", "ops_multimodal_fusion._host.self_test", **environment
    )
    print(report, end="")
    if not healthy and (cause or "PROBLEM" not in report):
        print(f"PROBLEM: the self-test stopped: {cause}. Rebuild or reinstall the last one named.")
    if imports and healthy:
        print("Everything installed works.")
    return 0 if imports and healthy else 1
