"""Measures the vector calls whose rounding the simulator has to assume."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from _omf_cli import build

Array = NDArray[np.float64]
TILE, SUBNORMAL = 1024, 2.0**-130
# In the order of arithmetic.asc: the exact value, and an x with a subnormal in or out, if y is 1.
CALLS: dict[str, tuple[Callable[[Array, Array], Array], float | None]] = {
    "Div": (lambda x, y: x / y, SUBNORMAL),
    "Sqrt": (lambda x, _: np.sqrt(x), SUBNORMAL),
    "Ln": (lambda x, _: np.log(x), SUBNORMAL),
    "Exp": (lambda x, _: np.exp(x), -90.0),
    "MulAddDst": (lambda x, y: x * y - 1, None),  # which cancels, so only a fused one is close
}


def inputs(name: str, count: int) -> NDArray[np.float32]:
    """x and y, half of them near 1 and the rest over the range where the result is normal."""
    random = np.random.default_rng(0)
    spread = np.repeat([1, 60 if name == "Div" else 125], count // 2)
    pair = 2 ** (spread * random.uniform(-1, 1, (2, count)))
    if name == "Exp":
        pair[0] = np.log(pair[0])
    if name == "MulAddDst":
        pair[1] = random.uniform(0.99, 1.01, count) / pair[0]
    return pair.astype(np.float32)


def measure(program: Path, index: int, name: str, count: int) -> list[str]:
    exact, tiny = CALLS[name]
    pair, output = inputs(name, count), program.with_name("result")
    pair[:, 0] = tiny or 1, 1
    command: list[str | Path] = [program, str(index), "1", output]
    subprocess.run(command, input=pair.tobytes(), stdout=sys.stderr, check=True)
    got, wanted = np.fromfile(output, np.float32), exact(*pair.astype(np.float64))
    error = np.abs(got - wanted) / np.ldexp(1.0, np.maximum(np.frexp(wanted)[1] - 24, -149))
    worst = 1 + int(np.argmax(error[1:]))  # or the first NaN
    at = ", ".join(float(v).hex() for v in pair[: 1 + (name in ("Div", "MulAddDst")), worst])
    subnormal = f"{got[0]:.6g} for {wanted[0]:.6g}" if tiny else "-"
    return [name, f"{error[worst]:.2f}", at, subnormal]


def refusal(program: Path) -> str:
    """Our bindings learn of a failed launch only if it leaves an error on the thread."""
    command: list[str | Path] = [program, "0", "0", program.with_name("result")]
    done = subprocess.run(command, input=bytes(8 * TILE), capture_output=True, check=False)
    sys.stderr.write(done.stderr.decode(errors="replace"))
    return "leaves an error" if b"the launch failed" in done.stderr else "leaves NO error"


def main(quick: bool) -> None:
    os.environ.pop("NPU_ARCH", None)  # the chip that is present, whatever the wheels are for
    (chip,), count = build.chips(), 2 * TILE if quick else 1 << 20
    with tempfile.TemporaryDirectory() as scratch:
        source, program = Path(__file__).with_suffix(".asc"), Path(scratch, "arithmetic")
        command: list[str | Path] = ["bisheng", f"--npu-arch={chip}", source, "-o", program]
        subprocess.run(command, stdout=sys.stderr, check=True)
        rows = [measure(program, index, name, count) for index, name in enumerate(CALLS)]
        print(f"float32 on {chip}, {count:,} inputs each.\n")
        for row in (["Call", "Worst ULP", "At", "With a subnormal"], ["---"] * 4, *rows):
            print(f"| {' | '.join(row)} |")
        print(f"\nA launch of 0 blocks {refusal(program)} for `aclrtGetLastError`.")


if __name__ == "__main__":
    main("--quick" in sys.argv)
