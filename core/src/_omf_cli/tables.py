"""Checks of the tables in a binding/kernels.toml, for both kinds of kernel."""

import keyword
import re
from typing import Any

PATH = "binding/kernels.toml"
NOTICE = f"// Generated from {PATH}.\n"
_TYPE_NAMES = {
    str: "text in quotes",
    list: "a list",
    dict: "a table",
    bool: "true or false",
    int: "a whole number",
    (int, float): "a number",
    (int, bool): "a whole number, true or false",
    (str, bool): "true, false or a condition in quotes",
}


class DeclarationError(ValueError):
    pass


def require(condition: object, message: str) -> None:
    if not condition:
        raise DeclarationError(message)


def check_table(where: str, table: Any, keys: dict[str, Any], required: list[str]) -> None:
    require(isinstance(table, dict), f"{where} must be a table, got {table!r}")
    for key, value in table.items():
        require(key in keys, f"{where} takes {', '.join(keys)}; got {key!r}")
        types = keys[key] if isinstance(keys[key], tuple) else (keys[key],)
        # By its very type, since Python counts true and false as numbers.
        require(
            type(value) in types, f"{where}.{key} must be {_TYPE_NAMES[keys[key]]}, got {value!r}"
        )
    for key in required:
        require(key in table, f"{where} needs `{key}`")


def check_name(where: str, name: Any) -> None:
    valid = isinstance(name, str) and re.fullmatch(r"_?[A-Za-z]\w*", name, re.ASCII)
    require(valid and not keyword.iskeyword(name), f"{where} must be a name, got {name!r}")
