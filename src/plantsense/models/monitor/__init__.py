"""Is something wrong, and where?"""

from plantsense.models.monitor.monitor import METHODS, Monitor

__all__ = ["METHODS", "Monitor"]
