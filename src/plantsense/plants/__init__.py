"""Simulated plants for demos, examples and tests."""
