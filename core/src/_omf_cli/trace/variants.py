"""Merges the courses that one formula takes for different scalars into one list of statements."""

from dataclasses import dataclass, field
from difflib import SequenceMatcher

from .guards import Guard, Guarded, guarded_statements
from .program import Argument, Literal, Scalar, Untraceable
from .recording import Recording, Statement

MAX_ARGUMENTS, MAX_OPTIONS = 64, 256  # as in omf/elementwise/npu_call.h


@dataclass(eq=False)
class Variant:
    """The recordings that differ only in their constants."""

    recordings: list[Recording]
    places: list[int | None] = field(default_factory=list)
    """The argument that each constant goes to, or None if it is built in."""


@dataclass(eq=False)
class Entry:
    statement: Statement
    guards: frozenset[Guard]
    positions: dict[int, int] = field(default_factory=dict)
    """For each variant that has the statement, where its constants are."""
    constants: tuple[Scalar, ...] = ()


def variants_of(recordings: list[Recording]) -> list[Variant]:
    """The longest first, since it holds most of what the others need."""
    by_shape: dict[int, Variant] = {}
    for recording in recordings:
        by_shape.setdefault(recording.shape, Variant([])).recordings.append(recording)
    return sorted(by_shape.values(), key=lambda v: -len(v.recordings[0].runs[0].statements))


def _widened(entries: list[Entry], course: list[Guarded]) -> list[Entry]:
    """`entries`, with whatever it lacks to hold `course` in order."""
    have = [(entry.statement, entry.guards) for entry in entries]
    wanted = [(guarded.statement, guarded.guards) for guarded in course]
    rest = iter(have)
    if all(key in rest for key in wanted):
        return entries
    result = []
    for change, i, j, k, m in SequenceMatcher(None, have, wanted, autojunk=False).get_opcodes():
        result += entries[i:j]
        if change != "equal":
            result += [Entry(*key) for key in wanted[k:m]]
    return result


def merged(variants: list[Variant], sites: set[int] | None) -> list[Entry]:
    courses = [guarded_statements(variant.recordings[0], sites) for variant in variants]
    entries: list[Entry] = []
    for course in courses:
        entries = _widened(entries, course)
    for number, course in enumerate(courses):
        rest = iter(entries)
        for guarded in course:
            key = guarded.statement, guarded.guards
            entry = next(entry for entry in rest if (entry.statement, entry.guards) == key)
            entry.positions[number] = guarded.position
    entries = [entry for entry in entries if entry.positions]
    _settle_constants(entries, variants)
    return entries


def _settle_constants(entries: list[Entry], variants: list[Variant]) -> None:
    """A constant that never changes is built in. Those that always agree share an argument."""
    samples = [[recording.constants for recording in variant.recordings] for variant in variants]
    for variant, own in zip(variants, samples, strict=True):
        variant.places = [None] * len(own[0])
    arguments: list[dict[int, tuple[int, ...]]] = []

    def argument_for(values: dict[int, tuple[int, ...]]) -> int:
        for index, known in enumerate(arguments):
            if all(known.get(number, own) == own for number, own in values.items()):
                known.update(values)
                return index
        if len(arguments) == MAX_ARGUMENTS:
            raise Untraceable(f"over {MAX_ARGUMENTS} of its constants depend on its scalars")
        arguments.append(values)
        return len(arguments) - 1

    def constant(entry: Entry, offset: int) -> Scalar:
        values = {
            number: tuple(words[position + offset] for words in samples[number])
            for number, position in entry.positions.items()
        }
        distinct = {word for words in values.values() for word in words}
        if len(distinct) == 1:
            return Literal(distinct.pop())
        index = argument_for(values)
        for number, position in entry.positions.items():
            variants[number].places[position + offset] = index
        return Argument(index)

    for entry in entries:
        entry.constants = tuple(constant(entry, i) for i in range(entry.statement.constants))
    # Where a denied run repeats the full one, no entry speaks for its constants.
    for number, (variant, own) in enumerate(zip(variants, samples, strict=True)):
        for position, values in enumerate(zip(*own, strict=True)):
            if variant.places[position] is None and len(set(values)) > 1:
                variant.places[position] = argument_for({number: values})


def checksum(variant: Variant) -> int:
    """As npu_choice.cpp sums the constants that are built in."""
    total = 0
    for place, word in zip(variant.places, variant.recordings[0].constants, strict=True):
        if place is None:
            total = (total * 1_000_003 + word) % 2**64
    return total
