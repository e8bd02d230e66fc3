from .base import Settings


class ModelingSettings(Settings):
    pass
