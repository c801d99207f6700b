"""Builds and runs a tracer, and reads what omf/trace/print.h prints."""

import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .program import Untraceable

INCLUDE = Path(__file__).parents[2] / "ops_multimodal_fusion/include"
# omf/trace/recorder.h needs every lane on the real stack, and every call to have its frame.
_FLAGS = "-std=c++20 -O0 -fno-omit-frame-pointer -ffp-contract=off -fPIC -fvisibility=hidden"
_SECONDS = 600


@dataclass(frozen=True, eq=False)
class Statement:
    op: str
    parameters: tuple[int, int]
    site: int
    constants: int
    target: int
    operands: tuple[int, ...]


@dataclass
class Run:
    denied: int
    """The site of the any() that said no, if there is one."""
    is_check: bool
    answers: str
    statements: list[Statement]
    constants: list[int]


@dataclass
class Recording:
    formula: str
    shape: int
    uncounted: set[int] = field(default_factory=set)
    runs: list[Run] = field(default_factory=list)

    @property
    def constants(self) -> list[int]:
        return [word for run in self.runs if not run.is_check for word in run.constants]


@dataclass(frozen=True)
class Compiler:
    command: Sequence[str]
    folders: Sequence[Path]

    def line(self, *arguments: str | Path) -> list[str | Path]:
        includes = [f"-I{folder}" for folder in (INCLUDE, *self.folders)]
        return [*self.command, *_FLAGS.split(), *includes, *arguments]

    def __call__(self, *arguments: str | Path) -> None:
        if subprocess.call(self.line(*arguments)):
            raise Untraceable("a formula, which does not compile: the errors above name it")


def record(tracer: Path, requests: dict[str, str]) -> Iterator[tuple[str, Recording]]:
    """`requests` has a line of input for each label. Those that the plugin refuses are left out."""
    text = "".join(line + "\n" for line in requests.values())
    try:
        done = subprocess.run([tracer], input=text.encode(), capture_output=True, timeout=_SECONDS)
        output, cause = done.stdout, f"it crashed, with status {done.returncode}"
    except subprocess.TimeoutExpired as error:
        output, cause = error.stdout or b"", f"it did not end in {_SECONDS} seconds"
    answers = output.decode(errors="replace").split("\nend\n")[:-1]
    if len(answers) < len(requests):
        raise Untraceable(f"{list(requests)[len(answers)]}: {cause}")
    statements: list[Statement] = []
    for label, answer in zip(requests, answers, strict=True):
        if recording := _parse(label, answer, statements):
            yield label, recording


def _parse(label: str, answer: str, statements: list[Statement]) -> Recording | None:
    recording = None
    for line in answer.splitlines():
        word, _, rest = line.partition(" ")
        if word == "untraceable":
            raise Untraceable(f"{label}: {rest}")
        if word == "formula":
            shape, _, name = rest.partition(" ")
            recording = Recording(name, int(shape))
        elif word == "statement":
            op, *numbers = rest.split()
            first, second, site, constants, target, *operands = map(int, numbers)
            statements.append(Statement(op, (first, second), site, constants, target, (*operands,)))
        elif recording and word == "uncounted":
            recording.uncounted.add(int(rest))
        elif recording and word == "run":
            denied, is_check, answers, indices, words = rest.split(",")
            listed = [statements[index] for index in map(int, indices.split())]
            values = list(map(int, words.split()))
            recording.runs.append(Run(int(denied), is_check == "1", answers, listed, values))
    return recording
