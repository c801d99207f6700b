"""The model's values against NumPy's float64 and closed forms, and its counters."""

import itertools
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TILE = 1024
TINY, HUGE = np.finfo("f4").tiny, np.finfo("f4").max
EDGES = np.array(
    [0, -0.0, 1, -1, 0.5, -0.25, 2.5, 4, 1e-40, -1e-40, TINY, HUGE, -HUGE, np.inf, -np.inf, np.nan],
    "f4",
)
RAMP = np.arange(TILE, dtype="f4")


def operands(count=64 * TILE):
    """Every pair of edge values, then moderate numbers, then arbitrary bit patterns."""
    random = np.random.default_rng(0)
    values = random.integers(0, 1 << 32, (2, count), dtype="u4").view("f4")
    values[:, : count // 2] = random.uniform(-105, 90, (2, count // 2))
    values[:, : len(EDGES) ** 2] = np.transpose(list(itertools.product(EDGES, EDGES)))
    return values


A, B = operands()


def assert_same(actual, expected):
    """Equal, with NaN equal to NaN and -0 unequal to +0."""
    expected = np.asarray(expected).astype(actual.dtype)
    assert_array_equal(actual, expected)
    assert_array_equal(np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0]))


@pytest.fixture
def run(launch):
    def values(kernel, a, b=0, d=0, **settings):
        n = -(-len(a) // TILE) * TILE
        data = b"".join(np.resize(np.asarray(x, "f4"), n).tobytes() for x in (a, b, d))
        result = launch("values.asc", kernel, data, n, **settings)
        assert result.returncode == 0, result.stderr
        return np.frombuffer(result.stdout, "f4")[: len(a)]

    return values


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("add", lambda: A + B),
        ("subtract", lambda: A - B),
        ("multiply", lambda: A * B),
        ("scalars", lambda: abs(np.clip(A * 3 + 1, -2, 5))),
    ],
)
def test_arithmetic_is_ieee_even_when_perturbed(run, kernel, expected):
    assert_same(run(kernel, A, B, perturb="1"), expected())


def test_max_and_min_propagate_nan(run):
    assert_array_equal(run("maximum", A, B), np.maximum(A, B))
    assert_array_equal(run("minimum", A, B), np.minimum(A, B))


APPROXIMATE = {
    "divide": np.divide,
    "root": lambda a, _: np.sqrt(a),
    "ln": lambda a, _: np.log(a),
    "exponential": lambda a, _: np.exp(a),
}


@pytest.mark.parametrize("kernel", APPROXIMATE)
def test_functions_round_correctly_and_only_the_950_flushes(run, chip, kernel):
    def flush(x):
        return np.where(abs(x) < TINY, x * 0, x) if chip == "dav-3510" else x

    exact = APPROXIMATE[kernel](flush(A).astype("f8"), flush(B).astype("f8"))
    assert_same(run(kernel, A, B), flush(exact.astype("f4")))


@pytest.mark.parametrize("kernel", APPROXIMATE)
def test_perturbation_is_one_ulp_either_way_wherever_the_value_lies(run, kernel):
    plain, moved = run(kernel, A, B), run(kernel, A, B, perturb="1")
    special = ~np.isfinite(plain) | (plain == 0)
    assert_same(moved[special], plain[special])
    steps = moved.view("i4")[~special] - plain.view("i4")[~special]
    assert abs(steps).max() == 1
    assert min(np.mean(steps == 1), np.mean(steps == -1)) > 0.4
    assert_same(run(kernel, A[:0:-1], B[:0:-1], perturb="1"), moved[:0:-1])


def test_perturbation_keeps_exact_results(run):
    assert_same(run("divide", RAMP * 3, 3, perturb="1"), RAMP)
    assert_same(run("root", RAMP**2, perturb="1"), RAMP)
    assert_same(run("ln", [1], perturb="1"), [0])
    assert_same(run("exponential", [0, -0.0], perturb="1"), [1, 1])


