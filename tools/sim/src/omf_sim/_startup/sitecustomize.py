"""Does the work of omf_sim.pth for a Python whose environment lacks the simulator's wheel."""

import importlib.machinery
import importlib.util
import os
import sys

_here = os.path.dirname(__file__)
_others = [folder for folder in sys.path if folder != _here]


def _load(name: str, folders: list[str]) -> None:
    spec = importlib.machinery.PathFinder.find_spec(name, folders)
    if spec and spec.loader:
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if "omf_sim" not in sys.modules and sys.version_info >= (3, 10):
    _load("omf_sim", [os.path.dirname(os.path.dirname(_here))])
    importlib.import_module("omf_sim._autoload")
_load("sitecustomize", _others)  # the one that this file hides
