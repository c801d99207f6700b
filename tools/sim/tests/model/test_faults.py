"""Each wrong kernel fails, naming itself, the call and the rule."""

import re
from pathlib import Path

import pytest

SOURCE = (Path(__file__).parent / "faults.asc").read_text()
CASES = re.findall(r"^// (?:on (\S+) )?(\S+): (.+)\nWRONG(?:_ON)?\((\w+)", SOURCE, re.MULTILINE)


def test_every_wrong_kernel_states_its_fault():
    assert len(CASES) == SOURCE.count("\nWRONG")


@pytest.mark.parametrize(("only_on", "call", "rule", "kernel"), CASES, ids=[c[3] for c in CASES])
def test_wrong_kernel(launch, chip, only_on, call, rule, kernel):
    result = launch("faults.asc", kernel)
    if only_on and only_on != chip:
        assert result.returncode == 0, result.stderr
    else:
        assert result.returncode == 1
        fault = rf"kernel {kernel}, core \d+: {call}: .*{re.escape(rule)}"
        assert re.search(fault, result.stderr.decode()), result.stderr


@pytest.mark.parametrize(
    ("case", "fault"),
    [
        ("host_pointer", r"probes::idle<unsigned char, 1>.*launch: argument 1 .* a host pointer"),
        ("other_device", r"probes::idle<.*argument 1 is on device 1, but .* on device 0"),
        ("hidden_host_pointer", r"probes::follow.*GetValue: .* a host pointer"),
    ],
)
def test_foreign_pointer(launch, case, fault):
    result = launch("faults.asc", case)
    assert result.returncode == 1
    assert re.search(fault, result.stderr.decode()), result.stderr


def test_a_kernel_refuses_the_other_chip(launch, chip):
    other = {"dav-3510": "dav-2201", "dav-2201": "dav-3510"}[chip]
    result = launch("faults.asc", "trapped", arch=other)
    assert result.returncode == 1
    assert f"built for {chip}, but the chip is {other}" in result.stderr.decode()
