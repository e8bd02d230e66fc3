from .base import Settings


class PlacementSettings(Settings):
    pass
