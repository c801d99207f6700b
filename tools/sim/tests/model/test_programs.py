"""Kernels that share global memory, or reach it by scalar accesses, give the right values."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

RAMP = np.arange(64, dtype="f4")
ON_950 = pytest.mark.chip("dav-3510")


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        ("pass_round", np.roll(RAMP[:32], -8) + RAMP[:32] // 8 * 100),
        ("some_cores_meet", [1, 2, 2, 1]),
        ("atomic_sum", RAMP[:24].reshape(3, 8).sum(0)),
        ("atomic_maximum", RAMP[16:24]),
        ("scalar_stores", [1, *[0] * 15, 2]),
        ("read_after_cleaning", [5, 5]),
        ("past_the_cache", [3, 4]),
        ("plain_pointers", [0, 42]),
        ("under_another_handler", [0, 42]),
        ("queues_after_a_reset", [7] * 8),
        ("synchronised_out_of_line", [3]),
        ("first_element_fills_the_block", [2, 3, 4, 2, 2, 2, 2, 2]),
        ("pad_value", [9, 2, 3, 9, 9, 9, 9, 9]),
        pytest.param("compact_and_repeated", [1, 2] * 3, marks=ON_950),
        pytest.param("mutex", RAMP[1:9], marks=ON_950),
    ],
)
def test_global_memory_ends_as_expected(launch, kernel, expected):
    result = launch("programs.asc", kernel, RAMP.tobytes(), auto_sync="off")
    assert result.returncode == 0, result.stderr
    whole = np.pad(expected, (0, len(RAMP) - len(expected)))
    assert_array_equal(np.frombuffer(result.stdout, "f4"), whole)


def test_the_compiler_synchronises_every_kind_of_inline_function(launch):
    result = launch("programs.asc", "inline_without_the_word")
    assert result.returncode == 0, result.stderr
    assert np.frombuffer(result.stdout, "f4")[0] == 4


def test_printf_and_dump(launch):
    text = launch("programs.asc", "speak", RAMP.tobytes()).stdout[: -RAMP.nbytes].decode()
    assert text.splitlines() == [
        "core 0: 1.50    -3 ff%",
        "core 1: 1.50    -3 ff%",
        "DumpTensor: desc=7, core=1, count=9",
        "[0, 1, 2, 3, 4, 5, 6, 7, poison]",
        "0.25",
    ]
