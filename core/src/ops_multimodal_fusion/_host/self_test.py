"""The part of `omf doctor` that needs torch: each plugin's state and answers on each device."""

import sys
import warnings

import torch

from . import registry
from .spec import Plugin


def _devices() -> list[str]:
    devices = ["cpu"]
    if not hasattr(torch, "npu"):
        print("NPU: none, because torch has not loaded torch_npu.")
    elif not torch.npu.is_available():
        print("NPU: torch_npu finds none. See `npu-smi info` and ASCEND_RT_VISIBLE_DEVICES.")
    else:
        devices += [f"npu:{index}" for index in range(torch.npu.device_count())]
        print(f"NPU: {torch.npu.device_count()} of {torch.npu.get_device_name()}")
    return devices + ["cuda"] * torch.cuda.is_available()


def _problem(plugin: Plugin, device: str) -> str | None:
    try:
        native = plugin.native
        if device.startswith("npu") and native._npu_problem and not native._is_for_another_chip:
            return f"{native._npu_problem}. To rebuild: `make install`, with CANN sourced"
        if plugin.self_test:
            got, expected = plugin.self_test(device)
            torch.testing.assert_close(got.cpu(), torch.tensor(expected), rtol=1e-5, atol=0)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split())}"
    return None


def main() -> int:
    warnings.simplefilter("ignore")
    devices, healthy = _devices(), not registry.failures
    for name, cause in registry.failures.items():
        print(f"PROBLEM: {name} is installed but did not load. {cause}")
    if not registry.loaded and healthy:
        print("PROBLEM: no operator is installed. From the checkout: `make install`.")
        return 1
    for name, entry in registry.loaded.items():
        native = entry.plugin.native
        compiler = f", {native._npu_build['compiler']}" if native._npu_build else ""
        print(f"{name} {entry.version} ({native._instruction_set}{compiler})")
        problems = {device: _problem(entry.plugin, device) for device in devices}
        if fine := ", ".join(device for device in devices if not problems[device]):
            verdict = "right answers" if entry.plugin.self_test else "no self-test; loads"
            print(f"  {verdict} on {fine}")
        if "npu:0" in devices and native._is_for_another_chip:
            print(f"  NPU calls fall back: {native._npu_problem}")
        for problem in sorted({problem for problem in problems.values() if problem}):
            where = ", ".join(device for device in devices if problems[device] == problem)
            print(f"  PROBLEM on {where}: {problem}")
            healthy = False
    return 0 if healthy else 1


if __name__ == "__main__":
    sys.exit(main())
