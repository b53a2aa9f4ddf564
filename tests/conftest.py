import io
import shutil
from contextlib import redirect_stdout
from types import SimpleNamespace

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from plantsense.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Tests run side by side, and their small matrices gain nothing from more."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def cli(capfd):
    """Run a command in this process, giving its exit `code`, `out` and `err`."""

    def run(*words):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(word) for word in words])
        out, err = capfd.readouterr()
        return SimpleNamespace(code=stop.value.code or 0, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def browser():
    """Headless Chromium, driven by Playwright."""
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
    if path is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        chromium = playwright.chromium.launch(executable_path=path, args=quiet)
        yield chromium
        chromium.close()


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The `folder` that `plantsense demo` filled, and what it printed as `out`."""
    folder, printed = tmp_path_factory.mktemp("demo"), io.StringIO()
    with redirect_stdout(printed), pytest.raises(SystemExit, match="0"):
        main(["demo", str(folder)])
    return SimpleNamespace(folder=folder, out=printed.getvalue())


@pytest.fixture
def in_demo(demo, tmp_path, monkeypatch):
    """Work in a copy of the demo's folder."""
    monkeypatch.chdir(shutil.copytree(demo.folder, tmp_path / "demo"))