@pytest.mark.parametrize("chip", ["dav-3510"], indirect=True)
def test_the_950s_own_settings(run):
    assert_same(run("ln_of_subnormals", [2.0**-140]), [-140 * np.log(2)])
    assert_same(run("through_half_by_instruction", [np.inf], saturation="off"), [65504])


@pytest.mark.parametrize(("perturb", "expected"), [("0", -(2.0**-26)), ("1", 0)])
def test_multiply_add_is_fused_unless_perturbed(run, perturb, expected):
    above, below = 1 + 2.0**-13, 1 - 2.0**-13
    assert_same(run("fused_mul_add", [above], -1, below, perturb=perturb), [expected])
    assert_same(run("mul_add_dst", [above], below, -1, perturb=perturb), [expected])
    assert_same(run("axpy", [above], below, -1, perturb=perturb), [expected])


@pytest.mark.parametrize("relation", ["lt", "gt", "eq", "le", "ge", "ne"])
def test_comparisons_are_ieee_but_for_the_910s_ne(run, chip, relation):
    holds = getattr(A, f"__{relation}__")(B)
    if chip == "dav-2201":
        holds &= ~np.isnan(A) & ~np.isnan(B)
    assert_same(run(relation, A, B), np.where(holds, A, -1))


def test_masks_hold_the_first_lane_in_the_low_bit(run):
    a, b = A[:TILE], B[-TILE:]
    assert_array_equal(run("mask_bytes", a)[: TILE // 8], np.packbits(a > 0, bitorder="little"))
    picks = np.unpackbits(b.view("u1"), bitorder="little")[:TILE] & (RAMP < 1001)
    assert_same(run("select_tensors", RAMP, b, -1), np.where(picks, RAMP, -1))


def test_half_rounds_ties_to_even(run):
    halves = np.arange(1 << 16).astype("u2").view("f2").astype("f4")
    values = np.concatenate(
        [halves, (halves[1:] + halves[:-1]) / 2, A, [65519.99, 65520]], dtype="f4"
    )
    assert_same(run("through_half", values, saturation="off"), values.astype("f2"))
    expected = A.view("f2") + B.view("f2")
    assert_same(run("add_halves", A, B, saturation="off").view("f2"), expected)


def test_bfloat_rounds_ties_to_even(run):
    values = np.concatenate([A, 256 + RAMP], dtype="f4")
    unit = 2.0 ** (np.maximum(np.frexp(values)[1], -125) - 8)
    assert_same(run("through_bfloat", values, saturation="off"), np.rint(values / unit) * unit)


def test_saturation_follows_the_control_bit(run):
    values, largest = [np.inf, -np.inf, np.nan, 1e6], 255 * 2.0**120
    assert_same(run("through_half", values), [65504, -65504, 0, 65504])
    assert_same(run("through_bfloat", values[:3]), [largest, -largest, 0])
    assert_same(run("through_half_unsaturated", values), [*values[:3], np.inf])


def test_rounding_to_integers_loses_minus_zero_on_the_910(run, chip):
    zero = np.float32(0 if chip == "dav-2201" else -0.0)
    assert_same(run("to_nearest", A), np.rint(A) + zero)
    assert_same(run("to_floor", A), np.floor(A) + zero)
    integers = run("to_integer", [-2.7, np.nan, 3e9, -np.inf]).view("i4")
    assert_array_equal(integers, [-2, 0, 2**31 - 1, -(2**31)])


def test_integers(run):
    a, b, d = A.view("u4"), B.view("u4"), A[::-1].copy()
    assert_array_equal(run("add_integers", A, B).view("u4"), a + b)
    expected = (a & ~b) >> 3 | (d.view("i4") >> 9).view("u4") << 5
    assert_array_equal(run("bitwise", A, B, d).view("u4"), expected)


ROWS = RAMP.reshape(32, 32)


@pytest.mark.parametrize(
    ("kernel", "where", "expected"),
    [
        ("progression", np.s_[:100], 5 + RAMP[:100] / 2),
        ("reverse", np.s_[:1023], RAMP[:0:-1]),
        ("broadcast", np.s_[:], RAMP // 8),
        ("sum", 3, 999 * 1000 / 2),
        ("row_sums", np.s_[1:65:2], ROWS[:, :20].sum(1)),
        ("row_maxima", np.s_[:32], ROWS[:, 19]),
        ("scale_rows", RAMP % 32 < 20, (RAMP * (RAMP // 32 * 8 + RAMP % 8))[RAMP % 32 < 20]),
        ("accumulate_rows", np.s_[:32], ROWS.sum(0) - 1),
        ("fill_even_lanes", np.s_[::2], 7),
        ("copy_columns", np.s_[:256], ROWS[:, :8].ravel()),
    ],
)
def test_moves_and_reductions_write_only_their_lanes(run, kernel, where, expected):
    whole = np.full(TILE, -1, "f4")
    whole[where] = expected
    assert_array_equal(run(kernel, RAMP, RAMP, -1), whole)


def test_padded_and_strided_copies(run):
    runs = [[-1, first, first + 1, first + 2, -1, -1] for first in (1, 17, 6, 22)]
    assert_array_equal(run("padded_runs", RAMP)[:25], [*np.ravel(runs), 0])


@pytest.fixture
def counters(launch):
    def stream(case, n):
        x = np.arange(n, dtype="f4")
        result = launch("values.asc", case, x.tobytes(), n)
        assert_array_equal(np.frombuffer(result.stdout, "f4"), 2 * x + 1)
        ((name, figures),) = json.loads(result.stderr).items()
        return {"name": name, **figures}

    return stream


def test_counters(counters, chip):
    n = 8 * TILE + 5
    expected = {
        "name": "stream<2, false>",
        "launches": 1,
        "cores": 2,
        "tiles": 9,
        "vector_calls": 2 + 2 * 9,
        "vector_calls_per_tile": (2 + 2 * 8) / 8,
        "bytes_in": 4 * n,
        "bytes_out": 4 * n,
        "peak_buffer_bytes": 5 * 4 * TILE,
    }
    assert counters("double_buffered", n).items() >= expected.items()
    assert counters("many_blocks", n)["cores"] == {"dav-3510": 64, "dav-2201": 48}[chip]


def test_cycles_follow_the_slowest_pipe_only_with_two_buffers(counters, chip):
    tiles = 256
    vector = {"dav-3510": 27 + 16 + 25 + 16, "dav-2201": 27 + 16 + 25 + 32 + 16}[chip]
    copy_in, copy_out = (4 * TILE * 1.85e9 / (rate * 2**30) for rate in (101, 188))

    def per_tile(case):
        return counters(case, 2 * tiles * TILE)["estimated_cycles"] / tiles

    assert per_tile("double_buffered") == pytest.approx(vector, rel=0.01)
    assert per_tile("single_buffered") == pytest.approx(vector + max(copy_in, copy_out), rel=0.01)
    assert per_tile("stalled") >= vector + 24


# The 910B stores up to 8 indices one by one, and adds to them by blocks and then by repeats.
@pytest.mark.parametrize(("n", "stores", "adds"), [(3, 3, 0), (20, 8, 2), (TILE, 8, 7 + 15)])
def test_cycles_of_an_index(launch, chip, n, stores, adds):
    cycles = {"dav-2201": 24 * stores + 28 * adds, "dav-3510": 27 + -(-n // 64)}[chip]
    figures = json.loads(launch("values.asc", "indices", n=n).stderr)["indices"]
    assert figures["estimated_cycles"] == cycles


def test_cycles_never_beat_the_memory(counters, chip):
    n = 1000 * TILE
    figures = counters("many_blocks", n)
    bytes_per_cycle = {"dav-3510": 1600 / 1.65, "dav-2201": 1800 / 1.85}[chip]
    assert figures["memory_floor_cycles"] == pytest.approx(8 * n / bytes_per_cycle, abs=1)
    assert figures["estimated_cycles"] == figures["memory_floor_cycles"]
