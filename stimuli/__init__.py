"""Stimuli: from COCO annotations to a reviewed trial set."""

from typing import TYPE_CHECKING

from twodot.lazy import load_on_use

if TYPE_CHECKING:
    from .fetching import fetch_coco, fetch_published
    from .placement import place
    from .reviewing.server import review
    from .scenes.drawing import draw_scenes

__all__ = ["draw_scenes", "fetch_coco", "fetch_published", "place", "review"]

# Loaded on first use, so that a worker process imports only what it runs.
_HOMES = {
    "draw_scenes": ".scenes.drawing",
    "fetch_coco": ".fetching",
    "fetch_published": ".fetching",
    "place": ".placement",
    "review": ".reviewing.server",
}
__getattr__ = load_on_use(__name__, _HOMES)
