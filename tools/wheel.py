"""Builds a project's wheel as `pip wheel --no-build-isolation` does, a second sooner."""

import argparse
import os
from pathlib import Path

from scikit_build_core.build import build_wheel


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="tools wheel", description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("build", type=Path, help="for CMake's files; the wheel goes into wheel/")
    parser.add_argument("variables", nargs="*", metavar="NAME=VALUE", help="for CMake")
    arguments = parser.parse_args(argv)
    build = arguments.build.resolve()
    settings: dict[str, list[str] | str] = {"build-dir": str(build)}
    for variable in arguments.variables:
        name, _, value = variable.partition("=")
        settings[f"cmake.define.{name}"] = value
    os.chdir(arguments.project)
    build_wheel(str(build / "wheel"), settings)
