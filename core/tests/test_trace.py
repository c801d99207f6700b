"""Formulas as generated Ascend C: what is printed, what it computes, and what is refused."""

import re

import numpy as np
import pytest

from _omf_cli import main
from _omf_cli.chips import CHIPS
from _omf_cli.trace.program import Untraceable

on_each_chip = pytest.mark.parametrize(
    "chip", [pytest.param(chip, marks=[pytest.mark.npu, pytest.mark.simulator]) for chip in CHIPS]
)
SCALARS = {
    "int n": 'scalars.n = { type = "int", min = 0, max = 9 }',
    "float alpha": 'scalars.alpha = { type = "float" }',
    "int unbounded": 'scalars.unbounded = { type = "int" }',
}


def plugin_of(traced_plugin, bodies):
    """Each key is a name, and perhaps a scalar after a comma."""
    formulas, declaration = "", ""
    for head, body in bodies.items():
        name, _, scalar = head.partition(", ")
        parameters = "const V& x" + f", {scalar}" * bool(scalar)
        formulas += f"struct {name} {{ template <class V> V operator()({parameters}) const"
        formulas += f" {{ {body} }} }};\n"
        declaration += f'[{name}]\ninputs = ["x"]\nformula = "{name}"\n{SCALARS.get(scalar, "")}\n'
    return traced_plugin(f"namespace omf::op_sample {{\n{formulas}}}", declaration)


BODIES = {
    "Wasteful": "const V dead = log(x); return exp(x) * (splat(x, 2) * 3) + exp(x) / 1 - -x / 4;",
    "Rare": "const auto m = x < 0; return any(m) ? select(m, sqrt(-x), x) : x;",
    "Counted": """V y = x;
        for (int k = 1; k <= 64; ++k) y = min(abs(y - float(k)), x * 64 + float(k));
        return y;""",
    "Halving": """V y = x;
        for (int k = 0; k < 9 && any(y > 1); ++k) y = select(y > 1, y * 0.5f, y);
        return y;""",
    "TestedLast": """V y = x;
        for (int k = 0; k < 9; ++k) { y = select(y > 1, y * 0.5f, y); if (!any(y > 1)) break; }
        return y;""",
    "Fibonacci": """V earlier = splat(x, 1), last = splat(x, 0), k = last;
        while (any(k < x)) {
          const V sum = earlier + last;
          earlier = select(k < x, last, earlier);
          if (any(sum > 100)) earlier = select(sum > 100, min(earlier, sum), earlier);
          last = select(k < x, sum, last);
          k = k + 1;
        }
        return last;""",
    "Tangled": """V y = x;
        if (any(x < 2) != any(x > 5)) y = y + 1 - 1; else y = y * 2 * 0.5f;
        return y;""",
    "Crowded": "".join(f"const V v{k} = x + {k}; const auto m{k} = x > {k};" for k in range(40))
    + "V sum = splat(x, 0);"
    + "".join(f"sum = sum + select(m{k}, v{k}, 0);" for k in reversed(range(40)))
    + "return sum;",
    "Identity": "return x;",
    "Constant": "return splat(x, 7);",
    "Power, int n": "V y = splat(x, 1); for (int k = 0; k < n; ++k) y = y * x; return y + n;",
    "Scaled, float alpha": """if (alpha == 7.125f) return -x;
        return alpha > 0 ? x * (alpha * alpha) - alpha : alpha - x;""",
    "Hidden, float alpha": "return alpha * alpha - 30.25f ? x * alpha : x;",
}
X = np.arange(-5, 30, dtype=np.float32).repeat(200)  # so that some tiles skip each branch


def fibonacci(n):
    return round(((1 + 5**0.5) / 2) ** n / 5**0.5) if n > 0 else 0


def counted(x):
    y = x
    for k in range(1, 65):
        y = np.minimum(abs(y - k), x * 64 + k)
    return y


def halved(x):
    return x / 2 ** np.ceil(np.log2(np.maximum(x, 1)))


EXPECTED = {
    "Rare": lambda x: np.where(x < 0, np.sqrt(abs(x)), x),
    "Counted": counted,
    "Halving": halved,
    "TestedLast": halved,
    "Fibonacci": np.vectorize(lambda x: fibonacci(int(x))),
    "Tangled": lambda x: x,
    "Crowded": lambda x: sum((x + k) * (x > k) for k in range(40)),
    "Identity": lambda x: x,
    "Constant": lambda x: np.full_like(x, 7),
}


@pytest.fixture
def plugin(traced_plugin):
    return plugin_of(traced_plugin, BODIES)


def code_of(plugin, chip, name):
    """The formula's functions, without its kernel."""
    return plugin.sources[chip].split(f"namespace sample_{name} {{")[1].split("kWorkBits")[0]


@on_each_chip
@pytest.mark.parametrize("name", EXPECTED)
def test_values(plugin, chip, name):
    np.testing.assert_array_equal(plugin.run(chip, name, X), EXPECTED[name](X))


@on_each_chip
def test_an_int_may_steer_a_loop(plugin, chip):
    x = np.array([-2, 0.5, 3])
    for n in range(10):
        np.testing.assert_array_equal(plugin.run(chip, "Power", x, n=n), x**n + n)


