"""Each wrong kernel fails, naming itself, the call and the rule."""

import os
import re
import subprocess
from pathlib import Path

import pytest

SOURCE = (Path(__file__).parent / "faults.asc").read_text()
CASES = re.findall(r"^// (?:on (\S+) )?([^:\n]+): (.+)\nWRONG(?:_ON)?\((\w+)", SOURCE, re.MULTILINE)


def test_every_wrong_kernel_states_its_fault():
    assert len(CASES) == SOURCE.count("\nWRONG")


@pytest.mark.parametrize(("only_on", "call", "rule", "kernel"), CASES, ids=[c[3] for c in CASES])
def test_wrong_kernel(launch, chip, only_on, call, rule, kernel):
    result = launch("faults.asc", kernel)
    if kernel.startswith("unaided_"):
        assert result.returncode == 0, result.stderr
        result = launch("faults.asc", kernel, auto_sync="off")
    if only_on and only_on != chip:
        assert result.returncode == 0, result.stderr
    else:
        assert result.returncode == 1
        fault = rf"kernel {kernel}, core \d+: {call}: .*{re.escape(rule)}"
        assert re.search(fault, result.stderr.decode()), result.stderr


# For each rule, a kernel that breaks no other.
BREACHES = {
    "auto-sync": "scalar_read_out_of_line",
    "buffer-size": "too_much_for_either",
    "compare-count": "short_compare",
    "control-register": "control_left_changed",
    "declared-size": "beyond_the_declared_size",
    "order": "use_before_copy_in",
    "overlap": "partial_overlap",
    "poison": "fresh_source",
    "queue-use": "use_after_its_lease",
    "race": "cores_write_together",
    "release": "never_freed",
    "scalar-cache": "stale_scalar_read",
    "scalar-store": "scalar_store",
    "tensor-bounds": "long_count",
    "zero-count": "zero_count",
}


@pytest.mark.parametrize("chip", ["dav-3510"], indirect=True)
@pytest.mark.parametrize(("rule", "kernel"), BREACHES.items())
def test_a_warning_lets_only_its_own_rule_pass(launch, rule, kernel):
    warned = launch("faults.asc", kernel, warn=rule)
    assert warned.returncode == 0, warned.stderr
    assert re.search(rf"warning: kernel {kernel}, core \d+: .* \[{rule}\]", warned.stderr.decode())
    refused = launch("faults.asc", kernel, warn=",".join(BREACHES.keys() - {rule}))
    assert refused.returncode == 1
    assert f"[{rule}]" in refused.stderr.decode()


@pytest.mark.parametrize(
    ("kernel", "rule"),
    [("beyond_the_chip", "buffer-size"), ("count_beyond_the_chip", "tensor-bounds")],
)
def test_no_warning_reaches_past_the_memory_that_exists(launch, kernel, rule):
    assert launch("faults.asc", kernel, warn=rule).returncode == 1


def test_the_compilers_flag_turns_its_synchronisation_off(tmp_path):
    source, program = tmp_path / "kernel.asc", tmp_path / "driver"
    source.write_text(
        f'#include "{Path(__file__).with_name("driver.h")}"\n'
        "KERNEL(k, 1) { LocalTensor<float> t(TPosition::VECCALC, 0, 8);"
        " Duplicate(t, 1.0f, 8); t.GetValue(0); }"
    )
    flags = [f"--npu-arch={os.environ['OMF_SIM_ARCH']}", "--cce-auto-sync=off"]
    subprocess.run(["bisheng", *flags, source, "-o", program], check=True)
    result = subprocess.run([program, "k", "0"], input=bytes(32), capture_output=True)
    assert b"needs the event V_S" in result.stderr


def test_the_command_passes_rules_on_and_knows_their_names():
    def run(*options):
        script = "echo $OMF_SIM_WARN $OMF_SIM_AUTO_SYNC"
        return subprocess.run(
            ["omf-sim", *options, "--", "sh", "-c", script], capture_output=True, text=True
        )

    assert (
        run("--warn", "race", "--warn", "poison", "--auto-sync", "off").stdout
        == "race,poison off\n"
    )
    refused = run("--warn", "posion")
    assert refused.returncode == 2
    assert all(rule in refused.stderr for rule in ["posion", *BREACHES])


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
