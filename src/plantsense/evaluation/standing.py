"""A verdict in one word, for colours and for tables of many models."""

from typing import Literal

Standing = Literal["good", "doubtful", "bad"]
