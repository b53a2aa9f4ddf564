"""The default learner: an ensemble of Gaussian processes (GPs)."""
