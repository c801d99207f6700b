"""The register API: values against NumPy, faults, time, and what does not compile."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.parametrize("chip", ["dav-3510"], indirect=True, scope="session"),
]

SOURCE = (Path(__file__).parent / "reg_kernels.asc").read_text()
DTYPES = {"float": "float32", "half": "float16"}
TYPES = {
    name: np.dtype(DTYPES.get(ctype, ctype.removesuffix("_t")))
    for name, ctype in re.findall(r"^(?:VF|LANES)\((\w+), (\w+)", SOURCE, re.MULTILINE)
}
WRONG = re.findall(r"^// ([\w ]+): (.+)\n(?:VF|AROUND)\((\w+)", SOURCE, re.MULTILINE)
MASK = np.random.default_rng(1).integers(0, 256, 256, "u1")


def bits(values):
    return np.unpackbits(np.ascontiguousarray(values).view("u1"), bitorder="little")


def active(width):
    return bits(MASK[:32])[::width] == 1


def weave(even, odd):
    return np.stack([even, odd], 1).ravel()


def padded(values, length):
    return np.pad(values, (0, length - len(values)))


@pytest.fixture
def run(launch):
    """Gives a kernel's registers a, b and d, and the four that it wrote.

    Reals are multiples of 1/8, so their sums and products are exact in float32.
    """

    def values(kernel, n=0, operands=None, **settings):
        dtype, random = TYPES.get(kernel, np.dtype("u1")), np.random.default_rng(0)
        if operands is None and dtype.kind == "f":
            operands = random.integers(-40, 40, (3, 256 // dtype.itemsize)) / 8
        elif operands is None:
            operands = random.integers(0, 256, (3, 256), "u1").view(dtype)
        operands = np.asarray(operands, dtype)
        data = operands.tobytes() + MASK.tobytes()
        result = launch("reg_kernels.asc", f"{kernel}_vf", data, n, **settings)
        assert result.returncode == 0, result.stderr
        return *operands, np.frombuffer(result.stdout, dtype).reshape(4, -1)

    return values


def wide(values):
    return values.astype("f8")


LANEWISE = {
    "add": lambda a, b, d: a + b,
    "sub": lambda a, b, d: a - b,
    "mul": lambda a, b, d: a * b,
    "div": lambda a, b, d: a / b,
    "div_integers": lambda a, b, d: np.trunc(wide(a) / b),
    "max": lambda a, b, d: np.maximum(a, b),
    "min": lambda a, b, d: np.minimum(a, b),
    "prelu": lambda a, b, d: np.where(a > 0, a, a * b),
    "abs_sub": lambda a, b, d: abs(a - b),
    "mul_add_dst": lambda a, b, d: a * b + d,
    "mul_dst_add": lambda a, b, d: d * a + b,
    "bit_and": lambda a, b, d: a & b,
    "bit_or": lambda a, b, d: a | b,
    "bit_xor": lambda a, b, d: a ^ b,
    "bit_not": lambda a, b, d: ~a,
    "abs": lambda a, b, d: abs(a),
    "neg": lambda a, b, d: -a,
    "relu": lambda a, b, d: np.maximum(a, 0),
    "sqrt": lambda a, b, d: np.sqrt(a),
    "exp": lambda a, b, d: np.exp(wide(a)),
    "ln": lambda a, b, d: np.log(wide(a)),
    "log": lambda a, b, d: np.log(wide(a)),
    "log2": lambda a, b, d: np.log2(wide(a)),
    "log10": lambda a, b, d: np.log10(wide(a)),
    "exp_sub": lambda a, b, d: np.exp(wide(a - b)),
    "adds": lambda a, b, d: a + 3,
    "muls": lambda a, b, d: a * 3,
    "maxs": lambda a, b, d: np.maximum(a, 3),
    "mins": lambda a, b, d: np.minimum(a, 3),
    "leaky_relu": lambda a, b, d: np.where(a > 0, a, a * 3),
    "axpy": lambda a, b, d: a * 3 + d,
    "shift_lefts": lambda a, b, d: a << 3,
    "shift_rights": lambda a, b, d: a >> 7,
    "shift_left": lambda a, b, d: a << (b >> 27 & 31),
    "shift_right": lambda a, b, d: a >> (b >> 27 & 31),
    "truncate": lambda a, b, d: np.ceil(a),
    "duplicate": lambda a, b, d: 3,
    "broadcast": lambda a, b, d: a[0],
    "to_integers": lambda a, b, d: np.floor(a).astype("i4").view("f4"),
}
MERGING = {
    "add_merging": lambda a, b: a + b,
    "duplicate_merging": lambda a, b: 3,
    "move": lambda a, b: a,
    "select": lambda a, b: a,
}


@pytest.mark.parametrize("kernel", LANEWISE)
def test_lanes_outside_the_mask_become_zero(run, kernel):
    a, b, d, y = run(kernel)
    expected = np.where(active(a.itemsize), LANEWISE[kernel](a, b, d), 0)
    assert_array_equal(y[0], expected.astype(a.dtype))


@pytest.mark.parametrize("kernel", MERGING)
def test_merging_keeps_the_other_lanes(run, kernel):
    a, b, d, y = run(kernel)
    assert_array_equal(y[0], np.where(active(a.itemsize), MERGING[kernel](a, b), d))


def test_precision_modes(run):
    a, b, _, y = run("div_exact", perturb="1")
    assert_array_equal(y[0], a / b)
    assert (run("div", perturb="1")[3][0] != a / b)[active(4) & (b != 0)].any()
    tiny = np.repeat([[2.0**-120], [1024], [0]], 64, 1)
    assert_array_equal(run("div_tiny", operands=tiny)[3][0], active(4) * 2.0**-130)
    assert_array_equal(run("div", operands=tiny)[3][0], 0)


def test_long_integers(run):
    a, b, _, y = run("pairs")
    sums = np.append(a, b)[:50] + 7  # stored at 32, and then at 0 with no barrier
    assert_array_equal(y.ravel(), padded(np.append(sums, sums[18:]), 128))
    a, b, _, y = run("mull")
    assert_array_equal(weave(y[0], y[1]).view("i8"), a.astype("i8") * b)
    for kernel, operation, carried in [
        ("carries", np.add, lambda left, result: result < left),
        ("borrows", np.subtract, lambda left, result: result <= left),
    ]:
        a, b, d, y = run(kernel)
        left = weave(a, a).view("u8")
        result = operation(left, weave(b, d).view("u8"))
        assert_array_equal(weave(y[0], y[1]).view("u8"), result)
        assert_array_equal(bits(y[2])[:256:4], carried(left, result))


def test_arange(run):
    y = run("arange")[3]
    assert_array_equal(y[0], np.arange(32700, 32828).astype("i2"))
    assert_array_equal(y[1].view("f4"), np.arange(63.5, 0, -1))


def test_casts_follow_the_layout_and_the_source_mask(run):
    a, b, _, y = run("widen")
    y, kept = y.view("f4"), np.where(active(2), a, 0)
    assert_array_equal(y[:2], [kept[::2], kept[1::2]])
    assert_allclose(y[2], active(4) * np.exp(wide(a) - b)[1::2], rtol=2**-24)
    # Halves are 2 apart from 2048 on, and 1 apart below.
    a = np.arange(2049.0, 2113)
    y, zero = run("narrow", operands=[a, a, a])[3].view("f2"), np.zeros(64)
    assert_array_equal(y[0], weave(active(4) * a.astype("f2"), zero))
    assert_array_equal(y[1], weave(zero, active(4) * (a // 2 * 2)))
    assert_array_equal(y[2], weave(active(4) * np.ceil(a / 2), zero))


@pytest.mark.parametrize("own_choice", [0, 1])
def test_a_cast_chooses_its_saturation_only_with_control_bit_60_clear(run, own_choice):
    a = np.arange(-32, 32) ** 3 * 2 + 9
    y = run("narrow_integers", own_choice, [a, a, a])[3]
    assert_array_equal(
        y[0].view("i2")[::2], (a if own_choice else a.clip(-32768, 32767)).astype("i2")
    )
    assert_array_equal(y[1].view("u4"), a.clip(0, 255) << 24)
    y = run("narrow", own_choice, np.full((3, 64), 1e6))[3].view("f2")
    assert_array_equal(y[0][::2][active(4)], np.inf if own_choice else 65504)


def masks(y, count):
    return bits(y).reshape(-1, 256)[:count]


def test_masks_from_counts(run):
    lanes = np.arange(128)
    expected = [lanes < n for n in (128, 1, 2, 3, 4, 8, 16, 32, 64, 128, 64, 32, 0)]
    expected += [lanes % 3 == 0, lanes % 4 == 0]
    assert_array_equal(masks(run("patterns")[3], 15), np.kron(expected, [1, 0]))
    expected = [lanes[:64] < n for n in (64, 20, 0)]
    assert_array_equal(masks(run("tails")[3], 3), np.kron(expected, [1, 0, 0, 0]))


def test_comparisons(run):
    values = np.array([-1, 0, -0.0, 3, 4, np.inf, -np.inf, np.nan])
    a, b, _, y = run("relations", operands=[values.repeat(8), np.tile(values, 8), np.zeros(64)])
    expected = [a < b, a > b, a == b, a <= b, a >= b, a != b, a > 3] & active(4)
    assert_array_equal(masks(y, 7), np.kron(expected, [1, 0, 0, 0]))


def test_mask_logic(run):
    a, b, _, y = run("mask_logic")
    p, q, m = bits(a[:32]), bits(b[:32]), active(1)
    woven = weave(p.reshape(-1, 4), q.reshape(-1, 4)).reshape(2, -1)
    expected = [p & q & m, (p | q) & m, (p ^ q) & m, ~p & m, p & m, p, np.where(m, p, q)]
    expected += [np.pad(p[::2], (128, 0)), np.kron(p[:128], [1, 0]), *woven, p, q]
    assert_array_equal(masks(y, 13), expected)


def test_masks_to_and_from_memory(run):
    a, _, _, y = run("mask_sources")
    p, register = bits(a), bits(np.array([0x0123456789ABCDEF, 2**63 + 1], "u8"))
    expected = [p[128:256].repeat(2), p[:512:2], p[384:512].repeat(2), register.repeat(2)]
    assert_array_equal(
        masks(y, 6).ravel(), padded(np.concatenate(expected + 3 * [active(2)]), 1536)
    )


@pytest.mark.parametrize("kernel", ["reduce", "former_reductions"])
def test_reductions(run, kernel):
    a, _, _, y = run(kernel)
    a = np.ma.array(a, mask=~active(4))
    assert_array_equal(y[0], padded([a.sum()], 64))
    assert (y[1, 0], y[2, 0]) == (a.max(), a.min())
    assert_array_equal(y[1:3, 1:].view("u4"), [padded([i], 63) for i in (a.argmax(), a.argmin())])


def test_other_reductions(run):
    a, _, _, y = run("reduce_groups")
    assert_array_equal(y[0], padded(np.where(active(4), a, -np.inf).reshape(8, 8).max(1), 64))
    assert_array_equal(y[1], padded((a * active(4)).reshape(32, 2).sum(1), 64))
    a, _, _, y = run("reduce_integers")
    assert (y[0].view("i4")[0], y[1, 0], y[2, 0]) == (a[active(2)].sum(), -32768, 32767)
    a, _, _, y = run("histograms")
    counts = np.bincount(a[active(1)], minlength=256)
    assert_array_equal(y[:2].view("u2") - 1, [counts[:128], counts.cumsum()[128:]])


def test_moves_between_lanes(run):
    a, b, _, y = run("interleave")
    assert_array_equal(y, [*weave(a, b).reshape(2, -1), *np.append(a, b).reshape(-1, 2).T])
    a, _, _, y = run("pack")
    assert_array_equal(y[:2].view("u1"), [np.pad(a.astype("u1"), p) for p in [(0, 128), (128, 0)]])
    assert_array_equal(y[2:].view("i4"), [a[64:], a[:64].view("u2")])
    a, b, _, y = run("squeeze")
    assert_array_equal(y[:2], [a[b % 64], active(4).cumsum() - active(4)])
    assert_array_equal(y[2:].ravel(), padded(np.append(a[active(4)], b[active(4)]), 128))


LOADS = {
    "NORM": lambda x: x,
    "BLK": lambda x: np.tile(x[:32], 8),
    "BRC": lambda x: x[:1].repeat(256),
    "E2B": lambda x: x.repeat(32 // x.itemsize),
    "US": lambda x: x.repeat(2),
    "DS": lambda x: x[::2],
    "UNPACK": lambda x: x.astype(f"u{2 * x.itemsize}"),
    "UNPACK4": lambda x: x.astype("u4"),
}


@pytest.mark.parametrize(
    ("kind", "size"), re.findall(r"LOAD(?:_PAIR)?\(([A-Z\d]+)(_B\d+)?\)", SOURCE)
)
def test_load_distribution(run, kind, size):
    *x, y = run(f"load_{kind}{size}")
    x = np.concatenate(x)[32:].view(f"u{int(size[2:] or 8) // 8}")
    expected = [x[::2], x[1::2]] if kind == "DINTLV" else [LOADS[kind](x)]
    for actual, values in zip(y, expected, strict=False):
        assert actual.tobytes() == values.tobytes()[:256]


@pytest.mark.parametrize(
    ("kind", "size"), re.findall(r"STORE(?:_PAIR)?\(([A-Z4_]+?)(_B\d+)?\)", SOURCE)
)
def test_store_distribution(run, kind, size):
    a, b, _, y = run(f"store_{kind}{size}")
    width = int(size[2:] or 8) // 8
    a, b = a.view(f"u{width}"), b.view(f"u{width}")
    kept = {"PACK": width // 2, "PACK4": 1}.get(kind, width)
    unmasked = {"FIRST_ELEMENT": a[:1], "INTLV": weave(a, b)}
    expected = unmasked.get(kind, (a * active(width)).astype(f"u{kept}"))
    assert y.tobytes() == expected.tobytes().ljust(1024, b"\0")


@pytest.mark.parametrize(
    "kernel",
    [
        "post_update",
        "address_register",
        "pair_forms",
        "block_strides",
        "streams",
        "any_address",
        "former_names",
    ],
)
def test_ways_of_addressing(run, kernel):
    *x, y = run(kernel)
    assert y.tobytes() == np.array(x).tobytes() + MASK.tobytes()


def test_gather_and_scatter(run):
    a, b, d, y = run("by_index")
    x = np.concatenate([a, b, d, MASK.view("u2")])
    assert_array_equal(y[:2], np.array([x[b >> 7], x.view("u1")[b >> 7]]) * active(2))
    assert_array_equal(y[2], (a * active(2))[::-1])
    a, b, d, y = run("gather_blocks")
    assert_array_equal(
        y[0], np.concatenate([a, b, d, MASK.view("u4")]).reshape(-1, 8)[b[:8] >> 27].ravel()
    )
    a, _, _, y = run("scalar_read")
    assert_array_equal(y[0], a[5])


@pytest.mark.parametrize(
    "kernel",
    [
        "poison_masked_off",
        "poison_not_selected",
        "load_past_the_tensor",
        "race_in_unused_lanes",
        "in_place",
        "barriers",
    ],
)
def test_what_breaks_no_rule(run, kernel):
    a, _, _, y = run(kernel)
    assert_array_equal(y.ravel(), padded(2 * a[:20], 256))


def test_every_wrong_kernel_states_its_fault(chip):
    wrong = SOURCE.partition("is its fault")[2]
    assert len(WRONG) == len(re.findall(r"^(VF|AROUND)\(", wrong, re.MULTILINE))


@pytest.mark.parametrize(("call", "rule", "kernel"), WRONG, ids=[case[2] for case in WRONG])
def test_wrong_kernel(launch, call, rule, kernel):
    result = launch("reg_kernels.asc", f"{kernel}_vf", MASK.tobytes() * 4)
    assert result.returncode == 1
    assert re.search(rf"{kernel}_vf, core 0: {call}: .*{re.escape(rule)}", result.stderr.decode())


@pytest.mark.parametrize(
    ("kernel", "rule"),
    [
        ("load_after_store", "local-mem-bar"),
        ("wide_counter", "loop-counter"),
        ("too_many_spills", "spill-size"),
    ],
)
def test_a_rule_can_be_a_warning(launch, kernel, rule):
    result = launch("reg_kernels.asc", f"{kernel}_vf", warn=rule)
    assert result.returncode == 0
    assert re.search(rf"warning: .*\[{rule}\]", result.stderr.decode())


def test_loops_keep_their_meaning(run):
    a, b, d, y = run("four_levels")
    assert_array_equal(y[0], d + 16 * a + 2 * b)


def counters(launch, kernel):
    return json.loads(launch("reg_kernels.asc", f"{kernel}_vf").stderr)[f"{kernel}_vf"]


# An Add takes a cycle and an Exp four, and both issue in pairs. Stores do not, but run beside them.
# A spilled register costs a cycle to load. A long chain issues singly, unless it has a neighbour.
@pytest.mark.parametrize(
    ("kernel", "cycles"),
    [
        ("thousand_adds", 1000),
        ("thousand_exps", 2000),
        ("thousand_stores", 1000),
        ("full_registers", 1001 * 31 / 2),
        ("spilled_registers", 1001 * (34 / 2 + 3)),
        ("chain_of_64", 1000 * 64 / 2),
        ("chain_of_65", 1000 * 65),
        ("two_chains_of_65", 1000 * 65),
    ],
)
def test_time(launch, kernel, cycles):
    idle, busy = counters(launch, "idle"), counters(launch, kernel)
    assert busy["vector_calls"] == 1
    assert busy["estimated_cycles"] - idle["estimated_cycles"] == pytest.approx(cycles, abs=3)


# A register is in use until its last read, or all through a loop whose next turn reads it.
@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("full_registers", {"data_registers": 32, "spilled_bytes": 0, "chain": 31}),
        ("spilled_registers", {"data_registers": 35, "spilled_bytes": 3 * 256}),
        ("accumulators", {"data_registers": 32, "spilled_bytes": 0, "chain": 1}),
        ("short_lives", {"data_registers": 3}),
        ("full_masks", {"mask_registers": 8, "spilled_bytes": 0}),
        ("spilled_masks", {"mask_registers": 11, "spilled_bytes": 3 * 32}),
        ("chain_of_64", {"chain": 64}),
        ("two_chains_of_65", {"chain": 65}),
    ],
)
def test_peaks(launch, kernel, expected):
    figures = counters(launch, kernel)
    assert {name: figures[f"peak_{name}"] for name in expected} == expected


def compiler_errors(folder, chip, statements, definitions=()):
    lines = ["#include <kernel_operator.h>", "using namespace AscendC;", "using namespace Reg;"]
    lines += ["extern RegTensor<float> f; extern RegTensor<half> h; extern RegTensor<int8_t> i;"]
    lines += ["extern MaskReg m; extern float* p; constexpr auto Z = MaskMergeMode::ZEROING;"]
    lines += definitions
    lines += [f"void wrong{i}() {{ {statement}; }}" for i, statement in enumerate(statements)]
    (folder / "kernel.asc").write_text("\n".join(lines))
    command = ["bisheng", f"--npu-arch={chip}", "-c", "kernel.asc"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr


def test_what_the_chip_lacks_does_not_compile(tmp_path, chip):
    cast = "static constexpr CastTrait t{{RegLayout::{}, SatMode::SAT, Z, RoundMode::{}}};"
    cast += "Cast<half, float, t>(h, f, m)"
    refusals = {
        "Mul(i, i, i, m)": "Mul: this chip lacks the type",
        "Sub<float, MaskMergeMode::MERGING>(f, f, f, m)": "does not offer that MaskMergeMode",
        "LoadAlign(h, p)": "holds another type",
        "LoadAlign<float, PostLiteral::POST_MODE_NORMAL>(f, p, 8)": "only POST_MODE_UPDATE",
        "LocalMemBar<MemType::VEC_LOAD, MemType::VEC_LOAD>()": "no barrier between these two",
        cast.format("TWO", "CAST_RINT"): "do not offer that RegLayout",
        cast.format("ZERO", "UNKNOWN"): "do not offer that RoundMode",
    }
    errors = compiler_errors(tmp_path, chip, refusals)
    assert [message for message in refusals.values() if message not in errors] == []
    assert re.search(r"Reg\W+ is not a namespace", compiler_errors(tmp_path, "dav-2201", []))


def test_what_a_vector_function_may_not_contain_does_not_compile(tmp_path, chip):
    refusals = {
        "__simd_vf__ void a(int n) { while (n) --n; }": "only for and if, not while",
        "__simd_callee__ void b(int n) { do --n; while (n); }": "only for and if, not do",
        "void c(int n) { __VEC_SCOPE__ { switch (n) {} } }": "only for and if, not switch",
        "__simd_vf__ void d() { end: goto end; }": "only for and if, not goto",
        "template <int> __aicore__ inline void e() {} __simd_vf__ void g() { e<1>(); }": "not e",
    }
    for parameter, argument in [("MaskReg", "m"), ("int&", "n"), ("int*", "array")]:
        call = (
            f"void call{argument}(int n) {{ int array[2]; asc_vf_call<v{argument}>({argument}); }}"
        )
        refusals[f"__simd_vf__ void v{argument}({parameter}) {{}} {call}"] = "only basic scalars"
    right = """__aicore__ constexpr int two() { return 2; } __aicore__ inline void Add() {}
    __simd_vf__ void right(half, bool, float*) { Adds(f, f, two(), m); Add(f, f, f, m); }"""
    errors = compiler_errors(tmp_path, chip, ["asc_vf_call<right>(1, 1, p)"], [*refusals, right])
    messages = re.findall(r"error: (.*)", errors)
    assert len(messages) == len(refusals), errors
    for message, expected in zip(messages, refusals.values(), strict=True):
        assert expected in message
