"""The fields of every stored form. `python -m tests.contract.stored_forms` records them."""

import json
from importlib import import_module
from pathlib import Path
from typing import get_args, get_origin

import plantsense
from plantsense.modelfile.codec import FORMS, field_types, is_record

RECORD = Path(__file__).with_suffix(".json")
SOURCE = Path(plantsense.__file__).parent


def package_forms():
    """The class of each stored form in the package, with its name and version."""
    for file in SOURCE.rglob("*.py"):
        if "@stored_form" in file.read_text("utf-8"):
            import_module(".".join(file.relative_to(SOURCE.parent).with_suffix("").parts))
    return {cls: form for cls, form in FORMS.items() if cls.__module__.startswith("plantsense.")}


def plain_records(hint):
    """The dataclasses and named tuples in a type, apart from those that are forms themselves."""
    if is_record(kind := get_origin(hint) or hint) and kind not in FORMS:
        yield kind
    for part in get_args(hint):
        yield from plain_records(part)


def fields_of(cls, path=""):
    """The field names at each path in a form. No class is named, since a file names none."""
    fields = {path or ".": " ".join(sorted(field_types(cls)))}
    for name, hint in sorted(field_types(cls).items()):
        for number, inner in enumerate(plain_records(hint)):
            fields |= fields_of(inner, f"{path}.{name}[{number}]" if number else f"{path}.{name}")
    return fields


def todays_forms():
    forms = sorted(package_forms().items(), key=lambda each: each[1])
    return {form.name: {"version": form.version, "fields": fields_of(cls)} for cls, form in forms}


if __name__ == "__main__":
    RECORD.write_text(json.dumps(todays_forms(), indent=1) + "\n", "utf-8", newline="\n")
