from contextlib import AsyncExitStack
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from plantsense.live import labs
from plantsense.live.swapping import swap
from plantsense.times import from_micros
from tests.live import models
from tests.live.rig import MINUTE, TIMEOUT, free_port, make_site, query, unlinked

expect.set_options(timeout=1000 * TIMEOUT)
TOKEN = "correct-horse-battery-staple"
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def serve(call, tmp_path):
    """Two hours of three models and an alarm that is still on, and the page that shows them."""
    stack = AsyncExitStack()

    async def fill(site):
        rig = await stack.enter_async_context(unlinked(site))
        rig.link.problem = ""
        for row in range(125):
            fault = {"AI206": 9 + row / 99} if row > 115 else {}
            rig.step(models.readings(row) | {"pH": 7 + row / 999, "base": 15.6} | fault)
            if row % 10 == 9:
                result = (
                    "fineness",
                    rig.time - 7_000_000,
                    models.fineness(row) + 4 * (-1) ** (row // 10),
                )
                labs.accept(rig.journal, rig["mill"], [result], "tag", rig.time)
        return rig

    def start(more=None, **page):
        port = free_port()
        jobs = {"mill": models.sensor(), "unit": models.monitor(), "states": models.classifier()}
        site = make_site(
            tmp_path, jobs | (more or {}), name=f"Works {MARKUP}", page={"port": port} | page
        )
        url = f"http://127.0.0.1:{port}"
        http = httpx.Client(base_url=url, timeout=TIMEOUT, trust_env=False)
        stack.callback(http.close)
        return SimpleNamespace(rig=call(fill(site)), site=site, url=url, http=http, stack=stack)

    yield start
    call(stack.aclose())


@pytest.fixture
def tab(browser):
    page, faults = browser.new_page(viewport={"width": 1440, "height": 1200}), []
    page.set_default_timeout(1000 * TIMEOUT)
    page.on("pageerror", faults.append)
    yield page
    page.close()
    assert not faults


def entry(served, **changes):
    return {"sampled": served.rig.time / 1e6 - 200, "value": 12.3} | changes


def typed(served):
    return query(served.site, "SELECT sampled, value FROM lab WHERE source = 'form'")


def test_health_and_metrics(serve):
    served = serve()
    assert served.http.get("/health").json() == {"ok": True, "problems": []}
    families = text_string_to_metric_families(served.http.get("/metrics").text)
    found = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert found["plantsense_cycles_total",] == 125
    assert found["plantsense_model_alarm", "unit"] == found["plantsense_model_decayed", "mill"] == 1
    estimate = served.rig["mill"].output["estimate"]
    assert found["plantsense_model_output", "mill", "estimate"] == estimate
    served.rig.link.problem = "the connection was lost"
    answer = served.http.get("/health")
    assert answer.status_code == 503 and "link plant" in answer.json()["problems"][0]


def test_requests_from_other_sites_and_wrong_ones_change_nothing(serve):
    served, lab = serve(), "/api/models/mill/lab"
    post, good = served.http.post, entry(served)
    answers = [
        (403, post(lab, json=good, headers={"Origin": "http://other.invalid"})),
        (403, post(lab, json=good, headers={"Sec-Fetch-Site": "cross-site"})),
        (403, served.http.get("/api/status", headers={"Host": "other.invalid"})),
        (415, post(lab, data=good)),
        (413, post(lab, json=good | {"more": "x" * 20_000})),
        (400, post(lab, content=b"\xff{", headers={"Content-Type": "application/json"})),
        (400, post(lab, json=entry(served, value="high"))),
        (400, post("/api/models/unit/lab", json=good)),
        (404, post("/api/models/mil/lab", json=good)),
        (400, post("/api/models/unit/acknowledge", json={"began": 1 << 70})),
        (400, post("/api/models/unit/shelve", json={"for": "2d"})),
        (400, served.http.get("/api/models/mill/trend?over=ever")),
    ]
    assert [answer.status_code for _, answer in answers] == [code for code, _ in answers]
    assert all(answer.json()["detail"] for _, answer in answers) and not typed(served)
    assert post(lab, json=good).is_success and post(lab, json=good).is_success
    assert len(typed(served)) == 1


def test_with_a_token_nothing_about_the_site_is_given_without_it(serve, monkeypatch, tab):
    monkeypatch.setenv("PAGE_TOKEN", TOKEN)
    served = serve(token_env="PAGE_TOKEN")
    for path in ("/health", "/metrics", "/api/status", "/api/models/mill/trend"):
        for given, code in (None, 401), ("wrong", 401), (TOKEN, 200):
            headers = {"Authorization": f"Bearer {given}"} if given else {}
            assert served.http.get(path, headers=headers).status_code == code
    assert served.http.post("/api/models/mill/lab", json=entry(served)).status_code == 401

    tab.goto(served.url)
    for token, shown in ("wrong", "That is not the token."), (TOKEN, "Lab results"):
        tab.get_by_label("needs its token").fill(token)
        tab.get_by_role("button", name="Open").click()
        expect(tab.get_by_text(shown, exact=True)).to_be_visible()


def test_the_page_shows_the_site_and_loads_nothing_from_elsewhere(serve, tab, call):
    served, asked = serve(), []
    tab.on("request", lambda request: asked.append(request.url))
    tab.goto(served.url)
    mill = tab.locator("[data-model=mill]")
    expect(tab.locator("h1")).to_have_text(f"Works {MARKUP}")
    expect(mill.locator("strong")).to_have_text(f"{served.rig['mill'].output['estimate']:#.4g}")
    expect(mill.locator("circle")).to_have_count(12)
    expect(mill.locator("path.band")).to_be_visible()
    expect(mill).to_contain_text("Accuracy has decayed")
    verdict = models.sensor().verdict_
    expect(mill).to_contain_text(f"Test at the fit: {verdict.level}. {verdict}")
    expect(tab.locator("[data-model=unit]")).to_contain_text("In alarm: AI206")
    expect(tab.locator("[data-model=unit] rect.episode").first).to_be_visible()
    expect(tab.locator("[data-model=states] path.lane").first).to_be_visible()
    tab.get_by_label("Filter the models").fill("sensor")
    expect(tab.locator("article:visible")).to_have_count(1)

    served.rig.link.problem = MARKUP
    expect(tab.locator("#links")).to_contain_text(MARKUP)
    expect(tab.locator("img")).to_have_count(1)
    call(served.stack.aclose())
    expect(tab.get_by_role("alert")).to_contain_text("No contact with the runner")
    assert all(url.startswith(served.url) for url in asked)


def save_result(tab, sampled, text):
    tab.get_by_label("Sampled at").fill(format(from_micros(sampled, "UTC"), "%Y-%m-%dT%H:%M"))
    tab.get_by_label("Result", exact=True).fill("")
    tab.get_by_label("Result", exact=True).press_sequentially(text)
    tab.get_by_role("button", name="Save", exact=True).click()


def open_lab(tab, served):
    tab.goto(served.url)
    tab.get_by_text("Lab results", exact=True).click()
    return tab.locator("article output")


def test_the_form_reads_commas_and_asks_before_it_takes_or_replaces(serve, tab):
    served = serve()
    reply, sampled = open_lab(tab, served), served.rig.time - 2 * MINUTE
    for when, text, answer in (
        (sampled + 600 * MINUTE, "12.3", "Not saved. The sample time is in the future."),
        (sampled, "156", "156 is far from the known results"),
        (sampled, "-5", "-5 is far from the known results"),
        (sampled, "15,6", "Saved 15.6"),
    ):
        save_result(tab, when, text)
        expect(reply).to_contain_text(answer)
    expect(tab.get_by_label("Sampled at")).to_have_value("")
    save_result(tab, sampled, "14")
    expect(reply).to_contain_text("14 would replace 15.6")
    assert typed(served) == [(sampled, 15.6)]
    tab.get_by_role("button", name="Save anyway").click()
    expect(tab.locator(".result").first).to_contain_text("14")
    assert typed(served) == [(sampled, 15.6), (sampled, 14)]


def test_results_are_corrected_withdrawn_and_confirmed_in_the_list(serve, tab):
    served = serve()
    reply, newest = open_lab(tab, served), tab.locator(".result").first
    (with_seconds,) = query(served.site, "SELECT max(sampled) FROM lab")[0]
    newest.get_by_role("button", name="Correct").click()
    tab.get_by_label("Corrected result").fill("12,25")
    tab.get_by_role("button", name="Save correction").click()
    expect(newest.locator("b")).to_have_text("12.25")
    assert typed(served) == [(with_seconds, 12.25)]
    newest.get_by_role("button", name="Withdraw").dblclick(delay=100)
    expect(newest).to_contain_text("withdrawn")
    expect(tab.locator("[data-model=mill] circle")).to_have_count(11)

    assert (
        served.http.post("/api/models/mill/lab", json=entry(served, value=99)).json()["state"]
        == "held"
    )
    expect(tab.locator("#summary")).to_contain_text("1 lab result held")
    newest.get_by_role("button", name="Confirm").click()
    expect(reply).to_contain_text("Saved 99")
    states = query(served.site, "SELECT state FROM lab WHERE source = 'form'")
    assert states == [("used",), ("withdrawn",), ("held",), ("confirmed",)]


def test_a_save_whose_answer_is_lost_is_not_called_unsaved(serve, tab):
    served = serve()
    reply, sampled = open_lab(tab, served), served.rig.time - 2 * MINUTE
    expect(tab.locator(".result")).to_have_count(12)

    def lose_the_answer(route):
        served.http.post("/api/models/mill/lab", json=route.request.post_data_json)
        route.abort("timedout")

    tab.route("**/lab", lose_the_answer, times=1)
    save_result(tab, sampled, "12.75")
    expect(reply).to_contain_text("The runner did not answer. It may have been saved.")
    expect(tab.locator(".result").first).to_contain_text("12.75")
    tab.get_by_role("button", name="Save", exact=True).click()
    expect(reply).to_contain_text("Saved 12.75")
    assert typed(served) == [(sampled, 12.75)]


def test_trouble_among_many_models_is_found_at_once_on_a_phone(serve, tab, call):
    served = serve({f"spare{number}": models.sensor(method="pls") for number in range(12)})
    served.site.settings.models["spare9"].file.write_bytes(b"damaged")
    call(swap(served.rig.runner, served.rig["spare9"]))
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.goto(served.url)
    kinds = tab.locator(".trouble .pill:first-child")
    expect(kinds.first).to_have_text("alarm")
    order = list(dict.fromkeys(kinds.all_inner_texts()))
    assert order[-3:] == ["decayed", "file refused", "uncertain"]
    expect(tab.locator("[data-model=spare9] .badges")).not_to_contain_text("good")
    tab.get_by_role("button", name="1 file refused").click()
    expect(tab.locator("article:visible h3")).to_have_text(["spare9"])
    tab.locator(".alarm").get_by_role("link", name="unit").first.click()
    expect(tab.locator("[data-model=unit] h3")).to_be_in_viewport()
    expect(tab.get_by_role("button", name="1 decayed")).to_be_in_viewport()
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    tab.get_by_label("Filter the models").fill("ti201")
    expect(tab.locator("article:visible h3")).to_have_text(["unit", "states"])


def test_a_double_click_shelves_one_alarm_and_errors_are_plain(serve, tab):
    served = serve({"twin": models.monitor()})
    tab.goto(served.url)
    shelve = tab.get_by_role("button", name="Shelve 1 h").first
    shelve.click(trial=True)
    box = shelve.bounding_box()
    for count in 1, 2:
        tab.mouse.click(box["x"] + 9, box["y"] + 9, click_count=count)
        expect(tab.get_by_role("button", name="Unshelve")).to_have_count(1)
    tab.route("**/shelve", lambda route: route.fulfill(status=502, body="<html>"))
    shelve.click()
    expect(tab.locator("#alarm-reply")).to_contain_text("ended with HTTP error 502")
    assert len(query(served.site, "SELECT * FROM events WHERE kind = 'shelved'")) == 1


def test_an_operator_handles_an_alarm(serve, tab, call):
    served = serve()

    async def another_fault():
        for row in range(125, 140):
            served.rig.step(models.readings(row) | {"TI201": 2 * models.readings(row)["TI201"]})

    call(another_fault())
    tab.goto(served.url)
    expect(tab.locator(".alarm", has_text="unit").first).to_contain_text("TI201")
    alarm = tab.locator(".alarm", has_text="unit").first
    alarm.get_by_role("button", name="Acknowledge").click()
    expect(alarm).to_contain_text("acknowledged")
    assert query(
        served.site, "SELECT DISTINCT acknowledged FROM episodes WHERE model = 'unit'"
    ) == [(served.rig.time,)]
    expect(tab.locator("#events")).to_contain_text("unit acknowledged")
    alarm.get_by_role("button", name="Shelve 1 h").click()
    expect(tab.locator("[data-model=unit]")).to_contain_text("shelved until")
    expect(tab.locator("[data-model=unit].alarming")).to_have_count(0)
    served.rig.time += 61 * MINUTE
    expect(tab.locator("[data-model=unit].alarming")).to_have_count(1)
