"""Tries each route of docs/installing.md in a new environment outside the checkout.

Run it with `make check-installs`, which fills dist/ first. pip's index is a local server that has
nothing and records what it is asked for; build tools come from a folder. Every environment, pip's
isolated ones too, borrows this interpreter's torch, and the routes compile without optimisation.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
import venv
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import distribution, distributions
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DIST = ROOT / "dist"
CORE = "ops-multimodal-fusion"
OPERATORS = sorted(path.parent.name for path in ROOT.glob("ops/*/pyproject.toml"))
PROJECTS = [CORE, *(f"{CORE}-{name}" for name in OPERATORS)]
SAMPLE = "ndtri"  # the manual's example
SAMPLE_CALL = """
import sys, torch, ops_multimodal_fusion as omf
assert omf.__file__.startswith(sys.prefix)
assert abs(omf.ndtri(torch.tensor(0.975, dtype=torch.float64)) - 1.959963984540054) < 1e-14
"""
TORCH = "torch filelock fsspec jinja2 markupsafe mpmath networkx setuptools sympy typing_extensions"
PRESENT = [*TORCH.split(), "numpy", "pluggy", "wrapt"]
BUILD_TOOLS = ["scikit-build-core", "hatchling"]
NO_ISOLATION = "--no-build-isolation"
AUDITWHEEL_SHOW = [sys.executable, "-m", "auditwheel", "show", "--json"]
SYSTEM_OR_TORCH = re.compile(r"ld-linux|lib(c|m|dl|pthread|gcc_s|stdc\+\+|torch_cpu)\.so")


def run(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))}\n{done.stdout.decode()}")
    return done.stdout.decode()


def link(names: list[str], site: Path) -> None:
    site.mkdir(exist_ok=True)
    for package in map(distribution, names):
        for top in {file.parts[0] for file in package.files or []} - {"..", "__pycache__"}:
            (site / top).symlink_to(str(package.locate_file(top)))


def archive(name: str, suffix: str) -> Path:
    found = DIST.glob(f"{name.replace('-', '_')}-*{suffix}")
    return max(found, key=os.path.getmtime)


class Environment:
    """Has torch, pluggy and wrapt. `source` is a git repository with a copy of the working tree."""

    def __init__(self, folder: Path, source: Path) -> None:
        venv.create(folder, symlinks=True)
        self.folder, self.source, self.url = folder, source, f"git+{source.as_uri()}"
        (self.site,) = folder.glob("lib/python*/site-packages")
        link([*PRESENT, "pip"], self.site)
        self.cmake_arguments = "-DCMAKE_CXX_FLAGS_RELEASE=-O0"

    def pip(self, *arguments: str | Path) -> None:
        python = "env", f"CMAKE_ARGS={self.cmake_arguments}", self.folder / "bin/python"
        run(*python, "-m", "pip", *arguments, cwd=self.source)

    def borrow_libraries(self) -> None:
        """From now on only the sample is compiled, and the others take their wheels' libraries.

        The wheels prove that each compiles in a checkout, and the sdists that it does outside one.
        """
        for name in OPERATORS:
            shutil.unpack_archive(archive(f"{CORE}-{name}", ".whl"), self.folder / "built", "zip")
        libraries = self.folder / "built/ops_multimodal_fusion_${PROJECT_NAME}/lib"
        (self.folder / "borrow.cmake").write_text(
            f'if(NOT PROJECT_NAME STREQUAL "{SAMPLE}")\n'
            f'  set(OMF_CPU_LIBRARIES "{libraries}" CACHE PATH "")\n'
            "endif()\n"
        )
        self.cmake_arguments += f" -DCMAKE_PROJECT_INCLUDE={self.folder / 'borrow.cmake'}"

    def expect(self, *operators: str) -> None:
        """Exactly these are installed, a distribution each, and they give right answers."""
        names = {found.name for found in distributions(path=[str(self.site)])} - {f"{CORE}-all"}
        ours = {name.replace("_", "-") for name in names if name.startswith(CORE)}
        assert ours == {CORE, *(f"{CORE}-{name}".replace("_", "-") for name in operators)}, ours
        assert (self.site / "torch").is_symlink(), "torch was replaced"
        run(self.folder / "bin/omf", "doctor", cwd=self.folder)
        if SAMPLE in operators:
            run(self.folder / "bin/python", "-c", SAMPLE_CALL, cwd=self.folder)


def wheel_contents(env: Environment) -> None:
    build_path = re.compile(rb"/tmp/|site-packages|" + re.escape(bytes(ROOT)))
    for name in PROJECTS:
        wheel = archive(name, ".whl")
        assert "-py3-none-" in wheel.name, wheel
        shutil.unpack_archive(wheel, env.folder / name, "zip")
        libraries = list((env.folder / name).rglob("*.so"))
        binding = ROOT / "ops" / name.removeprefix(f"{CORE}-").replace("-", "_") / "binding"
        for_the_cpu = any((binding / file).exists() for file in ("cpu.cpp", "kernels.toml"))
        assert libraries or not for_the_cpu, wheel
        for library in libraries:
            assert not build_path.search(library.read_bytes()), f"{library} holds a build path"
            assert not re.search("RPATH|RUNPATH|libpython", run("readelf", "-d", library)), library


def publishable(env: Environment) -> None:
    """An index would take every archive, and each wheel's tag is the one that its symbols allow."""
    archives = [archive(name, suffix) for name in PROJECTS for suffix in (".whl", ".tar.gz")]
    run(sys.executable, "-m", "twine", "check", "--strict", *archives)
    for wheel in (archive(name, ".whl") for name in PROJECTS):
        shutil.unpack_archive(wheel, env.folder / wheel.stem, "zip")
        (found,) = distributions(path=[str(env.folder / wheel.stem)])
        assert not re.search(r"\]\(\.\./|\]\([\w/]+\.md", found.read_text("METADATA") or ""), wheel
        needed = set()
        for library in (env.folder / wheel.stem).rglob("*.so"):
            needed |= set(re.findall(r"NEEDED.*\[(.+)\]", run("readelf", "-d", library)))
        if needed:
            foreign = {name for name in needed if not SYSTEM_OR_TORCH.match(name)}
            assert not foreign, f"{wheel} needs {foreign}"
            audit = subprocess.check_output([*AUDITWHEEL_SHOW, wheel], stderr=subprocess.DEVNULL)
            tag = json.loads(audit)["sym_tag"]
            assert tag.startswith("manylinux"), (wheel, tag)
            assert tag in wheel.stem.rpartition("-")[2].split("."), (wheel, tag)