@on_each_chip
def test_a_float_may_be_computed_with_and_compared(plugin, chip):
    for alpha, expected in [(12.5, X * 156.25 - 12.5), (-17.5, -17.5 - X), (7.125, -X)]:
        np.testing.assert_array_equal(plugin.run(chip, "Scaled", X, real=alpha), expected)


@on_each_chip
def test_a_course_that_the_build_never_saw_raises(plugin, chip):
    np.testing.assert_array_equal(plugin.run(chip, "Hidden", X, real=6.5), X * 6.5)
    with pytest.raises(RuntimeError, match=r"Hidden: .* takes another for alpha=5\.5"):
        plugin.run(chip, "Hidden", X, real=5.5)


@on_each_chip
def test_kernels_with_no_scalars_may_pass_a_formula_their_own(traced_plugin, chip):
    formulas = """namespace omf::op_sample {
      struct Moved {
        template <class V> V operator()(const V& x, int n) const { return n < 0 ? x * n : x + n; }
      };
      template <int kBy> struct By {
        template <class Run> static void choose(Run& run) { run(Moved{}, kBy); }
      };
    }"""
    expected = {2: X + 2, 3: X + 3, -4: X * -4}
    tables = (f'[by{abs(n)}]\ninputs = ["x"]\nformula = "By<{n}>"\n' for n in expected)
    plugin = traced_plugin(formulas, "".join(tables))
    for n, values in expected.items():
        np.testing.assert_array_equal(plugin.run(chip, f"by{abs(n)}", X), values)


def test_repeated_and_dead_work_is_gone_and_constants_are_folded(plugin):
    calls = re.findall(r"^  (\w+)\((.*), count", code_of(plugin, "dav-2201", "Wasteful"), re.M)
    assert sorted(name for name, _ in calls) == ["Add", "Exp", "Muls", "Muls", "Sub"]
    assert sorted(given.split()[-1] for name, given in calls if name == "Muls") == [
        "-0.25f",
        "6.0f",
    ]


@pytest.mark.parametrize("chip", CHIPS)
def test_rare_work_stands_behind_a_scalar_if(plugin, chip):
    code = code_of(plugin, chip, "Rare")
    (guarded,) = re.findall(r"if \(any_1\) \{(.*?)\}", code, re.S)
    for step in re.findall(r"step_\d+", guarded):
        guarded += code.split(f"void {step}(")[1].split("\n}")[0]
    assert code.count("Sqrt(") == guarded.count("Sqrt(") == 1


@pytest.mark.parametrize("chip", CHIPS)
def test_loops_stay_loops(plugin, chip):
    for name in ("Halving", "TestedLast"):
        assert "round < 9" in code_of(plugin, chip, name)
        assert code_of(plugin, chip, name).count("0.5f") == 1
    assert "for (;;)" in code_of(plugin, chip, "Fibonacci")
    assert code_of(plugin, chip, "Counted").count("Abs(") < 16


def test_a_function_keeps_within_the_registers(plugin):
    functions = code_of(plugin, "dav-3510", "Crowded").split("__simd_vf__")[1:]
    assert len(functions) > 1
    for function in functions:
        assert len(set(re.findall(r"\b[rc]\d+\b", function))) <= 32
        assert len(set(re.findall(r"\b(?:m\d+|all|seen\d+)\b", function))) <= 8


def test_branches_that_do_not_nest_are_taken_and_the_source_says_so(plugin):
    assert "Tangled, for Tangled.\n// Note that its any() calls" in plugin.sources["dav-2201"]


@pytest.mark.parametrize(
    ("head", "body", "cause"),
    [
        (
            "Uneven",
            "V y = x; for (int k = 0; any(y > 1); ++k) y = y - float(k); return y;",
            "must do the same in each",
        ),
        (
            "Endless, int unbounded",
            "V y = x; for (int k = 0; k < unbounded; ++k) y = y * x; return y;",
            r"unbounded=\d+: it takes over 400000 steps",
        ),
        ("Crashing", "__builtin_trap(); return x;", "it crashed"),
    ],
    ids=["uneven rounds", "unbounded loop", "crash"],
)
def test_an_untraceable_formula_is_named_with_the_cause(traced_plugin, head, body, cause):
    name = head.partition(",")[0]
    with pytest.raises(Untraceable, match=f"{name}, the formula of {name}.*{cause}"):
        _ = plugin_of(traced_plugin, {head: body}).sources


def test_the_command_prints_the_source_or_the_compilers_complaint(traced_plugin, capfd):
    right = plugin_of(traced_plugin, {"Double": "return x + x;"})
    assert main(["trace", str(right.folder), "--arch", "dav-2201"]) == 0
    printed = capfd.readouterr().out
    assert "// omf::op_sample::Double, for Double." in printed
    assert "Add(out0, in0, in0, count);" in printed

    wrong = plugin_of(traced_plugin, {"Peeking": "return x * x.registers[0];"})
    with pytest.raises(SystemExit, match="does not compile"):
        main(["trace", str(wrong.folder)])
    assert "Peeking" in capfd.readouterr().err
