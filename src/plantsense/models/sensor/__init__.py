"""Soft sensors: what would the lab say right now?"""

from plantsense.models.sensor.methods import METHODS
from plantsense.models.sensor.soft_sensor import SoftSensor

__all__ = ["METHODS", "SoftSensor"]
