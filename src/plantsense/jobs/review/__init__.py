"""Is a model still good on newer data?

`replay` computes a `result`, `verdict` judges it, and `summary` and `report` show it.
"""

from plantsense.jobs.review.replay import review
from plantsense.jobs.review.result import Review

__all__ = ["Review", "review"]
