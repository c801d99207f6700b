"""A traced formula as a namespace of Ascend C, for any chip and either engine."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from .calls import Calls
from .printer import Code, Printer
from .program import Untraceable
from .registers import Registers
from .structure import Structured

PRINTERS: dict[str, type[Printer]] = {"dav-3510": Registers, "dav-2201": Calls}


def identifier(formula: str) -> str:
    """Such as gammainc_Density_false for omf::op_gammainc::Density<false>."""
    return re.sub(r"\W+", "_", re.sub(r"\bomf::(op_)?", "", formula).replace("-", "m")).strip("_")


@contextmanager
def blamed_on(formula: str) -> Iterator[None]:
    try:
        yield
    except Untraceable as error:
        raise Untraceable(f"{formula}: {error}") from None


def code_for(chip: str, formula: Structured, on_integers: bool = False) -> Code:
    return PRINTERS[chip](on_integers).code(formula.block)


def namespace(name: str, formula: Structured, about: str, *parts: str) -> str:
    notes = [f"{formula.formula}, {about}.", *[f"Note that {formula.note}."] * bool(formula.note)]
    heading = "".join(f"// {note}\n" for note in notes)
    body = "\n\n".join(parts)
    return f"{heading}namespace {name} {{\n\n{body}\n\n}}  // namespace {name}\n"
