"""The test of a classifier must not learn from the rows that it scores."""

import numpy as np
import polars as pl
import pytest

import plantsense as ps
from plantsense.evaluation.replicates import find_id_column, replicate_groups


def replicated(seed, noise, copies=3, count=100):
    """Shuffled replicates of samples whose grades are random."""
    rng = np.random.default_rng(seed)
    sample = rng.permutation(np.repeat(np.arange(count), copies))
    values = rng.normal(size=(count, 6))[sample] + rng.normal(0, noise, (len(sample), 6))
    return pl.DataFrame(values).with_columns(grade=rng.choice(["a", "b"], count)[sample]), sample


def fit(table, **options):
    return ps.Classifier("grade", method="prototypes", **options).fit(table)


@pytest.mark.parametrize(("noise", "copies"), [(0.0, 6), (0.02, 3), (0.1, 2)])
def test_replicates_do_not_make_random_grades_look_learned(noise, copies):
    model = fit(replicated(0, noise, copies)[0])
    assert model.verdict_.startswith("No better than guessing")
    assert model.evaluation_.samples == pytest.approx(100, abs=8)
    assert "rows are replicates" in model.summary()


@pytest.mark.parametrize("seed", range(5))
def test_replicates_are_found_and_other_samples_stay_apart(seed):
    table, sample = replicated(seed, 0.05, np.random.default_rng(seed).integers(1, 6, 100))
    groups = replicate_groups(table.drop("grade").to_numpy(), 0 * sample)
    assert len(set(zip(sample, groups, strict=True))) <= 101
    assert len(set(groups)) > 85


@pytest.mark.parametrize(
    ("name", "as_id", "options"),
    [
        ("Sample No.", float, {}),
        ("Probe", "P-{}".format, {}),
        ("key", float, {}),
        ("key", "P-{}".format, {"sample_id": "key"}),
    ],
)
def test_rows_with_one_id_are_held_out_together(name, as_id, options):
    table, sample = replicated(1, 0.4, copies=4)
    model = fit(table.with_columns(pl.Series(name, [*map(as_id, sample)])), **options)
    assert model.verdict_.startswith("No better than guessing")
    assert name not in model.tags_ and f"Took {name} as the ID" in model.summary()


def test_a_count_that_separates_the_classes_is_no_id():
    count = np.random.default_rng(0).integers(60, size=400).astype(float)
    table = pl.DataFrame({"specks": count, "grade": np.where(count > 30, "b", "a")})
    assert find_id_column(table, "grade") is None


def test_batches_that_hold_several_classes_leave_each_class_to_learn_from(samples):
    table = samples(240, apart=4).with_columns(lot=pl.int_range(pl.len()) % 6)
    assert fit(table, sample_id="lot").evaluation_.samples <= 6
    with pytest.raises(ps.PlantsenseError, match="Too few different rows"):
        fit(table.with_columns(lot=pl.col("grade") + "1"), sample_id="lot")
    with pytest.raises(ps.PlantsenseError, match="column of sample IDs 'lots'"):
        fit(table, sample_id="lots")


def test_training_samples_are_recognised_in_any_table(grades, samples, tmp_path):
    old, new = samples(700), samples(200, seed=1)
    old.reverse().with_columns(pl.col(pl.Float64).round(3)).write_csv(tmp_path / "copy.csv")
    grades.save(tmp_path / "grades.psm")
    model = ps.load(tmp_path / "grades.psm")
    for table in (old.head(299), old["grade", "c", "b", "a"][::3], tmp_path / "copy.csv"):
        assert model.evaluate(table).verdict.startswith("Not scored")
        with pytest.raises(ps.PlantsenseError, match="fitted on these rows"):
            model.review(table)
    mixed = pl.concat([old, new]).sample(fraction=1, shuffle=True, seed=0)
    assert 198 <= model.review(mixed).rows <= 200
    assert (model.evaluate(mixed).confusion == model.evaluate(new).confusion).all()


def test_new_samples_of_switches_are_scored_though_they_repeat_old_ones():
    def switches(seed):
        rng = np.random.default_rng(seed)
        table = pl.DataFrame(rng.integers(2, size=(200, 3)).astype(float), list("abc"))
        return table.with_columns(grade=(table["a"].to_numpy() > 0) ^ (rng.random(200) < 0.1))

    assert fit(switches(0)).review(switches(1)).rows == 200


@pytest.mark.parametrize("independent", [False, True])
def test_a_class_with_one_episode_is_unproven_even_if_a_gap_divides_it(timed, independent):
    def verdict(*episodes):
        codes, rng = np.repeat(episodes, 150), np.random.default_rng(0)
        table = timed({"a": rng.normal(4.0 * codes), "b": rng.normal(size=len(codes))})
        table = table.with_columns(state=np.array(["ok", "leak"])[codes])
        table = pl.concat([table[:200], table[230:]])
        return ps.Classifier("state", independent=independent).fit(table).verdict_

    once = verdict(0, 1, 0, 0)
    assert once.level != "good" and "Unproven for leak, seen only once" in once.in_full()
    assert "Unproven" not in verdict(0, 1, 0, 1).in_full()
