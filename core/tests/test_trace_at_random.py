"""Seeded random formulas, with nested branches and loops, against the same steps in NumPy."""

import os
import random

import numpy as np
import pytest

from _omf_cli.chips import CHIPS

pytestmark = [pytest.mark.npu, pytest.mark.simulator]
SEED, FORMULAS, VARIABLES = int(os.environ.get("OMF_TRACE_SEED", "0")), 6, 5


class Writer:
    """Writes each statement in C++ and in Python. Values stay small integers, and so exact."""

    def __init__(self, seed):
        self.random, self.names = random.Random(seed), 0

    def variable(self):
        return f"v{self.random.randrange(VARIABLES)}"

    def operand(self, scalars):
        return self.random.choice([self.variable(), self.random.choice(scalars)])

    def mask(self, scalars):
        relation = self.random.choice(["<", "<=", ">", ">=", "=="])
        first = f"({self.variable()} {relation} {self.operand(scalars)})"
        second = f"({self.variable()} > {self.random.randrange(-30, 30)})"
        return self.random.choice(
            [first, f"~{first}", f"({first} & {second})", f"({first} | ~{second})"]
        )

    def value(self, scalars):
        x, a, b = self.variable(), self.operand(scalars), self.operand(scalars)
        forms = [f"{x} + {a}", f"{a} - {x}", f"{x} - {a}", f"-{x} * {a}", f"fma({x}, {a}, {b})"]
        forms += [f"fma(-{x}, {a}, {b})", f"abs(-{x}) + {a}", f"floor({x} / 2)"]
        bounded = f"min(max({self.random.choice(forms)}, -40), 40)"
        chosen = (
            f"select({self.mask(scalars)}, {a}, {x})",
            f"select({self.mask(scalars)}, {x}, {a})",
        )
        return self.random.choice([bounded, bounded, *chosen, x, f"splat({x}, {scalars[-1]})"])

    def block(self, depth, scalars, within=None):
        """Under the mask `within`, other lanes keep their values."""
        pairs = [self.statement(depth, scalars, within) for _ in range(self.random.randint(1, 4))]
        return " ".join(c for c, _ in pairs), [line for _, lines in pairs for line in lines]

    def statement(self, depth, scalars, within):
        kinds = ["set"] * 3 + ["swap"] + ["any", "any", "for", "until", "if"] * bool(depth)
        kinds += ["while"] * (depth in (1, 2))
        kind, x, y = self.random.choice(kinds), self.variable(), self.variable()
        self.names += 1
        m, k, count = (
            f"m{self.names}",
            f"k{self.names}",
            self.random.choice([2, 30 if depth == 1 and not within else 3]),
        )

        def put(target, value):
            return (
                f"{target} = select({within}, {value}, {target})"
                if within
                else f"{target} = {value}"
            )

        def nested(*arguments):
            c, lines = self.block(depth - 1, *arguments)
            return c, [f"  {line}" for line in lines]

        if kind == "set":
            line = put(x, self.value(scalars))
            return f"{line};", [line]
        if kind == "swap":
            lines = [f"{k} = {x}", put(x, y), put(y, k)]
            return f"{{ const V {'; '.join(lines)}; }}", lines
        if kind == "if":
            (c, lines), (other_c, others) = nested(scalars, within), nested(scalars, within)
            test = self.random.choice(["n % 2 == 1", "n > 1"])
            return f"if ({test}) {{ {c} }} else {{ {other_c} }}", [
                f"if {test}:",
                *lines,
                "else:",
                *others,
            ]
        if kind == "for":
            c, lines = nested([*scalars, k], within)
            return f"for (int {k} = 0; {k} < {count}; ++{k}) {{ {c} }}", [
                f"for {k} in range({count}):",
                *lines,
            ]
        mask = f"{m} = {self.mask(scalars)}" + f" & {within}" * bool(within)
        c, lines = nested([*scalars, k] if kind == "until" else scalars, m)
        if kind == "any":
            return f"{{ const auto {mask}; if (any({m})) {{ {c} }} }}", [mask, "if True:", *lines]
        narrow = f"{m} = {m} & {self.mask(scalars)}"
        head = f"for (int {k} = 0; {k} < 3 && any({m}); ++{k})"
        if kind == "while":
            head = f"for (V {k} = splat(v0, 0); any({m} & ({k} < 3)); {k} = {k} + 1)"
        python = [mask, f"for {k} in range(3):", *lines, f"  {narrow}"]
        return f"{{ auto {mask}; {head} {{ {c} {narrow}; }} }}", python


def formula(index):
    writer = Writer(1000 * SEED + index)
    parts = [writer.block(3, ["n", "-1", "1", "3"]) for _ in range(3)]
    starts = [f"v{i} = {'xy'[i % 2]} + {i // 2}" for i in range(VARIABLES)]
    total = " + ".join(f"v{i} * {3**i}" for i in range(VARIABLES))
    cpp = f"""struct F{index} {{ template <class V>
      V operator()(const V& x, const V& y, [[maybe_unused]] int n) const {{
        V {", ".join(starts)}; {" ".join(c for c, _ in parts)} return {total}; }} }};"""
    return cpp, "\n".join(
        [*starts, *(line for _, lines in parts for line in lines), f"result = {total}"]
    )


WRITTEN = [formula(index) for index in range(FORMULAS)]
FUNCTIONS = {"select": np.where, "min": np.minimum, "max": np.maximum, "floor": np.floor}
FUNCTIONS |= {"fma": lambda a, b, c: a * b + c, "splat": np.full_like}


@pytest.mark.parametrize("chip", CHIPS)
def test_generated_code_computes_what_was_written(traced_plugin, chip):
    text = "\n".join(["namespace omf::op_sample {", *(cpp for cpp, _ in WRITTEN), "}"])
    table = 'inputs = ["x", "y"]\nscalars.n = { type = "int", min = 0, max = 3 }'
    plugin = traced_plugin(
        text, "".join(f'[f{i}]\nformula = "F{i}"\n{table}\n' for i in range(FORMULAS))
    )
    assert "Note that" not in plugin.sources[chip]
    # Three tiles of one pair each, which skip many branches, and one with every pair.
    draws = np.random.default_rng(SEED).integers(-9, 10, (2, 3 + 1024))
    x, y = np.concatenate([draws[:, :3].repeat(1024, 1), draws[:, 3:]], 1).astype(np.float32)
    for index, (cpp, python) in enumerate(WRITTEN):
        for n in range(4):
            exec(python, names := FUNCTIONS | {"x": x, "y": y, "n": n})
            got = plugin.run(chip, f"f{index}", x, y, n=n)
            np.testing.assert_array_equal(got, names["result"], err_msg=f"n={n} in {cpp}")
