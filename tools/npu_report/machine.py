"""Prints the chip and the versions. What cannot be had is given as its error."""

import os
import platform
import subprocess
import sys

from _omf_cli import build

ASK_TORCH = """
import torch, torch_npu
print("CANN", torch_npu.npu.utils.get_cann_version())
print(torch.npu.device_count(), "x", torch.npu.get_device_properties(0))
torch.empty(1, device="npu")  # a device has no limits until it is in use
print(torch.npu.get_device_limit(0))
"""
COMMANDS = {
    "Commit": ["git", "describe", "--always", "--dirty"],
    "C++": ["c++", "-dumpversion"],
    "Ascend C": ["bisheng", "--version"],
    "CMake": ["cmake", "--version"],
    "Toolkit": ["sh", "-c", 'cat "$ASCEND_HOME_PATH"/*-linux/ascend_toolkit_install.info'],
}
ON_DEVICE = {"Device": [sys.executable, "-c", ASK_TORCH], "Driver": ["npu-smi", "info"]}
SETTINGS = ("NPU_ARCH", "ASCEND_RT_VISIBLE_DEVICES", "ASCEND_LAUNCH_BLOCKING", "TASK_QUEUE_ENABLE")


def answer(command: list[str]) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (done.stdout + (done.stderr if done.returncode else "")).strip()


if __name__ == "__main__":
    print(f"```\nPython {platform.python_version()} on {platform.platform()}")
    for package in ("torch", "torch_npu"):
        print(package, build._installed(package))
    print("Settings:", {name: os.environ[name] for name in SETTINGS if name in os.environ})
    for title, command in (COMMANDS if "--no-device" in sys.argv else COMMANDS | ON_DEVICE).items():
        print(f"{title}: {answer(command)}")
    print("```")
