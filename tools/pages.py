"""Markdown for the generated parts of the manual."""

import re
from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(row) + " |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def with_block(page: str, name: str, text: str) -> str:
    """`page` with `text` between the two comments that bear this name."""
    block = rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end {name} -->)"
    page, count = re.subn(block, lambda _: text + "\n", page)
    if count != 1:
        raise ValueError(f"the page must have one block named '{name}', got {count}")
    return page
