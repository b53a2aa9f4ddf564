"""An option, and the classes that declare options."""

import inspect
import textwrap
from collections.abc import Mapping
from dataclasses import MISSING, InitVar, dataclass, field, replace
from functools import cache
from typing import Any, Self, get_type_hints

from plantsense.errors import OptionError, PlantsenseError, unknown_name
from plantsense.options.kinds import Kind

REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True)
class Option:
    """One option. `options_of` fills in its `name` and `default` from the field."""

    help: str
    kind: Kind
    alias: str = ""  # its name outside Python, if that differs
    opposite: str = ""  # the command's flag that turns a `Flag` off
    is_purpose: bool = False  # it says what a model is for, so a score cannot judge a change of it
    one_model_each: bool = False  # the command takes several, and passes them to `fit_each`
    attribute: str = ""  # that holds it in an `Options` object, if not its name
    name: str = field(default="", kw_only=True)
    default: Any = field(default=None, kw_only=True)

    @property
    def key(self) -> str:
        """Its name in a settings file."""
        return self.alias or self.name

    @property
    def flag(self) -> str:
        return "--" + self.key.replace("_", "-")

    def check(self, value: Any) -> Any:
        """The value in its standard form. None stands for the default."""
        if value is None:
            if self.default is REQUIRED:
                raise OptionError(self.name, "this option is required.")
            return self.default
        try:
            return self.kind.check(value)
        except PlantsenseError as fault:
            raise OptionError(self.name, str(fault)) from None


@cache
def options_of(declaration: Any) -> dict[str, Option]:
    """The options of an `Options` dataclass or of a TypedDict, by name."""
    fields = getattr(declaration, "__dataclass_fields__", {})
    defaults = {n: REQUIRED if f.default is MISSING else f.default for n, f in fields.items()}
    return {
        name: replace(
            option, name=name, attribute=option.attribute or name, default=defaults.get(name)
        )
        for name, hint in get_type_hints(declaration, include_extras=True).items()
        for option in getattr(hint.type if isinstance(hint, InitVar) else hint, "__metadata__", ())
    }


def checked(declaration: type, given: Mapping[str, Any]) -> Any:
    """The given options in their standard form, without those that are None."""
    declared = options_of(declaration)
    for name in given:
        if name not in declared:
            raise unknown_name("option", name, declared)
    return {name: declared[name].check(value) for name, value in given.items() if value is not None}


def describe(declaration: type) -> str:
    """The `Args` section of a docstring, with a class's own options first."""
    own = inspect.get_annotations(declaration)
    options = sorted(options_of(declaration).values(), key=lambda option: option.name not in own)
    lines = (
        textwrap.fill(f"{o.name}: {o.help}", 92, initial_indent=" " * 8, subsequent_indent=" " * 12)
        for o in options
    )
    return "\n".join(["\n    Args:", *lines])


class Options:
    """Base of a dataclass of options. Its `__post_init__` calls `check_options`."""

    def __new__(cls, *_: Any, **given: Any) -> Self:
        checked(cls, dict.fromkeys(given))  # A misspelt name gets the nearest, not a TypeError.
        return super().__new__(cls)

    def check_options(self) -> None:
        """Bring each option to its standard form. Extend this to check options together."""
        for option in self._declared.values():
            given = getattr(self, option.attribute)
            standard = option.check(given)
            # scikit-learn's clone expects to find the very objects that it passed.
            if repr(standard) != repr(given):
                setattr(self, option.attribute, standard)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Every option by name, as in scikit-learn."""
        return {name: getattr(self, option.attribute) for name, option in self._declared.items()}

    def set_params(self, **options: Any) -> Self:
        """Change options, as in scikit-learn."""
        vars(self).update(vars(type(self)(**self.get_params() | options)))
        return self

    def changed_params(self) -> dict[str, Any]:
        """The options that are not at their default."""
        declared = self._declared
        return {n: value for n, value in self.get_params().items() if value != declared[n].default}

    @property
    def _declared(self) -> dict[str, Option]:
        cls: Any = type(self)
        return options_of(cls)

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self.changed_params().items())
        return f"{type(self).__name__}({', '.join(given)})"
