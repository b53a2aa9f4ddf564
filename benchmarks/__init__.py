"""Reproduces each figure in the docs beside its peer."""
