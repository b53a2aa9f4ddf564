"""Learned internal model control of one loop, and dosing of a batch."""

from plantsense.models.controller.dosing import BatchDoser
from plantsense.models.controller.model import METHODS, Controller

__all__ = ["METHODS", "BatchDoser", "Controller"]
