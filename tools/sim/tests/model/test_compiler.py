"""The compiler wrapper, the ASC CMake package, and what each chip refuses to compile."""

import runpy
import shutil
import subprocess

import pytest

PRELUDE = """#include "kernel_operator.h"
using namespace AscendC;
extern LocalTensor<float> f;
extern LocalTensor<int32_t> i;
extern LocalTensor<bfloat16_t> b;
__global__ __vector__ void by_reference(int&);
"""


def execute(*command, folder):
    return subprocess.run(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def compile_text(folder, text, *flags):
    (folder / "kernel.asc").write_text(text)
    return execute("bisheng", *flags, "-c", "kernel.asc", folder=folder)


@pytest.mark.parametrize(
    ("statement", "error", "the_950_has_it"),
    [
        ("Add(b, b, b, 16)", "Add: this chip lacks the type", True),
        ("And(i, i, i, 8)", "And: this chip lacks the type", True),
        ("Subs(f, f, 1.0f, 8)", "Subs", True),
        ("SetCtrlSpr<60, 60>(1)", "SetCtrlSpr: bit 48", True),
        ("Div(i, i, i, 8)", "Div: this chip lacks the type", True),
        ("Div(b, b, b, 16)", "Div: this chip lacks the type", False),
        ("Cast(b, i, RoundMode::CAST_RINT, 8)", "Cast: this chip lacks the type", False),
        ("Adds(f, f, 1.0, 8)", "no matching function", True),
        ("Add(f, f, f, 8, 1, {1, 1, 1, 8, 8, 256})", "narrowing", False),
        ("Add(f, f, f, 8, 1, {1, 1, 1, 8, 8, n})", "narrowing", False),
        ("auto element = f(0); f(1) = element", "deleted", False),
        ("PipeBarrier<PIPE_S>()", "no barrier", False),
        ("by_reference<<<1, 0, nullptr>>>(n)", "by value", False),
    ],
)
def test_what_the_chip_lacks_does_not_compile(tmp_path, chip, statement, error, the_950_has_it):
    text = f"{PRELUDE}void wrong(int n) {{ {statement}; }}\n"
    result = compile_text(tmp_path, text, f"--npu-arch={chip}")
    if the_950_has_it and chip == "dav-3510":
        assert result.returncode == 0, result.stdout
    else:
        assert result.returncode != 0
        assert error in result.stdout
        assert "kernel.asc:7" in result.stdout


def test_the_version_names_the_simulator(tmp_path):
    assert "omf-sim" in execute("bisheng", "--version", folder=tmp_path).stdout.splitlines()[0]


@pytest.mark.parametrize("chips", [[], ["dav-2002"], ["dav-2201", "dav-3510"]])
def test_one_known_chip_is_needed(tmp_path, chips):
    result = compile_text(tmp_path, "", *(f"--npu-arch={chip}" for chip in chips))
    assert result.returncode != 0
    assert "--npu-arch must be one of" in result.stdout


def test_only_launches_are_rewritten_and_lines_stay_put(tmp_path):
    text = """namespace a { template <class T> __global__ __vector__ void k(int) {} }
template <class T> struct S;
template <class T> int operator<<(S<T>, int);
template <class T> struct S { friend int operator<<<T>(S, int); };
static_assert(sizeof "k<<<1, 0, 0>>>()" == 17 && '"' == 34);
void launch(int n) {
  if (n) return ::a::k<S<S<int>>><<<n >> 1,
                                    0, nullptr>>>(
      n);
  else a::k<int> <<<1, 0, nullptr>>> (n);
  int unused;
}
"""
    assert compile_text(tmp_path, text, "--npu-arch=dav-2201").returncode == 0
    result = compile_text(tmp_path, text, "--npu-arch=dav-2201", "-Wall", "-Werror")
    assert result.returncode != 0
    assert "kernel.asc:11:7: error: unused variable" in result.stdout


def test_a_kernel_may_share_a_name_with_the_c_library(tmp_path):
    text = """#include <unistd.h>
__global__ __vector__ void truncate(float*) {}
void launch() { truncate<<<1>>>(nullptr); }
"""
    result = compile_text(tmp_path, text, "--npu-arch=dav-3510")
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("template <int N, bool B = (N > 3)> @ inline void f() {} @ void g() {}", ["g"]),
        ("template <class T> @ enable_if_t<(sizeof(T) < 4), T> f(T x) {}", ["f"]),
        ("__attribute__((noinline)) @ void f(int a = 1 < 2) {}", ["f"]),
        ("extern { @ void f() {} } enum class E { a }; @ void g() {}", ["f", "g"]),
        ("struct S { @ S(); }; @ S::S() : a{1}, b(2) {}", ["S::S"]),
        ("namespace a { @ inline void f(); } @ void a::f() {}", []),
        ("struct alignas(32) S { @ inline void f(); @ void g() {} }; @ void S::f() {}", []),
        ("struct S { friend @ inline void f(S); @ inline ~S(); }; @ void f(S) {} @ S::~S() {}", []),
        ("struct S { @ inline bool operator<(S); }; @ bool S::operator<(S) {}", []),
        ("@ static float table[sizeof(int)] = {1}; auto f = [](int a) @ { return a; };", []),
    ],
)
def test_which_functions_count_as_not_inline(text, names):
    wrapper = runpy.run_path(shutil.which("bisheng"))
    bodies = wrapper["out_of_line_bodies"](text.replace("@", wrapper["DEVICE_MARK"]))
    assert [name for _, name in bodies] == names


PROJECT = """cmake_minimum_required(VERSION 3.24)
project(probe LANGUAGES CXX)
find_package(ASC REQUIRED)
enable_language(ASC)
add_library(probe SHARED kernel.asc)
if(NOT CMAKE_ASC_ARCHITECTURES)
  target_compile_options(probe PRIVATE --npu-arch=dav-3510)
  target_link_options(probe PRIVATE --npu-arch=dav-3510)
endif()
"""


@pytest.mark.parametrize(
    "options", [["-GNinja"], ["-GUnix Makefiles", "-DCMAKE_ASC_ARCHITECTURES=dav-3510"]]
)
def test_cmake_builds_a_marked_library_and_tracks_headers(tmp_path, options):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    (tmp_path / "kernel.asc").write_text('#include "launch.h"\n')
    header = tmp_path / "launch.h"
    header.write_text(
        "static_assert(__NPU_ARCH__ == 3510 && __cplusplus == 201703);\n"
        "__global__ __vector__ void k() {}\n"
        "void launch() { k<<<1, 0, nullptr>>>(); }\n"
    )
    for arguments in [["-B", "build", *options], ["--build", "build"]]:
        result = execute("cmake", *arguments, folder=tmp_path)
        assert result.returncode == 0, result.stdout
    assert b"libomf_sim_model.so" in (tmp_path / "build/libprobe.so").read_bytes()

    header.write_text(header.read_text() + "not_a_type x;\n")
    assert "launch.h:4:1: error" in execute("cmake", "--build", "build", folder=tmp_path).stdout
