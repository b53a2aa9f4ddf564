"""Filters and other recursions with explicit state, on plain arrays."""
