"""Each rule of the device check catches a wrong kernel, and lets a right one pass."""

import pytest

pytest.importorskip("clang.cindex")

from tools.device_check import main

pytestmark = pytest.mark.slow

SOURCE = """#include "omf/npu/device.h"
{}
template <class T> __global__ __vector__ void kernel(T x, uint32_t u) {{ {} }}
void launch() {{ kernel<float><<<1, 0, nullptr>>>(1.0f, 1); }}
"""
UNMARKED, DOUBLE, CAST = "not marked __aicore__", "uses double", "float and an unsigned"
STANDARD = "from the standard library"
BOX = "template <class T> struct Box { T v; %s };"
HOLDER = " template <class T> struct Holder { Box<T> box[2]; OMF_INLINE Holder() {} };"
WRONG = {
    "unmarked": ("inline void f() {}", "f();", UNMARKED),
    "unmarked constexpr": ("constexpr float f(float x) { return x; }", "f(x);", UNMARKED),
    "operator": (BOX % "void operator-() {}", "-Box<T>{};", UNMARKED),
    "conversion": (BOX % "operator T() { return v; }", "x = Box<T>{};", UNMARKED),
    "constructor": (BOX % "Box() {}", "Box<T> b;", UNMARKED),
    "destructor": ("struct S { ~S() {} };", "S s;", UNMARKED),
    "temporary's destructor": (BOX % "~Box() {}", "Box<T>{};", UNMARKED),
    "member's constructor": (BOX % "Box() {}" + HOLDER, "Holder<T> h;", UNMARKED),
    "member's destructor": (BOX % "~Box() {}" + HOLDER, "Holder<T> h;", UNMARKED),
    "member's copy": (
        BOX % "OMF_INLINE Box() {} Box(const Box&) {}" + HOLDER,
        "Holder<T> h; auto g = h;",
        UNMARKED,
    ),
    "base": ("struct B { B() {} }; struct D : B { OMF_INLINE D() {} };", "D d;", UNMARKED),
    "lambda": ("", "[&] { x = 1; }();", UNMARKED),
    "maths builtin": ("", "x = __builtin_sinf(x);", UNMARKED),
    "not inline": ("__aicore__ void f() {}", "f();", "not inline"),
    "template not inline": ("template <class T> __aicore__ void f(T) {}", "f(x);", "not inline"),
    "double literal": ("", "x = x * 0.5;", DOUBLE),
    "double variable": ("", "double d;", DOUBLE),
    "double cast": ("", "x = static_cast<double>(u);", DOUBLE),
    "double in a destructor": (BOX % "OMF_INLINE ~Box() { v = v / 3.0; }", "Box<T> b;", DOUBLE),
    "double in a field": (BOX % "T w = v * 0.1;", "Box<T> b;", DOUBLE),
    "double in a lambda": ("", "[](auto y) __aicore__ { return y * 0.1; }(x);", DOUBLE),
    "branch taken": ("", "if constexpr (sizeof(T) == 4) x *= 0.1;", DOUBLE),
    "one chip": (
        "#if __NPU_ARCH__ == 3510\n#define K 0.1\n#else\n#define K 1\n#endif",
        "x *= K;",
        DOUBLE,
    ),
    "std function": ("#include <algorithm>", "x = std::max(x, x);", STANDARD),
    "std type": ("#include <array>", "std::array<int, 2> a;", STANDARD),
    "std constant": (
        "#include <limits>",
        "constexpr T m = std::numeric_limits<T>::max();",
        STANDARD,
    ),
    "libc": ("#include <math.h>", "x = sqrtf(x);", STANDARD),
    "explicit cast": ("", "u = static_cast<uint32_t>(x);", CAST),
    "implicit cast": ("", "x = x * u;", CAST),
    "compound cast": ("", "u += x;", CAST),
    "argument cast": ("OMF_INLINE void f(uint8_t) {}", "f(x);", CAST),
    "recursion": (
        "__aicore__ inline int f(int n) { return n ? f(n - 1) : 0; }",
        "f(2);",
        "recursively",
    ),
    "virtual": ("struct S { virtual OMF_INLINE void f() {} };", "S s; s.f();", "is virtual"),
    "heap": ("", "new int;", "the heap"),
    "global": ("const float kTable[] = {1, 2};", "x = kTable[u];", "not constexpr"),
    "syntax": ("", "x = ;", "does not parse"),
    "missing header": ('#include "absent.h"', "", "does not parse"),
}


