"""Finds which statements each any() guards, by comparing a run that it denied with the full one."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate

from .recording import Recording, Run, Statement

Guard = tuple[int, bool]
"""The site of an any(), and the answer at which a statement runs."""


@dataclass(frozen=True)
class Guarded:
    statement: Statement
    guards: frozenset[Guard]
    position: int
    """Of its first constant, among the recording's."""


def _positions(run: Run, first: int) -> list[int]:
    return list(accumulate((s.constants for s in run.statements), initial=first))


def _compare(full: list[Statement], run: Run) -> tuple[set[int], dict[int, list[int]]]:
    """What `run` lacks of `full`, and what it has instead, by the place in `full` that follows."""
    known = set(full)
    lacking: set[int] = set()
    added: dict[int, list[int]] = {}
    pending: list[int] = []
    place = 0
    for index, statement in enumerate(run.statements):
        try:
            found = full.index(statement, place) if statement in known else None
        except ValueError:
            found = None
        if found is None:
            pending.append(index)
            continue
        lacking.update(range(place, found))
        if pending:
            added[found], pending = pending, []
        place = found + 1
    lacking.update(range(place, len(full)))
    added[len(full)] = pending
    return lacking, added


def guarded_statements(recording: Recording, sites: set[int] | None = None) -> list[Guarded]:
    """Every statement, under its guards. An any() that is not among `sites` always says yes."""
    full, *others = (run for run in recording.runs if not run.is_check)
    guards: list[set[Guard]] = [set() for _ in full.statements]
    compared, first = [], len(full.constants)
    for run in others:
        if sites is None or run.denied in sites:
            lacking, added = _compare(full.statements, run)
            for index in lacking:
                guards[index].add((run.denied, True))
            compared.append((run, lacking, added, _positions(run, first)))
        first += len(run.constants)

    instead: dict[int, list[Guarded]] = defaultdict(list)
    for run, lacking, added, positions in reversed(compared):  # the innermost first
        asked = next(i for i, s in enumerate(full.statements) if s.site == run.denied)
        for place, indices in added.items():
            replaced: list[set[Guard]] = []
            while place - len(replaced) - 1 in lacking:
                replaced.append(guards[place - len(replaced) - 1])
            around = guards[asked].union(set.intersection(*replaced) if replaced else ())
            own = frozenset(around - {(run.denied, True)} | {(run.denied, False)})
            instead[place] += [Guarded(run.statements[i], own, positions[i]) for i in indices]

    result: list[Guarded] = []
    positions = _positions(full, 0)
    for place, statement in enumerate(full.statements):
        result += [*instead[place], Guarded(statement, frozenset(guards[place]), positions[place])]
    return result + instead[len(full.statements)]
