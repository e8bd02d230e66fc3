"""Stimuli: from COCO annotations to a reviewed trial set."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .fetching import fetch_coco, fetch_published
    from .placement import place
    from .reviewing.server import review
    from .scenes.drawing import draw_scenes

__all__ = ["draw_scenes", "fetch_coco", "fetch_published", "place", "review"]

# Loaded on first use, so that a worker process imports only what it runs.
_MODULES = {
    "draw_scenes": ".scenes.drawing",
    "fetch_coco": ".fetching",
    "fetch_published": ".fetching",
    "place": ".placement",
    "review": ".reviewing.server",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
