"""The engine for rows in time order: a hidden Markov model with a test for unknown conditions."""
