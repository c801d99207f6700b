import os
import subprocess
import sys
from pathlib import Path

import pytest

if "OMF_SIM_ARCH" not in os.environ:
    raise pytest.UsageError("run the simulator's tests as `omf-sim -- pytest ...`")


@pytest.fixture(scope="session")
def omf_sim_command():
    return str(Path(sys.executable).with_name("omf-sim"))


@pytest.fixture(scope="session")
def simulate(omf_sim_command):
    """Runs omf-sim with these words, and with these variables added to the environment."""

    def run(*words, **variables):
        command = [omf_sim_command, *map(str, words)]
        environment = {**os.environ, "OMF_SIM_REPORT_DIR": "/nonexistent", **variables}
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)

    return run


@pytest.fixture(scope="session")
def probe(tmp_path_factory):
    """The path of probe.cpp, built as a library."""
    cann = Path(os.environ["ASCEND_HOME_PATH"])
    library = tmp_path_factory.mktemp("probe") / "libprobe.so"
    flags = f"-std=c++17 -shared -fPIC -Wall -Wextra -Werror -o {library.name}".split()
    links = ["-lascendcl", "-lnnopbase", "-lopapi", "-lomf_sim_runtime"]
    source = Path(__file__).with_name("probe.cpp")
    command = ["c++", *flags, "-isystem", cann / "include", source, "-L", cann / "lib64", *links]
    subprocess.run(command, cwd=library.parent, check=True)
    return str(library)
