"""One interface over vision networks: patch tokens by layer, and where each patch lies."""

from .backbone import Backbone, Features
from .grid import Grid
from .hardware import choose_device, choose_dtype
from .loading import load_backbone

__all__ = ["Backbone", "Features", "Grid", "choose_device", "choose_dtype", "load_backbone"]
