import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score

import plantsense as ps
from plantsense.data.table import About, Table
from plantsense.jobs.classifier.discovery.search import find_states

CENTRES = np.array([[0, 0, 0], [6, 0, 0], [0, 6, 0], [0, 0, 6]])
LOAD = np.array([2, 1, 3, 2, 1, 2])


def wandering(rng, rows, tags, memory=50):
    pole = 1 - 1 / memory
    return lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.normal(size=(rows, tags)), axis=0)


def plant(seed, states=(0, 1, 2), rounds=6, drift=0.0, load_steps=False):
    """Each state raises one tag, while the load moves all six."""
    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(states) for _ in range(rounds)])
    truth = np.repeat(order, rng.integers(80, 240, len(order)))
    load = wandering(rng, len(truth), 1)
    if load_steps:
        load = np.repeat(rng.uniform(-2, 2, len(truth)), 130)[: len(truth), None]
    rows = np.pad(CENTRES[truth], ((0, 0), (0, 3))) + load * LOAD
    rows += drift * np.linspace(-1, 1, len(truth))[:, None] * rng.normal(size=6)
    return rows + rng.normal(0, 0.5, rows.shape), truth


def states_of(rows, count=None):
    return find_states(rows, [slice(0, len(rows))], count)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("trouble", [{}, {"drift": 3.0}, {"load_steps": True}])
def test_states_are_found_under_load_and_drift(seed, trouble):
    rows, truth = plant(seed, **trouble)
    found = states_of(rows)
    assert found.max() == 2 and adjusted_rand_score(truth, found) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_load_swings_drift_and_cycles_are_not_states(seed):
    rng = np.random.default_rng(seed)
    noise, cycle = rng.normal(size=(3000, 6)), np.sin(np.arange(3000) / 60)[:, None]
    for rows in (wandering(rng, 3000, 6), noise.cumsum(axis=0), 10 * cycle * LOAD + noise):
        assert states_of(rows).max() < 1


def test_a_given_count_merges_the_nearest_states():
    rows, truth = plant(0, (0, 1, 2, 3))
    found = states_of(rows, 3)
    assert found.max() == 2
    assert all(np.mean(found[truth == k] == np.median(found[truth == k])) > 0.97 for k in range(4))


@pytest.fixture(scope="module")
def history(timed):
    def table(seed, day, states=(0, 1, 2)):
        rows, truth = plant(seed, states)
        table = timed(dict(zip("abcdef", rows.T, strict=True)), day)
        return Table.of(table, About(units={"a": "bar"})), truth

    return table


@pytest.fixture(scope="module")
def found(history):
    """The model, and the name that it gave to each true state."""
    table, truth = history(0, 0)
    model = ps.Classifier(discover=True).fit(table)
    labels = model.predict(table)["label"]
    return model, [labels.filter(truth == k).mode().item() for k in range(3)]


def test_the_states_are_recognised_later_and_a_new_one_is_unknown(found, history):
    (model, names), (table, truth) = found, history(1, 100, (0, 1, 2, 3))
    assert model.verdict_.level == "good" and model.verdict_.startswith("Found 3 states")
    right = model.predict(table)["label"].to_numpy() == np.array([*names, "unknown"])[truth]
    assert all(right[truth == k].mean() > 0.8 for k in range(4))


def test_shares_stays_moves_and_telling_tags_are_the_true_ones(found, history):
    (model, names), (_, truth) = found, history(0, 0)
    states, codes = model.evaluation_.states, [model.classes_.index(name) for name in names]
    moves, changes = np.zeros((3, 3), int), np.flatnonzero(np.diff(truth))
    np.add.at(moves, (truth[changes], truth[changes + 1]), 1)
    assert (states.moves[np.ix_(codes, codes)] == moves).all()
    assert [*map(states.share, codes)] == pytest.approx(np.bincount(truth) / len(truth), abs=0.01)
    assert model.state_episodes().height == len(changes) + 1
    assert states.describe(codes[1]).startswith("a ") and " bar (" in states.describe(codes[1])
    assert states.describe(codes[2]).startswith("b ")
    assert "Moves between states" in str(model.page())


