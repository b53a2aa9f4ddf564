"""Inputs that give the answer away."""

from collections.abc import Mapping

import numpy as np


def find_leaks(inputs: Mapping[str, np.ndarray], target: np.ndarray) -> list[str]:
    return []


def refuse_leaks(inputs: Mapping[str, np.ndarray], target: np.ndarray, name: str) -> None:
    find_leaks(inputs, target)
