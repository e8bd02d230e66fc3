"""From responses to a behaviour report, and from predictions to a comparison of models."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .comparison.power import power
    from .comparison.run import compare
    from .run import analyze

__all__ = ["analyze", "compare", "power"]

_HOMES = {"analyze": ".run", "compare": ".comparison.run", "power": ".comparison.power"}


def __getattr__(name: str) -> object:
    """Load a function's libraries only when it is asked for."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
