"""Holds each function to its bounds, and prints its worst errors with their inputs."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ops_multimodal_fusion.testing import Function

from . import measure

_DENSE = 1 << 21
_SPARSE = 1 << 17  # for torch and the simulator, which are slow
_EXACT = 8000


def _beside_torch(function: Function) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for name, count in (("float32", _SPARSE), ("float64", _EXACT)):
        x, error = measure.torch_errors(function, getattr(torch, name), count)
        ordinary, anywhere = error[: count // 4].max(), error.max()
        at = tuple(part[int(error.argmax())].item() for part in x)
        print(
            f"{function.name:19} {name:10}torch: {ordinary:.3g} ULP on ordinary input, "
            f"{anywhere:.3g} at {measure.text_of(at)}"
        )
        result[f"torch {name}"] = [ordinary, anywhere]
    return result


@np.errstate(invalid="ignore")  # signalling NaNs are among the inputs
def _measure(function: Function, device: str, quick: bool) -> dict[str, Any]:
    function = measure.remembering(function)
    full = device == "cpu" and not quick
    exhaustive = full and function.exhaustive and function.arity == 1 and not function.logarithmic
    count = None if exhaustive else _DENSE if device == "cpu" else _SPARSE
    cases = {"float32": measure.float32(function, count, device)}
    if device == "cpu":
        cases["float64"] = measure.float64(function, _EXACT if full else _EXACT // 8)
    held = measure.report(function, cases)
    result = {"held": held, "exhaustive": count is None, **cases}
    return result | (_beside_torch(function) if full and function.torch else {})


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="tools accuracy", description=__doc__)
    parser.add_argument("plugins", nargs="+")
    parser.add_argument("--device", default="cpu", choices=["cpu", "npu"])
    parser.add_argument("--quick", action="store_true", help="samples only, and without torch")
    parser.add_argument("--json", type=Path, help="where to save the results")
    arguments = parser.parse_args(argv)
    torch.set_num_threads(1)
    results = {
        function.name: _measure(function, arguments.device, arguments.quick)
        for plugin in arguments.plugins
        for function in measure.functions_of(plugin)
    }
    if arguments.json:
        arguments.json.parent.mkdir(parents=True, exist_ok=True)
        arguments.json.write_text(json.dumps(results))
    if broken := [name for name, result in results.items() if not result["held"]]:
        sys.exit(f"accuracy: past its bound: {', '.join(broken)}")
