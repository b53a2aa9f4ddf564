"""Is something wrong, and where?"""

from plantsense.models.monitor.alarms import AlarmRule
from plantsense.models.monitor.fitting import fit_engine
from plantsense.models.monitor.monitor import METHODS, Monitor

__all__ = ["METHODS", "AlarmRule", "Monitor", "fit_engine"]
