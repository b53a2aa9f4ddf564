"""Numerical building blocks on plain arrays, each written once for all jobs and methods."""
