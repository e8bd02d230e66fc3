"""After the sessions: the tracker's files as BIDS, and as a check on the log."""

from .convert import GazeReport, convert_gaze

__all__ = ["GazeReport", "convert_gaze"]
