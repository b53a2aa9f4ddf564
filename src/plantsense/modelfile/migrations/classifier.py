"""Migrations of a classifier's stored forms."""
