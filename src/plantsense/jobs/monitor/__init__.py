"""Monitors: is something wrong, and where?

options, model       what users meet
fitting              from normal rows to an engine: `charts` (the default) or `pca`
alarms, episodes     from scores to alarms, and from alarms to episodes
evaluation           the figures of a test; verdict, summary and report put them into words
"""