def wheels(env: Environment) -> None:
    install = ["install", "--no-index", "--find-links", str(DIST)]
    env.pip(*install, f"{CORE}-{SAMPLE}")
    env.expect(SAMPLE)
    env.pip(*install, *(f"{CORE}-{name}" for name in OPERATORS))
    env.pip("uninstall", "--yes", f"{CORE}-{SAMPLE}")
    assert not list(env.site.glob(f"*{SAMPLE}*"))
    env.expect(*(name for name in OPERATORS if name != SAMPLE))


def no_core(env: Environment) -> None:
    env.pip("install", *BUILD_TOOLS)
    for options in [], [NO_ISOLATION]:
        try:
            env.pip("install", *options, archive(f"{CORE}-{SAMPLE}", ".tar.gz"))
        except RuntimeError as error:
            if "install core first" not in str(error):
                raise
        else:
            raise AssertionError("an operator was built without core")


def sdists(env: Environment) -> None:
    env.pip("install", *BUILD_TOOLS)
    for name in PROJECTS:
        with tarfile.open(archive(name, ".tar.gz")) as sdist:
            assert not [file for file in sdist.getnames() if file.endswith((".pyc", ".so"))], name
        env.pip("install", NO_ISOLATION, archive(name, ".tar.gz"))
    env.expect(*OPERATORS)


