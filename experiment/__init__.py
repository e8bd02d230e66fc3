"""Trial set in, BIDS dataset out: running participants, real or simulated."""

from .demographics import Demographics
from .lab import exclude, status, withdraw
from .running import run
from .simulation import simulate

__all__ = ["Demographics", "exclude", "run", "simulate", "status", "withdraw"]
