"""Exports in, one clean table out."""
