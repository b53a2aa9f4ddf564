"""Migrations of a sensor's stored forms."""
