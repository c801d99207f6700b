"""Turns the override on once torch is there. omf_run.pth does this in each child."""

import os
import site
import sys
import warnings
from functools import partial
from importlib import import_module
from types import ModuleType

DEVICES = "OMF_RUN_DEVICES"
REPORT = "OMF_RUN_REPORT"  # the run's folder, if a report is wanted
_PACKAGE = "ops_multimodal_fusion"
_ready: set[str] = set()
_handled: set[str] = set()


def start() -> None:
    if "start" in _handled:
        return
    _handled.add("start")
    wrapt = _import_wrapt()
    if (folder := os.environ.get(REPORT)) and not _timing().load(folder):
        _timing().set_imports_aside()
    # Any of the three may be what imports the others, so each says when it is complete.
    for name in (_PACKAGE, "torch_npu", "torch"):
        wrapt.register_post_import_hook(partial(_advance, name), name)


def _timing() -> ModuleType:
    """Not imported at the top: every child would wait for it, report or no report."""
    return import_module(f"{__package__}.timing")


def _import_wrapt() -> ModuleType:
    """A .pth file runs before the system's packages are on the path, and wrapt may be one."""
    before = sys.path.copy()
    sys.path += [site.getusersitepackages(), *site.getsitepackages()]
    try:
        return import_module("wrapt")
    finally:
        sys.path[:] = before


def _advance(completed: str, _: ModuleType) -> None:
    _ready.add(completed)
    try:
        if completed == "torch":
            import_module(_PACKAGE)
        for device, needs in (("cpu", {_PACKAGE}), ("npu", {_PACKAGE, "torch_npu"})):
            if needs <= _ready and device not in _handled:
                _handled.add(device)
                _turn_on(device)
    except Exception as error:  # it would otherwise come out of the program's own import
        warnings.warn(f"omf run: not routing. {error}", RuntimeWarning, stacklevel=1)


def _turn_on(device: str) -> None:
    if device == "npu" and os.environ.get(REPORT):
        import_module(f"{_PACKAGE}._override.host_trips").watch()
    if device in os.environ.get(DEVICES, "").split():
        import_module(f"{_PACKAGE}._override.switch").Override([device])
    if device == "cpu" and os.environ.get(REPORT):
        _timing().follow_torch()
