"""A calculation block as an IEC 61131-3 function block."""

import re
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from plantsense.jobs.sensor.export.block import CalculationBlock, exact_time

_LONGEST_NAME = 24  # With a prefix, this fits the 32 characters that many systems allow.


def structured_text(block: CalculationBlock, remarks: list[str]) -> str:
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"real": _real, "comment": _comment, "identifier": _identifier}
    template = environment.from_string(files(__package__).joinpath("block.st").read_text("utf-8"))
    return template.render(block=block, remarks=remarks, period=exact_time(block.period)) + "\n"


def _real(value: float) -> str:
    """Every digit, and always a decimal point, as the standard asks."""
    digits, mark, exponent = repr(float(value)).upper().partition("E")
    return digits + ("" if "." in digits else ".0") + mark + exponent


def _comment(text: str) -> str:
    """Text that cannot end its comment, or start another comment or a pragma."""
    text = "".join(each if each.isprintable() else " " for each in text)
    text = re.sub(r"(?<=[(/])(?=\*)|(?<=\*)(?=[)/])", " ", text)
    return text.replace("{", "[").replace("}", "]")


def _identifier(name: str, prefix: str) -> str:
    """The prefix keeps it from being a keyword, or the same as another."""
    words = "_".join(re.findall("[A-Za-z0-9]+", name))[:_LONGEST_NAME]
    return f"{prefix}_{words}".rstrip("_")
