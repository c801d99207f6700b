"""How a plugin's pyproject.toml finds core's build code: in the installed core, or in the checkout.

An operator in ops/ must build before core is installed, so it names core's source by a relative
path. That path leads nowhere from an sdist, which is given a pyproject.toml of the other kind.
"""

import atexit
import sys
from pathlib import Path

_FOR_SDIST = ".sdist.toml"
_WHEEL = 'wheel.py-api = "py3"\n'
# Each line of a plugin that uses the installed core, and what stands for it in the checkout.
_IN_CHECKOUT = {
    'provider = "ops-multimodal-fusion (install core first, and use --no-build-isolation)"\n': (
        'provider = { path = "../../core/src", module = "_omf_cli.build:Provider" }\n'
    ),
    _WHEEL: (
        f"{_WHEEL}# An sdist cannot reach ../../core, so it gets another pyproject.toml.\n"
        f'sdist.exclude = ["/pyproject.toml", "/{_FOR_SDIST}"]\n'
        f'sdist.force-include."{_FOR_SDIST}" = "pyproject.toml"\n'
    ),
}


def use_core_beside(folder: Path) -> None:
    """Makes a new plugin in ops/ build from the checkout's core."""
    path = folder / "pyproject.toml"
    text = path.read_text("utf-8")
    for installed, in_checkout in _IN_CHECKOUT.items():
        text = text.replace(installed, in_checkout)
    path.write_text(text, "utf-8")


def prepare_sdist(folder: Path) -> None:
    """Writes the sdist's pyproject.toml, if the plugin asks for one. It lasts until exit."""
    text = (folder / "pyproject.toml").read_text("utf-8")
    if _FOR_SDIST not in text:
        return
    for installed, in_checkout in _IN_CHECKOUT.items():
        text = text.replace(in_checkout, installed)
    if '"../../core/src"' in text:
        sys.exit("pyproject.toml: write the provider's line as in the other operators.")
    path = (folder / _FOR_SDIST).absolute()
    path.write_text(text, "utf-8")
    atexit.register(path.unlink, missing_ok=True)
