"""Migrations of a controller's stored forms."""
