"""A plant gives one value for each tag, so the models of a site must agree on its unit."""

from collections.abc import Iterable

from plantsense.data.units import conversion
from plantsense.errors import PlantsenseError
from plantsense.live.model_config import ModelConfig


def require_same_units(config: ModelConfig, others: Iterable[ModelConfig]) -> None:
    """`others` may include the model of the same name, which does not count."""
    for other in (each for each in others if each.name != config.name):
        for place, (name, unit) in config.units_by_place.items():
            _, theirs = other.units_by_place.get(place, (name, unit))
            if theirs != unit and conversion(unit, theirs) != (1, 0):
                raise PlantsenseError(
                    f"Two models take {name} in {unit} and in {theirs} ({config.name} and "
                    f"{other.name}), but it has one value; fit both on data in the plant's unit."
                )
