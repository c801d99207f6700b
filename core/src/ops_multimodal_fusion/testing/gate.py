"""A pytest plugin that refuses a pass which proves nothing about the NPU.

`-p ops_multimodal_fusion.testing.gate --must-launch a,b` fails the run if there is no NPU, if a
test was skipped for want of one, or if plugin a or b launched no kernel. A plugin that is
written for another chip need not.
"""

import re
from collections.abc import Generator

import pytest
import torch

from .._host import registry
from .checks import npu_launches

_FOR_WANT_OF_A_DEVICE = re.compile(r"\bNPU|device", re.IGNORECASE)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--must-launch", default="", help="plugins whose NPU kernels must run")


def pytest_sessionstart() -> None:
    if not (hasattr(torch, "npu") and torch.npu.is_available()):
        pytest.exit("torch finds no NPU; `omf doctor` says why", returncode=1)


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session: pytest.Session) -> Generator[None, object, object]:
    result = yield
    reporter = session.config.pluginmanager.getplugin("terminalreporter")
    skipped = reporter.stats.get("skipped", []) if reporter else []
    problems = [
        f"{report.nodeid} was skipped for want of a device"
        for report in skipped
        if _FOR_WANT_OF_A_DEVICE.search(report.longrepr[2])
    ]
    launches = npu_launches()
    wanted = filter(None, session.config.getoption("must_launch").split(","))
    excused = {name for name, x in registry.loaded.items() if x.plugin.native._is_for_another_chip}
    idle = [name for name in wanted if not launches.get(name) and name not in excused]
    problems += [f"{name} launched no NPU kernel" for name in idle]
    if problems:
        session.testsfailed += 1
        session.shouldfail = "; ".join(problems)
    return result
