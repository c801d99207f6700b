"""Decides what an operator's wheel is built for. scikit-build-core and CMake both ask here."""

import ctypes
import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any, NoReturn

from .checkout import prepare_sdist
from .chips import CHIPS, chip_of, release_of

TORCH_NPU_RELEASES = ("2.10", "2.11", "2.12", "2.13")
# Only its headers are used, and the stable ABI makes the wheel run on any torch from 2.10 on.
_TORCH_FOR_ISOLATED_BUILDS = "torch==2.13.0"


def _stop(message: str) -> NoReturn:
    sys.exit(f"ops_multimodal_fusion: {message}")


def _installed(name: str) -> str | None:
    return next((found.version for found in metadata.distributions(name=name)), None)


def _chip_present(cann: Path) -> str:
    try:
        soc_name = ctypes.CDLL(str(cann / "lib64/libascendcl.so")).aclrtGetSocName
        soc_name.restype = ctypes.c_char_p
        found = (soc_name() or b"no chip").decode()
    except OSError as error:
        found = f"no usable runtime ({error})"
    return chip_of(found) or _stop(
        f"NPU_ARCH is not set, and this machine has {found}. Set it to dav-3510 (Ascend 950), "
        "dav-2201 (910B, 910_93), both with a comma between, or none for a CPU-only build."
    )


def chips() -> list[str]:
    """The architectures to build kernels for."""
    wanted = os.environ.get("NPU_ARCH", "").strip()
    cann = os.environ.get("ASCEND_HOME_PATH")
    if wanted == "none" or not (wanted or cann):
        return []
    named = set(re.findall(r"[^,;\s]+", wanted))
    if not named <= set(CHIPS):
        _stop(f"NPU_ARCH takes {', '.join(CHIPS)}, a list of both, or none; got {wanted!r}.")
    if not cann or not Path(cann).is_dir():
        _stop(
            f"an NPU build needs CANN, but ASCEND_HOME_PATH is {cann!r}. "
            "Source CANN's set_env.sh, or set NPU_ARCH=none for a CPU-only build."
        )
    return sorted(named) or [_chip_present(Path(cann))]


def written_for(folder: Path) -> list[str]:
    """The architectures that a plugin's kernels suit: all, unless its pyproject.toml names some."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:  # it comes with the build tools, which other callers of this module may lack
        import tomli as tomllib
    path = folder / "pyproject.toml"
    project = tomllib.loads(path.read_text("utf-8")) if path.exists() else {}
    named = project.get("tool", {}).get("omf", {}).get("chips", list(CHIPS))
    if not (isinstance(named, list) and all(chip in CHIPS for chip in named)):
        _stop(f"{path}: tool.omf.chips is a list among {', '.join(CHIPS)}; got {named!r}.")
    return named


def chips_for(folder: Path) -> list[str]:
    return [chip for chip in chips() if chip in written_for(folder)]


def _torch_npu() -> str:
    version, torch = _installed("torch_npu"), _installed("torch")
    if not version or not torch:
        _stop(
            "CANN is present, but this build cannot see torch and torch_npu; pip's isolated builds "
            "never can. In the environment that has them, run:\n"
            "    pip install scikit-build-core hatchling cmake ninja\n"
            "    pip install --no-build-isolation ./core ./ops/<name>\n"
            "Or set NPU_ARCH=none for a CPU-only build."
        )
    if release_of(version) not in TORCH_NPU_RELEASES or release_of(torch) != release_of(version):
        _stop(
            f"an NPU build needs torch and torch_npu of one release among "
            f"{', '.join(TORCH_NPU_RELEASES)}; got torch {torch} and torch_npu {version}."
        )
    return version


def compiler() -> str:
    """The first line of what the Ascend C compiler says of itself."""
    cann = Path(os.environ["ASCEND_HOME_PATH"])
    found: list[Path | str] = [
        *cann.glob("bin/bisheng"),
        *cann.glob("*/ccec_compiler/bin/bisheng"),
        "bisheng",
    ]
    try:
        return subprocess.check_output([found[0], "--version"], text=True).partition("\n")[0]
    except (OSError, subprocess.CalledProcessError) as error:
        _stop(f"cannot run CANN's compiler, bisheng ({error}). Is {cann} a full CANN 9.1 toolkit?")


def is_simulated(compiler: str) -> bool:
    return "omf-sim" in compiler


def manifest(folder: Path = Path()) -> dict[str, Any] | None:
    """What a wheel records of its Ascend back end, or None for a CPU-only build."""
    if not chips():
        return None
    return {
        "chips": chips_for(folder),
        "written_for": written_for(folder),
        "torch_npu": _torch_npu(),
        "compiler": compiler(),
    }


def _readme() -> dict[str, str]:
    """README.md for an index's page, where a link into the repository would lead nowhere."""

    def unlink(found: re.Match[str]) -> str:
        code, label, path = found.groups()
        if code:
            return found[0]
        return f"`{path}`" if label == path else f"{label} (`{path}`)"

    code_or_link = r"(`+)[\s\S]*?\1|!?\[([^][]*)\]\((?!\w+:|#)(?:\.\./)*([^()\s]+)\)"
    text = re.sub(code_or_link, unlink, Path("README.md").read_text("utf-8"))
    return {"text": text, "content-type": "text/markdown"}


class Provider:
    """scikit-build-core's dynamic-metadata hooks: version, README and build requirements."""

    def __init__(self) -> None:
        self._is_sdist = False
        # CMake takes this core too. Left alone, it would prefer an older one in site-packages.
        os.environ["ops_multimodal_fusion_ROOT"] = str(Path(__file__).parents[1])  # noqa: SIM112

    def build_state(self, build_state: str) -> None:
        self._is_sdist = build_state == "sdist"
        if self._is_sdist:
            prepare_sdist(Path())

    def dynamic_metadata(
        self, settings: Mapping[str, Any], project: Mapping[str, Any]
    ) -> dict[str, Any]:
        readme = {"readme": _readme()} if "readme" in project.get("dynamic", ()) else {}
        return {"version": settings["version"] + self._local_version(), **readme}

    def _local_version(self) -> str:
        build = None if self._is_sdist else manifest()
        if build is None:
            return ""
        label = [chip.replace("-", "") for chip in build["chips"]]
        label.append("torchnpu" + build["torch_npu"].partition("+")[0])
        label += ["sim"] * is_simulated(build["compiler"])
        return "+" + ".".join(label)

    def get_requires_for_dynamic_metadata(self, settings: Mapping[str, Any]) -> list[str]:
        return [] if manifest() or _installed("torch") else [_TORCH_FOR_ISOLATED_BUILDS]


if __name__ == "__main__":
    plugin = Path(*sys.argv[2:])
    questions = {
        "manifest": lambda: json.dumps(manifest(plugin)),
        "chips": lambda: ";".join(chips_for(plugin)),
        "is-simulated": lambda: "yes" if chips() and is_simulated(compiler()) else "no",
    }
    print(questions[sys.argv[1]]())
