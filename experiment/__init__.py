"""Trial set in, BIDS dataset out: running participants, real or simulated."""

from .simulation import simulate

__all__ = ["simulate"]
