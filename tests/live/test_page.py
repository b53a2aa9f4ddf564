from contextlib import AsyncExitStack
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from plantsense.live import labs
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
                result = "fineness", rig.time, models.fineness(row) + 4 * (-1) ** (row // 10)
                labs.accept(rig.journal, rig["mill"], [result], "tag", rig.time)
        return rig

    def start(**page):
        port = free_port()
        jobs = {"mill": models.sensor(), "unit": models.monitor(), "states": models.classifier()}
        site = make_site(tmp_path, jobs, name=f"Works {MARKUP}", page={"port": port} | page)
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
    for token, shown in ("wrong", "That is not the token."), (TOKEN, "Enter a lab result"):
        tab.get_by_label("needs its token").fill(token)
        tab.get_by_role("button", name="Open").click()
        expect(tab.get_by_text(shown)).to_be_visible()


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
    expect(tab.locator("[data-model=unit]")).to_contain_text("suspects: AI206")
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


def test_an_operator_enters_a_result_and_handles_an_alarm(serve, tab):
    served = serve()
    tab.goto(served.url)
    tab.get_by_text("Enter a lab result").click()
    for minutes, reply in (600, "Not saved. The sample time is in the future."), (-7, "Saved 12.3"):
        sampled = served.rig.time + minutes * MINUTE
        tab.get_by_label("Sampled at").fill(format(from_micros(sampled, "UTC"), "%Y-%m-%dT%H:%M"))
        tab.get_by_label("Result", exact=True).fill("12.3")
        tab.get_by_role("button", name="Save").click()
        expect(tab.locator("article output")).to_contain_text(reply)
    assert typed(served) == [(sampled, 12.3)]

    alarm = tab.locator(".alarm", has_text="unit").first
    alarm.get_by_role("button", name="Acknowledge").click()
    expect(alarm).to_contain_text("acknowledged")
    assert query(
        served.site, "SELECT DISTINCT acknowledged FROM episodes WHERE model = 'unit'"
    ) == [(served.rig.time,)]
    alarm.get_by_role("button", name="Shelve 1 h").click()
    expect(tab.locator("[data-model=unit]")).to_contain_text("shelved until")
    expect(tab.locator("[data-model=unit].alarming")).to_have_count(0)
    served.rig.time += 61 * MINUTE
    expect(tab.locator("[data-model=unit].alarming")).to_have_count(1)
