"""The fields of a stored form do not change without a new version, or old files would not open."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from plantsense.runtime.preprocessing import Preprocessor
from tests.contract.stored_forms import RECORD, fields_of, package_forms, todays_forms

RECORDED = json.loads(RECORD.read_text("utf-8"))
REWRITE = "run `python -m tests.contract.stored_forms`"


def paths(form):
    fields = form["fields"].items()
    return {f"{path}.{name}".lstrip(".") for path, names in fields for name in names.split()}


def test_fields_change_only_with_a_new_version():
    changes = {
        name: sorted(paths(form) ^ paths(RECORDED[name]))
        for name, form in todays_forms().items()
        if name in RECORDED
        and form["version"] == RECORDED[name]["version"]
        and form != RECORDED[name]
    }
    assert not changes, (
        f"These fields were added or removed: {changes}. Raise the version in each form's "
        f"@stored_form, add a step in modelfile/migrations, and then {REWRITE}."
    )


def test_every_form_and_version_is_recorded():
    today, recorded = (
        {name: form["version"] for name, form in forms.items()}
        for forms in (todays_forms(), RECORDED)
    )
    assert today == recorded, f"Give each replaced form or version a migration, and then {REWRITE}."


def test_no_two_forms_share_a_name():
    names = [form.name for form in package_forms().values()]
    assert sorted(names) == sorted(set(names))


def test_plain_records_count_as_part_of_a_form_and_inner_forms_do_not():
    class Limits(NamedTuple):
        low: float
        high: float

    @dataclass
    class Chart:
        limits: Limits | None

    @dataclass
    class Engine:
        charts: dict[str, list[Chart]]
        preprocessor: Preprocessor

    assert fields_of(Engine) == {
        ".": "charts preprocessor",
        ".charts": "limits",
        ".charts.limits": "high low",
    }
