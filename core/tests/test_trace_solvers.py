"""Which tasks of a declared solver are traced, and what stays on tiles."""

import re

import pytest

from _omf_cli import main

DECLARATION = """
[{name}]
solver = "{name}"
inputs.a = {{ shape = "(n, n)" }}
outputs.x = {{ shape = "(n, n)" }}
"""
BODIES = {
    "Plain": "multiply(a, group.splat(group.setting(setting::kDoubles) ? 2 : 3));",
    "Rare": """const auto m = a(0, 0) < 0;
        if (group.any(m)) divide(wide_block(a, a, a, m, 0.0f), matrix::widened(a(1, 1)));""",
    "OnTiles": "a.first.floats();",
    "Counts": "for (int k = 0; group.any(a(0, 0) > k); ++k) add(a, a(1, 1));",
    "Declined": "",
}
KEYS = {
    "Plain": 'options.doubles = { type = "bool" }\nsettings.doubles = "doubles"\nlimits=["n < 4"]',
    "Rare": "traced = [2, 3]\ntraced_rare_steps = [2]",
    "Counts": "traced = [2]",
    "Declined": "traced = []",
}


def write_plugin(folder, keys):
    solvers = "".join(
        f"struct {name} {{ template <class G> static void solve(G& group) {{"
        f" const auto a = group.read(in::kA); {BODIES[name]} group.write(out::kX, a); }} }};\n"
        for name in keys
    )
    for name, text in {
        "kernel/solver.h": f'#include "omf/matrix/wide.h"\nnamespace omf::op_sample {{{solvers}}}',
        "binding/kernels.toml": "".join(DECLARATION.format(name=k) + v for k, v in keys.items()),
    }.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
    return str(folder)


def test_what_is_traced_and_what_stays_on_tiles(tmp_path, capsys):
    folder = write_plugin(tmp_path / "sample", dict.fromkeys(BODIES, "") | KEYS)
    main(["trace", folder, "--arch", "dav-3510"])
    code, notes = capsys.readouterr()
    assert re.findall(r"for (\w+) at order (\d)(, with its rare steps)?", code) == [
        *[("Plain", "2", "")] * 2,
        *[("Plain", "3", "")] * 2,
        ("Rare", "2", ""),
        ("Rare", "2", ", with its rare steps"),
        ("Rare", "3", ""),
    ]
    assert re.findall(r"Again::k(\w+)", code) == [*["Never"] * 4, "Traced", "OnTiles"]
    assert ["Div(" in part for part in code.split("\nnamespace Rare_")[1:]] == [False, True, False]
    first, second = notes.splitlines()
    assert re.match(r"note: OnTiles stays on tiles: .*solver\.h.*floats", first)
    assert re.match(r"note: Counts stays on tiles at order 2: .*keep its counter in lanes", second)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("traced = [5]", r"Rare\.traced takes orders among \[2, 3, 4\], got \[5\]"),
        (
            "traced = [2]\ntraced_rare_steps = [3]",
            r"rare_steps takes orders among \[2\], got \[3\]",
        ),
    ],
)
def test_other_orders_are_refused(tmp_path, keys, message):
    with pytest.raises(SystemExit, match=message):
        main(["trace", write_plugin(tmp_path / "sample", {"Rare": keys})])