@pytest.fixture
def check(tmp_path, capsys):
    def run(source):
        (tmp_path / "kernel").mkdir()
        (tmp_path / "kernel/npu.asc").write_text(source)
        return main([str(tmp_path)]), capsys.readouterr().err

    return run


@pytest.mark.parametrize("case", WRONG)
def test_wrong_kernel_is_refused(check, case):
    declarations, body, fault = WRONG[case]
    status, report = check(SOURCE.format(declarations, body))
    assert status == 1
    assert fault in report


def test_right_kernel_passes(check):
    declarations = """
        constexpr float kTable[] = {0.1, 1.0 / 3};
        inline double host_only(unsigned n) { return n * 0.5f; }
        template <int N> OMF_INLINE float power(float x) {
          if constexpr (N == 0) return 1; else return x * power<N - 1>(x);
        }
        OMF_INLINE void plain() { if constexpr (false) host_only(1); }
    """
    body = """
        constexpr float kThird = 1.0 / 3;
        if constexpr (sizeof(T) == sizeof(double)) x = host_only(u);
        x = kTable[u] * kThird + power<3>(x) + static_cast<int32_t>(u);
        u = __builtin_bit_cast(uint32_t, x);
        [&](auto y) __aicore__ { x += y; }(x);
        Holder<T> holder;
        plain();
    """
    declarations += BOX % "OMF_INLINE Box() {} OMF_INLINE ~Box() {}" + HOLDER
    assert check(SOURCE.format(declarations, body)) == (0, "")


def test_report_gives_the_line_and_the_chain(check):
    declarations = "inline void host() {}\nOMF_INLINE void outer() { host(); }"
    _, report = check(SOURCE.format(declarations, "outer();"))
    fault, inner, outer, chips = report.splitlines()
    assert fault.endswith("npu.asc:3: calls host, which is not marked __aicore__")
    assert inner.startswith("    in outer, from ")
    assert inner.endswith("npu.asc:4")
    assert outer.startswith("    in kernel, from ")
    assert chips == "    on dav-2201 and dav-3510"


def test_source_without_a_kernel_fails(check):
    status, report = check("template <class T> __global__ void never_launched(T) {}")
    assert status == 1
    assert "found no __global__ kernel" in report


# A formula is host code, so it may use what device code may not.
FORMULAS = """#include "omf/formula.h"
namespace omf::op_sample {
template <int N> struct Scale {
  template <class V> V operator()(const V& x, const V& y, int n) const {
    return x * static_cast<float>(n * 0.1) + y * N;
  }
};
struct Chooser {
  template <class Run> static void choose(Run& run, int n) {
    n < 2 ? run(Scale<0>{}, n) : run(Scale<1>{}, n);
  }
};
}
"""
DECLARATION = """[sample]
inputs = ["x", "y"]
scalars.n = { type = "int" }
formula = "Chooser"
derivatives.y = "Scale<2>"
"""


def declare(tmp_path, declaration=DECLARATION):
    files = {"binding/kernels.toml": declaration, "kernel/sample.h": FORMULAS}
    for name, text in files.items():
        (path := tmp_path / "sample" / name).parent.mkdir(parents=True)
        path.write_text(text)
    return str(tmp_path / "sample")


def test_generated_kernels_are_read(tmp_path, capsys):
    assert main([declare(tmp_path)]) == 0
    assert capsys.readouterr() == (
        "device_check: 0 faults in 8 kernels, counting each chip's\n",
        "",
    )


def test_hand_written_kernel_is_read_beside_declared_ones(tmp_path, capsys):
    folder = declare(tmp_path)
    (tmp_path / "sample/kernel/npu.asc").write_text(SOURCE.format("", "double d;"))
    assert main([folder]) == 1
    assert f"npu.asc:3: {DOUBLE}" in capsys.readouterr().err


def test_a_moved_kernel_is_read_for_its_own_chip_alone(tmp_path, capsys):
    head = '#include "platform/platform_ascendc.h"'
    source = SOURCE.format(head, "double d;").replace("__global__", "__global__ __aicore__")
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/npu.asc").write_text(source)
    (tmp_path / "pyproject.toml").write_text('tool.omf.chips = ["dav-2201"]')
    assert main([str(tmp_path)]) == 1
    report = capsys.readouterr().err
    assert f"npu.asc:3: {DOUBLE}" in report
    assert report.endswith("on dav-2201\n")


def test_wrong_declaration_fails(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([declare(tmp_path, "[sample]")])
    assert "kernels.toml: sample needs `inputs`" in capsys.readouterr().err


def test_folder_without_a_source_fails(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([str(tmp_path)])
    assert "has no kernel/*.asc" in capsys.readouterr().err
