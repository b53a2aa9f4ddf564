"""Migrations of a monitor's stored forms."""
