import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """A kernel that runs out of tiles can only trap, so this says what the trap means."""
    try:
        return (yield)
    except RuntimeError as error:
        if "Trap" not in str(error):
            raise
        pytest.exit(
            "The formula ran out of tiles or masks on the NPU. "
            "Raise kLiveTiles in tiling/tiling.h (at most 32), or hold at most 6 masks at once.",
            returncode=1,
        )
