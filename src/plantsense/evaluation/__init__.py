"""Splits, baselines and metrics: one source for `fit`, reports and benchmarks."""
