"""Scoring that all jobs share: losses over time, tests of significance, changes in the inputs."""
