"""The test kit's `large` marker, in a pytest of its own."""

import pytest

CONFTEST = """
import pytest
from ops_multimodal_fusion.testing import fixtures

@pytest.fixture(autouse=True, scope="module")
def container(request):
    limit = request.path.with_suffix(".limit")
    fixtures._CONTAINER_LIMITS, fixtures._LARGE_BYTES = [limit], 10**6
"""
TEST = """
import pathlib, filelock, pytest

@pytest.mark.large
def test_it():
    (lock,) = pathlib.Path().glob("omf-large-test-*")
    with pytest.raises(filelock.Timeout):
        filelock.FileLock(lock).acquire(timeout=0)
"""


@pytest.mark.slow
def test_it_holds_the_lock_or_says_why_it_is_skipped(python, tmp_path):
    (tmp_path / "conftest.py").write_text(CONFTEST)
    for name, limit in {"test_unlimited": "max\n", "test_tight": "999999\n"}.items():
        (tmp_path / f"{name}.py").write_text(TEST)
        (tmp_path / f"{name}.limit").write_text(limit)
    plugin = "ops_multimodal_fusion.testing.fixtures"
    report = python("-m", "pytest", "-q", "-p", plugin, TMPDIR=str(tmp_path)).stdout
    assert "1 passed, 1 skipped" in report
    assert "test_it is skipped: it needs" in report
