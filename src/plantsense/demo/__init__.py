"""Scenes for `plantsense demo`.

Each has a `TITLE`, and a `write(folder)` that simulates a plant, writes its files and returns the
commands to run in that folder. `MODELS` has the choices with which the workbench opens it.
"""
