"""Classifiers of single rows, stored as plain arrays, and the ensemble that pools them."""
