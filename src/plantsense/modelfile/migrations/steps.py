"""Declaring migration steps, and running them."""

from collections.abc import Callable
from typing import Any

from plantsense.modelfile.codec import FORM, VERSION

Fields = dict[str, Any]
Step = Callable[[Fields], Fields]

_STEPS: dict[tuple[str, int], tuple[Step, str]] = {}


def migrates(form: str, version: int, to: str = "") -> Callable[[Step], Step]:
    """Register the step from this version of a form to the next, which `to` may name anew."""

    def register(step: Step) -> Step:
        _STEPS[form, version] = step, to or form
        return step

    return register


def renames(form: str, version: int, to: str = "", /, **new_names: str) -> None:
    """Register a step that only renames the form, or fields as `old="new"`."""
    migrates(form, version, to)(lambda fields: renamed(fields, **new_names))


def renamed(fields: Fields, /, **new_names: str) -> Fields:
    return {new_names.get(name, name): value for name, value in fields.items()}


def migrate(data: Any) -> Any:
    """Bring every form in the data to its latest version, the inner ones first."""
    if isinstance(data, list):
        return [migrate(item) for item in data]
    if not isinstance(data, dict):
        return data
    fields = {key: migrate(value) for key, value in data.items()}
    if FORM not in fields:
        return fields
    form, version = fields.pop(FORM), fields.pop(VERSION)
    while (form, version) in _STEPS:
        step, form = _STEPS[form, version]
        fields, version = step(fields), version + 1
    return {FORM: form, VERSION: version} | fields
