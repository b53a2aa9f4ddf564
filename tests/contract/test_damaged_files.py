"""A model file with anything wrong in it opens and works, or is refused in one sentence."""

import io
import json
import random
import re
import zipfile
from functools import reduce
from operator import getitem

import numpy as np
import pytest

import plantsense as ps
from plantsense.jobs.loading import loads
from tests.contract.conftest import build

ODD_VALUES = [None, -1, 0, 1e300, 10**12, 10**30, "x", [], {}, True]
ODD_VALUES += [{"$float": "nan"}, {"$array": 0}]
TRIES = 60


def members_of(packed):
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def places(node):
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


def with_odd_value(members, rng):
    index = json.loads(members["index.json"])
    node, key = rng.choice(list(places(index)))
    node[key] = rng.choice(ODD_VALUES)
    return members | {"index.json": json.dumps(index)}


def with_odd_array(members, rng):
    name = rng.choice([name for name in members if name.endswith(".npy")])
    array = np.atleast_1d(np.load(io.BytesIO(members[name])))
    odd = [array[:-1], array[:0], array[None], array.astype(str), np.full(array.shape, np.nan)]
    np.save(content := io.BytesIO(), rng.choice([*odd, np.full(array.shape, 10**9), array.T]))
    return members | {name: content.getvalue()}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("spoil", [with_odd_value, with_odd_array])
def test_wrong_contents_work_or_are_refused(default_subject, spoil):
    members, rng, refused = members_of(default_subject.model.to_bytes()), random.Random(0), 0
    for _ in range(TRIES):
        try:
            model = loads(zipped(spoil(members, rng)), "model.psm")
            assert default_subject.predict(model=model).height == default_subject.later.height
        except ps.PlantsenseError:
            refused += 1
    assert refused


def test_a_changed_byte_or_a_cut_is_noticed(default_subject):
    packed, rng = default_subject.model.to_bytes(), random.Random(0)
    for _ in range(TRIES):
        at = rng.randrange(len(packed))
        with pytest.raises(ps.PlantsenseError, match="damaged"):
            loads(packed[:at], "model.psm")
        try:
            model = loads(packed[:at] + bytes([packed[at] ^ 16]) + packed[at + 1 :], "model.psm")
        except ps.PlantsenseError:
            continue
        assert model.to_bytes() == packed  # The byte was in a part of the zip that nothing reads.


def test_a_pickle_is_never_opened(default_subject, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    np.save(content := io.BytesIO(), np.array([Trap()]), allow_pickle=True)
    members = members_of(default_subject.model.to_bytes()) | {"0.npy": content.getvalue()}
    with pytest.raises(ps.PlantsenseError, match="damaged"):
        loads(zipped(members), "model.psm")
    assert not (tmp_path / "ran").exists()


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(ps.PlantsenseError, match=r"newer plantsense \(format 99\); upgrade"):
        loads(zipped({"index.json": json.dumps({"format": 99})}), "model.psm")


def changed(packed, path, value):
    """The file with another value at a path in its content, such as `engine/$version`."""
    members = members_of(packed)
    index = json.loads(members["index.json"])
    *parents, key = path.split("/")
    reduce(getitem, parents, index["content"])[key] = value
    return zipped(members | {"index.json": json.dumps(index)})


def refused_as_newer(cause):
    message = f"was written by a newer plantsense ({cause}); upgrade plantsense to open it."
    return pytest.raises(ps.PlantsenseError, match=re.escape(message))


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("$version", 99, "model, version 99"),
        ("preprocessor/$version", 99, "preprocessor, version 99"),
        ("engine", {"$form": "new engine", "$version": 1}, "new engine, version 1"),
        ("options/new_option", 1, "option new_option"),
        ("options/method", "new-method", "method new-method"),
    ],
)
def test_a_model_from_a_newer_release_asks_for_an_upgrade(default_subject, path, value, cause):
    with refused_as_newer(cause):
        loads(changed(default_subject.model.to_bytes(), path, value), "model.psm")


def test_an_estimator_from_a_newer_release_asks_for_an_upgrade():
    packed = build("sensor:rbf").model.to_bytes()
    with refused_as_newer("estimator NewNetwork"):
        loads(changed(packed, "engine/learner/model/name", "NewNetwork"), "model.psm")


def test_a_stream_from_a_newer_release_asks_for_an_upgrade(default_subject):
    model = default_subject.model
    with refused_as_newer("driver state, version 99"):
        model.start(changed(model.start().snapshot(), "state/$version", 99))
