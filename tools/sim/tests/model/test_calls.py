"""The rest of the vector calls, in each type and mode, against NumPy and exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

BYTES = 4096
RAMP = np.arange(BYTES // 4, dtype="f4")


def on_950(*case):
    return pytest.param(*case, marks=pytest.mark.chip("dav-3510"))


def on_910(*case):
    return pytest.param(*case, marks=pytest.mark.chip("dav-2201"))


@pytest.fixture
def run(launch):
    def values(kernel, *tiles, n=BYTES // 4, **settings):
        data = b"".join(tile.tobytes().ljust(BYTES, b"\0") for tile in tiles)
        result = launch("calls.asc", kernel, data, n, saturation="off", **settings)
        assert result.returncode == 0, result.stderr
        return np.frombuffer(result.stdout[:BYTES], tiles[2].dtype)

    return values


def operands(dtype):
    """Reals are multiples of 1/16, so that products and sums are exact in float64."""
    dtype, random = np.dtype(dtype), np.random.default_rng(0)
    values = random.integers(1, 100, (3, BYTES // dtype.itemsize))
    values *= random.choice([-1, 1], values.shape)
    if dtype.kind == "f":
        return (values / 16).astype(dtype)
    return (values << (33 if dtype.itemsize == 8 else 0)).astype(dtype) + dtype.type(1) * (
        values > 0
    )


def each(dtypes, name, formula, case=lambda *case: case):
    return [case(f"{name}_{dtype}", formula) for dtype in dtypes.split()]


FORMULAS = [
    *each("f4 f2 i4", "relu", lambda x, y, z: np.maximum(x, 0)),
    *each("f4 f2", "leaky_relu", lambda x, y, z: np.where(x < 0, x / 4, x)),
    *each("f4 f2", "add_relu", lambda x, y, z: np.maximum(x + y, 0)),
    *each("f4 f2 i2", "sub_relu", lambda x, y, z: np.maximum(x - y, 0)),
    *each("f4 f2", "mul_add_relu", lambda x, y, z: np.maximum(z * x + y, 0)),
    *each("f4 f2", "reciprocal", lambda x, y, z: 1 / x),
    *each("f4 f2", "rsqrt", lambda x, y, z: abs(x) ** -0.5),
    ("div_f2", lambda x, y, z: x / y),
    ("sqrt_f2", lambda x, y, z: np.sqrt(abs(x))),
    ("ln_f2", lambda x, y, z: np.log(abs(x))),
    ("exp_f2", lambda x, y, z: np.exp(x)),
    ("fused_mul_add_f2", lambda x, y, z: z * x + y),
    ("mul_add_dst_f2", lambda x, y, z: x * y + z),
    *each("f4 f2", "neg", lambda x, y, z: -x, on_950),
    *each("f4 f2", "prelu", lambda x, y, z: np.where(x < 0, x * y, x), on_950),
    *each("f4 f2", "abs_sub", lambda x, y, z: abs(x - y), on_950),
    *each("f4 f2", "scalar_first", lambda x, y, z: 3 - x, on_950),
    *each("f4 f2", "first_element", lambda x, y, z: x * y[0], on_950),
    *each("f4 f2", "truncate", lambda x, y, z: np.trunc(x), on_950),
    on_950("exp_sub_f4", lambda x, y, z: np.exp(x - y)),
    on_950("add_i1", lambda x, y, z: x + y),
    on_950("max_u1", lambda x, y, z: np.maximum(x, y)),
    on_950("mul_i8", lambda x, y, z: x * y),
    on_950("abs_i8", lambda x, y, z: abs(x)),
    on_950("div_i4", lambda x, y, z: np.trunc(x / y)),
    on_950("ors_u2", lambda x, y, z: x | 5),
    on_950("shift_i4", lambda x, y, z: x >> np.minimum(abs(y), 31)),
    on_950("least_i8", lambda x, y, z: np.minimum(x, y)),
]


@pytest.mark.parametrize(("kernel", "formula"), FORMULAS)
def test_lane_by_lane(run, kernel, formula):
    tiles = operands(kernel[-2:])
    exact = formula(*(tiles.astype("f8") if tiles.dtype.kind == "f" else tiles))
    assert_array_equal(run(kernel, *tiles), exact.astype(tiles.dtype))


def test_products_of_halves_add_to_floats(run):
    x, y, _ = operands("f2")[:, : len(RAMP)]
    assert_array_equal(run("halves_into_floats", x, y, RAMP), RAMP + x.astype("f8") * (y + 2))


def test_only_the_910s_reciprocals_are_coarse(run, chip):
    x, y, z = operands("f4")
    error = abs(run("reciprocal_f4", x, y, z, perturb="1") * x.astype("f8") - 1).max()
    assert 1e-4 < error < 1e-3 if chip == "dav-2201" else 0 < error < 2e-7


NONE, RINT, FLOOR, CEIL, ROUND, TRUNC, ODD = range(7)
ROUNDINGS = {
    NONE: round,
    RINT: round,
    FLOOR: math.floor,
    CEIL: math.ceil,
    ROUND: lambda x: math.trunc(x + Fraction(1 if x > 0 else -1, 2)),
    TRUNC: math.trunc,
    ODD: lambda x: x if x == math.floor(x) else math.floor(x) | 1,
}


def rounded(value, dtype, rounding):
    if dtype.kind != "f":
        return min(max(ROUNDINGS[rounding](value), np.iinfo(dtype).min), np.iinfo(dtype).max)
    limits = np.finfo(dtype)
    unit = Fraction(2) ** (max(math.frexp(value)[1] - 1, int(limits.minexp)) - int(limits.nmant))
    return float(ROUNDINGS[rounding](value / unit) * unit)


DIRECTED = [RINT, FLOOR, CEIL, ROUND, TRUNC]
CASTS = {
    **dict.fromkeys(["i1_f2", "i4_i2", "i4_i8"], (NONE,)),
    **dict.fromkeys(
        ["f2_i1", "f2_u1", "f2_i4", "f4_i2", "f4_i8", "i2_f2", "i4_f4", "i8_f4"], DIRECTED
    ),
    "f4_f2": [*DIRECTED, ODD],
}


@pytest.mark.parametrize("pair", CASTS)
def test_casts_round_as_asked_and_saturate_integers(run, pair):
    source, target = map(np.dtype, pair.split("_"))
    random = np.random.default_rng(0)
    if source.kind == "f":
        x = random.uniform(-1, 1, 512) * 2.0 ** random.integers(-20, 16, 512)
        x[:100] = np.arange(-25, 25, 0.5)
    else:
        x = random.integers(np.iinfo(source).min, np.iinfo(source).max, 512) >> random.integers(
            0, 20, 512
        )
    x = x.astype(source)
    for rounding in CASTS[pair]:
        expected = [rounded(Fraction(value), target, rounding) for value in x.tolist()]
        actual = run(f"cast_{pair}", x, x, np.zeros(1, target), n=rounding)[:512]
        assert_array_equal(actual, np.array(expected, target), err_msg=f"rounding {rounding}")


def test_a_directed_cast_overflows_only_outwards(run):
    x, half = np.array([1e6, -1e6], "f4"), np.zeros(1, "f2")
    assert_array_equal(run("cast_f4_f2", x, x, half, n=FLOOR)[:2], [65504, -np.inf])


def test_int32_to_half_is_scaled(run):
    x = np.arange(512, dtype="i4")
    assert_array_equal(run("cast_i4_f2", x, x, np.zeros(1, "f2"), n=NONE)[:512], x / 2)


@pytest.mark.parametrize(
    ("kernel", "where", "expected"),
    [
        ("counter_mode", np.r_[:64, 128:134], RAMP[:70] + 1),
        ("mask_register", [0, 3, 64, 67, 512, 513], [1, 4, 65, 68, 0, 1]),
        ("copy_rows", np.s_[:32], np.r_[:8, 32:40, 64:72, 96:104]),
        ("copy_long_rows", np.s_[:144], np.r_[:72, 128:200]),
        ("index_rows", np.r_[:64, 128:192], RAMP[:128] + 5),
        ("pair_sums", np.s_[:64], RAMP[:128].reshape(-1, 2).sum(1)),
        ("block_sums", np.s_[:16], RAMP[:128].reshape(-1, 8).sum(1)),
        ("block_maxima", np.s_[:3], [7, 15, 19]),
        ("row_minima", np.s_[:4], [8, 40, 72, 104]),
        ("sum_of_repeats", 0, RAMP.reshape(16, 64)[:, :10].sum()),
        ("gather_rows", [0, 1, 2, 8, 9, 10], [1, 3, 5, 129, 131, 133]),
        ("gather_blocks", np.s_[:64], RAMP[:64].reshape(8, 8)[::-1].ravel()),
        ("keep_odd", np.r_[:64, 100], np.r_[1:128:2, 64]),
        ("keep_marked", np.s_[:9], RAMP[61:70]),
        ("same_bits_each_repeat", np.r_[32:64, 96:128], np.r_[32:64, 96:128]),
        ("select_rows", np.r_[:4, 64:68], [0, 1, 2, 3, 64, 65, 7, 7]),
        ("elements", [1, 2], [5, 1024]),
        ("spare_lanes", np.s_[:20], RAMP[:20] ** 2),
        ("spare_mask_bits", np.s_[:20], RAMP[:20] * (RAMP[:20] >= 10)),
        ("poison_not_selected", np.s_[:64], RAMP[:64] * (RAMP[:64] < 20)),
        ("poison_cleared", np.s_[:8], 0),
        ("poison_outside_the_mask", 0, 190),
        on_950("scattered", np.s_[1:31:3], RAMP[:10]),
        on_950("interleaved", np.s_[:32], np.c_[:16, 64:80].ravel()),
        on_950("deinterleaved", np.s_[:32], np.r_[0:32:2, 1:32:2]),
        on_950("scalars_first", np.r_[:5, 8:11], [9, 9, 9, 3, 4, 9, 9, 2]),
        on_950("spread_first", np.s_[:5], 8),
        on_910("zero_counts", [], []),
        on_910("sum_register", 0, 4950),
    ],
)
def test_calls_write_only_their_lanes(run, kernel, where, expected):
    whole = np.full_like(RAMP, -1)
    actual = run(kernel, RAMP, RAMP, whole)
    whole[where] = expected
    assert_array_equal(actual, whole)


@pytest.mark.parametrize("dtype", ["f4", "f2"])
@pytest.mark.parametrize(("name", "place_of"), [("maximum", np.argmax), ("minimum", np.argmin)])
def test_an_extreme_comes_with_its_first_place(run, dtype, name, place_of):
    x, y, z = operands(dtype)
    x[:200], x[-2:] = 0, [-100, 100]  # beyond the first repeat, and beyond the count
    result = run(f"{name}_and_place_{dtype}", x, y, z)
    place = place_of(x[:-3])
    assert (result[0], result.view(f"u{x.itemsize}")[1]) == (x[place], place)


def test_each_repeats_extreme_comes_with_its_place(run):
    x, y, z = operands("f4")
    result = run("row_maxima_and_places", x, y, z)[:32]
    assert_array_equal(result[::2], x.reshape(16, -1).max(1))
    assert_array_equal(result[1::2].view("u4"), x.reshape(16, -1).argmax(1))
    x, y, z = operands("f2")
    result = run("places_and_row_minima", x, y, z)[:32]
    assert_array_equal(result[1::2], x.reshape(16, -1).min(1))
    assert_array_equal(result[::2].view("u2"), x.reshape(16, -1).argmin(1))


def test_transpose_works_in_place(run):
    x, y, z = operands("f2")
    assert_array_equal(run("transposed", x, y, z)[:256], x[:256].reshape(16, 16).T.ravel())
