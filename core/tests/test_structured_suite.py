"""How the suite of structured matrices settles a dispute with torch."""

from functools import partial

import mpmath
import torch

from ops_multimodal_fusion.testing._structured_suite import StructuredCase, _Trial


def is_beaten(a, our_least):
    """By a rival with exact eigenvalues, if we differ in the least one."""
    theirs = torch.linalg.eigvalsh(a.double()).float()[None]
    ours = theirs.index_fill(1, torch.tensor(0), our_least)
    case = StructuredCase(
        name="eigvalsh",
        ours=lambda _: ours,
        torch=lambda _: theirs,
        exact=partial(mpmath.eigsy, eigvals_only=True),
        form="symmetric",
    )
    return _Trial(case, a[None], "cpu").is_beaten(0)


def test_a_small_value_that_the_input_determines_must_be_right():
    a = torch.tensor([[1e-6, 5e-4], [5e-4, 1]])
    assert not is_beaten(a, 7.5e-7)
    assert is_beaten(a, 7.6e-7)


def test_a_value_that_rounding_would_change_is_excused():
    """The least is 7e-38. Rounding moves it by up to 2e-37, but the first two draws by 9e-39."""
    rows = [
        [4.3556237e-30, -1.2803026e-30, 6.361188e-30, 2.6888587e-30],
        [-1.2803026e-30, 4.3906684e-31, -2.3697419e-30, -1.6810846e-30],
        [6.361188e-30, -2.3697419e-30, 1.3448075e-29, 1.11636845e-29],
        [2.6888587e-30, -1.6810846e-30, 1.11636845e-29, 1.4417272e-29],
    ]
    assert not is_beaten(torch.tensor(rows), -9.5e-37)
