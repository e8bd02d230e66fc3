"""`twodot check`: is this rig fit to run?"""

from .procedure import CheckReport, check_rig

__all__ = ["CheckReport", "check_rig"]