def folders(env: Environment) -> None:
    env.pip("install", "./core", f"./ops/{SAMPLE}")
    env.expect(SAMPLE)


def upgrade(env: Environment) -> None:
    """In a checkout, an operator is built from the core beside it, whatever core is installed."""
    env.pip("install", *BUILD_TOOLS)
    env.pip("install", NO_ISOLATION, "./core")
    for header in env.site.glob("ops_multimodal_fusion/include/**/*.h"):
        header.write_text("#error an older core\n")
    env.pip("install", NO_ISOLATION, "./core", f"./ops/{SAMPLE}")
    env.expect(SAMPLE)


def git_folders(env: Environment) -> None:
    env.pip("install", f"{env.url}#subdirectory=core", f"{env.url}#subdirectory=ops/{SAMPLE}")
    env.expect(SAMPLE)


def root(env: Environment) -> None:
    env.borrow_libraries()
    env.pip("install", ".")
    env.expect(*OPERATORS)


def git_root(env: Environment) -> None:
    env.borrow_libraries()
    env.pip("install", *BUILD_TOOLS)
    env.pip("install", NO_ISOLATION, env.url)
    env.expect(*OPERATORS)


ROUTES = {
    route.__name__: route
    for route in (
        *(wheel_contents, publishable, wheels, no_core, sdists),
        *(folders, upgrade, git_folders, root, git_root),
    )
}
asked_of_index: list[str] = []


class EmptyIndex(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        asked_of_index.append(self.path)
        self.send_error(404)

    def log_message(self, *_: object) -> None:
        pass


def copy_working_tree(target: Path) -> None:
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)
    for command in ["init"], ["add", "."], ["commit", "-m", "Copy"]:
        run("git", "-c", "user.name=check", "-c", "user.email=", *command, cwd=target)


def fill_wheelhouse(house: Path) -> None:
    """The build tools, and a torch wheel that only points at ours, which saves a minute a build."""
    run(sys.executable, "-m", "pip", "download", "--dest", house, *BUILD_TOOLS)
    link(["torch"], house / "site")
    name = f"torch-{distribution('torch').version}"
    with zipfile.ZipFile(house / f"{name}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("torch.pth", str(house / "site"))
        metadata = f"Metadata-Version: 2.1\nName: torch\nVersion: {name.partition('-')[2]}\n"
        wheel.writestr(f"{name}.dist-info/METADATA", metadata)
        wheel.writestr(f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{name}.dist-info/RECORD", "")


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="tools check-installs", description=__doc__)
    parser.add_argument("routes", nargs="*", help=f"any of {', '.join(ROUTES)}; all by default")
    chosen = parser.parse_args(argv).routes or list(ROUTES)
    if unknown := set(chosen) - set(ROUTES):
        parser.error(f"routes are {', '.join(ROUTES)}; got {', '.join(unknown)}")
    index = ThreadingHTTPServer(("127.0.0.1", 0), EmptyIndex)
    threading.Thread(target=index.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        copy_working_tree(scratch / "source")
        fill_wheelhouse(scratch / "wheelhouse")
        cmake = distribution("cmake").locate_file("cmake/data/bin")
        os.environ.update(
            PIP_CONFIG_FILE=os.devnull,
            PIP_INDEX_URL=f"http://127.0.0.1:{index.server_port}",
            PIP_EXTRA_INDEX_URL="",
            PIP_FIND_LINKS=str(scratch / "wheelhouse"),
            NPU_ARCH="none",
            PATH=f"{os.environ['PATH']}:{cmake}:{Path(sys.executable).parent}",  # ninja is there
        )
        for name in chosen:
            start = time.monotonic()
            ROUTES[name](Environment(scratch / name, scratch / "source"))
            assert not [path for path in asked_of_index if CORE in path], asked_of_index
            print(f"{name}: ok ({time.monotonic() - start:.0f} s)", flush=True)
    print("The index was asked for:", *sorted({path.strip("/") for path in asked_of_index}))
