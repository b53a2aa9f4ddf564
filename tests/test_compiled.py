"""Compiled loops work whatever state their cache is in."""

import runpy

import pytest
from numba.core import caching

SOURCE = """
from plantsense.numerics.compiled import compiled

@compiled
def double(x):
    return 2 * x
"""


@pytest.fixture
def fresh_loop(tmp_path, monkeypatch):
    """Each call gives the loop as a new process would have it."""
    monkeypatch.setattr(caching.config, "CACHE_DIR", "")
    (tmp_path / "loop.py").write_text(SOURCE)
    return lambda: runpy.run_path(str(tmp_path / "loop.py"), run_name=__name__)["double"]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_torn_cache_is_replaced(tmp_path, fresh_loop, pattern):
    fresh_loop()(1)
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(file.read_bytes()[:40])
    assert fresh_loop()(2) == 4
    loop = fresh_loop()
    assert loop(3) == 6 and loop.stats.cache_hits


@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_cache_that_cannot_be_written_is_done_without(fresh_loop, monkeypatch, from_the_start):
    def refuse(_locator):
        raise PermissionError

    loop = None if from_the_start else fresh_loop()
    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert (loop or fresh_loop())(2) == 4
