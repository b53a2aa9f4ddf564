import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense.jobs.classifier.costs import Costs, HeldOutProbabilities


def heats(rows, seed):
    """4% are off specification, and lie 1.5 deviations from the others."""
    rng = np.random.default_rng(seed)
    off = rng.random(rows) < 0.04
    return pl.DataFrame({"a": rng.normal(1.5 * off), "grade": np.where(off, "off", "ok")})


def fit(table, **options):
    return ps.Classifier("grade", **options).fit(table)


def test_a_cost_moves_the_border_to_where_bayes_puts_it(tmp_path):
    """A cost of 24 cancels the odds of 1 to 24, so the border is midway between the classes."""
    model, new = ps.Classifier("grade", miss_cost={"off": 24}).fit(heats(2000, 0)), heats(5000, 1)
    model.save(tmp_path / "m.psm")
    said = ps.load(tmp_path / "m.psm").predict(new)["label"] == "off"
    assert (said == (new["a"] > 0.75)).mean() > 0.85
    result = model.evaluate(new)
    (ok, ok_as_off), (off_as_ok, off) = result.confusion[::-1, 1::-1]
    assert result.score == pytest.approx(
        (ok + 24 * off) / (ok + ok_as_off + 24 * (off + off_as_ok))
    )
    assert "weighted by the costs" in result.verdict and "24 (used)" in model.summary()


def test_the_share_that_was_asked_for_is_found_later_and_the_trade_is_shown():
    plain, wanted = fit(heats(1500, 0)), fit(heats(1500, 0), find="off=80%")
    found = [m.evaluate(heats(8000, 1)).confusion[0] for m in (plain, wanted)]
    assert found[0][0] / found[0].sum() < 0.3 and 0.7 < found[1][0] / found[1].sum() < 0.95
    lines = plain.evaluation_.trade_offs
    assert [line.found for line in lines] == sorted(line.found for line in lines)
    assert lines[0].found == plain.evaluation_.right[0] < lines[-1].found
    assert lines[0].false_alarms < lines[-1].false_alarms and "--find" in plain.summary()


def test_the_least_cost_that_finds_a_share_is_chosen():
    own = np.array([0.5, 0.2, 0.1, 0.05, 0.01])
    held_out = HeldOutProbabilities(np.column_stack([1 - own, own]), np.ones(5, int))
    # Half of 5 + 1 rows is three, and the third has odds of 1 to 9.
    assert Costs(np.ones(2)).finding({1: 0.5}, held_out).misses == pytest.approx([1, 9], rel=0.06)


def test_ordered_grades_get_the_median_and_a_near_miss_counts_as_partly_right(samples):
    costs = Costs.of(["a", "b", "c"], {}, ["c", "a", "b"])
    assert costs.choose(np.array([[0.2, 0.42, 0.38]])).tolist() == [0]
    result = fit(samples(400), order="y,x,z").evaluation_
    steps = np.abs(np.array([1, 0, 2]) - np.array([[1], [0], [2]]))
    off_by = (result.confusion[:, :3] * steps).sum() / result.rows.sum()
    assert result.score == pytest.approx(1 - off_by / 2) and result.score > result.accuracy


def test_costs_apply_over_time(timed):
    rng, codes = np.random.default_rng(0), np.tile(np.repeat([0, 1], [60, 15]), 40)
    table = timed({"a": rng.normal(0.8 * codes), "grade": np.array(["ok", "off"])[codes]})
    plain, costly = (
        ps.Classifier("grade", **options).fit(table[:2000]).evaluate(table[2000:])
        for options in ({}, {"miss_cost": "off=8"})
    )
    assert costly.right[0] > 1.2 * plain.right[0] and costly.right[1] < plain.right[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"miss_cost": "off"}, "a class and a number"),
        ({"miss_cost": "of=3"}, "no class 'of'"),
        ({"find": "off=90"}, "0.9 or 90%"),
        ({"find": "off=0.9", "miss_cost": "off=2"}, "only one"),
        ({"order": ["ok"]}, "lacks off"),
        ({"order": "ok,ok"}, "each class once"),
    ],
)
def test_costs_that_make_no_sense_are_refused(options, message):
    with pytest.raises(ps.PlantsenseError, match=message):
        fit(heats(300, 0), **options)
