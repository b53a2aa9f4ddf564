"""The pages as a reader's browser shows them."""

from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest

from plantsense.inspection.result import inspect
from plantsense.io.reading import as_table
from plantsense.reports.chart import BLUE, Chart
from plantsense.reports.page import Badge, Link, Listing, Page, Section
from plantsense.reports.rendering import summary, write_page
from plantsense.verdict import Verdict

DRAW_ALL = "dispatchEvent(new Event('beforeprint')); dispatchEvent(new Event('afterprint'))"
KINDS = ["data", "sensor", "monitor", "classifier", "controller", "trial"]
KINDS += ["sensor review", "monitor review"]
MARKUP = "main :is(img, b, a, script:not([type]))"


@pytest.fixture(scope="module")
def opened(browser):
    """One tab for all, as a new one costs seconds. Its reader is far from the plant."""
    page, faults, asked = browser.new_page(timezone_id="America/Denver"), [], []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda fault: faults.append(str(fault)))
    page.on("request", lambda request: request.url.startswith("blob:") or asked.append(request.url))

    @contextmanager
    def visit(path, requests=1, color_scheme="light"):
        del faults[:], asked[:]
        page.emulate_media(media="screen", color_scheme=color_scheme)
        page.set_viewport_size({"width": 1200, "height": 800})
        page.goto(path.as_uri())
        yield page
        assert page.evaluate("window.hacked") is None
        assert faults == []
        assert len(asked) == requests and all(url.startswith("file:") for url in asked)

    yield visit
    page.close()


@pytest.fixture(scope="module")
def subjects(sensor, monitor, classifier, controller, furnace, names):
    """Each kind of page, with a name that must stand in one of its charts."""
    return {
        "data": (inspect(as_table(furnace.old)), names.image),
        "sensor": (sensor.model, names.plotly),
        "classifier": (classifier, names.link),
        "controller": (controller.model, names.script),
        "trial": (controller.model.simulate(), names.link),
        "monitor": (monitor, "Score"),
        "sensor review": (sensor.model.review(sensor.new, sensor.lab), names.plotly),
        "monitor review": (monitor.review(furnace.leaking), names.image),
    }


@pytest.mark.parametrize("kind", KINDS)
def test_a_page_draws_offline_and_keeps_names_as_text(opened, subjects, kind, tmp_path):
    subject, name = subjects[kind]
    subject.report(tmp_path / "report.html")
    expected = subject.page()
    with opened(tmp_path / "report.html") as page:
        page.evaluate(DRAW_ALL)
        assert page.inner_text(".headline") == expected.verdict
        drawn = page.locator(".chart:has(.js-line, .point)")
        assert drawn.count() == len(expected.charts) > 0
        assert name in page.locator(".chart text").all_text_contents()
        assert page.locator(MARKUP).count() == 0


def test_hover_text_and_legends_stay_text(opened, names, tmp_path):
    chart, words = Chart("Title", x_title=names.image), list(vars(names).values())
    panel = chart.panel(names.script)
    for level, word in enumerate(words):
        panel.dots(word, np.array([level]), np.array([level]), BLUE, [word])
    write_page(
        Page("", "", Verdict("good", ""), sections=[Section("", "", [chart])]), tmp_path / "a.html"
    )
    with opened(tmp_path / "a.html") as page:
        page.evaluate(DRAW_ALL)
        assert page.locator(".legendtext").all_text_contents() == words
        for level, word in enumerate(words):
            hover = "n => Plotly.Fx.hover(charts[0], [{curveNumber: n, pointNumber: 0}])"
            page.evaluate(hover, level)
            page.wait_for_timeout(100)  # Plotly throttles hovering.
            assert page.locator(".hovertext .name").text_content() == word
            assert word in page.locator(".hovertext .nums").text_content()
            assert page.locator(MARKUP).count() == 0


def test_a_spike_keeps_its_height_and_the_plants_clock(opened, timed, tmp_path):
    values = np.random.default_rng(0).normal(1e6, 0.01, 100_000)
    values[61_234] += 0.125
    table = timed({"FI101": values}).with_columns(pl.col("time").dt.replace_time_zone("Asia/Tokyo"))
    inspect(as_table(table)).report(tmp_path / "data.html")
    with opened(tmp_path / "data.html") as page:
        page.evaluate(DRAW_ALL)
        x, y = page.evaluate("[charts[0].calcdata[0].map(p => p.x), [...charts[0].data[0].y]]")
    assert len(y) < 10_000
    assert max(y) == values[61_234]
    assert np.datetime64(x[np.argmax(y)], "ms") == np.datetime64("2025-04-12T12:34")


def test_the_page_shades_what_the_notebook_does(opened, timed, tmp_path):
    values = np.random.default_rng(0).normal(size=3000)
    values[::100] = -9999
    found = inspect(timed({"FI101": values}))
    found.report(tmp_path / "data.html")
    with opened(tmp_path / "data.html") as page:
        page.evaluate(DRAW_ALL)
        assert (
            page.evaluate("charts[0].layout.shapes[0].path") == found.plot().layout.shapes[0].path
        )
        with page.expect_download() as saved:
            page.get_by_text("Save", exact=True).click()
        assert saved.value.suggested_filename == "chart.png"


def test_dark_on_screen_and_light_on_paper(opened, sensor, tmp_path):
    write_page(sensor.model.page(), tmp_path / "a.html", self_contained=False)
    assert (tmp_path / "a.html").stat().st_size < 1_000_000
    ink = "getComputedStyle(document.querySelector('.xtick text')).fill"
    with opened(tmp_path / "a.html", requests=2, color_scheme="dark") as page:
        page.evaluate(DRAW_ALL)
        assert page.evaluate(ink) == "rgb(154, 166, 181)"
        page.set_viewport_size({"width": 400, "height": 800})
        page.wait_for_function("() => widths.get(charts[0]) < 400")
        assert page.evaluate("document.documentElement.scrollWidth") == 400
        page.emulate_media(media="print")
        assert page.evaluate(ink) == "rgb(90, 102, 117)"


def test_a_link_leads_to_its_file_whatever_the_name(opened, names, tmp_path):
    rows = [
        [Link(names.image, "mill #2 & co.html"), Badge(names.script, "bad")],
        [Link("other", "javascript:window.hacked=1"), ""],
    ]
    listing = Listing([names.link, ""], rows)
    write_page(
        Page("", "", Verdict("bad", ""), sections=[Section("", "", [listing])]), tmp_path / "a.html"
    )
    write_page(Page("Sensor", "Mill", Verdict("good", "Fine.")), tmp_path / "mill #2 & co.html")
    with opened(tmp_path / "a.html", requests=2) as page:
        assert page.evaluate("[...document.links].map(a => a.protocol)") == ["file:", "file:"]
        page.get_by_text(names.image).click()
        page.get_by_text("Fine.").wait_for()


def test_a_notebook_summary_stays_text(opened, controller, names, tmp_path):
    text = "<meta charset=utf-8><main>" + summary(controller.model.page())
    (tmp_path / "cell.html").write_text(text, "utf-8")
    with opened(tmp_path / "cell.html") as page:
        assert names.script in page.inner_text("main")
        assert page.locator(MARKUP).count() == 0
