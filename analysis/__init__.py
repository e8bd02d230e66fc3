"""From responses to a behaviour report, and from predictions to a comparison of models."""

from typing import TYPE_CHECKING

from twodot.lazy import load_on_use

if TYPE_CHECKING:
    from .comparison.power import power
    from .comparison.run import compare
    from .run import analyze

__all__ = ["analyze", "compare", "power"]

_HOMES = {"analyze": ".run", "compare": ".comparison.run", "power": ".comparison.power"}
__getattr__ = load_on_use(__name__, _HOMES)
