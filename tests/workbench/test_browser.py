"""The main paths, with the mouse and with the keyboard, in a real browser."""

import re
import tomllib
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import plantsense as ps
from tests.workbench.serving import TIMEOUT

expect.set_options(timeout=1000 * TIMEOUT)
FITS_ACROSS = """[...document.querySelectorAll("body, main")]
    .every((each) => each.scrollWidth <= each.clientWidth)"""
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def tabs(browser, empty):
    """Opens a tab of a laptop's size. No script may fail, or go to the network."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 640}), []
    context.set_default_timeout(1000 * TIMEOUT)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", faults.append)
    context.on("request", lambda r: r.url.startswith((empty.url, "data:")) or faults.append(r.url))

    def new(view=""):
        page = context.new_page()
        page.goto(f"{empty.url}#{view}")
        return page

    yield new
    context.close()
    assert not faults


def saved(served, name):
    content = tomllib.loads((served.folder / "workbench.toml").read_text("utf-8"))
    return content.get("workbench", {}).get(name, {}) | content.get("models", {}).get(name, {})


def drag(page, start, end):
    page.wait_for_selector("#figure .trace")
    box = page.locator("#touch").bounding_box()
    for share, act in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
        act()


def ten_days(served, *names):
    rng = np.random.default_rng(0)
    times = pl.datetime_range(datetime(2025, 1, 1), datetime(2025, 1, 11), "1h", eager=True)
    tags = {name: rng.normal(size=len(times)) for name in names}
    pl.DataFrame({"time": times, **tags}).write_parquet(served.folder / "a.parquet")
    served.new_model("m", files="a.parquet")


def test_from_an_export_to_a_block_for_the_control_system(tabs, empty, demo, tmp_path):
    page = tabs()
    page.set_input_files("#field-files", demo.folder / "mill-plant.csv")
    expect(page.locator("#understood-files")).to_contain_text("20,160 rows of 6 tags")
    expect(page.locator("#findings tr", has_text="TI102")).to_contain_text("1 frozen period")
    page.set_input_files("#field-lab", demo.folder / "mill-lab.csv")
    expect(page.locator("#understood-lab")).to_contain_text("fineness")
    page.click("text=Next: look at the trends")
    page.get_by_label("Use PI106").uncheck()
    page.click("text=Next: fit")
    page.click("text=Soft sensor")
    page.select_option("#field-method", "pls")
    page.fill("#field-lab_delay", "soon")
    page.click("#start-fit")
    expect(page.locator("#about-lab_delay")).to_contain_text("'soon' is not a duration")
    expect(page.locator("#error-fit")).to_contain_text("Lab delay")
    page.fill("#field-lab_delay", "1,5h")
    page.click("#start-fit")
    headline = page.frame_locator("iframe").locator(".headline")
    expect(headline).to_contain_text("The sensor estimates fineness")
    page.frame_locator("iframe").locator(".chart .trace").first.wait_for(state="attached")

    page.click("#tab-gains")
    page.get_by_label("PDI103 changes to").fill("3,5")
    sensor = ps.load(empty.folder / "workbench/runs/1/model.psm")
    assert sensor.changed_params() == {"exclude": ("PI106",), "target": "fineness"} | {
        "lab_delay": "1.5h",
        "method": "pls",
    }
    answer = str(sensor.what_if({"PDI103": 3.5})).splitlines()[0]
    expect(page.locator("#what-if strong")).to_have_text(answer)

    page.click("#tab-take")
    page.click("text=Fit this as an equation")
    page.wait_for_selector("#report-2")
    page.click("#tab-compare")
    expect(page.locator(".side-by-side")).to_contain_text(
        re.compile("all were tested on.*Method.*pls.*equation")
    )
    page.click("#tab-take")
    with page.expect_download() as download:
        page.click("text=Structured Text")
    assert download.value.suggested_filename == "mill-plant.st"
    assert "FUNCTION_BLOCK" in download.value.path().read_text()

    page.get_by_label("Delete attempt 2").click()
    expect(page.locator(".attempts li")).to_have_count(1)
    page.click("#undo")
    expect(page.locator(".attempts li")).to_have_count(2)


def test_the_demo_and_a_monitors_check(tabs):
    page = tabs()
    page.click("#demo")
    expect(page.locator(".heading").first).to_contain_text("fineness")
    page.select_option("#model", "furnace-monitor")
    page.click("#step-fit")
    page.click("#start-fit")
    page.click("#cancel")
    expect(page.locator("#pane")).to_contain_text("cancelled")
    page.click("text=Change the choices")
    page.click("#start-fit")
    page.click("#tab-check")
    page.click("#start-check")
    page.locator("label", has_text="AI206 is in alarm").click()
    page.fill("#accept-note", "new probe")
    page.click("text=Accept, as a new attempt")
    expect(page.locator(".accepted")).to_contain_text(re.compile("AI206.*new probe"))


def test_a_dropped_file_and_the_readers_question(tabs, empty):
    page, text = tabs(), "time;A\n01/02/2024 10:00;1,5\n01/02/2024 10:01;2,5\n"
    make = (
        "text => { const d = new DataTransfer(); d.items.add(new File([text], 'a.csv')); return d }"
    )
    page.dispatch_event("#drop-files", "drop", {"dataTransfer": page.evaluate_handle(make, text)})
    answer = page.locator(".answer", has_text="Month first")
    expect(answer).to_contain_text("2024-01-02 10:00")
    answer.get_by_role("button").click()
    expect(page.locator("#understood-files > .preview")).to_contain_text("2024-01-02 10:00:001.5")
    assert saved(empty, "a") == {"files": ["a.csv"], "day_first": False}


def test_dragging_and_going_back(tabs, empty):
    ten_days(empty, "A", "B")
    page, other = tabs("model=m&step=trends"), tabs("model=m&step=trends")
    page.bring_to_front()
    drag(page, 0.2, 0.3)
    page.click("#leave-out")
    drag(page, 0.7, 0.5)
    page.get_by_label("Label", exact=True).fill("leak")
    page.keyboard.press("Enter")
    expect(other.locator("#marks button")).to_have_text(["left out×", "leak×"])
    assert saved(empty, "m")["skip"] == ["2025-01-03 00:00..2025-01-04 00:00"]
    labels = (empty.folder / saved(empty, "m")["events"]).read_text().splitlines()
    assert labels == ["start,end,label", "2025-01-06 00:00:00,2025-01-08 00:00:00,leak"]

    drag(page, 0.1, 0.4)
    page.click("#zoom-to")
    page.reload()
    expect(page.locator("#period")).to_contain_text("2025-01-02 00:00 to 2025-01-05 00:00")
    page.go_back()
    expect(page.locator("#period")).to_contain_text("(10 days)")
    page.locator("#marks button").first.click()
    expect(page.locator("#marks button")).to_have_count(1)
    page.keyboard.press("Control+z")
    expect(page.locator("#marks button")).to_have_count(2)


def test_the_keyboard_alone_among_a_thousand_tags(tabs, empty):
    ten_days(empty, *(f"TI{number:04}" for number in range(1000)))
    page = tabs("model=m&step=trends&tag=none")
    page.focus("#find-tag")
    page.keyboard.type("ti*98 0")
    for key in ("Enter", "Tab", "Tab", "Tab", "ArrowDown", "Space"):
        page.keyboard.press(key)
    expect(page.locator(".heading b")).to_have_text(["TI0098"])
    expect(page.locator("[id='row-tag:TI0198']")).to_have_class("unused")
    page.focus("#touch")
    for key in ("+", "ArrowRight", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#marks button")).to_have_count(1)
    skip = "2025-01-04 12:00..2025-01-09 12:00"
    assert saved(empty, "m") == {"files": ["a.parquet"], "exclude": ["TI0198"], "skip": [skip]}


def test_names_stay_text_and_fit_the_screen(tabs, empty):
    long = "磨煤机出口温度" * 20
    ten_days(empty, MARKUP, long, "درجة الحرارة")
    empty.post("models/m/label", period="2025-01-02..2025-01-05", label=MARKUP)
    empty.post("models/m", goal="sensor", set={"target": MARKUP, "exclude": long})
    page = tabs()
    for view, sign in (
        ("data", "#findings table"),
        ("trends", ".heading"),
        ("trends&layout=overlay", ".several"),
        ("trends&layout=scatter", "#figure .xtitle"),
        ("fit", ".command"),
    ):
        page.goto(f"{empty.url}#model=m&step={view}")
        page.wait_for_selector(sign)
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0
        assert page.evaluate(FITS_ACROSS)


def test_a_click_writes_a_name_into_a_formula(tabs, empty):
    ten_days(empty, "Расход пара", "B")
    page = tabs("model=m&step=trends")
    page.locator("#field-derive").press_sequentially("C = 2,5 * рас")
    page.locator("#insert button", has_text="Расход пара").click()
    page.keyboard.press("Enter")
    expect(page.locator(".heading b")).to_have_text(["Расход пара", "B", "C"])
    assert saved(empty, "m")["derive"] == ["C = 2.5 * `Расход пара`"]


def test_text_that_is_still_being_typed_is_saved(tabs, empty):
    ten_days(empty, "A", "B")
    page = tabs("model=m&step=trends")
    page.locator("#field-when").press_sequentially("A > -0,5")
    expect(page.locator("#help-when")).to_contain_text("where A > -0.5 does not hold")
    expect(page.locator("#field-when")).to_be_focused()
    page.reload()
    expect(page.locator("#field-when")).to_have_value("A > -0.5")
