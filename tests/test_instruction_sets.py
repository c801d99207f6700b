"""AVX-512 gives AVX2's bits, and a wheel without the best library uses its next best."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from _omf_cli.flags import package_folders
from ops_multimodal_fusion.testing._engine import callable_plugins

FOLDERS = {name: path for name, path in package_folders().items() if any(path.glob("lib/libcpu_*"))}
pytestmark = [
    pytest.mark.skipif(
        torch.backends.cpu.get_cpu_capability() != "AVX512",
        reason="needs AVX-512, and torch finds none here or ATEN_CPU_CAPABILITY forbids it",
    ),
    pytest.mark.skipif(not FOLDERS, reason="no installed operator has CPU kernels"),
]

# The first run saves its inputs for the second: torch's own random numbers depend on the set.
DIGESTS = """
import hashlib, json, math, pathlib, sys
import torch
from torch.utils._pytree import tree_leaves
from ops_multimodal_fusion.testing import contract_of, gradient
from ops_multimodal_fusion.testing.checks import FLOATS

def cases():
    for plugin in sys.argv[2:]:
        contract = contract_of(plugin)
        for f in contract.FUNCTIONS:
            for kind, draw in {"ordinary": f.draw, "hard": f.draw_hard}.items():
                yield f"{plugin}: {f.name}, {kind}", f.ours, draw, 4099
        for job in contract.BENCHMARKS:
            for kind, draw in {"ordinary": job.draw, **job.hard}.items():
                for size in (1, min(job.size, 67)):
                    yield f"{plugin}: {size} of {job.name}, {kind}", job.ours, draw, size
            if job.backward_over_torch:
                yield f"{plugin}: backward of {job.name}", gradient(job.ours), job.draw, 67

def any_bits(like):
    octets = torch.randint(256, (like.numel() * like.itemsize,), dtype=torch.uint8)
    return octets.view(like.dtype).view(like.shape)

def variants(drawn):
    # Only elementwise functions are sure to take half types and any value.
    elementwise = all(x.dim() == 1 for x in drawn)
    for dtype in FLOATS if elementwise else (torch.float32, torch.float64):
        inputs = [x.to(dtype) for x in drawn]
        yield str(dtype), inputs
        if elementwise:
            yield f"any {dtype}", list(map(any_bits, inputs))

# Which NaN an operation keeps depends on the order that the compiler gave its operands.
def digest(result):
    tensors = [x.masked_fill(x.isnan(), math.nan).flatten() for x in tree_leaves(result)]
    octets = torch.cat([x.contiguous().view(torch.uint8) for x in tensors])
    return hashlib.sha256(octets.numpy()).hexdigest()

torch.manual_seed(0)
file = pathlib.Path(sys.argv[1])
if not file.exists():
    drawn = {name: tree_leaves(draw(size)) for name, _, draw, size in cases()}
    torch.save({name: dict(variants(inputs)) for name, inputs in drawn.items()}, file)
saved = torch.load(file)
digests = {
    f"{name}, {variant}": digest(ours(*inputs))
    for name, ours, _, _ in cases()
    for variant, inputs in saved[name].items()
}
print(json.dumps(digests))
"""

LIBRARIES = """
import json, re, ops_multimodal_fusion
print(json.dumps(re.findall(r"(\\S+)/lib/libcpu_(\\w+)\\.so", open("/proc/self/maps").read())))
"""


def run(program, *arguments, **environment):
    """What `program` prints, and the instruction set loaded from each package's folder."""
    done = subprocess.run(
        [sys.executable, "-c", program + LIBRARIES, *arguments],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    *printed, libraries = map(json.loads, done.stdout.splitlines())
    return *printed, dict(libraries)


def best_of(folder, capability):
    """A declared kernel is always built for AVX-512, and a hand-written one may be."""
    built = any(Path(folder, name).exists() for name in ("kernels.json", "lib/libcpu_avx512.so"))
    return capability if built else "avx2"


@pytest.mark.slow
def test_avx512_gives_the_bits_of_avx2(tmp_path):
    digests = {}
    for name in ("avx2", "avx512"):
        arguments = tmp_path / "inputs.pt", *FOLDERS
        digests[name], loaded = run(DIGESTS, *arguments, ATEN_CPU_CAPABILITY=name)
        assert loaded == {str(folder): best_of(folder, name) for folder in FOLDERS.values()}
    assert {case.partition(":")[0] for case in digests["avx2"]} == set(callable_plugins())
    assert [case for case, bits in digests["avx2"].items() if digests["avx512"][case] != bits] == []


@pytest.mark.parametrize(
    ("capability", "missing", "expected"),
    [
        ("avx512", ["avx512"], "avx2"),
        ("avx512", ["avx512", "avx2"], "baseline"),
        ("avx2", ["avx2"], "baseline"),
    ],
)
@pytest.mark.slow
def test_a_wheel_uses_its_next_best_library(tmp_path, capability, missing, expected):
    folder = min(FOLDERS.values())
    copy = tmp_path / folder.name
    shutil.copytree(folder, copy, ignore=lambda *_: [f"libcpu_{name}.so" for name in missing])
    (loaded,) = run("", ATEN_CPU_CAPABILITY=capability, PYTHONPATH=str(tmp_path))
    assert loaded.pop(str(copy)) == expected
    assert loaded == {folder: best_of(folder, capability) for folder in loaded}
