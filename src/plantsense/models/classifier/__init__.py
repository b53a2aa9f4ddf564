"""Naming states, faults and grades."""

from plantsense.models.classifier.classifier import METHODS, Classifier

__all__ = ["METHODS", "Classifier"]
