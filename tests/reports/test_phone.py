"""The pages on a touch screen that is 390 pixels wide."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense.fleet.output_folder import OutputFolder
from plantsense.fleet.records import ModelRecord, Outcome
from plantsense.fleet.summary import write_index
from plantsense.reports.chart import BLUE, Chart
from plantsense.reports.page import Listing, Page, Section, Shade
from plantsense.reports.rendering import write_page
from plantsense.verdict import Verdict

LONG_NAMES = [
    "Site/Area_07/Unit_12/Reactor_outlet_temperature_controller.TIC10432.PV",
    "一号锅炉主蒸汽出口温度左侧第二测点热电偶补偿后实际值" * 2,
    "Температура газосырьевой смеси на входе в реактор гидроочистки",
]
LAYOUT_FAULTS = Path(__file__).with_name("layout_faults.js").read_text("utf-8")


@pytest.fixture(scope="module")
def phone(browser):
    page = browser.new_page(viewport={"width": 390, "height": 844}, has_touch=True, is_mobile=True)
    page.set_default_timeout(120_000)
    yield page
    page.close()


@pytest.fixture(scope="module")
def show(phone, tmp_path_factory):
    path = tmp_path_factory.mktemp("phone") / "report.html"

    def show_page(page):
        write_page(page, path, self_contained=False)
        phone.goto(path.as_uri())
        phone.evaluate("charts.forEach(draw)")

    return show_page


@pytest.fixture(scope="module")
def pages(sensor, monitor, classifier, controller, furnace):
    untidy = furnace.old.rename(dict(zip(["TI201", "TI202", "TI203"], LONG_NAMES, strict=True)))
    untidy = untidy.with_columns(
        pl.when(pl.int_range(pl.len()) % 500 > 40).then(LONG_NAMES[0]), stuck=1.23456e-05
    )
    return {
        "data": ps.inspect(untidy).page(),
        "sensor": sensor.model.page(),
        "monitor": monitor.page(),
        "classifier": classifier.page(),
        "controller": controller.model.page(),
        "review": monitor.review(furnace.leaking).page(),
    }


@pytest.mark.parametrize(
    "kind", ["data", "sensor", "monitor", "classifier", "controller", "review"]
)
def test_a_report_fits(phone, show, pages, kind):
    show(pages[kind])
    assert phone.evaluate(LAYOUT_FAULTS) == []


def test_the_fleets_index_fits(phone, tmp_path):
    verdict = f"The sensor estimates {LONG_NAMES[0]} with RMSE 0.266."
    record = ModelRecord("sensor", Outcome.KEPT, "The refit was no better.", verdict, "doubtful")
    output = OutputFolder(tmp_path)
    write_index("plant.toml", dict.fromkeys(LONG_NAMES, record), output)
    phone.goto(output.index.as_uri())
    assert phone.locator(".badge").count() == 6
    assert phone.evaluate(LAYOUT_FAULTS) == []


def test_long_names_and_many_classes_fit(phone, show):
    chart, levels = Chart(LONG_NAMES[0], x_title=LONG_NAMES[2]), np.arange(3)
    for name in LONG_NAMES:
        panel = chart.panel(name, 80)
        panel.dots(name, levels, levels, BLUE)
        panel.name_levels(LONG_NAMES)
    classes = [*LONG_NAMES, *"abcdefghi"]
    matrix = Listing(
        ["", *classes], [[name, *[Shade("1,427", 1, "good")] * 12] for name in classes]
    )
    show(Page("", "", Verdict("good", ""), sections=[Section("", "", [chart, matrix])]))
    assert phone.locator(".annotation-text").all_text_contents() == LONG_NAMES
    assert phone.evaluate(LAYOUT_FAULTS) == []


def test_a_swipe_scrolls_and_zooms_only_when_asked(phone, show, pages):
    show(pages["monitor"])
    touch, chart = phone.context.new_cdp_session(phone), phone.locator(".chart").first

    def swipe(right, up):
        """How far the page scrolled."""
        chart.evaluate("chart => chart.scrollIntoView({block: 'center'})")
        before = phone.evaluate("scrollY")
        for step, kind in enumerate(["touchStart", *["touchMove"] * 5]):
            point = {"x": 150 + right * step / 5, "y": 480 - up * step / 5}
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
            phone.evaluate("new Promise(requestAnimationFrame)")
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        return phone.evaluate("scrollY") - before

    is_whole = "() => charts[0].layout.xaxis.autorange && charts[0].layout.yaxis.autorange"
    phone.get_by_text("Zoom", exact=True).first.tap()
    assert swipe(100, 60) == 0
    phone.wait_for_function(f"() => !({is_whole})()")
    phone.get_by_text("Zoom", exact=True).first.tap()
    phone.wait_for_function(is_whole)
    assert swipe(10, 120) > 50
    assert phone.evaluate(is_whole)
