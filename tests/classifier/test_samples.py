import numpy as np
import polars as pl
from scipy.special import softmax

import plantsense as ps


def true_probabilities(table):
    means = np.array([[0, 0], [2, 0], [0, 2]])
    return softmax(-((table["a", "b"].to_numpy()[:, None] - means) ** 2).sum(axis=2) / 2, axis=1)


def test_grades_and_confidence_are_near_those_of_bayes(grades, samples):
    table = samples(4000, seed=1)
    out, truth = grades.predict(table), true_probabilities(table)
    right = (out["label"] == table["grade"]).to_numpy()
    best = np.mean(np.array(["x", "y", "z"])[truth.argmax(axis=1)] == table["grade"].to_numpy())
    assert right.mean() > best - 0.02
    ranked = np.sort(truth, axis=1)
    assert np.abs(out["confidence"].to_numpy() - ranked[:, -1]).mean() < 0.05
    assert np.abs(out["margin"].to_numpy() - (ranked[:, -1] - ranked[:, -2])).mean() < 0.1


def test_a_close_call_is_uncertain_and_names_its_runner_up(grades):
    line = pl.DataFrame({"a": np.linspace(0, 2, 100), "b": -1.0, "c": 0.0})
    close = grades.predict(line).sort("margin").row(0, named=True)
    assert close["status"] == "uncertain"
    assert {close["label"], close["reason"].removeprefix("could be ")} == {"x", "y"}


def test_a_novel_sample_gets_the_best_class_without_confidence(grades):
    out = grades.start().step(None, {"a": 60.0, "b": 0.0, "c": 0.0})
    assert (out.label, out.status) == ("y", "uncertain")
    assert "unlike any training sample" in out.reason
    assert out.confidence < 0.5


def test_a_missing_value_is_implied_by_the_others(samples):
    def with_copy(table):
        return table.with_columns(
            d=pl.col("a") + np.random.default_rng(5).normal(0, 0.1, len(table))
        )

    model = ps.Classifier("grade").fit(with_copy(samples(400)))
    table = with_copy(samples(300, seed=1))
    out = model.predict(table.with_columns(a=pl.lit(None, pl.Float64)))
    assert (out["label"] == model.predict(table)["label"]).mean() > 0.93
    assert set(out["status"]) == {"uncertain"}


def test_labels_that_the_tags_do_not_explain_are_called_so_first(samples):
    noise = samples(420, apart=0)
    # Copies of a row would leak if they were split up.
    model = ps.Classifier("grade").fit(pl.concat([noise[:210]] * 2))
    assert model.summary().startswith("No better than guessing")
    assert model.predict(noise[210:])["confidence"].mean() < 0.5


def test_compare_ranks_every_method_and_saves_the_best(samples, tmp_path):
    model = ps.Classifier("grade", method="compare").fit(samples(400, apart=3))
    methods, scores = zip(*model.evaluation_.ranking, strict=True)
    assert set(methods) == {"auto", "prototypes", "pca-bp", "swarm-pnn"}
    assert list(scores) == sorted(scores, reverse=True) and scores[-1] > 0.75
    assert model.evaluation_.method == methods[0]
    model.save(tmp_path / "best.psm")
    new = samples(50, seed=1)
    assert ps.load(tmp_path / "best.psm").predict(new).equals(model.predict(new))


def test_dated_samples_are_independent_and_tested_on_the_latest(samples, timed):
    model = ps.Classifier("grade", method="prototypes").fit(timed(samples(200)))
    assert not model.evaluation_.over_time
    assert "the latest quarter" in model.summary()
    later = timed(samples(50, seed=1), day=40)
    assert model.evaluate(later).trace.times.tolist() == later["time"].dt.epoch("us").to_list()


def test_awkward_tables_give_sound_answers():
    """Few rows, a class of three, more tags than rows, constant and nearly empty tags."""
    rng, grades = np.random.default_rng(0), np.array([5] * 9 + [6] * 9 + [7] * 3)
    table = pl.DataFrame(rng.normal(3.0 * grades[:, None], size=(21, 25)))
    table = table.with_columns(flat=1.0, rare=pl.Series([1.0, 2.0] + [None] * 19), grade=grades)
    out = ps.Classifier("grade").fit(table).predict(table)
    assert out["label"].to_list() == [str(grade) for grade in grades]
    assert out["confidence"].is_between(1 / 3, 1).all()
