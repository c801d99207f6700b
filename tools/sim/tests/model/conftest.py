"""Builds the test kernels into one program for each chip, so that one run covers both."""

import functools
import os
import subprocess
from pathlib import Path

import pytest


def pytest_configure(config):
    config.addinivalue_line("markers", "chip(name): only that chip has what the test uses")


def pytest_collection_modifyitems(items):
    def is_for_this_chip(item):
        marker = item.get_closest_marker("chip")
        return not marker or marker.args[0] == item.callspec.params["chip"]

    items[:] = filter(is_for_this_chip, items)


@pytest.fixture(scope="session", params=["dav-3510", "dav-2201"])
def chip(request):
    return request.param


@pytest.fixture(scope="session")
def launch(chip, tmp_path_factory):
    @functools.cache
    def build(source):
        program = tmp_path_factory.mktemp(chip) / "driver"
        flags = [f"--npu-arch={chip}", "-Wall", "-Wextra", "-Werror"]
        subprocess.run(
            ["bisheng", *flags, Path(__file__).parent / source, "-o", program], check=True
        )
        return program

    def run(source, case, data=bytes(4096), n=0, **settings):
        defaults = {"perturb": "0", "saturation": "on", "auto_sync": "on", "warn": ""}
        settings = {"arch": chip, **defaults, **settings}
        variables = {f"OMF_SIM_{name.upper()}": value for name, value in settings.items()}
        command = [build(source), case, str(n)]
        return subprocess.run(command, input=data, capture_output=True, env=os.environ | variables)

    return run
