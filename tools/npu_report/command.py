"""Builds, tests and times the operators on this machine's NPU, into one folder to send back.

With --compile-only it builds the kernels for both chips, and needs no device, torch or torch_npu.
Each step is a process of its own with a log, and one that fails or hangs does not stop the rest.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PYTHON = sys.executable
CHIPS = ("dav-3510", "dav-2201")
FROM_CHECKOUT = ("machine", "compile", "arithmetic", "sync-logs")  # they work if nothing installs
KINDS = ("install", *FROM_CHECKOUT, "tests", "accuracy", "launch", "timings")
MAKE: list[str | Path] = ["make", f"PYTHON={PYTHON}"]
SIMULATED = "**Simulated. Nothing here ran on a chip, and the times mean nothing.**"


@dataclass(frozen=True)
class Step:
    kind: str
    subject: str
    command: list[str | Path]
    quoted: bool = False
    """Whether what it prints belongs in the summary."""

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.subject}".rstrip("-")


def _is_installed(plugin: str) -> bool:
    show = [PYTHON, "-m", "pip", "show", "--quiet", f"ops-multimodal-fusion-{plugin}"]
    return subprocess.run(show, capture_output=True, check=False).returncode == 0


def part(name: str, *arguments: str | Path) -> list[str | Path]:
    return [PYTHON, "-m", f"{__package__}.{name}", *arguments]


def steps_without_a_chip(plugins: list[str], folder: Path) -> Iterator[Step]:
    yield Step("install", "build-tools", [*MAKE, "install-build-tools"])
    yield Step("machine", "", part("machine", "--no-device"), quoted=True)
    for plugin, chip in product(plugins, CHIPS):
        yield Step("compile", f"{plugin}-{chip}", part("kernels", plugin, chip), quoted=True)
    logs = part("sync_logs", folder / "sync-logs", *plugins)
    yield Step("sync-logs", "", ["env", f"NPU_ARCH={','.join(CHIPS)}", *logs], quoted=True)


def steps(plugins: list[str], folder: Path, quick: bool) -> Iterator[Step]:
    """In order, and lazily: what is tested depends on what has built."""

    def tool(*arguments: str | Path) -> list[str | Path]:
        return [PYTHON, "-m", "tools", *arguments]

    brief = ["--quick"] * quick
    yield Step("install", "test-tools", [*MAKE, "install-test-tools"])
    for plugin in plugins:
        yield Step("install", plugin, [*MAKE, "install", f"OP={plugin}"])
    yield Step("machine", "", part("machine"), quoted=True)
    yield Step("arithmetic", "", part("arithmetic", *brief), quoted=True)
    yield Step("sync-logs", "", part("sync_logs", folder / "sync-logs", *plugins), quoted=True)
    # If none has built, the steps below fail and say so.
    built = list(filter(_is_installed, plugins)) or plugins
    yield Step("tests", "doctor", [PYTHON, "-m", "_omf_cli", "doctor"])
    yield Step("tests", "", tool("npu-tests", *built, "--suites", os.environ.get("SUITES", "")))
    yield Step("accuracy", "", tool("accuracy", *built, "--device", "npu"))
    yield Step("launch", "", part("launch_cost", *built, *brief), quoted=True)
    for plugin in built:
        options = ["--device", "npu", "--json", str(folder / f"timings-{plugin}.json"), *brief]
        yield Step("timings", plugin, tool("bench", plugin, *options), quoted=True)


def run(step: Step, log: Path, seconds: float) -> tuple[str, str]:
    """The step's outcome, and what it printed if that is to be quoted. The log gets all."""
    environment = os.environ | {"MAKEFLAGS": "", "PYTHONUNBUFFERED": "1"}
    if step.kind in FROM_CHECKOUT:
        paths = [str(ROOT / "core/src"), os.environ.get("PYTHONPATH")]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        environment["PATH"] = os.pathsep.join([str(Path(PYTHON).parent), *os.get_exec_path()])
    with log.open("a") as file:
        process = subprocess.Popen(
            step.command,
            cwd=ROOT,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if step.quoted else file,
            stderr=file,
            text=True,
            errors="replace",
            start_new_session=True,
        )
        try:
            printed = process.communicate(timeout=seconds)[0] or ""
        except subprocess.TimeoutExpired:
            return "FAILED: it did not end", ""
        finally:
            with suppress(ProcessLookupError):  # with whatever it has started
                os.killpg(process.pid, signal.SIGKILL)
        file.write(printed)
    return f"FAILED with status {process.returncode}" if process.returncode else "passed", printed


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="tools npu-report", description=__doc__)
    option = parser.add_argument
    option("plugins", nargs="+")
    option("--into", type=Path, help="a new folder; default: build/npu-report-<time>")
    option("--only", nargs="+", choices=KINDS, default=KINDS, metavar="STEP", help=", ".join(KINDS))
    option("--without", nargs="+", choices=KINDS, default=[], metavar="STEP")
    option("--compile-only", action="store_true", help="for a machine with CANN and no chip")
    option("--quick", action="store_true", help="measure at tiny sizes, to see that it all runs")
    option("--minutes", type=float, default=60, help="the most for a step; default: %(default)s")
    arguments = parser.parse_args(argv)
    if unknown := [name for name in arguments.plugins if not (ROOT / "ops" / name).is_dir()]:
        parser.error(f"ops/ has no operator {', '.join(unknown)}")
    if "compile" in arguments.only and arguments.only is not KINDS and not arguments.compile_only:
        parser.error("the step compile is part of --compile-only")
    if not os.environ.get("ASCEND_HOME_PATH"):
        parser.error("this needs CANN: source its set_env.sh first")
    folder = (arguments.into or ROOT / time.strftime("build/npu-report-%Y%m%d-%H%M%S")).resolve()
    if folder.exists():
        parser.error(f"{folder} exists, and two runs must not be mixed: name a new folder")
    folder.mkdir(parents=True)

    head = [f"# NPU report, {time.strftime('%Y-%m-%d %H:%M')}", ""]
    if "OMF_SIM_ARCH" in os.environ:
        head += [SIMULATED, ""]
    if arguments.compile_only:
        head += ["Compiled only: no kernel ran.", ""]
        planned = steps_without_a_chip(arguments.plugins, folder)
    else:
        planned = steps(arguments.plugins, folder, arguments.quick)
    head += ["| Step | Outcome | Seconds |", "|---|---|---|"]
    sections, failed = [], []
    for step in planned:
        if step.kind not in arguments.only or step.kind in arguments.without:
            continue
        print(f"{step.name}: ", end="", flush=True)
        began = time.monotonic()
        outcome, printed = run(step, folder / f"{step.name}.log", 60 * arguments.minutes)
        print(outcome)
        head.append(
            f"| [{step.name}]({step.name}.log) | {outcome} | {time.monotonic() - began:.0f} |"
        )
        sections += ["", f"## {step.name}", "", printed.strip()] if printed else []
        failed += [step.name] if outcome != "passed" else []
        (folder / "summary.md").write_text("\n".join([*head, *sections, ""]), "utf-8")
    print(f"Send back the folder {folder}; start with its summary.md.")
    if failed:
        sys.exit(f"These steps failed, which is worth sending too: {', '.join(failed)}")
