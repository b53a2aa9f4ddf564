"""A monitor's standing alarm on the page: a second fault, accepting it, and taking that back."""

from playwright.sync_api import expect

from tests.live import models
from tests.live.rig import make_site, query, unlinked
from tests.live.test_page import MARKUP, serve, tab  # noqa: F401


def readings(row, **offsets):
    usual = models.readings(row)
    return usual | {tag: usual[tag] + offset for tag, offset in offsets.items()}


async def test_a_second_fault_has_its_own_episode(tmp_path):
    site = make_site(tmp_path, {"unit": models.monitor()})
    async with unlinked(site) as rig:
        for row in range(150):
            rig.step(readings(row, AI206=3.0 * (row >= 50), TI202=40.0 * (row >= 120)))
        found = query(site, "SELECT substr(detail, 1, 5), ended FROM episodes ORDER BY began")
        assert found == [("AI206", None), ("TI202", None)]
        for row in range(150, 400):
            rig.step(readings(row))
    assert query(site, "SELECT count(*) FROM episodes WHERE ended IS NULL") == [(0,)]


def test_a_fault_that_spreads_within_minutes_is_one_however_short_the_cycle():
    counter, second = models.monitor().fault_counter(), 1_000_000
    for time in range(600):
        row = {"score": 3.0, "alarm": 1, "suspects": "AI206" if time < 300 else "AI206;TI201"}
        assert not counter.new_fault(time * second, row)


def test_a_change_is_accepted_on_the_page_recorded_and_taken_back(serve, tab, call):  # noqa: F811
    served, card = serve(), tab.locator("[data-model=unit]")
    rows = iter(range(125, 1000))

    async def alarm_after(count):
        for _ in range(count):
            served.rig.step(readings(next(rows), AI206=6.0))
        return served.rig["unit"].alarm

    assert call(alarm_after(100)) == 1
    tab.goto(served.url)
    tab.once("dialog", lambda dialog: dialog.accept(MARKUP))
    card.locator(".change", has_text="In alarm: AI206").get_by_role("button").click()
    expect(card).to_contain_text("Accepted: AI206, as from")
    expect(tab.locator("#events")).to_contain_text(MARKUP)
    assert [call(alarm_after(30)) for _ in range(10)] == [0] * 10
    (saved,) = query(served.site, "SELECT state FROM checkpoints WHERE model = 'unit'")[0]
    assert models.monitor().start(saved).state.acceptances[0].note == MARKUP

    card.get_by_role("button", name="Undo").click()
    expect(tab.locator("#events")).to_contain_text("took back AI206")
    assert call(alarm_after(10)) == 1


def test_requests_that_make_no_sense_are_refused(serve):  # noqa: F811
    post = serve().http.post
    for path, body, cause in [
        ("unit/accept", {}, '"tags"'),
        ("unit/accept", {"tags": ["AI260"]}, "AI206"),
        ("unit/undo-accept", {"accepted": "AI206"}, '"accepted"'),
        ("mill/accept", {"tags": ["AI206"]}, "no changes to accept"),
    ]:
        answer = post(f"/api/models/{path}", json=body)
        assert (answer.status_code, cause in answer.json()["detail"]) == (400, True)
