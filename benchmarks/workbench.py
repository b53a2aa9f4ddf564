"""The workbench in a real browser: a year of minutes × 200 tags, and a small fit."""

import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
from playwright.sync_api import Page, sync_playwright
from scipy.signal import lfilter

from benchmarks.harness import Race, seconds

YEAR, TAGS = 365 * 1440, 200
# From the key to the moment when the page has been painted with the new trends.
ZOOM = """async (key) => {
  const figure = document.getElementById("figure"), before = figure.dataset.shows;
  const frame = () => new Promise(requestAnimationFrame), began = performance.now();
  document.getElementById("touch").dispatchEvent(new KeyboardEvent("keydown", { key }));
  while (figure.dataset.shows === before) await frame();
  await frame();
  return (performance.now() - began) / 1000;
}"""


def speed(data: Path) -> Iterator[Race]:
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        _write_export(folder / "year.csv")
        (folder / "workbench.toml").write_text('[workbench.year]\nfiles = "year.csv"\n')
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 700})
        page.set_default_timeout(120_000)
        began = time.perf_counter()
        with _serving(folder) as address:
            started = time.perf_counter() - began
            yield Race("`workbench`, until its page can be opened", started)
            size = f"{(folder / 'year.csv').stat().st_size / 1e6:.0f} MB of CSV"
            opened = seconds(lambda: _open(page, address))
            work = f"Open a year of minutes × {TAGS} tags, until the trends appear"
            yield Race(work, opened, note=size)
            yield _zooms(page, "Zoom on 4 tags, while all tags are being inspected")
            inspected = seconds(lambda: page.wait_for_selector(".key.faulty"))
            yield Race("Then, until each tag's faults are shown", inspected)
            yield _zooms(page, "Zoom on 4 tags")
            for row in page.locator("#tag-rows button").all()[4:10]:
                row.click()
            page.wait_for_selector("#reading-9", state="attached")
            yield _zooms(page, "Zoom on 10 tags")
            yield Race("A condition, until its effect is shown", seconds(lambda: _condition(page)))
            page.click("#new-model")
            page.click("text=Load the demo's plants")
            page.wait_for_selector("text=Coal feeder frequency")
            for number, which in enumerate(["first", "second"], 1):
                work = f"Fit the demo's sensor, until its verdict is shown: the {which} fit"
                yield Race(work, seconds(lambda number=number: _fit(page, number)))


def _fit(page: Page, number: int) -> None:
    page.click("#step-fit")
    page.click("#start-fit")
    page.frame_locator(f"#report-{number}").locator(".headline").wait_for()


def _write_export(path: Path) -> None:
    rng = np.random.default_rng(0)
    times = np.datetime64("2025-01-01", "us") + np.arange(YEAR).astype("m8[m]")
    noise = (lfilter([1], [1, -0.995], rng.normal(size=YEAR)) + 100 for _ in range(TAGS))
    tags = {f"TI{number:03}": values for number, values in enumerate(noise)}
    table = pl.DataFrame({"time": times, **tags})
    table.write_csv(path, float_precision=3, datetime_format="%Y-%m-%d %H:%M:%S")


@contextmanager
def _serving(folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = ["-m", "plantsense", "workbench", str(folder), "--port", str(port), "--no-browser"]
    with subprocess.Popen([sys.executable, *words], stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            yield f"http://127.0.0.1:{port}/"
        finally:
            server.terminate()


def _open(page: Page, address: str) -> None:
    page.goto(f"{address}#model=year&step=trends", wait_until="commit")
    page.wait_for_selector("#figure .trace")


def _zooms(page: Page, work: str) -> Race:
    """In by halves from the year to a day, and out again."""
    times = [page.evaluate(ZOOM, key) for key in "+" * 8 + "-" * 8]
    return Race(work, median(times), note=f"median of {len(times)}; slowest {max(times):.2f} s")


def _condition(page: Page) -> None:
    page.fill("#field-when", "TI000 > 95")
    page.keyboard.press("Enter")
    page.wait_for_selector("#figure .shapelayer path, #figure .layer-below path", state="attached")