def test_states_are_renamed_merged_and_dropped_without_the_data(found, history, tmp_path):
    (model, (first, second, third)), (table, _) = found, history(2, 100)
    before = model.predict(table)
    model.edit_states({second: "run", first: "idle"}, [(third, second)]).save(tmp_path / "m.psm")
    merged = ps.load(tmp_path / "m.psm")
    after, names = merged.predict(table), {first: "idle", second: "run", third: "run"}
    assert after["label"].equals(before["label"].replace(names))
    assert (after["confidence"] >= before["confidence"] - 1e-9).all()
    assert set(merged.classes_) == {"idle", "run"} and merged.verdict_.startswith("Found 2 states")
    assert merged.evaluation_.rows.sum() == model.evaluation_.rows.sum()
    stream = merged.start()
    steps = [stream.step(row["time"], row)._asdict() for row in table[:300].iter_rows(named=True)]
    assert_frame_equal(pl.DataFrame(steps), after[:300], abs_tol=1e-8)

    dropped = model.edit_states(drop=[third]).edit_states({first: "idle"}).predict(table)
    gone = dropped.filter(before["label"] == third)
    assert gone.select("label", "status").unique().rows() == [("unknown", "uncertain")]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"rename": {"state-9": "x"}}, "no state 'state-9'"),
        ({"rename": {"state-1": "unknown"}}, "cannot be called"),
        ({"merge": ["state-1"]}, "two states or more"),
        ({"drop": ["state-1", "state-2"]}, "must remain"),
    ],
)
def test_an_edit_that_makes_no_sense_is_refused(found, edit, message):
    with pytest.raises(ps.PlantsenseError, match=message):
        found[0].edit_states(**edit)


def test_what_cannot_be_discovered_is_refused(history, grades):
    one_state = history(0, 0, (0, 0, 0))[0]
    for options, table, message in [
        ({}, one_state, "only one state"),
        ({}, one_state[:50], "at least 200 rows"),
        ({}, one_state.drop("time"), "needs times"),
        ({"label": "b"}, one_state, "not for --discover"),
        ({"states": 1}, one_state, "from 2 to 20"),
    ]:
        with pytest.raises(ps.PlantsenseError, match=message):
            ps.Classifier(discover=True, **options).fit(table)
    with pytest.raises(ps.PlantsenseError, match="learned from labels"):
        grades.edit_states({"x": "y"})


def test_the_states_command_edits_and_lists(found, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found[0].save("found.psm")
    words = "states found.psm --rename state-1=idle --merge state-2,state-3 --episodes e.csv"
    assert "Give -o" in cli(*words.split()).err
    assert "idle" in cli(*words.split(), "-o", "named.psm").out
    assert ps.load("named.psm").classes_ == ("idle", "state-2")
    assert set(pl.read_csv("e.csv")["label"]) == {"idle", "state-2"}


@pytest.fixture(scope="module")
def alarms(timed):
    """Twelve episodes of four kinds, of different sizes and at different loads."""
    rng, kinds = np.random.default_rng(0), np.tile([0, 1, 2, 3], 3)
    rows = wandering(rng, 3000, 1) * LOAD + rng.normal(0, 0.3, (3000, 6))
    firsts = 200 + 230 * np.arange(12)
    for kind, first, size in zip(kinds, firsts, rng.uniform(3, 9, 12), strict=True):
        tag, change = [(0, size), (0, -size), (3, size), (5, rng.normal(0, size / 2, 60))][kind]
        rows[first : first + 60, tag] += change
    table = timed(dict(zip("abcdef", rows.T, strict=True)))
    episodes = pl.DataFrame({"start": table["time"][firsts], "end": table["time"][firsts + 59]})
    return table, episodes.with_columns(peak=2.0, suspects=pl.lit(None, pl.String)), kinds


def test_episodes_that_look_alike_are_grouped_named_and_learned(alarms):
    table, episodes, kinds = alarms
    groups = ps.group_episodes(episodes, table)
    assert groups.table["label"].to_list() == [f"group-{kind + 1}" for kind in kinds]
    assert [text[:3] for text in groups.table["changed"][:4]] == ["a +", "a -", "d +", "f n"]
    events = groups.named({"group-1": "leak", "group-3": "fouling"})
    model = ps.Classifier(normal="normal").fit(table, events)
    assert model.classes_ == ("normal", "fouling", "leak") and model.evaluation_.score > 0.95
    with pytest.raises(ps.PlantsenseError, match="no group 'group-7'"):
        groups.named({"group-7": "leak"})
    with pytest.raises(ps.PlantsenseError, match="No episode covers"):
        ps.group_episodes(episodes, table[:150])
    assert "Left out 11 episodes" in ps.group_episodes(episodes, table[:400]).summary()


def test_the_group_command_reads_a_table_of_episodes(alarms, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    alarms[0].write_csv("plant.csv")
    alarms[1].write_csv("episodes.csv")
    done = cli("group", "episodes.csv", "plant.csv", "--name", "group-2=leak", "-o", "events.csv")
    assert done.out.startswith("12 episodes in 4 groups")
    assert pl.read_csv("events.csv")["label"].to_list() == ["unknown", "leak", *["unknown"] * 2] * 3
